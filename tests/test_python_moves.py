"""What exporters spell as moves of data costs few launches, and gives ONNX Runtime's values."""

import json
import os
import unittest

from support.scripts import LIBRARY, require

require("numpy", "onnx", "onnxruntime", files=(LIBRARY,))

from support.onnx_graphs import Graph
from support.sessions import SessionTest

import numpy as np

SEED = int(os.environ.get("CLFUSE_TEST_SEED", "1"))
ROUNDS = int(os.environ.get("CLFUSE_TEST_ROUNDS", "1"))


def linear(g: Graph, x: str, depth: int, width: int) -> str:
    return g.MatMul(x, g.normal(depth, width, scale=depth**-0.5))


class Moves(SessionTest):
    def assert_launches(self, g: Graph, y: str, count: int, **sizes: list[int]) -> None:
        self.assertEqual(self.assert_agrees(g, [y], 1e-10, **sizes).models[0].launch_count(), count)

    def test_maps_reach_a_product_through_its_views(self) -> None:
        g = Graph()
        x = g.sized(2, "n", 16)
        y = g.Add(g.Reshape(linear(g, g.Reshape(x, [-1, 16]), 16, 16), g.Shape(x)), x)
        y = g.Mul(g.Transpose(g.Relu(y), perm=[0, 2, 1]), g.normal(16, 1))
        self.assert_launches(g, g.MatMul(y, x), 2, n=[5, 9])

    def test_heads_that_are_merged_with_the_batch_and_split_again(self) -> None:
        g = Graph()
        q = g.Slice(linear(g, g.sized(5, 3, 16), 16, 32), [16], [32], [2])
        heads = g.Reshape(g.Transpose(g.Reshape(q, [5, 6, 8]), perm=[1, 0, 2]), [3, 2, 5, 8])
        self.assert_launches(g, g.Softmax(heads), 2)

    def test_a_roll_and_its_windows_are_one_gather(self) -> None:
        g = Graph()
        x = linear(g, g.sized(2, 4, 6, 8), 8, 8)
        for axis in 1, 2:
            x = g.Concat(g.Slice(x, [1], [9], [axis]), g.Slice(x, [0], [1], [axis]), axis=axis)
        windows = g.Transpose(g.Reshape(x, [2, 2, 2, 3, 2, 8]), perm=[0, 1, 3, 2, 4, 5])
        self.assert_launches(g, g.Relu(g.Reshape(windows, [12, 4, 8])), 2)

    def test_a_rotation_is_one_map_and_shared_heads_are_not_repeated(self) -> None:
        g = Graph()
        q, k, v = g.sized(1, 4, "n", 16), g.sized(1, 2, "n", 16), g.sized(1, 2, "n", 16)
        turned = g.Concat(g.Neg(g.Slice(q, [8], [16], [3])), g.Slice(q, [0], [8], [3]), axis=3)
        q = g.Add(g.Mul(q, g.sized("n", 16)), g.Mul(turned, g.sized("n", 16)))
        k, v = (
            g.Reshape(g.Expand(g.Unsqueeze(x, [2]), [1, 2, 2, 1, 16]), [1, 4, -1, 16])
            for x in (k, v)
        )
        y = g.MatMul(g.Softmax(g.MatMul(q, g.Transpose(k, perm=[0, 1, 3, 2]))), v)
        self.assert_launches(g, y, 2, n=[6, 9])

    def test_attention_whose_mask_is_added_by_windows(self) -> None:
        g = Graph()
        q, k, v = (g.sized(6, 2, 5, 8) for _ in range(3))
        scores = g.Add(g.MatMul(q, g.Transpose(k, perm=[0, 1, 3, 2])), g.normal(2, 5, 5))
        masked = g.Add(g.Reshape(scores, [2, 3, 2, 5, 5]), g.normal(3, 1, 5, 5))
        self.assert_launches(g, g.MatMul(g.Softmax(g.Reshape(masked, [6, 2, 5, 5])), v), 1)

    def test_projections_to_heads_are_one_product(self) -> None:
        g = Graph()
        x = g.sized(2, "n", 16)
        q = g.Mul(g.Add(linear(g, x, 16, 24), g.normal(24)), 0.5)
        k, v = linear(g, x, 16, 24), g.Add(g.normal(12), linear(g, x, 16, 12))
        q, k, v = (
            g.Transpose(g.Reshape(y, [2, -1, 3, n]), perm=[0, 2, 1, 3])
            for y, n in ((q, 8), (k, 8), (v, 4))
        )
        y = g.MatMul(g.Softmax(g.MatMul(q, g.Transpose(k, perm=[0, 1, 3, 2]))), v)
        self.assert_launches(g, y, 2, n=[6, 9])

    def test_a_channel_shuffle_is_one_launch_with_its_concat(self) -> None:
        g = Graph()
        x = g.sized(2, 6, 5, "n")
        whole = g.Concat(*(g.Conv(x, g.normal(10, 6, 1, 1)) for _ in range(2)), axis=1)
        turned = g.Transpose(g.Reshape(whole, [2, 2, 10, 5, -1]), perm=[0, 2, 1, 3, 4])
        y = g.Conv(g.Reshape(turned, [2, 20, 5, -1]), g.normal(3, 20, 1, 1))
        self.assert_launches(g, y, 4, n=[7, 4])

    def test_weights_that_are_an_output_are_computed_once(self) -> None:
        g = Graph()
        q, k, v = g.sized(3, 5, 8), g.sized(3, 8, 7), g.sized(3, 7, 8)
        weights = g.Softmax(g.MatMul(q, k))
        session = self.assert_agrees(g, [g.MatMul(weights, v), weights], 1e-10)
        spec = json.loads((session._imports[0].entry.folder / "model.json").read_text())
        self.assertEqual([op["op"] for op in spec["ops"]], ["matmul", "softmax", "matmul"])

    def test_masks_shrink_to_what_they_say(self) -> None:
        low = np.finfo("f").min
        triangle = np.tri(5, 7, 2, bool)
        cases = {
            "causal": (np.where(triangle, 0, low), 3),
            "finite": (np.where(triangle, 0, -3), 4),
            "shifted": (np.where(np.tri(5, 7, 1, bool), 0, low), 4),
            "zeros": (np.zeros((5, 7)), 3),
            "padding": (None, 4),
        }
        for name, (array, operands) in cases.items():
            g = Graph()
            q, k, v = g.sized(2, 3, 5, 8), g.sized(2, 3, 7, 8), g.sized(2, 3, 7, 8)
            if array is None:
                seen = g.And(g.Greater(g.sized(2, 1, 1, 7), -0.5), np.ones((1, 1, 5, 1), bool))
                mask = g.Where(g.Expand(seen, [2, 3, 5, 7]), np.float32(0), low)
            else:
                mask = np.broadcast_to(array, (2, 1, 5, 7)).astype("f")
            scores = g.Add(g.MatMul(q, g.Transpose(k, perm=[0, 1, 3, 2])), mask)
            with self.subTest(name):
                session = self.assert_agrees(g, [g.MatMul(g.Softmax(scores), v)], 1e-10)
                spec = json.loads((session._imports[0].entry.folder / "model.json").read_text())
                self.assertEqual(len(spec["ops"][-1]["in"]), operands)
                self.assertEqual("causal" in spec["ops"][-1], name == "causal")
                masks = [x["shape"] for x in spec["tensors"].values() if x.get("const")]
                self.assertLessEqual(
                    max(map(np.prod, masks), default=0), 1 if array is None else 35
                )
                self.assertFalse([op for op in spec["ops"] if op["op"] == "map" and "shape" in op])

    def test_rows_keep_their_order_through_products_and_norms(self) -> None:
        g = Graph()
        x = g.sized(5, 3, 16)
        turned = g.Transpose(linear(g, x, 16, 16), perm=[1, 0, 2])
        y = linear(g, g.LayerNormalization(turned, g.normal(16)), 16, 16)
        merged = g.Reshape(g.Transpose(y, perm=[1, 0, 2]), [15, 16])
        self.assert_launches(g, linear(g, merged, 16, 4), 4)

    def test_random_chains_of_views_and_maps(self) -> None:
        for case in range(10 * ROUNDS):
            g = Graph(seed=SEED * 1000 + case)
            shape, x = [2, 6, 8], linear(g, g.sized(2, 6, 3), 3, 8)
            earlier: dict[tuple[int, ...], str] = {}
            for kind in g.random.integers(5, size=9):
                earlier[tuple(shape)] = earlier.get(tuple(shape), x)
                if kind == 0:
                    order = g.random.permutation(len(shape))
                    x, shape = g.Transpose(x, perm=order), [shape[axis] for axis in order]
                elif kind == 1:
                    factors = g.random.permutation([2, 4, 3, 4, 1])
                    cuts = np.sort(g.random.choice(range(1, 5), g.random.integers(1, 4), False))
                    shape = [int(part.prod()) for part in np.split(factors, cuts)]
                    x = g.Reshape(x, shape)
                elif kind == 2:
                    axis = int(g.random.integers(len(shape)))
                    x = g.Concat(
                        g.Slice(x, [1], [99], [axis]), g.Slice(x, [0], [1], [axis]), axis=axis
                    )
                elif kind == 3:
                    x = g.Sub(x, earlier[tuple(shape)] if g.random.integers(2) else g.sized(*shape))
                    x = g.Add(x, 1.0)
                else:
                    spread = [n if g.random.integers(2) else 1 for n in shape]
                    x = g.Mul(x, g.normal(*spread[g.random.integers(len(shape)) :]))
            with self.subTest(seed=SEED, case=case):
                self.assert_agrees(g, [x, list(earlier.values())[-1]][: 1 + case % 2])


if __name__ == "__main__":
    unittest.main()
