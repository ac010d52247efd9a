"""ONNX Runtime's own operators on quantised tensors."""

import numpy as np

from clfuse.importer import ledger, ops
from clfuse.importer.errors import Unsupported
from clfuse.importer.lower import (
    blocks,
    microsoft,
    microsoft_attention,
    quantised,
    recurrent,
    shapes,
)
from clfuse.importer.node import Node, lowers
from clfuse.importer.ops import compute
from clfuse.importer.values import FLOAT, Array, Value, constant

_ELEMENTWISE = {
    "QLinearAdd": "{0} + {1}",
    "QLinearMul": "{0} * {1}",
    "QLinearSigmoid": "sigmoid({0})",
}
_ELEMENTWISE |= {"QLinearLeakyRelu": "leaky_relu({0}, {1})"}


def _parameters(node: Node, index: int, x: Value) -> list[Value]:
    return [quantised.lined_up(node.optional(i), x, -1) for i in (index, index + 1)]


def _real(node: Node, index: int) -> Value:
    """An operand that its scale and its zero point follow."""
    return quantised.dequantise(node[index], *_parameters(node, index + 1, node[index]))


def _rounded(node: Node, y: Value, index: int, dtype: int) -> Value:
    scale, zero = _parameters(node, index, y)
    return quantised.quantise(y, scale, zero, dtype)


@lowers(*(f"com.microsoft.{name}" for name in _ELEMENTWISE))
def elementwise(node: Node) -> Value:
    is_pair = node.op_type in ("QLinearAdd", "QLinearMul")
    second = _real(node, 3) if is_pair else node.attr("alpha", 0.01)
    y = compute(_ELEMENTWISE[node.op_type], _real(node, 0), second)
    return _rounded(node, y, 6 if is_pair else 3, node[0].dtype)


@lowers("com.microsoft.QLinearSoftmax")
def softmax(node: Node) -> Value:
    x, axis = _real(node, 0), node[0].axis(node.attr("axis", -1))
    if node.attr("opset") < 13:
        x, axis = shapes.as_matrix(x, axis), 1
    y = ops.reshape(ops.on_axis("softmax", x, axis), node[0].shape)
    return _rounded(node, y, 3, node[0].dtype)


@lowers("com.microsoft.QLinearGlobalAveragePool")
def global_pool(node: Node) -> Value:
    first = 1 if node.attr("channels_last") else 2
    y = ops.reduce("mean", _real(node, 0), range(first, first + node[0].rank - 2), keep=True)
    return _rounded(node, y, 3, node[0].dtype)


@lowers("com.microsoft.QLinearConcat")
def concat(node: Node) -> Value:
    parts = [
        _rounded(node, _real(node, i), 0, node[i].dtype) for i in range(2, len(node.inputs), 3)
    ]
    return ops.concat(parts, node.attr("axis"))


@lowers("com.microsoft.QGemm")
def gemm(node: Node) -> Value:
    a, b = (
        ops.transpose(node[i], (1, 0)) if node.attr(name) else node[i]
        for i, name in ((0, "transA"), (3, "transB"))
    )
    sums = ops.cast(quantised.integer_product(a, b, node.optional(2), node.optional(5)), FLOAT)
    factors = node[1], node[4], node.attr("alpha", 1.0)
    y = compute("({0} + {1}) * ({2} * {3} * {4})", sums, node.optional(6) or 0, *factors)
    return _rounded(node, y, 7, node[8].dtype) if node.optional(7) else y


@lowers("com.microsoft.MatMulIntegerToFloat", "com.microsoft.DynamicQuantizeMatMul")
def product_to_float(node: Node) -> Value:
    if node.op_type == "DynamicQuantizeMatMul":
        a, a_scale, a_zero = quantised.quantise_by_range(node[0])
        node.inputs[:] = a, node[1], a_scale, node[2], a_zero, node.optional(3), node.optional(4)
    sums = ops.cast(
        quantised.integer_product(node[0], node[1], node.optional(4), node.optional(5)), FLOAT
    )
    y = compute(
        "{0} * ({1} * {2})",
        sums,
        quantised.lined_up(node[2], sums, -2),
        node[3],
        dtype=node[3].dtype,
    )
    return compute("{0} + {1}", y, node[6]) if node.optional(6) else y


@lowers("com.microsoft.QAttention")
def attention(node: Node) -> list[Value]:
    sums = quantised.integer_product(node[0], node[1], node.optional(6), node.optional(7))
    x = compute("{0} * ({1} * {2}) + {3}", ops.cast(sums, FLOAT), node[3], node[4], node[2])
    return microsoft_attention.of_projections(node, x, node.optional(5), node.optional(8), None)


@lowers("com.microsoft.QEmbedLayerNormalization")
def embed_norm(node: Node) -> list[Value]:
    for index in range(2, 7):
        if x := node.optional(index):
            parts = (quantised.lined_up(node.optional(index + step), x, 0) for step in (6, 11))
            node.inputs[index] = quantised.dequantise(x, *parts)
    del node.inputs[8:]
    return microsoft.embed_norm(node)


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
    levels = _unpacked(node.array(1), width, bits)[:, :depth]
    weights = quantised.weights_in_blocks(
        block, node[0].dtype, levels, scales, zeros.reshape(width, -1)
    )
    y = blocks.matmul(ops.with_rank(node[0], max(node[0].rank, 2)), weights, trans_b=True)
    y = ops.reshape(y, (*node[0].shape[:-1], width))
    return compute("{0} + {1}", y, node[5]) if node.optional(5) else y


@lowers("com.microsoft.GatherBlockQuantized")
def gather_in_blocks(node: Node) -> Value:
    node.inputs = [x and quantised.as_bytes(x) for x in node.inputs]
    axes = node[0].axis(node.attr("gather_axis", 0)), node[0].axis(node.attr("quantize_axis", 1))
    if node[0].rank != 2 or axes != (0, 1):
        raise Unsupported("a table other than rows with blocks along them")
    data, zeros, bits = (
        node.array(0),
        node.array(3) if node.optional(3) else None,
        node.attr("bits", 4),
    )
    if data.dtype == np.uint8:  # These are packed, as in MatMulNBits.
        middle = np.full(node.array(2).shape, 2 ** (bits - 1), np.int16)
        zeros = middle if zeros is None else _unpacked(zeros, len(data), bits)
        data = _unpacked(data, len(data), bits)
    table = quantised.weights_in_blocks(
        node.attr("block_size", 128), node[2].dtype, data, node.array(2), zeros
    )
    return blocks.gathered(table, node[1], 0) or ops.gather(table, node[1], 0)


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
