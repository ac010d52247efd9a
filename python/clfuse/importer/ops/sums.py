"""Reductions and products."""

from collections.abc import Iterable

from clfuse.importer import ledger
from clfuse.importer.errors import Malformed, Unsupported
from clfuse.importer.ops.core import broadcast, merged, op, reshape, resized, runs
from clfuse.importer.ops.maps import cast, expand, full, wrapping
from clfuse.importer.ops.moves import concat, part, transpose
from clfuse.importer.values import BOOL, INT, MAX_RANK, Value


def reduce(kind: str, x: Value, axes: Iterable[int], keep: bool = False) -> Value:
    """A sum of bools counts them."""
    chosen = sorted({x.axis(axis) for axis in axes})
    if not chosen:
        return x
    if x.size == 0 and not x.is_float and kind != "sum":
        raise Unsupported(f"the {kind} of no integers")
    shape = [1 if a in chosen else n for a, n in enumerate(x.shape) if keep or a not in chosen]
    if x.rank > MAX_RANK:
        if len(groups := runs(range(x.rank), chosen.__contains__)) > MAX_RANK:
            order = sorted(range(x.rank), key=chosen.__contains__)
            return reshape(reduce(kind, transpose(x, order), range(-len(chosen), 0)), shape)
        fewer = [index for index, group in enumerate(groups) if group[0] in chosen]
        return reshape(reduce(kind, merged(x, groups), fewer), shape)
    dtype = INT if kind == "argmax" or (kind == "sum" and not x.is_float) else x.dtype
    y = op("reduce", [x], shape, kind=kind, axes=chosen, keep=keep, dtype=dtype)
    return y if kind == "argmax" or x.dtype == BOOL else cast(y, x.dtype)


def product(x: Value, axis: int) -> Value:
    """The product along an axis, which stays with size 1. Each step multiplies two halves."""
    one = resized(x, x.axis(axis), 1)
    if x.shape[axis] == 0:
        return full(one, 1, x.dtype)
    while (size := int(x.shape[axis])) > 1:
        if size % 2:
            x = concat([x, full(one, 1, x.dtype)], axis)
        half = (size + 1) // 2
        x = wrapping("{0} * {1}", part(x, axis, 0, half), part(x, axis, half, half))
    return x


def matmul(a: Value, b: Value, trans_a: bool = False, trans_b: bool = False) -> Value:
    rows, depth = a.shape[-2:][:: -1 if trans_a else 1]
    b_depth, columns = b.shape[-2:][:: -1 if trans_b else 1]
    if not ledger.same(depth, b_depth):
        raise Malformed(f"cannot multiply {list(a.shape)} by {list(b.shape)}")
    batch = broadcast(a.shape[:-2], b.shape[:-2])
    shape = (*batch, rows, columns)
    if len(shape) > MAX_RANK:
        groups = range(len(batch)), [-2], [-1]
        a, b = (
            x if x.rank == 2 else merged(expand(x, batch + x.shape[-2:]), groups) for x in (a, b)
        )
        return reshape(matmul(a, b, trans_a, trans_b), shape)
    flags = {name: True for name, on in (("trans_a", trans_a), ("trans_b", trans_b)) if on}
    return cast(op("matmul", [a, b], shape, dtype=a.dtype if a.is_float else INT, **flags), a.dtype)
