"""Normalisations."""

from collections.abc import Iterable

import numpy as np

from clfuse.importer import ledger, ops, sizes
from clfuse.importer.errors import Unsupported
from clfuse.importer.node import Node, lowers
from clfuse.importer.ops import compute
from clfuse.importer.values import FLOAT, Array, Value, constant


def _moments(x: Value, axes: Iterable[int]) -> tuple[Value, Value]:
    """The mean and the variance, in f32."""
    x, axes = ops.cast(x, FLOAT), list(axes)
    mean = ops.reduce("mean", x, axes, keep=True)
    return mean, ops.reduce("mean", compute("({0} - {1}) * ({0} - {1})", x, mean), axes, keep=True)


def _into_conv(conv: Value, scale: Array, shift: Array) -> Value | None:
    """The conv with each channel's scale and shift in its weights, if those are constant."""
    known = [x.array.astype(np.float64) for x in conv.inputs[1:] if x.array is not None]
    if conv.op != "conv" or len(known) < len(conv.inputs) - 1:
        return None
    weights = constant(known[0] * scale.reshape(-1, *[1] * (conv.rank - 1)), conv.dtype)
    bias = constant(shift + scale * sum(known[1:]), conv.dtype)
    weights.name = conv.inputs[1].name
    return ops.op("conv", [conv.inputs[0], weights, bias], conv.shape, **conv.attrs)


@lowers("BatchNormalization")
def batch_norm(node: Node) -> list[Value]:
    x, eps, momentum = node[0], node.attr("epsilon", 1e-5), node.attr("momentum", 0.9)
    node.attr("is_test"), node.attr("spatial")  # The shapes of the operands say the same.
    gamma, beta, mean, variance = (ops.along(node[i], 1, x.rank) for i in range(1, 5))
    running = []
    if node.attr("training_mode"):
        mean, variance = _moments(x, (axis for axis in range(x.rank) if axis != 1))
        running = [
            compute("{0} * {2} + {1} * (1 - {2})", old, ops.reshape(new, old.shape), momentum)
            for old, new in ((node[3], mean), (node[4], variance))
        ]
    known = [
        y.array.astype(np.float64) for y in (gamma, beta, mean, variance) if y.array is not None
    ]
    if len(known) < 4:
        formula = "({0} - {1}) * rsqrt({2} + {3}) * {4} + {5}"
        return [compute(formula, x, mean, variance, eps, gamma, beta), *running]
    scale = known[0] / np.sqrt(known[3] + eps)
    shift = known[1] - known[2] * scale
    foldable = node.readers[node.proto.input[0]] == 1 and node[1].rank == 1
    folded = _into_conv(x, scale.ravel(), shift.ravel()) if foldable else None
    return [folded or compute("({0} - {1}) * {2} + {3}", x, mean, scale, beta)]


@lowers("InstanceNormalization", "GroupNormalization")
def group_norm(node: Node) -> Value:
    x, channels = node[0], node[0].shape[1]
    if node.op_type == "InstanceNormalization":
        ledger.same(channels, channels := node[1].size)
    groups = node.attr("num_groups", channels)
    # In opset 18 the scale and the bias have one number for each group.
    affine = [
        y
        if y.size == channels
        else ops.gather(y, constant(np.arange(int(channels)) * groups // channels), 0)
        for y in (node[1], node[2])
    ]
    return ops.op(
        "group_norm", [x, *affine], x.shape, groups=groups, eps=node.attr("epsilon", 1e-5)
    )


@lowers("LayerNormalization", "RMSNormalization", "SimplifiedLayerNormalization")
def layer_norm(node: Node) -> list[Value]:
    x, eps, affine = node[0], node.attr("epsilon", 1e-5), node.operands[1:]
    name = "layer_norm" if node.op_type == "LayerNormalization" else "rms_norm"
    axis = x.axis(node.attr("axis", -1))
    rows = ops.reshape(x, (*x.shape[:axis], sizes.product(x.shape[axis:])))
    fits = all(y.shape == x.shape[axis:] for y in affine)
    flat = [ops.reshape(y, [-1]) for y in affine] if fits else []
    y = ops.reshape(ops.op(name, [rows, *flat], rows.shape, eps=eps), x.shape)
    if not fits:
        y = compute("{0} * {1} + {2}" if len(affine) == 2 else "{0} * {1}", y, *affine)
    if name == "rms_norm":
        return [y]
    mean, variance = _moments(x, range(axis, x.rank))
    return [y, mean, compute("rsqrt({0} + {1})", variance, eps)]


@lowers("MeanVarianceNormalization")
def mean_variance_norm(node: Node) -> Value:
    moments = _moments(node[0], node.attr("axes", [0, 2, 3]))
    return compute("({0} - {1}) / (sqrt({2}) + 1e-9)", node[0], *moments)


@lowers("LpNormalization", wide=True)
def lp_norm(node: Node) -> Value:
    x, order = node[0], node.attr("p", 2)
    if order not in (1, 2):
        raise Unsupported(f"p is {order}, not 1 or 2")
    powers = compute("abs({0})" if order == 1 else "{0} * {0}", x)
    total = ops.reduce("sum", powers, [node.attr("axis", -1)], keep=True)
    return compute("where({1} == 0, 0, {0} / " + ("{1})" if order == 1 else "sqrt({1}))"), x, total)
