"""Operators that take indices. All come down to `gather` on a flattened tensor."""

import math

import numpy as np

from onnx_import import ops
from onnx_import.node import Node, lowers
from onnx_import.ops import compute
from onnx_import.values import BOOL, INT, Array, Malformed, Unsupported, Value, constant

MAX_PAIRS = 2**26  # Scatters and sorts compare every element with every other.


def check_pairs(pairs: int) -> None:
    if pairs > MAX_PAIRS:
        raise Unsupported(f"it would compare {pairs} pairs of elements; the limit is {MAX_PAIRS}")


def _advance(place: Value, x: Value, axis: int, indices: Value) -> Value:
    """The flat place in x that lies `indices` further along an axis."""
    size, stride = x.shape[axis], math.prod(x.shape[axis + 1 :])
    if place.array is not None and indices.array is not None:
        return constant(place.array + indices.array.astype(np.int64) % size * stride)
    formula = "{0} + where({1} < 0, {1} + {2}, {1}) * {3}"
    return compute(formula, place, indices, size, stride, dtype=INT)


def _element_places(x: Value, indices: Value, axis: int) -> Value:
    place = constant(0)
    for other in range(x.rank):
        if other != x.axis(axis):
            place = _advance(place, x, other, ops.positions(indices, other))
    return _advance(place, x, x.axis(axis), indices)


def _slice_places(x: Value, indices: Value, batch_axes: int) -> Value:
    """The places of all the elements of the slices that GatherND and ScatterND address."""
    depth = batch_axes + indices.shape[-1]
    first = ops.pick(indices, -1, 0)
    columns = [ops.positions(first, axis) for axis in range(batch_axes)]
    columns += [ops.pick(indices, -1, column) for column in range(indices.shape[-1])]
    place = constant(np.arange(math.prod(x.shape[depth:])).reshape(x.shape[depth:]))
    for axis, column in enumerate(columns):
        place = _advance(place, x, axis, ops.along(column, 0, column.rank + x.rank - depth))
    return place


def take(x: Value, places: Value | Array) -> Value:
    indices = places if isinstance(places, Value) else constant(places)
    return ops.gather(ops.reshape(x, [-1]), indices, 0)


def gather_elements(x: Value, indices: Value, axis: int) -> Value:
    return take(x, _element_places(x, indices, axis))


@lowers("Gather")
def gather(node: Node) -> Value:
    x, indices, axis = node[0], node[1], node.attr("axis", 0)
    if indices.rank == 0 and indices.number is not None:  # A slice costs no launch.
        size = x.shape[x.axis(axis)]
        if not -size <= indices.number < size:
            raise Malformed(f"the index {indices.number:.0f} is outside an axis of size {size}")
        return ops.pick(x, axis, int(indices.number) % size)
    return ops.gather(x, indices, axis)


@lowers("GatherElements")
def gather_along_axis(node: Node) -> Value:
    return gather_elements(node[0], node[1], node.attr("axis", 0))


@lowers("GatherND")
def gather_slices(node: Node) -> Value:
    return take(node[0], _slice_places(node[0], node[1], node.attr("batch_dims", 0)))


def scatter(x: Value, places: Value, updates: Value, reduction: str = "none") -> Value:
    """Each element of the result looks for the updates that are aimed at it."""
    if not updates.size:
        return x
    flat, places, updates = (ops.reshape(y, [-1]) for y in (x, places, updates))
    if places.array is not None and reduction == "none":
        sources = np.arange(x.size)
        sources[places.array] = x.size + np.arange(updates.size)
        return take(ops.concat([flat, updates], 0), sources.reshape(x.shape))
    check_pairs(x.size * updates.size)
    targets = np.arange(x.size)[:, None]

    def aimed(values: Value, otherwise: float) -> Value:
        return compute("where({1} == {2}, {0}, {3})", values, places, targets, otherwise)

    if reduction == "none":
        last = ops.reduce("max", aimed(ops.positions(updates, 0), -1), [1])
        result = compute("where({1} < 0, {0}, {2})", flat, last, ops.gather(updates, last, 0))
    elif reduction == "mul":
        result = ops.wrapping(
            "{0} * {1}", flat, ops.reshape(ops.product(aimed(updates, 1), 1), [-1])
        )
    elif reduction == "add":
        result = ops.wrapping("{0} + {1}", flat, ops.reduce("sum", aimed(updates, 0), [1]))
    else:
        candidates = compute(
            "where({1} == {2}, {0}, {3})", updates, places, targets, ops.unsqueeze(flat, 1)
        )
        result = compute(reduction + "({0}, {1})", flat, ops.reduce(reduction, candidates, [1]))
    return ops.reshape(result, x.shape)


@lowers("Scatter", "ScatterElements", "ScatterND")
def scatter_operators(node: Node) -> Value:
    if node.op_type == "ScatterND":
        places = _slice_places(node[0], node[1], 0)
    else:
        places = _element_places(node[0], node[1], node.attr("axis", 0))
    reduction = node.choice("reduction", "none", "add", "mul", "max", "min")
    return scatter(node[0], places, node[2], reduction)


@lowers("OneHot", constants=[1])
def one_hot(node: Node) -> Value:
    depth, axis = int(node.array(1).item()), node.attr("axis", -1)
    indices = ops.unsqueeze(ops.cast(node[0], INT), axis)
    classes = ops.along(constant(np.arange(depth)), indices.axis(axis), indices.rank)
    off, on = ops.pick(node[2], 0, 0), ops.pick(node[2], 0, 1)
    formula = "where(where({2} < 0, {2} + {3}, {2}) == {4}, {0}, {1})"
    return compute(formula, on, off, indices, depth, classes)


@lowers("Trilu")
def triangle(node: Node) -> Value:
    x, sign = node[0], ">=" if node.attr("upper", 1) else "<="
    shift = ops.reshape(node[1], ()) if node.optional(1) else 0
    rows, columns = ops.positions(x, -2), ops.positions(x, -1)
    kept = compute("{0} - {1} " + sign + " {2}", columns, rows, shift, dtype=BOOL)
    return compute("where({1}, {0}, 0)", x, kept)


@lowers("ReverseSequence")
def reverse_sequence(node: Node) -> Value:
    x, time = node[0], node.attr("time_axis", 0)
    lengths = ops.along(node[1], node.attr("batch_axis", 1), x.rank)
    steps = compute("where({0} < {1}, {1} - 1 - {0}, {0})", ops.positions(x, time), lengths)
    return gather_elements(x, ops.expand(steps, x.shape), time)
