"""Operators that rank elements, or keep as many as the data decides."""

import numpy as np

from clfuse.importer import ledger, ops, sizes
from clfuse.importer.errors import Malformed
from clfuse.importer.node import Node, lowers
from clfuse.importer.ops import compute
from clfuse.importer.values import BOOL, FLOAT, INT, INT32, Value, constant


def _argsort(x: Value) -> Value:
    return ops.on_axis("argsort", x, -1, dtype=INT32)


def _top(x: Value, k: sizes.Dim, axis: int, descending: bool) -> list[Value]:
    if not ledger.current().assume(sizes.at_least(x.shape[axis], k)):
        raise Malformed(f"k is {k}, but the axis has {x.shape[axis]} elements")
    shape = ops.resized(x, axis := x.axis(axis), k)
    kinds = (shape, x.dtype), (shape, INT32)
    return ops.several("top_k", [x], kinds, k=k, axis=axis, descending=descending)


@lowers("TopK", constants=[1])
def top_k(node: Node) -> list[Value]:
    node.attr("sorted")
    k = node.dims(1)[0] if node.optional(1) else node.attr("k")
    values, indices = _top(node[0], k, node.attr("axis", -1), bool(node.attr("largest", 1)))
    return [values, ops.cast(indices, INT)]


def _coordinates(places: Value, shape: tuple[sizes.Dim, ...], axis: int) -> Value:
    strides = [sizes.product(shape[index + 1 :]) for index in range(len(shape))]
    steps, limits = (ops.unsqueeze(ops.vector(dims), 1 - axis) for dims in (strides, shape))
    return compute("mod(div({0}, {1}), {2})", ops.unsqueeze(places, axis), steps, limits)


@lowers("NonZero")
def non_zero(node: Node) -> Value:
    x = ops.with_rank(node[0], max(node[0].rank, 1))
    if x.array is not None:
        return constant(np.array(np.nonzero(x.array), np.int64))
    return _coordinates(ops.places_of(x), x.shape, 0)


@lowers("Compress", constants=[1])
def compress(node: Node) -> Value:
    axis, mask = node.attr("axis"), node[1]
    x = ops.reshape(node[0], [-1]) if axis is None else node[0]
    places = ops.places_of(mask) if mask.array is None else constant(np.flatnonzero(mask.array))
    return ops.gather(x, places, axis or 0)


def _put(places: Value, values: Value) -> Value:
    """The values moved by a permutation."""
    return ops.op("scatter", [ops.full(values.shape, 0, INT), places, values], values.shape)


@lowers("Unique")
def unique(node: Node) -> list[Value]:
    axis = node.attr("axis")
    x = ops.reshape(node[0], [-1]) if axis is None else ops.move_axis(node[0], axis, 0)
    rows, length = ops.merged(x, ([0], range(1, x.rank))), x.shape[0]
    order = ops.arange(length)
    for column in reversed(range(rows.shape[1])):  # The sort is stable.
        order = ops.gather(order, _argsort(ops.gather(ops.pick(rows, 1, column), order, 0)), 0)
    before = ops.gather(order, compute("{0} - 1", ops.arange(length)), 0)
    differs = compute(
        "{0} != {1}", ops.gather(rows, order, 0), ops.gather(rows, before, 0), dtype=BOOL
    )
    is_first = compute("{0} || {1} == 0", ops.reduce("max", differs, [1]), ops.arange(length))
    starts = ops.places_of(is_first)
    found = starts.shape[0]
    ends = ops.part(ops.concat([starts, ops.vector([length])], 0), 0, 1, found)
    firsts, counts = ops.gather(order, starts, 0), compute("{0} - {1}", ends, starts)
    inverse = _put(order, compute("{0} - 1", ops.on_axis("cumsum", is_first, 0, dtype=INT)))
    if not node.attr("sorted", 1):
        arrival = _argsort(firsts)
        firsts, counts = ops.gather(firsts, arrival, 0), ops.gather(counts, arrival, 0)
        inverse = ops.gather(_put(arrival, ops.arange(found)), inverse, 0)
    return [ops.move_axis(ops.gather(x, firsts, 0), 0, axis or 0), firsts, inverse, counts]


@lowers("NonMaxSuppression", constants=[2])
def suppress(node: Node) -> Value:
    boxes, scores = ops.cast(node[0], FLOAT), node[1]
    if node.attr("center_point_box"):
        centres, spans = (ops.part(boxes, 2, start, 2) for start in (0, 2))
        boxes = ops.concat([compute(f"{{0}} {sign} {{1}} / 2", centres, spans) for sign in "-+"], 2)
    if not ledger.same(boxes.shape[1], scores.shape[2]):
        raise Malformed(f"there are {boxes.shape[1]} boxes, but {scores.shape[2]} scores a class")
    most = node.scalars("", 2, [0])[0]
    most = ops.count(compute("max({0}, 0)", most)) if isinstance(most, Value) else most
    k = sizes.minimum(sizes.maximum(most, 0), boxes.shape[1])
    ranked, order = _top(scores, scores.shape[2], 2, descending=True)
    if node.optional(4):
        order = compute("where({1} > {2}, {0}, -1)", order, ranked, ops.reshape(node[4], ()))
    threshold = ops.reshape(node[3], ()) if node.optional(3) else constant(np.float32(0))
    kept = ops.op("nms", [boxes, order, threshold], (*scores.shape[:2], k), k=k, dtype=INT32)
    places = ops.places_of(compute("{0} >= 0", kept, dtype=BOOL))
    lists = _coordinates(compute("div({0}, {1})", places, k), scores.shape[:2], 1)
    chosen = ops.cast(ops.gather(ops.reshape(kept, [kept.size]), places, 0), INT)
    return ops.concat([lists, ops.unsqueeze(chosen, 1)], 1)
