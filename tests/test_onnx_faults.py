"""Kinds of models that runtimes get wrong, each against ONNX Runtime."""

import unittest
from typing import Any

from support.scripts import BENCH, require

require("numpy", "onnx", "onnxruntime", files=(BENCH,))

from support.onnx_graphs import AgainstRuntime, Graph

import numpy as np
from numpy import float16, float32, int64

AS_F16, LOWEST = "--dtype f16", np.finfo(float32).min
ONE_EMPTY = [[0] * 5, [1, 1, 1, 0, 0]]


def outliers(g: Graph, *shape: int, dtype: Any = float16) -> str:
    x = g.normal(*shape, scale=3)
    x.flat[::37] = 700
    return g.input(x.astype(dtype))


def scores_and_values(g: Graph) -> tuple[str, str]:
    q, k, v = (g.input(g.normal(2, 2, 5, 8)) for _ in range(3))
    return g.Div(g.MatMul(q, g.Transpose(k, perm=[0, 1, 3, 2])), 8**0.5), v


def padding(g: Graph, value: Any) -> str:
    mask = g.cast(g.Unsqueeze(g.input(ONE_EMPTY), [1, 2]), float32)
    return g.Mul(g.Sub(1.0, mask), float32(value))


class Precision(AgainstRuntime):
    def test_a_spelt_out_norm_of_outliers(self) -> None:
        for axis in -1, 1:
            g = Graph(14)
            x = outliers(g, 2, 6, 64)
            centred = g.Sub(x, g.ReduceMean(x, axes=[axis]))
            variance = g.ReduceMean(g.Pow(centred, float16(2)), axes=[axis])
            self.assert_agrees(g, g.Div(centred, g.Sqrt(g.Add(variance, float16(1e-12)))))

    def test_sums_of_squares_however_they_are_spelt(self) -> None:
        for dtype, flags in (float16, ""), (float32, AS_F16):
            g = Graph(14)
            x = outliers(g, 4, 1, 256, dtype=dtype)
            sums = [
                g.ReduceSum(g.Mul(x, x), [-1]),
                g.Expand(g.ReduceSum(g.Mul(x, g.Abs(x)), [-1]), [4, 1, 256]),
                g.MatMul(x, g.Transpose(x, perm=[0, 2, 1])),
                g.MatMul(g.Mul(x, x), np.ones((256, 1), dtype)),
                g.GlobalAveragePool(g.Pow(x, dtype(2))),
                g.AveragePool(g.Mul(x, x), kernel_shape=[256]),
            ]
            self.assert_agrees(g, *(g.Div(x, g.Sqrt(total)) for total in sums), flags=flags)

    def test_lp_normalization(self) -> None:
        g = Graph()
        self.assert_agrees(
            g, g.LpNormalization(outliers(g, 1, 32, 3, 4, dtype=float32), axis=1), flags=AS_F16
        )

    def test_angles_of_far_positions(self) -> None:
        rates = (1e4 ** -np.linspace(0, 1, 16, endpoint=False)).astype(float32).reshape(1, 16, 1)
        for dtype in int64, float32:
            g = Graph()
            places = g.cast(g.input(np.arange(4001, 4009, dtype=dtype).reshape(1, 1, 8)), float32)
            angles = g.MatMul(rates, places)
            both = g.Concat(angles, g.Mul(places, rates), axis=1)
            self.assert_agrees(g, g.Cos(both), g.Sin(angles), flags=AS_F16)

    def test_constants_that_16_bits_cannot_hold(self) -> None:
        for flags in AS_F16, "--dtype bf16":
            g = Graph()
            scores, v = scores_and_values(g)
            later = g.cast(g.Greater(np.arange(5), g.input(np.arange(5).reshape(5, 1))), float32)
            mask = g.Mul(np.full((5, 5), LOWEST), later)
            tiny = g.Div(g.Mul(v, 0.0), np.full(8, 1e-12, float32))
            self.assert_agrees(
                g, g.Add(g.MatMul(g.Softmax(g.Add(scores, mask)), v), tiny), flags=flags
            )

    def test_layers_with_a_mask_and_a_norm(self) -> None:
        g = Graph()
        x, mask = g.input(g.normal(2, 2, 5, 8)), padding(g, LOWEST)
        for _ in range(2):
            scores = g.Add(
                g.MatMul(x, g.Transpose(g.MatMul(x, g.normal(8, 8, scale=0.2)), perm=[0, 1, 3, 2])),
                mask,
            )
            x = g.Add(x, g.MatMul(g.MatMul(g.Softmax(scores), x), g.normal(8, 8, scale=0.2)))
            x = g.Div(x, g.Sqrt(g.ReduceMean(g.Mul(x, x), axes=[2])))
        self.assert_agrees(g, x, flags=AS_F16)


class Masks(AgainstRuntime):
    def test_a_sequence_that_is_all_padding(self) -> None:
        g = Graph()
        scores, v = scores_and_values(g)
        self.assert_agrees(g, g.MatMul(g.Softmax(g.Add(scores, padding(g, -1e9))), v))

    def test_where_hides_a_key_that_is_nan(self) -> None:
        for filler, biased in (-np.inf, False), (-np.inf, True), (LOWEST, False), (-1e9, True):
            g = Graph()
            scores, v = scores_and_values(g)
            g.feeds["x1"][:, :, 4] = np.nan
            scores = (
                g.Add(scores, g.input(np.array([0, 1, 2, 3, np.nan], float32)))
                if biased
                else scores
            )
            masked = g.Where(g.input(np.arange(5) < 4), scores, float32(filler))
            spec = self.assert_agrees(g, g.MatMul(g.Softmax(masked), v))
            self.assertEqual(spec["ops"][-1]["op"], "matmul" if filler == -1e9 else "attention")


class Integers(AgainstRuntime):
    def test_a_hash_of_token_pairs(self) -> None:
        g = Graph()
        a, b = g.input([101, 7592, 20880, 29999, 15011]), g.input([7592, 20881, 29999, 15011, 103])
        self.assert_agrees(g, g.Gather(g.normal(97, 4), g.Mod(g.Add(g.Mul(a, 30011), b), 97)))

    def test_bounds_at_the_ends_of_the_range(self) -> None:
        g, limits = Graph(), np.iinfo(int64)
        count = g.ReduceSum(g.input(ONE_EMPTY), [1])
        ends = g.input([limits.max - 1, limits.min, limits.max])
        self.assert_agrees(
            g,
            g.Clip(count, 1, limits.max),
            g.Greater(ends, limits.min),
            g.ArgMin(ends),
            g.ArgMax(ends),
        )

    def test_a_picture_of_bytes(self) -> None:
        g = Graph()
        self.assert_agrees(
            g, g.cast(g.Clip(g.Mul(g.input(g.normal(1, 3, 4, 5)), 255.0), 0.0, 255.0), np.uint8)
        )


class Resize(AgainstRuntime):
    def test_align_corners_with_a_fractional_scale(self) -> None:
        for opset, mode, scale in (11, "linear", 0.5), (17, "cubic", 1.7), (19, "linear", 1.5):
            g = Graph(opset)
            x, scales = g.input(g.normal(1, 2, 9, 13)), np.array([1, 1, scale, scale], float32)
            how = {"mode": mode, "coordinate_transformation_mode": "align_corners"}
            self.assert_agrees(g, g.Resize(x, scales[:0], scales, **how))


if __name__ == "__main__":
    unittest.main()
