"""Making a value, and reshaping one."""

import itertools
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from clfuse.importer import ledger, shape_arithmetic, sizes
from clfuse.importer.errors import Malformed, Unsupported
from clfuse.importer.sizes import Dim
from clfuse.importer.values import MAX_RANK, Shape, Value, constant, storage


def _checked(shape: Iterable[Dim]) -> Shape:
    dims = tuple(map(ledger.current().simplified, shape))
    if not all(ledger.current().assume(sizes.at_least(n, 0)) for n in dims):
        raise Malformed(f"the result would have the shape {list(dims)}")
    return dims


def op(name: str, inputs: Sequence[Value], shape: Iterable[Dim], /, **attrs: Any) -> Value:
    """Any op. The result has the type `dtype`, or else that of the first input."""
    y = Value(
        _checked(shape), attrs.pop("dtype", None) or inputs[0].dtype, name, tuple(inputs), attrs
    )
    for x in inputs:
        storage(x.dtype)
    if (rank := max(x.rank for x in (y, *inputs))) > MAX_RANK and name != "reshape":
        raise Unsupported(f"it needs a tensor of rank {rank}, and the limit is {MAX_RANK}")
    if 0 in y.shape and y.is_fixed:
        return constant(np.zeros(y.fixed_shape), y.dtype)
    return shape_arithmetic.followed(y)


def several(
    name: str, inputs: Sequence[Value], kinds: Iterable[tuple[Shape, int]], /, **attrs: Any
) -> list[Value]:
    """An op with a result of each shape and type."""
    head = Value((), inputs[0].dtype, name, tuple(inputs), attrs)
    head.results = [Value(_checked(shape), dtype, "result", (head,)) for shape, dtype in kinds]
    return list(head.results)


def broadcast(*shapes: Sequence[Dim]) -> Shape:
    result = []
    for dims in itertools.zip_longest(*map(reversed, shapes), fillvalue=1):
        size: Dim | None = 1
        for n in dims:
            size = None if size is None else ledger.broadcast(size, n)
        if size is None:
            raise Malformed(f"the shapes {[list(shape) for shape in shapes]} do not broadcast")
        result.append(size)
    return tuple(reversed(result))


def _split_first(x: Value, dims: list[Dim]) -> Value | None:
    """Splits axes before a transpose, not after it. That undoes a merge which would be a copy."""
    groups: list[list[int]] = []
    axis = 0
    for size in x.shape:
        groups.append([])
        while axis < len(dims) and (
            not groups[-1] or sizes.product(dims[i] for i in groups[-1]) != size
        ):
            groups[-1].append(axis)
            axis += 1
        if sizes.product(dims[i] for i in groups[-1]) != size:
            return None
    if axis != len(dims) or not x.rank < len(dims) <= MAX_RANK:
        return None
    before = [i for place in np.argsort(x.attrs["perm"]) for i in groups[place]]
    source = reshape(x.inputs[0], (dims[i] for i in before))
    order = [before.index(i) for i in range(len(dims))]
    return source if order == sorted(order) else op("transpose", [source], dims, perm=order)


def reshape(x: Value, shape: Iterable[Dim]) -> Value:
    dims = [*map(ledger.current().simplified, shape)]
    size = ledger.current().simplified(x.size)
    if -1 in dims:
        others = -sizes.product(dims)
        dims[dims.index(-1)] = 0 if others == 0 else sizes.divide(size, others)
    if not ledger.same(sizes.product(dims), size):
        raise Malformed(f"cannot reshape {list(x.shape)} to {dims}")
    dims = [*map(ledger.current().simplified, dims)]
    if x.array is not None and not sizes.names_in(*dims):
        return constant(x.array.reshape(dims), x.dtype)
    x = x.inputs[0] if x.op == "reshape" else x
    if x.op == "transpose" and x.inputs[0].op == "reshape" and (split := _split_first(x, dims)):
        return split
    return x if tuple(dims) == x.shape else op("reshape", [x], dims, shape=dims)


def unsqueeze(x: Value, axis: int) -> Value:
    axis %= x.rank + 1
    return reshape(x, (*x.shape[:axis], 1, *x.shape[axis:]))


def along(x: Value, axis: int, rank: int) -> Value:
    """Shaped to broadcast against a tensor of that rank, with its first axis at `axis`."""
    return reshape(x, x.shape + (1,) * (rank - axis - x.rank))


def with_rank(x: Value, rank: int) -> Value:
    return reshape(x, (1,) * (rank - x.rank) + x.shape)


def resized(x: Value, axis: int, *dims: Dim) -> Shape:
    """The shape of x with others in the place of one axis."""
    return (*x.shape[:axis], *dims, *x.shape[axis + 1 :])


def runs(axes: Iterable[int], key: Callable[[int], Hashable]) -> list[list[int]]:
    """Neighbours that an op treats alike, and which can so be one axis."""
    return [list(run) for _, run in itertools.groupby(axes, key)]


def merged(x: Value, groups: Iterable[Iterable[int]]) -> Value:
    return reshape(x, (sizes.product(x.shape[axis] for axis in group) for group in groups))


def around(x: Value, axis: int) -> Value:
    """As [all before, the axis, all after]."""
    return merged(x, (range(axis), [axis], range(axis + 1, x.rank)))


def on_axis(name: str, x: Value, axis: int, size: Dim | None = None, /, **attrs: Any) -> Value:
    """An op that works along one axis, and may change its size."""
    shape = resized(x, axis := x.axis(axis), x.shape[axis] if size is None else size)
    if x.rank > MAX_RANK:
        return reshape(on_axis(name, around(x, axis), 1, size, **attrs), shape)
    return op(name, [x], shape, axis=axis, **attrs)
