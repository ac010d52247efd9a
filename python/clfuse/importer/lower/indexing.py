"""Operators that take indices. All come down to `gather` or `scatter` on a flattened tensor."""

import numpy as np

from clfuse.importer import ledger, ops, sizes
from clfuse.importer.errors import Malformed, Unsupported
from clfuse.importer.lower import blocks
from clfuse.importer.node import Node, lowers
from clfuse.importer.ops import compute
from clfuse.importer.sizes import Dim
from clfuse.importer.values import BOOL, INT, Array, Value, constant

_MAX_PAIRS = 2**26


def _advance(place: Value, shape: tuple[Dim, ...], axis: int, indices: Value) -> Value:
    """The flat place that lies `indices` further along an axis."""
    size, stride = shape[axis], sizes.product(shape[axis + 1 :])
    if place.array is not None and indices.array is not None and not sizes.names_in(size, stride):
        return constant(place.array + indices.array.astype(np.int64) % int(size) * int(stride))
    formula = "{0} + where({1} < 0, {1} + {2}, {1}) * {3}"
    return compute(formula, place, indices, size, stride, dtype=INT)


def _element_places(x: Value, indices: Value, axis: int) -> Value:
    place = constant(0)
    for other in range(x.rank):
        if other != x.axis(axis):
            place = _advance(place, x.shape, other, ops.positions(indices, other))
    return _advance(place, x.shape, x.axis(axis), indices)


def _as_rows(x: Value, indices: Value, batch_axes: int) -> tuple[Value, Value]:
    """x with a row for each slice that GatherND and ScatterND can address, and those they do."""
    width = int(indices.shape[-1])
    depth, first = batch_axes + width, ops.pick(indices, -1, 0)
    columns = [ops.positions(first, axis) for axis in range(batch_axes)]
    columns += [ops.pick(indices, -1, column) for column in range(width)]
    place = constant(0)
    for axis, column in enumerate(columns):
        place = _advance(place, x.shape[:depth], axis, column)
    return ops.reshape(x, (sizes.product(x.shape[:depth]), *x.shape[depth:])), place


def take(x: Value, places: Value | Array) -> Value:
    indices = places if isinstance(places, Value) else constant(places)
    return ops.gather(ops.reshape(x, [-1]), indices, 0)


def gather_elements(x: Value, indices: Value, axis: int) -> Value:
    return take(x, _element_places(x, indices, axis))


@lowers("Gather")
def gather(node: Node) -> Value:
    x, indices, axis = node[0], node[1], node[0].axis(node.attr("axis", 0))
    if rows := blocks.gathered(x, indices, axis):
        return rows
    index, size = ops.scalars(indices)[0] if indices.rank == 0 else indices, x.shape[axis]
    if isinstance(index, Value) or (x.array is not None and sizes.names_in(index)):
        return ops.gather(x, indices, axis)
    place = sizes.choose(sizes.at_least(index, 0), index, index + size)  # A slice costs no launch.
    if not all(
        map(ledger.current().assume, (sizes.at_least(place, 0), sizes.at_least(size, place + 1)))
    ):
        raise Malformed(f"the index {index} is outside an axis of size {size}")
    return ops.pick(x, axis, place)


@lowers("GatherElements")
def gather_along_axis(node: Node) -> Value:
    return gather_elements(node[0], node[1], node.attr("axis", 0))


@lowers("GatherND")
def gather_slices(node: Node) -> Value:
    return ops.gather(*_as_rows(node[0], node[1], node.attr("batch_dims", 0)), 0)


def _scatter_by_pairs(rows: Value, places: Value, updates: Value, reduction: str) -> Value:
    """Each row of the result looks for the updates that are aimed at it."""
    if (pairs := rows.size * places.size) > _MAX_PAIRS:
        raise Unsupported(f"it would compare {pairs} pairs of elements; the limit is {_MAX_PAIRS}")
    aims = ops.along(places, 0, rows.rank), ops.along(ops.arange(rows.shape[0]), 0, rows.rank + 1)
    own = ops.unsqueeze(rows, 1)
    aimed = compute("where({1} == {2}, {0}, {3})", updates, *aims, 1 if reduction == "mul" else own)
    if reduction == "mul":
        return ops.wrapping("{0} * {1}", own, ops.product(aimed, 1))
    return compute(reduction + "({0}, {1})", own, ops.reduce(reduction, aimed, [1], keep=True))


def scatter(rows: Value, places: Value, updates: Value, reduction: str = "none") -> Value:
    if updates.size == 0:
        return rows
    places = ops.reshape(places, [places.size])
    updates = ops.reshape(updates, (places.size, *rows.shape[1:]))
    if reduction not in ("none", "add"):
        return _scatter_by_pairs(rows, places, updates, reduction)
    if reduction == "add" and not rows.is_float and rows.dtype != INT:  # It must wrap round.
        return ops.cast(scatter(ops.cast(rows, INT), places, updates, reduction), rows.dtype)
    adds = {"add": True} if reduction == "add" else {}
    return ops.op("scatter", [rows, places, updates], rows.shape, **adds)


@lowers("Scatter", "ScatterElements", "ScatterND")
def scatter_operators(node: Node) -> Value:
    x = node[0]
    if node.op_type == "ScatterND":
        rows, places = _as_rows(x, node[1], 0)
    else:
        rows, places = ops.reshape(x, [x.size]), _element_places(x, node[1], node.attr("axis", 0))
    reduction = node.choice("reduction", "none", "add", "mul", "max", "min")
    return ops.reshape(scatter(rows, places, node[2], reduction), x.shape)


@lowers("OneHot", constants=[1])
def one_hot(node: Node) -> Value:
    depth, axis = ops.count(ops.cast(node[1], INT)), node.attr("axis", -1)
    indices = ops.unsqueeze(ops.cast(node[0], INT), axis)
    classes = ops.along(ops.arange(depth), indices.axis(axis), indices.rank)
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
