"""Operators that reduce, scan or rank along axes."""

import numpy as np

from onnx_import import ops, patterns
from onnx_import.lower import indexing
from onnx_import.lower.shapes import as_matrix
from onnx_import.node import Node, lowers
from onnx_import.ops import compute, wrapping
from onnx_import.values import BOOL, INT, Value, constant

_PLAIN = {"ReduceSum": "sum", "ReduceMean": "mean", "ReduceMax": "max", "ReduceMin": "min"}
# What comes before the sum, and after it.
_SUMS = {
    "ReduceL1": ("abs({0})", None),
    "ReduceL2": (patterns.SQUARE, "sqrt({0})"),
    "ReduceSumSquare": (patterns.SQUARE, None),
    "ReduceLogSum": (None, "log({0})"),
}


def _axes_and_keep(node: Node) -> tuple[list[int], bool]:
    x, axes, none = node[0], node.setting("axes", 1), node.attr("noop_with_empty_axes")
    return [x.axis(a) for a in axes or range(0 if none else x.rank)], bool(node.attr("keepdims", 1))


def _dropped(x: Value, axes: list[int], keep: bool) -> Value:
    return ops.reshape(x, (n for axis, n in enumerate(x.shape) if keep or axis not in axes))


@lowers(*_PLAIN, constants=[1])
def plain(node: Node) -> Value:
    return ops.reduce(_PLAIN[node.op_type], node[0], *_axes_and_keep(node))


@lowers(*_SUMS, constants=[1], wide=True)
def sums(node: Node) -> Value:
    before, after = _SUMS[node.op_type]
    total = ops.reduce(
        "sum", wrapping(before, node[0]) if before else node[0], *_axes_and_keep(node)
    )
    return ops.cast(compute(after, ops.as_float(total)), total.dtype) if after else total


@lowers("ReduceLogSumExp", constants=[1], wide=True)
def log_sum_exp(node: Node) -> Value:
    x, (axes, keep) = ops.as_float(node[0]), _axes_and_keep(node)
    # An infinite maximum must not be taken from itself.
    top = compute("where({0} - {0} == 0, {0}, 0)", ops.reduce("max", x, axes, keep=True))
    total = ops.reduce("sum", compute("exp({0} - {1})", x, top), axes, keep=True)
    return ops.cast(_dropped(compute("log({0}) + {1}", total, top), axes, keep), node[0].dtype)


@lowers("ReduceProd", constants=[1], wide=True)
def product(node: Node) -> Value:
    x, (axes, keep) = node[0], _axes_and_keep(node)
    for axis in axes:
        x = ops.product(x, axis)
    return _dropped(x, axes, keep)


@lowers("ArgMax", "ArgMin")
def arg_extreme(node: Node) -> Value:
    x = node[0]
    if node.op_type == "ArgMin":  # The lowest integer has no negation.
        x = compute("-{0}", x) if x.is_float else compute("~{0}", x, dtype=INT)
    axis, keep = node.attr("axis", 0), bool(node.attr("keepdims", 1))
    if not node.attr("select_last_index"):
        return ops.reduce("argmax", x, [axis], keep)
    from_end = ops.reduce("argmax", ops.flip(x, axis), [axis], keep)
    return compute("{1} - {0}", from_end, x.shape[axis] - 1)


@lowers("Softmax", "LogSoftmax", "Hardmax")
def softmax(node: Node) -> Value:
    x = node[0]
    axis = x.axis(node.attr("axis", -1 if node.opset >= 13 else 1))
    if node.opset < 13 and axis != x.rank - 1:  # All the axes from there on count as one.
        x, axis = as_matrix(x, axis), 1
    if node.op_type == "Hardmax":
        first = ops.reduce("argmax", x, [axis], keep=True)
        y = compute("{0} == {1}", first, ops.positions(x, axis), dtype=x.dtype)
    else:
        y = ops.op(
            "softmax" if node.op_type == "Softmax" else "log_softmax", [x], x.shape, axis=axis
        )
    return ops.reshape(y, node[0].shape)


@lowers("CumSum", constants=[1], wide=True)
def cumulative_sum(node: Node) -> Value:
    x, axis, direction = node[0], int(node.array(1).item()), -1 if node.attr("reverse") else 1

    def shifted(x: Value, distance: int) -> Value:
        return ops.pad_axis(x, axis, direction * distance, -direction * distance)

    if node.attr("exclusive"):
        x = shifted(x, 1) if x.shape[axis] > 1 else constant(np.zeros(x.shape), x.dtype)
    for doubling in range((x.shape[axis] - 1).bit_length()):
        x = wrapping(patterns.ADD, x, shifted(x, 2**doubling))
    return x


@lowers("TopK", constants=[1])
def top_k(node: Node) -> list[Value]:
    """An element's rank is the number of elements that go before it."""
    x, axis, k = node[0], node.attr("axis", -1), int(np.ravel(node.setting("k", 1))[0])
    node.attr("sorted")
    indexing.check_pairs(x.size * x.shape[axis])
    rows = ops.move_axis(x, axis, -1)
    mine, other = ops.unsqueeze(rows, -1), ops.unsqueeze(rows, -2)
    beats = "{0} > {1}" if node.attr("largest", 1) else "{0} < {1}"
    places = ops.positions(other, -1), ops.positions(mine, -2)
    before = compute(
        "where({0} == {1}, {2} < {3}, " + beats + ")", other, mine, *places, dtype=BOOL
    )
    ranks = ops.unsqueeze(ops.reduce("sum", before, [-1]), -2)
    found = compute("{0} == {1}", ranks, np.arange(k)[:, None], dtype=BOOL)
    indices = ops.move_axis(ops.reduce("argmax", found, [-1]), -1, axis)
    return [indexing.gather_elements(x, indices, axis), indices]
