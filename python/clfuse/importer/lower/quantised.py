"""Quantising, and products of what is quantised."""

import functools
from collections.abc import Callable

import numpy as np
from onnx import TensorProto, helper

from clfuse.importer import ledger, ops
from clfuse.importer.errors import Malformed, Unsupported
from clfuse.importer.lower import blocks, products, recurrent, windows
from clfuse.importer.node import Node, lowers
from clfuse.importer.ops import compute
from clfuse.importer.values import FLOAT, INT, INT32, Array, Value, constant, narrowed

_BYTE = int(TensorProto.UINT8)
_LEAST_KEPT_SMALL = 1024  # A constant with fewer elements is decoded at import.


def _lined_up(y: Value | None, x: Value, axis: int, block: int = 0) -> Value:
    """A scale or a zero point, shaped to broadcast against x."""
    if not y or y.size == 1:
        return ops.reshape(y, ()) if y else constant(0, x.dtype if not x.is_float else INT)
    if block:
        return ops.gather(y, constant(np.arange(int(x.shape[axis])) // block), axis)
    return ops.along(y, x.axis(axis), x.rank) if y.rank == 1 else y


def _dequantise(x: Value, scale: Value, zero: Value) -> Value:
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


def _quantise(x: Value, scale: Value, zero: Value, dtype: int) -> Value:
    if x.array is not None and scale.array is not None and zero.array is not None:
        limits = np.iinfo(helper.tensor_dtype_to_np_dtype(dtype))
        return constant(
            (np.rint(x.array / scale.array) + zero.array).clip(limits.min, limits.max), dtype
        )
    return _requantise(compute("{0} / {1}", x, scale, dtype=FLOAT), zero, dtype)


def _parameters(node: Node) -> list[Value]:
    place = node.attr("axis", 1), node.attr("block_size", 0)
    return [_lined_up(node.optional(index), node[0], *place) for index in (1, 2)]


@lowers("DequantizeLinear")
def dequantize(node: Node) -> Value:
    y = _dequantise(node[0], *_parameters(node))
    return ops.cast(y, narrowed(node.attr("output_dtype", 0)) or y.dtype)


@lowers("QuantizeLinear")
def quantize(node: Node) -> Value:
    dtype = node.attr("output_dtype") or (node[2].dtype if node.optional(2) else _BYTE)
    if Value((), dtype).is_float:
        raise Malformed("its result would be of floats")
    scale, zero = _parameters(node)
    return _quantise(node[0], scale, zero, dtype)


def _quantise_by_range(x: Value) -> list[Value]:
    x = ops.cast(x, FLOAT)
    low, high = (ops.reduce(kind, x, range(x.rank)) for kind in ("min", "max"))
    span = compute("max({0}, 0) - min({1}, 0)", high, low)
    scale = compute("where({0} == 0, 1, {0} / 255)", span)
    zero = compute("-min({0}, 0) / {1}", low, scale, dtype=_BYTE)
    return [_quantise(x, scale, zero, _BYTE), scale, zero]


@lowers("DynamicQuantizeLinear")
def dynamic_quantize(node: Node) -> list[Value]:
    return _quantise_by_range(node[0])


def _centred(x: Value, zero: Value, dtype: int) -> Value:
    return compute("{0} - {1}", x, zero, dtype=dtype)


def _with_float_form(exact: Value, as_float: Callable[[], Value]) -> Value:
    """Sums of products of bytes are made in f32 where they go on into floats, which is faster."""
    y = ops.cast(exact, INT32)
    y.as_float = functools.cache(as_float)
    return y


def _integer_product(a: Value, b: Value, a_zero: Value | None, b_zero: Value | None) -> Value:
    rows, columns = _lined_up(a_zero, a, -2), _lined_up(b_zero, b, -1)

    def as_float() -> Value:
        x = _centred(a, rows, FLOAT)
        if b.rank == 2 and a.rank > 1 and b.array is not None and columns.array is not None:
            return blocks.times_levels(x, b.array.T, columns.array)
        return products.multiply(x, _centred(b, columns, FLOAT))

    exact = products.multiply(_centred(a, rows, INT32), _centred(b, columns, INT32))
    return _with_float_form(exact, as_float)


@lowers("MatMulInteger")
def matmul_integer(node: Node) -> Value:
    return _integer_product(node[0], node[1], node.optional(2), node.optional(3))


def _integer_conv(node: Node, w: Value, x_zero: Value | None, w_zero: Value | None) -> Value:
    conv, x = windows.convolution(node, w), node[0]

    def result(dtype: int) -> Value:
        return conv(
            _centred(x, _lined_up(x_zero, x, 1), dtype), _centred(w, _lined_up(w_zero, w, 0), dtype)
        )

    return _with_float_form(result(INT32), lambda: result(FLOAT))


@lowers("ConvInteger")
def conv_integer(node: Node) -> Value:
    return _integer_conv(node, node[1], node.optional(2), node.optional(3))


def _rescaled(node: Node, sums: Value, axis: int, bias: Value | int = 0) -> Value:
    """The result of a QLinear operator, whose weights' scales lie along that axis of it."""
    scales = (
        _lined_up(node[1], sums, -2),
        _lined_up(node[4], sums, axis),
        _lined_up(node[6], sums, -2),
    )
    real = compute("({0} + {1}) * ({2} * {3} / {4})", ops.cast(sums, FLOAT), bias, *scales)
    return _requantise(real, _lined_up(node[7], sums, -2), node[7].dtype)


@lowers("QLinearMatMul")
def linear_matmul(node: Node) -> Value:
    return _rescaled(node, _integer_product(node[0], node[3], node[2], node[5]), -1)


@lowers("QLinearConv")
def linear_conv(node: Node) -> Value:
    sums = _integer_conv(node, node[3], node[2], node[5])
    return _rescaled(node, sums, 1, ops.along(node[8], 1, sums.rank) if node.optional(8) else 0)


@lowers("com.microsoft.MatMulIntegerToFloat", "com.microsoft.DynamicQuantizeMatMul")
def product_to_float(node: Node) -> Value:
    if node.op_type == "DynamicQuantizeMatMul":
        a, a_scale, a_zero = _quantise_by_range(node[0])
        node.inputs[:] = a, node[1], a_scale, node[2], a_zero, node.optional(3), node.optional(4)
    sums = ops.cast(_integer_product(node[0], node[1], node.optional(4), node.optional(5)), FLOAT)
    y = compute(
        "{0} * ({1} * {2})", sums, _lined_up(node[2], sums, -2), node[3], dtype=node[3].dtype
    )
    return compute("{0} + {1}", y, node[6]) if node.optional(6) else y


def _unpacked(data: Array, rows: int, bits: int) -> Array:
    """Rows of whole bytes, each with its first number in its lowest bits."""
    data = data.reshape(rows, -1, 1) >> np.arange(0, 8, bits, dtype=np.uint8) & (2**bits - 1)
    return data.reshape(rows, -1).astype(np.int16)


@lowers("com.microsoft.MatMulNBits")
def matmul_in_bits(node: Node) -> Value:
    depth, width, bits, block = (node.attr(name) for name in ("K", "N", "bits", "block_size"))
    bits, _ = bits or 4, node.attr("accuracy_level")
    if node.optional(4) or bits not in (2, 4, 8):
        raise Unsupported("weights in the order of g_idx" if node.optional(4) else f"{bits} bits")
    scales = node.array(2).reshape(width, -1).astype(np.float32)
    zeros = node.array(3) if node.optional(3) else np.full(scales.shape, 2 ** (bits - 1), np.int16)
    if zeros.dtype == np.uint8:
        zeros = _unpacked(zeros, width, bits)
    zeros = zeros.reshape(width, -1)[:, : scales.shape[1]]
    levels = (_unpacked(node.array(1), width, bits) - zeros.repeat(block, 1))[:, :depth]
    x = ops.with_rank(node[0], max(node[0].rank, 2))
    if (
        block % blocks.BLOCK
        or levels.dtype.kind != "i"
        or levels.min() < -128
        or levels.max() > 127
    ):
        ledger.current().notes[
            "some weights of MatMulNBits fit no block format, and are floats"
        ] = None
        weights = constant(levels * scales.repeat(block, 1)[:, :depth], x.dtype)
        y = ops.matmul(x, weights, trans_b=True)
    else:
        # A block's scale is an f16, so a power of two for each row keeps it in range.
        powers = np.exp2(np.frexp(np.abs(scales).max(1, keepdims=True))[1]).astype(np.float32)
        shares = (scales / powers).repeat(block // blocks.BLOCK, 1)[:, : -(-depth // blocks.BLOCK)]
        if not np.array_equal(shares.astype(np.float16), shares):
            ledger.current().notes["the scales of MatMulNBits are rounded to 11 bits"] = None
        y = compute(
            "{0} * {1}", blocks.times(x, blocks.packed(levels, shares), depth), powers.ravel()
        )
    y = ops.reshape(y, (*node[0].shape[:-1], width))
    return compute("{0} + {1}", y, node[5]) if node.optional(5) else y


@lowers("com.microsoft.DynamicQuantizeLSTM")
def quantised_lstm(node: Node) -> list[Value]:
    ledger.current().notes["DynamicQuantizeLSTM does not round its inputs and states to bytes"] = (
        None
    )
    for index, first in (1, 8), (2, 10):
        levels = node.array(index).astype(np.float32)
        scale, zero = (node.array(i).reshape(len(levels), 1, -1) for i in (first, first + 1))
        node.inputs[index] = constant(((levels - zero) * scale).transpose(0, 2, 1))
    return recurrent.recurrent(node, "LSTM")
