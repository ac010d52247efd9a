"""Quantising, and products of what is quantised."""

import functools
from collections.abc import Callable

import numpy as np
from onnx import TensorProto, helper

from clfuse.importer import ops
from clfuse.importer.errors import Malformed
from clfuse.importer.lower import blocks, products, windows
from clfuse.importer.node import Node, lowers
from clfuse.importer.ops import compute
from clfuse.importer.values import FLOAT, INT, INT32, Array, Value, constant, narrowed

_BYTE = int(TensorProto.UINT8)
_LEAST_KEPT_SMALL = 1024  # A constant with fewer elements is decoded at import.


def lined_up(y: Value | None, x: Value, axis: int, block: int = 0) -> Value:
    """A scale or a zero point, shaped to broadcast against x."""
    if not y or y.size == 1:
        return ops.reshape(y, ()) if y else constant(0, x.dtype if not x.is_float else INT)
    if block:
        return ops.gather(y, constant(np.arange(int(x.shape[axis])) // block), axis)
    return ops.along(y, x.axis(axis), x.rank) if y.rank == 1 else y


def dequantise(x: Value, scale: Value, zero: Value) -> Value:
    arrays = x.array, scale.array, zero.array
    if all(y is not None for y in arrays) and (x.size < _LEAST_KEPT_SMALL or x.dtype == INT32):
        levels, factor, offset = map(np.asarray, arrays)
        return constant((levels.astype(np.int64) - offset).astype(np.float32) * factor, scale.dtype)
    return compute(blocks.DEQUANTISE, scale, x, zero)


def _requantise(real: Value, zero: Value, dtype: int) -> Value:
    """Storing a float in integers rounds it to nearest even, as ONNX does."""
    limits = np.iinfo(helper.tensor_dtype_to_np_dtype(dtype))
    whole = compute("{0}", real, dtype=INT32)
    return compute(f"clamp({{0}} + {{1}}, {limits.min}, {limits.max})", whole, zero, dtype=dtype)


def quantise(x: Value, scale: Value, zero: Value, dtype: int) -> Value:
    if x.array is not None and scale.array is not None and zero.array is not None:
        limits = np.iinfo(helper.tensor_dtype_to_np_dtype(dtype))
        return constant(
            (np.rint(x.array / scale.array) + zero.array).clip(limits.min, limits.max), dtype
        )
    return _requantise(compute("{0} / {1}", x, scale, dtype=FLOAT), zero, dtype)


def _parameters(node: Node) -> list[Value]:
    place = node.attr("axis", 1), node.attr("block_size", 0)
    return [lined_up(node.optional(index), node[0], *place) for index in (1, 2)]


def as_bytes(x: Value) -> Value:
    is_nibbles = x.dtype in (TensorProto.INT4, TensorProto.UINT4) and x.array is not None
    return constant(np.asarray(x.array).astype(np.int8)) if is_nibbles else x


def weights_in_blocks(
    block: int, dtype: int, data: Array, scales: Array, zeros: Array | None = None
) -> Value:
    levels = data.astype(np.promote_types(data.dtype, np.int16))
    if zeros is not None:
        levels = levels - zeros[:, : scales.shape[1]].repeat(block, 1)[:, : data.shape[1]]
    return blocks.scaled_in_blocks(levels, scales, block, dtype)


@lowers("DequantizeLinear")
def dequantize(node: Node) -> Value:
    node.inputs = [x and as_bytes(x) for x in node.inputs]
    x, block = node[0], node.attr("block_size", 0)
    if block and x.rank == 2 and all(y.array is not None for y in node.operands):
        axis = x.axis(node.attr("axis", 1))
        parts = (np.moveaxis(node.array(i), axis, 1) for i in range(len(node.operands)))
        y = ops.move_axis(weights_in_blocks(block, node[1].dtype, *parts), 1, axis)
    else:
        y = dequantise(x, *_parameters(node))
    return ops.cast(y, narrowed(node.attr("output_dtype", 0)) or y.dtype)


@lowers("QuantizeLinear")
def quantize(node: Node) -> Value:
    dtype = node.attr("output_dtype") or (node[2].dtype if node.optional(2) else _BYTE)
    if Value((), dtype).is_float:
        raise Malformed("its result would be of floats")
    scale, zero = _parameters(node)
    return quantise(node[0], scale, zero, dtype)


def quantise_by_range(x: Value) -> list[Value]:
    x = ops.cast(x, FLOAT)
    low, high = (ops.reduce(kind, x, range(x.rank)) for kind in ("min", "max"))
    span = compute("max({0}, 0) - min({1}, 0)", high, low)
    scale = compute("where({0} == 0, 1, {0} / 255)", span)
    zero = compute("-min({0}, 0) / {1}", low, scale, dtype=_BYTE)
    return [quantise(x, scale, zero, _BYTE), scale, zero]


@lowers("DynamicQuantizeLinear")
def dynamic_quantize(node: Node) -> list[Value]:
    return quantise_by_range(node[0])


def _centred(x: Value, zero: Value, dtype: int) -> Value:
    return compute("{0} - {1}", x, zero, dtype=dtype)


def _with_float_form(exact: Value, as_float: Callable[[], Value]) -> Value:
    """Sums of products of bytes are made in f32 where they go on into floats, which is faster."""
    y = ops.cast(exact, INT32)
    y.as_float = functools.cache(as_float)
    return y


def integer_product(a: Value, b: Value, a_zero: Value | None, b_zero: Value | None) -> Value:
    rows, columns = lined_up(a_zero, a, -2), lined_up(b_zero, b, -1)

    def as_float() -> Value:
        x = _centred(a, rows, FLOAT)
        if b.rank == 2 and a.rank > 1 and b.array is not None and columns.array is not None:
            return blocks.times_levels(x, b.array.T, columns.array)
        return products.multiply(x, _centred(b, columns, FLOAT))

    exact = products.multiply(_centred(a, rows, INT32), _centred(b, columns, INT32))
    return _with_float_form(exact, as_float)


@lowers("MatMulInteger")
def matmul_integer(node: Node) -> Value:
    return integer_product(node[0], node[1], node.optional(2), node.optional(3))


def _integer_conv(node: Node, w: Value, x_zero: Value | None, w_zero: Value | None) -> Value:
    conv, x = windows.convolution(node, w), node[0]

    def result(dtype: int) -> Value:
        return conv(
            _centred(x, lined_up(x_zero, x, 1), dtype), _centred(w, lined_up(w_zero, w, 0), dtype)
        )

    return _with_float_form(result(INT32), lambda: result(FLOAT))


@lowers("ConvInteger")
def conv_integer(node: Node) -> Value:
    return _integer_conv(node, node[1], node.optional(2), node.optional(3))


def _rescaled(node: Node, sums: Value, axis: int, bias: Value | int = 0) -> Value:
    """The result of a QLinear operator, whose weights' scales lie along that axis of it."""
    scales = (
        lined_up(node[1], sums, -2),
        lined_up(node[4], sums, axis),
        lined_up(node[6], sums, -2),
    )
    real = compute("({0} + {1}) * ({2} * {3} / {4})", ops.cast(sums, FLOAT), bias, *scales)
    return _requantise(real, lined_up(node[7], sums, -2), node[7].dtype)


@lowers("QLinearMatMul")
def linear_matmul(node: Node) -> Value:
    return _rescaled(node, integer_product(node[0], node[3], node[2], node[5]), -1)


@lowers("QLinearConv")
def linear_conv(node: Node) -> Value:
    sums = _integer_conv(node, node[3], node[2], node[5])
    return _rescaled(node, sums, 1, ops.along(node[8], 1, sums.rank) if node.optional(8) else 0)
