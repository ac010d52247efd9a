"""What quantisers and ONNX Runtime's optimiser write into models, against ONNX Runtime."""

import unittest
from typing import Any

from support.scripts import LIBRARY, require

require("numpy", "onnx", "onnxruntime", files=(LIBRARY,))

from support.onnx_graphs import Graph
from support.sessions import SessionTest, runtime

import numpy as np
from numpy import float32, int8, int32, uint8
from onnx import TensorProto, helper

from clfuse.importer import model
from clfuse.tensor import Array

MS: dict[str, Any] = {"domain": "com.microsoft"}


def levels(g: Graph, dtype: Any, *shape: int) -> Array:
    return g.random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def scales(g: Graph, *shape: int) -> Array:
    return g.random.uniform(0.01, 0.02, shape).astype(float32)


class Quantised(SessionTest):
    def weight_bytes(self, g: Graph, *outputs: str) -> int:
        model.import_model(g.model(*outputs), self.folder, {}, {})
        return sum(path.stat().st_size for path in self.folder.iterdir() if path.suffix != ".json")

    def test_dynamic_quantisation(self) -> None:
        g = Graph()
        x = g.sized("n", 100)
        q, scale, zero = g.DynamicQuantizeLinear(x, outputs=3)
        sums = g.MatMulInteger(q, levels(g, uint8, 100, 64), zero, levels(g, uint8, 64))
        outputs = [g.Mul(g.cast(sums, float32), scale)]
        outputs += [
            g.DynamicQuantizeMatMul(
                x, levels(g, int8, 100, 64) // 2, scales(g, 64), "", g.normal(64), **MS
            )
        ]
        self.assert_agrees(g, [q, *outputs], n=[1, 9])
        self.assertLess(self.weight_bytes(g, *outputs), 1.5 * 2 * 100 * 64)

    def test_weights_that_are_dequantised_stay_small(self) -> None:
        g = Graph()
        table = g.DequantizeLinear(
            levels(g, uint8, 128, 64), scales(g, 128), levels(g, uint8, 128), axis=0
        )
        rows = g.Gather(table, g.input([[3, 127, 0]]))
        rounded = g.DequantizeLinear(g.QuantizeLinear(rows, 0.05, int8(3)), 0.05, int8(3))
        outputs = [g.MatMul(rounded, g.Transpose(table))]
        filters = g.DequantizeLinear(
            levels(g, int8, 64, 3, 9), scales(g, 64), np.zeros(64, int8), axis=0
        )
        outputs += [g.Conv(rounded, filters)]
        self.assert_agrees(g, outputs)
        self.assertLess(self.weight_bytes(g, *outputs), 1.3 * (2 * 128 * 64 + 64 * 27))

    def test_bytes_in_and_out(self) -> None:
        g = Graph()
        x = g.sized(1, 2, "n", 5, make=lambda *shape: levels(g, uint8, *shape))
        weights = levels(g, uint8, 4, 2, 3, 3), scales(g, 4), np.full(4, 120, uint8)
        bias = g.random.integers(-999, 999, 4, int32)
        y = g.QLinearConv(x, 0.02, uint8(99), *weights, 0.1, uint8(128), bias, pads=[1] * 4)
        self.assert_agrees(g, [y], n=[4, 7])

    def test_products_in_four_and_eight_bits_are_blocks(self) -> None:
        for bits, block, has_zeros, per_weight in (
            (4, 32, False, 18),
            (4, 64, True, 22),
            (8, 32, False, 34),
        ):
            g, count = Graph(), 256 // block
            data, factors = levels(g, uint8, 40, count, block * bits // 8), scales(g, 40 * count)
            zeros = [levels(g, uint8, 40 * count // 2)] if has_zeros else []
            factors = factors.astype(np.float16).astype(float32) / 2**20
            y = g.MatMulNBits(
                g.sized(1, "n", 256),
                data,
                factors,
                *zeros,
                K=256,
                N=40,
                bits=bits,
                block_size=block,
                **MS,
            )
            self.assertEqual(self.assert_agrees(g, [y], n=[1, 6]).notes, [])
            self.assertLess(self.weight_bytes(g, y), 40 * 8 * per_weight + 512)

    def test_tables_and_weights_of_four_bits(self) -> None:
        g, int4 = Graph(21), helper.tensor_dtype_to_np_dtype(TensorProto.INT4)
        data, factors = (levels(g, int8, 64, 96) // 16).astype(int4), scales(g, 64, 3)
        factors = factors.astype(np.float16).astype(float32)
        ids = g.input([[63, 0, 7]])
        rows = g.GatherBlockQuantized(data, ids, factors, block_size=32, **MS)
        weights = g.DequantizeLinear(data.T, factors.T, axis=0, block_size=32)
        packed = g.GatherBlockQuantized(levels(g, uint8, 64, 48), ids, factors, block_size=32, **MS)
        self.assert_agrees(g, outputs := [rows, g.MatMul(rows, weights), packed])
        self.assertLess(self.weight_bytes(g, *outputs), 2 * 64 * 3 * 18 + 2048)

    def test_operators_on_bytes_are_within_one_level(self) -> None:
        """ONNX Runtime rounds its tables and its factors on the way."""
        g = Graph()
        a, b = ((g.input(levels(g, uint8, 2, 4, 5)), scale, uint8(120)) for scale in (0.03, 0.02))
        result = 0.05, uint8(100)
        flat, weights = g.Flatten(a[0]), (levels(g, uint8, 3, 20), 0.002, uint8(130))
        outputs = [g.QLinearAdd(*a, *b, *result, **MS), g.QLinearMul(*a, *b, *result, **MS)]
        outputs += [
            g.QLinearSigmoid(*a, 1 / 256, uint8(0), **MS),
            g.QLinearLeakyRelu(*a, *result, alpha=0.2, **MS),
        ]
        outputs += [g.QLinearSoftmax(*a, 1 / 256, uint8(0), axis=1, opset=13, **MS)]
        outputs += [
            g.QLinearGlobalAveragePool(*a, *result, **MS),
            g.QLinearConcat(*result, *a, *b, axis=1, **MS),
        ]
        outputs += [
            g.QGemm(
                flat, *a[1:], *weights, np.array([5, -900, 4000], int32), *result, transB=1, **MS
            )
        ]
        source = g.model(*outputs)
        for got, want in zip(
            self.session(source).run(None, g.feeds), runtime(source).run(None, g.feeds), strict=True
        ):
            np.testing.assert_allclose(got.astype(int), want.astype(int), atol=1, strict=True)

    def test_scales_that_a_block_rounds_get_a_note(self) -> None:
        g = Graph()
        y = g.MatMulNBits(
            g.sized(2, 50),
            levels(g, uint8, 8, 2, 16),
            scales(g, 16),
            K=50,
            N=8,
            bits=4,
            block_size=32,
            **MS,
        )
        self.assertIn("11 bits", self.assert_agrees(g, [y], nmse=2**-22).notes[0])


class Optimised(SessionTest):
    def test_norms_activations_and_products(self) -> None:
        g = Graph()
        x, skip = g.sized(2, "n", 16), g.sized(2, "n", 16)
        gamma, beta, bias = (g.normal(16) for _ in range(3))
        normed, _, _, total = g.SkipLayerNormalization(x, skip, gamma, beta, bias, outputs=4, **MS)
        outputs = [normed, total, g.SkipSimplifiedLayerNormalization(x, skip, gamma, bias, **MS)]
        outputs += [g.SimplifiedLayerNormalization(x, gamma, epsilon=0.1), g.QuickGelu(x, **MS)]
        outputs += [g.Gelu(x, **MS), g.BiasGelu(x, bias, **MS), g.FastGelu(x, bias, **MS)]
        outputs += [g.FusedMatMul(x, skip, transB=1, alpha=0.5, **MS)]
        outputs += [
            g.FusedConv(x, g.normal(3, 4, 2), activation="LeakyRelu", activation_params=[0.2], **MS)
        ]
        outputs += [
            g.FusedGemm(g.Flatten(x), g.normal(64, 3), g.normal(3), activation="Relu", **MS)
        ]
        self.assert_agrees(g, outputs, n=[4])

    def test_an_encoder_layer(self) -> None:
        g = Graph()
        ids = g.sized(2, "n", make=lambda *shape: g.random.integers(0, 2, shape, int32))
        mask = g.sized(2, "n", make=lambda b, n: (np.arange(n) < [[n], [2]]).astype(int32))
        tables = [g.normal(rows, 16) for rows in (5, 9, 2)]
        x, lengths = g.EmbedLayerNormalization(
            ids, ids, *tables, g.normal(16), g.normal(16), mask, outputs=2, **MS
        )
        weights = g.normal(16, 48, scale=0.2), g.normal(48)
        outputs = [g.Attention(x, *weights, m, num_heads=2, **MS) for m in (lengths, mask)]
        outputs += [g.MultiHeadAttention(x, x, x, g.normal(48), mask, num_heads=4, **MS)]
        self.assert_agrees(g, outputs, n=[3, 7])

    def test_a_quantised_encoder_layer(self) -> None:
        g = Graph()
        ids, mask = g.input(np.array([[0, 1, 1]], int32)), g.input(np.array([[1, 1, 0]], int32))
        tables = [levels(g, uint8, *shape) for shape in ((99, 16), (9, 16), (2, 16), (16,), (16,))]
        x, _ = g.QEmbedLayerNormalization(
            ids, ids, *tables, mask, *[0.01] * 5, *[uint8(99)] * 5, outputs=2, **MS
        )
        operands = (
            g.input(levels(g, uint8, 1, 3, 16)),
            levels(g, int8, 16, 48) // 2,
            g.normal(48),
            0.01,
            0.004,
        )
        self.assert_agrees(
            g, [x, g.QAttention(*operands, mask, uint8(128), int8(0), num_heads=2, **MS)]
        )

    def test_attention_with_a_past(self) -> None:
        g = Graph()
        x, pasts = g.sized(1, "n", 16), [g.sized(1, 2, "past", 8) for _ in range(2)]
        how = {"num_heads": 2, "unidirectional": 1, **MS}
        outputs = g.MultiHeadAttention(x, x, x, "", "", "", *pasts, outputs=3, **how)
        past = g.sized(2, 1, 2, "past", 8)
        outputs += g.Attention(
            x, g.normal(16, 48, scale=0.2), g.normal(48), "", past, outputs=2, **how
        )
        self.assert_agrees(g, outputs, n=[3, 1], past=[2, 5])

    def test_rotary_embeddings(self) -> None:
        g = Graph()
        x, places = g.sized(2, "n", 32), g.sized(2, "n", make=lambda *s: g.random.integers(0, 9, s))
        whole, part = ([g.normal(12, half) for _ in range(2)] for half in (8, 4))
        outputs = [g.RotaryEmbedding(x, places, *whole, **MS)]
        outputs += [
            g.RotaryEmbedding(
                x, g.input([2]), *part, interleaved=1, num_heads=2, rotary_embedding_dim=8, **MS
            )
        ]
        self.assert_agrees(g, outputs, n=[3, 1])

    def test_grouped_queries_from_a_prompt_to_later_tokens(self) -> None:
        g = Graph()
        q, k, v = g.sized(2, "n", 64), g.sized(2, "n", 32), g.sized(2, "n", 32)
        pasts = [g.sized(2, 2, "past", 16) for _ in range(2)]
        ends, total = g.input(np.zeros(2, int32)), g.input(int32(0))
        how = {"num_heads": 4, "kv_num_heads": 2, "do_rotary": 1, "outputs": 3, **MS}
        operands = q, k, v, *pasts, ends, total, g.normal(16, 8), g.normal(16, 8)
        outputs = g.GroupQueryAttention(*operands, **how)
        outputs += g.GroupQueryAttention(*operands, local_window_size=3, softcap=2.0, **how)[:1]
        feeds = [
            g.feeds_at({"n": n, "past": past})
            | {ends: np.array(last, int32), total: np.array(n + past, int32)}
            for n, past, last in ((5, 0, [4, 4]), (1, 5, [5, 5]), (1, 6, [6, 3]))
        ]
        self.assert_runs_agree(g.model(*outputs), *feeds)


if __name__ == "__main__":
    unittest.main()
