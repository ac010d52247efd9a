"""Elementwise work."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import helper

from clfuse.importer import shape_arithmetic
from clfuse.importer.errors import Unsupported
from clfuse.importer.ops.core import along, broadcast, merged, op, reshape, runs, with_rank
from clfuse.importer.sizes import Dim, Size
from clfuse.importer.values import BOOL, FLOAT, INT, MAX_RANK, UINT64, Array, Shape, Value, constant

Operand = Value | Array | float | Size


def as_value(x: Operand) -> Value:
    if isinstance(x, Size):
        return shape_arithmetic.tensor(x)
    return x if isinstance(x, Value) else constant(x)


def _map(formula: str, values: list[Value], shape: Shape, dtype: int, stretch: bool) -> Value:
    if len(shape) <= MAX_RANK:
        attrs: dict[str, Any] = {"shape": list(shape)} if stretch else {}
        return op("map", values, shape, expr=formula, dtype=dtype, **attrs)
    values = [with_rank(x, len(shape)) for x in values]
    axes = (axis for axis, n in enumerate(shape) if n != 1)
    groups = runs(axes, lambda axis: tuple(x.shape[axis] == 1 for x in values))
    if len(groups) > MAX_RANK:
        raise Unsupported(
            f"its operands broadcast along {len(groups)} axes; the limit is {MAX_RANK}"
        )
    fewer = merged(Value(shape, dtype), groups).shape
    return reshape(_map(formula, [merged(x, groups) for x in values], fewer, dtype, stretch), shape)


def compute(formula: str, *operands: Operand, dtype: int | None = None) -> Value:
    """A `map` in which {0}, {1}... are the operands. By default it has the first operand's type."""
    values = [*map(as_value, operands)]
    shape = broadcast(*(x.shape for x in values))
    return _map(formula, values, shape, dtype or values[0].dtype, stretch=False)


def wrapping(formula: str, *operands: Operand, dtype: int | None = None) -> Value:
    """As `compute`, but integers wrap round as in ONNX, where an op-spec's saturate."""
    y = compute(formula, *operands, dtype=dtype)
    if y.dtype == UINT64:
        raise Unsupported("arithmetic that could take a uint64 past 2^63")
    if y.is_float or y.dtype in (INT, BOOL) or not y.op:
        return y
    limits = np.iinfo(helper.tensor_dtype_to_np_dtype(y.dtype))
    spare = 64 - limits.bits
    wrap = f"<< {spare} >> {spare}" if limits.min else f"& {limits.max}"
    wrapped = compute(f"({formula}) {wrap}", *operands, dtype=dtype)
    wrapped.elements = y.elements
    return wrapped


def cast(x: Value, dtype: int) -> Value:
    if x.dtype == dtype:
        return x
    if x.array is not None:
        return constant(x.array, dtype)
    if x.as_float and Value((), dtype).is_float:
        return cast(x.as_float(), dtype)
    y = compute("{0}", x, dtype=dtype)
    if y.is_float or dtype == BOOL:
        return y
    if x.is_float:
        return compute(shape_arithmetic.TRUNCATE, x, dtype=dtype)
    fits = np.can_cast(
        helper.tensor_dtype_to_np_dtype(x.dtype), helper.tensor_dtype_to_np_dtype(dtype)
    )
    return y if fits else wrapping("{0}", x, dtype=dtype)


def as_float(x: Value) -> Value:
    return x if x.is_float else cast(x, FLOAT)


def expand(x: Value, shape: Sequence[Dim]) -> Value:
    result = broadcast(x.shape, shape)
    x = with_rank(x, len(result))
    return x if x.shape == result else _map("{0}", [x], result, x.dtype, stretch=True)


def full(shape: Sequence[Dim], number: float, dtype: int) -> Value:
    return expand(constant(number, dtype), shape)


def arange(size: Dim) -> Value:
    if isinstance(size, Size):
        return op("map", [], [size], expr="index(0)", shape=[size], dtype=INT)
    return constant(np.arange(size))


def positions(x: Value, axis: int) -> Value:
    """0, 1, 2... along one axis of x."""
    return along(arange(x.shape[axis]), x.axis(axis), x.rank)
