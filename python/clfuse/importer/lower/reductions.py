"""Operators that reduce or scan along axes."""

from clfuse.importer import ops, patterns
from clfuse.importer.lower.shapes import as_matrix
from clfuse.importer.node import Node, lowers
from clfuse.importer.ops import compute, wrapping
from clfuse.importer.values import INT, Value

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
        y = ops.on_axis("softmax" if node.op_type == "Softmax" else "log_softmax", x, axis)
    return ops.reshape(y, node[0].shape)


@lowers("CumSum", constants=[1], wide=True)
def cumulative_sum(node: Node) -> Value:
    x, axis = node[0], int(node.array(1).item())
    if backward := node.attr("reverse"):
        x = ops.flip(x, axis)
    if node.attr("exclusive"):
        x = ops.part(ops.pad_axis(x, axis, 1, 0), axis, 0, x.shape[axis])
    y = ops.cast(ops.on_axis("cumsum", x, axis, dtype=x.dtype if x.is_float else INT), x.dtype)
    return ops.flip(y, axis) if backward else y
