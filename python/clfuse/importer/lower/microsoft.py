"""ONNX Runtime's own norms, activations and products, which its optimiser writes into models."""

import functools

from clfuse.importer import ops, patterns
from clfuse.importer.errors import Unsupported
from clfuse.importer.lower import blocks, products, windows
from clfuse.importer.lower.elementwise import UNARY
from clfuse.importer.node import Node, lowers
from clfuse.importer.ops import compute
from clfuse.importer.values import INT32, Value


def _total(*parts: Value | None) -> Value:
    return functools.reduce(functools.partial(compute, patterns.ADD), filter(None, parts))


@lowers("com.microsoft.Gelu", "com.microsoft.BiasGelu", "com.microsoft.FastGelu")
def gelu(node: Node) -> Value:
    formula = "gelu_tanh({0})" if node.op_type == "FastGelu" else "gelu({0})"
    return compute(formula, _total(*node.operands))


@lowers("com.microsoft.QuickGelu")
def quick_gelu(node: Node) -> Value:
    return compute("{0} * sigmoid({1} * {0})", node[0], node.attr("alpha", 1.702))


@lowers("com.microsoft.SkipLayerNormalization", "com.microsoft.SkipSimplifiedLayerNormalization")
def skip_norm(node: Node) -> list[Value | None]:
    name, bias = ("layer_norm", 4) if node.op_type == "SkipLayerNormalization" else ("rms_norm", 3)
    x = _total(node[0], node.optional(bias), node[1])
    affine = [y for y in node.inputs[2:bias] if y]
    return [ops.op(name, [x, *affine], x.shape, eps=node.attr("epsilon", 1e-12)), None, None, x]


@lowers("com.microsoft.EmbedLayerNormalization")
def embed_norm(node: Node) -> list[Value]:
    ids, mask, _ = node[0], node.optional(7), node.attr("mask_index_type")
    places = node.optional(8) or ops.positions(ids, 1)
    lookups = [(node[2], ids), (node[3], places)] + (
        [(node[4], node[1])] if node.optional(1) else []
    )
    x = _total(*(blocks.gathered(*pair, 0) or ops.gather(*pair, 0) for pair in lookups))
    y = ops.op("layer_norm", [x, node[5], node[6]], x.shape, eps=node.attr("epsilon", 1e-12))
    lengths = (
        ops.reduce("sum", compute("{0} == 1", mask), [1])
        if mask
        else ops.full(ids.shape[:1], 0, INT32)
    )
    return [y, lengths, x]


@lowers("com.microsoft.FusedMatMul")
def fused_matmul(node: Node) -> Value:
    operands = []
    for x, letter in (node[0], "A"), (node[1], "B"):
        x = ops.move_axis(x, 0, -2) if node.attr(f"transBatch{letter}") else x
        operands.append(
            ops.move_axis(x, -1, -2) if node.attr(f"trans{letter}") and x.rank > 1 else x
        )
    y, alpha = products.multiply(*operands), node.attr("alpha", 1)
    return y if alpha == 1 else compute(patterns.MUL, y, alpha)


def _activated(node: Node, x: Value, settings: list[float]) -> Value:
    name = node.attr("activation")
    if name == "Clip":
        return compute("clamp({0}, {1}, {2})", x, *settings)
    if name not in UNARY:
        raise Unsupported(f"the activation {name}")
    formula, defaults = UNARY[name]
    return compute(formula, x, *settings, *list(defaults.values())[len(settings) :])


@lowers("com.microsoft.FusedConv")
def fused_conv(node: Node) -> Value:
    y = windows.convolution(node, node[1])(*(x for x in node.inputs[:3] if x))
    return _activated(node, _total(y, node.optional(3)), node.attr("activation_params", []))


@lowers("com.microsoft.FusedGemm")
def fused_gemm(node: Node) -> Value:
    given = (node.attr(f"activation_{name}") for name in ("alpha", "beta", "gamma"))
    return _activated(node, products.gemm(node), [x for x in given if x is not None])
