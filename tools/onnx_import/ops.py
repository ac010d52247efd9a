"""The op-spec's ops as functions on values, with their shape rules, and helpers built on them."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from onnx import helper

from onnx_import.values import (
    BOOL,
    FLOAT,
    INT,
    MAX_RANK,
    UINT64,
    Array,
    Malformed,
    Unsupported,
    Value,
    constant,
    storage,
)

Operand = Value | Array | float


def op(name: str, inputs: Sequence[Value], shape: Iterable[int], /, **attrs: Any) -> Value:
    """Any op. The result has the type `dtype`, or else that of the first input."""
    sizes, dtype = tuple(int(n) for n in shape), attrs.pop("dtype", inputs[0].dtype)
    for x in inputs:
        storage(x.dtype)
    if (rank := max(len(sizes), *(x.rank for x in inputs))) > MAX_RANK:
        raise Unsupported(f"it needs a tensor of rank {rank}, and the limit is {MAX_RANK}")
    if any(n < 0 for n in sizes):
        raise Malformed(f"the result would have the shape {list(sizes)}")
    if 0 in sizes:
        return constant(np.zeros(sizes), dtype)
    return Value(sizes, dtype, name, tuple(inputs), attrs)


def broadcast(*shapes: Sequence[int]) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(*map(tuple, shapes))
    except ValueError:
        raise Malformed(
            f"the shapes {[list(shape) for shape in shapes]} do not broadcast"
        ) from None


def compute(formula: str, *operands: Operand, dtype: int | None = None) -> Value:
    """A `map` in which {0}, {1}... are the operands. By default it has the first operand's type."""
    values = [x if isinstance(x, Value) else constant(x) for x in operands]
    shape = broadcast(*(x.shape for x in values))
    return op("map", values, shape, expr=formula, dtype=dtype or values[0].dtype)


def wrapping(formula: str, *operands: Operand, dtype: int | None = None) -> Value:
    """As `compute`, but integers wrap round as in ONNX, where an op-spec's saturate."""
    y = compute(formula, *operands, dtype=dtype)
    if y.dtype == UINT64:
        raise Unsupported("arithmetic that could take a uint64 past 2^63")
    if y.is_float or y.dtype in (INT, BOOL):
        return y
    limits = np.iinfo(helper.tensor_dtype_to_np_dtype(y.dtype))
    spare = 64 - limits.bits
    y.attrs["expr"] = f"({formula}) " + (
        f"<< {spare} >> {spare}" if limits.min else f"& {limits.max}"
    )
    return y


def cast(x: Value, dtype: int) -> Value:
    if x.dtype == dtype:
        return x
    if x.array is not None:
        return constant(x.array, dtype)
    y = compute("{0}", x, dtype=dtype)
    if y.is_float or dtype == BOOL:
        return y
    if x.is_float:
        return compute("where({0} < 0, ceil({0}), floor({0}))", x, dtype=dtype)
    fits = np.can_cast(
        helper.tensor_dtype_to_np_dtype(x.dtype), helper.tensor_dtype_to_np_dtype(dtype)
    )
    return y if fits else wrapping("{0}", x, dtype=dtype)


def reshape(x: Value, shape: Iterable[int]) -> Value:
    sizes = [int(n) for n in shape]
    if -1 in sizes:
        sizes[sizes.index(-1)] = x.size // max(1, -math.prod(sizes))
    if math.prod(sizes) != x.size:
        raise Malformed(f"cannot reshape {list(x.shape)} to {sizes}")
    if x.array is not None:
        return constant(x.array.reshape(sizes), x.dtype)
    x = x.inputs[0] if x.op == "reshape" else x
    return x if tuple(sizes) == x.shape else op("reshape", [x], sizes, shape=sizes)


def unsqueeze(x: Value, axis: int) -> Value:
    axis %= x.rank + 1
    return reshape(x, (*x.shape[:axis], 1, *x.shape[axis:]))


def along(x: Value, axis: int, rank: int) -> Value:
    """Shaped to broadcast against a tensor of that rank, with its first axis at `axis`."""
    return reshape(x, x.shape + (1,) * (rank - axis - x.rank))


def positions(x: Value, axis: int) -> Value:
    """0, 1, 2... along one axis of x."""
    return along(constant(np.arange(x.shape[axis])), x.axis(axis), x.rank)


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
    return op("transpose", [x], (x.shape[axis] for axis in order), perm=order)


def move_axis(x: Value, source: int, target: int) -> Value:
    order = list(range(x.rank))
    order.insert(x.axis(target), order.pop(source))
    return transpose(x, order)


def _resized(x: Value, axis: int, *sizes: int) -> tuple[int, ...]:
    return (*x.shape[:axis], *sizes, *x.shape[axis + 1 :])


def part(x: Value, axis: int, picks: range) -> Value:
    """The elements at a range of places along an axis."""
    axis = x.axis(axis)
    if picks == range(x.shape[axis]):
        return x
    if x.array is not None or picks.step < 0:
        return gather(x, constant(np.array(picks, np.int64)), axis)
    step = picks.step if len(picks) > 1 else 1
    stop = picks.start + (len(picks) - 1) * step + 1
    shape = _resized(x, axis, len(picks))
    return op("slice", [x], shape, axis=axis, start=picks.start, stop=stop, step=step)


def pick(x: Value, axis: int, index: int) -> Value:
    """One place of an axis, without that axis."""
    return reshape(part(x, axis, range(index, index + 1)), _resized(x, x.axis(axis)))


def flip(x: Value, axis: int) -> Value:
    return part(x, axis, range(x.shape[axis] - 1, -1, -1))


def concat(parts: Sequence[Value], axis: int) -> Value:
    parts = [x for x in parts if x.size] or parts
    axis = parts[0].axis(axis)
    if len({_resized(x, axis) for x in parts}) > 1:
        raise Malformed(f"cannot join the shapes {[list(x.shape) for x in parts]}")
    shape = _resized(parts[0], axis, sum(x.shape[axis] for x in parts))
    return parts[0] if len(parts) == 1 else op("concat", parts, shape, axis=axis)


def stack(parts: Sequence[Value], axis: int) -> Value:
    return concat([unsqueeze(x, axis) for x in parts], axis)


def gather(x: Value, indices: Value, axis: int) -> Value:
    axis = x.axis(axis)
    if x.array is not None and indices.array is not None:
        if ((indices.array < -x.shape[axis]) | (indices.array >= x.shape[axis])).any():
            raise Malformed(f"an index is outside an axis of size {x.shape[axis]}")
        return constant(np.take(x.array, indices.array, axis), x.dtype)
    return op("gather", [x, indices], _resized(x, axis, *indices.shape), axis=axis)


def pad(x: Value, amounts: Sequence[int], mode: str = "constant", value: float = 0) -> Value:
    """`amounts` holds the leading pads of all axes, then the trailing. Negative ones crop."""
    grow = [max(0, int(n)) for n in amounts]
    if any(grow):
        shape = (size + grow[axis] + grow[x.rank + axis] for axis, size in enumerate(x.shape))
        x = op("pad", [x], shape, pad=grow, mode=mode, **({"value": value} if value else {}))
    for axis, size in enumerate(x.shape):
        x = part(x, axis, range(max(0, -amounts[axis]), size + min(0, amounts[x.rank + axis])))
    return x


def pad_axis(x: Value, axis: int, before: int, after: int, value: float = 0) -> Value:
    amounts = [0] * (2 * x.rank)
    amounts[x.axis(axis)], amounts[x.rank + x.axis(axis)] = before, after
    return pad(x, amounts, value=value)


def expand(x: Value, shape: Sequence[int]) -> Value:
    result = broadcast(x.shape, shape)
    x = reshape(x, (1,) * (len(result) - x.rank) + x.shape)
    return x if x.shape == result else op("map", [x], result, expr="{0}", shape=list(result))


def reduce(kind: str, x: Value, axes: Iterable[int], keep: bool = False) -> Value:
    """A sum of bools counts them."""
    chosen = sorted({x.axis(axis) for axis in axes})
    if not chosen:
        return x
    if not x.size and not x.is_float and kind != "sum":
        raise Unsupported(f"the {kind} of no integers")
    shape = [1 if a in chosen else n for a, n in enumerate(x.shape) if keep or a not in chosen]
    dtype = INT if kind == "argmax" or (kind == "sum" and not x.is_float) else x.dtype
    y = op("reduce", [x], shape, kind=kind, axes=chosen, keep=keep, dtype=dtype)
    return y if kind == "argmax" or x.dtype == BOOL else cast(y, x.dtype)


def as_float(x: Value) -> Value:
    return x if x.is_float else cast(x, FLOAT)


def product(x: Value, axis: int) -> Value:
    """The product along an axis, which stays with size 1. Each step multiplies two halves."""
    if x.shape[axis] == 0:
        return constant(np.ones(_resized(x, x.axis(axis), 1)), x.dtype)
    while (size := x.shape[axis]) > 1:
        x, half = pad_axis(x, axis, 0, size % 2, value=1), (size + 1) // 2
        x = wrapping("{0} * {1}", part(x, axis, range(half)), part(x, axis, range(half, 2 * half)))
    return x


def matmul(a: Value, b: Value, trans_a: bool = False, trans_b: bool = False) -> Value:
    rows, depth = a.shape[-2:][:: -1 if trans_a else 1]
    b_depth, columns = b.shape[-2:][:: -1 if trans_b else 1]
    if depth != b_depth:
        raise Malformed(f"cannot multiply {list(a.shape)} by {list(b.shape)}")
    shape = (*broadcast(a.shape[:-2], b.shape[:-2]), rows, columns)
    flags = {name: True for name, on in (("trans_a", trans_a), ("trans_b", trans_b)) if on}
    return cast(op("matmul", [a, b], shape, dtype=a.dtype if a.is_float else INT, **flags), a.dtype)
