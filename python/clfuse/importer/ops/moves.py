"""Moving elements."""

from collections.abc import Iterable, Sequence

import numpy as np

from clfuse.importer import ledger, shape_arithmetic, sizes
from clfuse.importer.errors import Malformed
from clfuse.importer.ops.core import around, merged, on_axis, op, reshape, resized, runs, unsqueeze
from clfuse.importer.ops.maps import arange, compute
from clfuse.importer.sizes import Dim
from clfuse.importer.values import INT, MAX_RANK, Value, constant


def _transpose_many(x: Value, order: list[int]) -> Value:
    """Axes that stay together count as one. If that leaves too many, one run moves first."""
    shape = [x.shape[axis] for axis in order]
    kept = [axis for axis in range(x.rank) if x.shape[axis] != 1]
    order = [axis for axis in order if axis in kept]
    groups = runs(order, lambda axis: kept.index(axis) - order.index(axis))
    if len(groups) > MAX_RANK:
        first = [axis for axis in range(x.rank) if axis not in groups[1]]
        place = first.index(groups[0][-1]) + 1
        first[place:place] = groups[1]
        x = transpose(x, first)
        order = [first.index(axis) for axis in order]
        return reshape(transpose(x, order + sorted(set(range(x.rank)) - set(order))), shape)
    return reshape(transpose(merged(x, sorted(groups)), map(sorted(groups).index, groups)), shape)


def transpose(x: Value, perm: Iterable[int]) -> Value:
    order = [x.axis(int(axis)) for axis in perm]
    if sorted(order) != list(range(x.rank)):
        raise Malformed(f"{order} is not an order of {x.rank} axes")
    if x.array is not None:
        return constant(x.array.transpose(order), x.dtype)
    if x.op == "transpose":
        x, order = x.inputs[0], [x.attrs["perm"][axis] for axis in order]
    if order == sorted(order):
        return x
    if x.rank > MAX_RANK:
        return _transpose_many(x, order)
    return op("transpose", [x], (x.shape[axis] for axis in order), perm=order)


def move_axis(x: Value, source: int, target: int) -> Value:
    order = list(range(x.rank))
    order.insert(x.axis(target), order.pop(source))
    return transpose(x, order)


def part(x: Value, axis: int, start: Dim, count: Dim, step: int = 1) -> Value:
    """Evenly spaced elements along an axis, all of which lie within it."""
    axis, step = x.axis(axis), 1 if count in (0, 1) else step
    if (start, count, step) == (0, x.shape[axis], 1):
        return x
    if not sizes.names_in(start, count) and (x.array is not None or step < 0):
        return gather(x, constant(int(start) + np.arange(int(count)) * step), axis)
    if step < 0:
        return gather(x, compute("{0} * {1} + {2}", arange(count), step, start), axis)
    stop = sizes.maximum(start + (count - 1) * step + 1, start) if step > 1 else start + count
    ledger.current().assume(sizes.at_least(x.shape[axis], stop))
    return on_axis("slice", x, axis, count, start=start, stop=stop, step=step)


def pick(x: Value, axis: int, index: Dim) -> Value:
    """One place of an axis, without that axis."""
    return reshape(part(x, axis, index, 1), resized(x, x.axis(axis)))


def flip(x: Value, axis: int) -> Value:
    return part(x, axis, x.shape[axis] - 1, x.shape[axis], -1)


def concat(parts: Sequence[Value], axis: int) -> Value:
    first, *rest = parts = [x for x in parts if x.size != 0] or parts
    axis = first.axis(axis)
    for x in rest:
        pairs = zip(resized(x, axis), resized(first, axis), strict=False)
        if x.rank != first.rank or not all(ledger.same(*pair) for pair in pairs):
            raise Malformed(f"cannot join the shapes {[list(x.shape) for x in parts]}")
    shape = resized(first, axis, sum(x.shape[axis] for x in parts))
    if len(arrays := [x.array for x in parts if x.array is not None]) == len(parts):
        return constant(np.concatenate(arrays, axis), first.dtype)
    if first.rank > MAX_RANK:
        return reshape(concat([around(x, axis) for x in parts], 1), shape)
    return op("concat", parts, shape, axis=axis) if rest else first


def stack(parts: Sequence[Value], axis: int) -> Value:
    return concat([unsqueeze(x, axis) for x in parts], axis)


def vector(dims: Sequence[Dim]) -> Value:
    """A shape as a tensor."""
    parts = [shape_arithmetic.tensor(ledger.current().simplified(n), INT, (1,)) for n in dims]
    return concat(parts, 0) if parts else constant(np.zeros(0, np.int64))


def gather(x: Value, indices: Value, axis: int) -> Value:
    axis = x.axis(axis)
    shape = resized(x, axis, *indices.shape)
    if x.array is not None and indices.array is not None:
        size = x.array.shape[axis]
        if ((indices.array < -size) | (indices.array >= size)).any():
            raise Malformed(f"an index is outside an axis of size {size}")
        return constant(np.take(x.array, indices.array, axis), x.dtype)
    if max(x.rank, indices.rank, len(shape)) > MAX_RANK:
        return reshape(gather(around(x, axis), reshape(indices, [indices.size]), 1), shape)
    return op("gather", [x, indices], shape, axis=axis)


def pad(x: Value, amounts: Sequence[Dim], mode: str = "constant", value: float = 0) -> Value:
    """`amounts` holds the leading pads of all axes, then the trailing. Negative ones crop."""
    pairs = list(zip(amounts[: x.rank], amounts[x.rank :], strict=True))
    if x.rank > MAX_RANK:
        for axis, (before, after) in enumerate(pairs):
            shape = resized(x, axis, x.shape[axis] + before + after)
            x = reshape(pad(around(x, axis), [0, before, 0, 0, after, 0], mode, value), shape)
        return x
    grow = [n if sizes.names_in(n) else max(0, int(n)) for n in amounts]
    if any(n != 0 for n in grow):
        padded = (size + grow[axis] + grow[x.rank + axis] for axis, size in enumerate(x.shape))
        x = op("pad", [x], padded, pad=grow, mode=mode, **({"value": value} if value else {}))
    for axis, (before, after) in enumerate(pairs):
        head, tail = grow[axis] - before, grow[x.rank + axis] - after
        x = part(x, axis, head, x.shape[axis] - head - tail)
    return x


def pad_axis(x: Value, axis: int, before: Dim, after: Dim, value: float = 0) -> Value:
    amounts: list[Dim] = [0] * (2 * x.rank)
    amounts[x.axis(axis)], amounts[x.rank + x.axis(axis)] = before, after
    return pad(x, amounts, value=value)
