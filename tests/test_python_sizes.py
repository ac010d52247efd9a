"""One import at many sizes, and shapes and branches that depend on data, against ONNX Runtime."""

import unittest
from typing import Any

from support.scripts import LIBRARY, require

require("numpy", "onnx", "onnxruntime", files=(LIBRARY,))

from support.onnx_graphs import Graph
from support.sessions import SessionTest, parse

import numpy as np
from numpy import float32, int64

END = np.iinfo(int64).max


def size(g: Graph, x: str, axis: int) -> str:
    return g.Gather(g.Shape(x), [axis])


class OpenSizes(SessionTest):
    def test_slices_clamp_at_every_size(self) -> None:
        g = Graph()
        x = g.sized("n", 3)
        bounds = (1, END, 1), (-2, END, 1), (0, -3, 2), (-1, -END, -1), (4, 1, -2), (2, 6, 3)
        outputs = [g.Slice(x, [start], [end], [0], [step]) for start, end, step in bounds]
        half = g.Div(size(g, x, 0), [2])
        outputs += [g.Slice(x, g.Sub(half, [2]), g.Neg(half), [0])]
        self.assert_agrees(g, outputs, n=[7, 1, 2, 0, 12])

    def test_shapes_that_are_computed(self) -> None:
        g = Graph(18)
        x = g.sized("b", "n", 6)
        heads = g.Reshape(x, g.Concat(size(g, x, 0), [-1, 2, 3], axis=0))
        length = g.Squeeze(size(g, x, 1))
        scaled = g.cast(g.Floor(g.Mul(g.cast(size(g, x, 1), float32), 1.5)), int64)
        outputs = [
            g.Transpose(heads, perm=[0, 2, 1, 3]),
            g.Div(g.ReduceSum(x, [1]), g.cast(length, float32)),
            g.Trilu(g.ConstantOfShape(g.Concat(scaled, size(g, x, 1), axis=0))),
            g.Range(length, 0, -2),
            g.Tile(x, g.Concat([1, 2], size(g, x, 0), axis=0)),
            g.Shape(g.Flatten(x, axis=2)),
            g.ReduceProd(g.Shape(x)),
            *g.Split(x, axis=1, num_outputs=2, outputs=2),
        ]
        self.assert_agrees(g, outputs, b=[1, 2, 3], n=[5, 2, 8])

    def test_pads(self) -> None:
        g = Graph(19)
        x = g.sized(2, "n")
        to_eight = g.Concat([0, 1, 0], g.Sub([8], size(g, x, 1)), axis=0)
        outputs = [g.Pad(x, [0, 2, 0, 1], mode=mode) for mode in ("reflect", "edge", "wrap")]
        outputs += [g.Pad(x, to_eight), g.Pad(x, [0, 1, 1, 0], g.input(float32(3)))]
        self.assert_agrees(g, outputs, n=[3, 11])

    def test_windows(self) -> None:
        g = Graph()
        x = g.sized(1, 2, "h", "w")
        down = g.Conv(x, g.normal(3, 2, 3, 3), strides=[2, 2], auto_pad="SAME_UPPER")
        outputs = [
            g.ConvTranspose(down, g.normal(3, 2, 2, 2), strides=[2, 2]),
            g.MaxPool(x, kernel_shape=[2, 3], strides=[2, 2], pads=[1, 0, 1, 0], ceil_mode=1),
        ]
        self.assert_agrees(g, outputs, h=[8, 5], w=[7, 10])

    def test_resizes(self) -> None:
        g = Graph()
        x, other = g.sized(1, 2, "n"), g.sized(1, 2, "m")
        floor = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        ways: list[tuple[float, dict[str, Any]]] = [(2, floor), (3, {"mode": "linear"}), (0.7, {})]
        ways += [(1 / 3, {"mode": "linear"})]
        outputs = [g.Resize(x, "", np.array([1, 1, s], float32), **how) for s, how in ways]
        outputs += [g.Resize(x, "", "", g.Shape(other), mode="linear")]
        outputs += [
            g.Resize(g.Unsqueeze(x, [0]), "", np.array([1, 1, 1, 1.5], float32), mode="cubic")
        ]
        self.assert_agrees(g, outputs, n=[6, 10, 9], m=[11, 4, 9])

    def test_recurrent_layers_are_a_few_launches(self) -> None:
        g = Graph()
        x, lengths = g.sized("t", 2, 5), g.input(np.array([2, 3], np.int32))

        def weights(ways: int, gates: int) -> list[Any]:
            return [g.normal(ways, gates * 8, n, scale=0.4) for n in (5, 8)] + [
                g.normal(ways, gates * 16)
            ]

        outputs = g.LSTM(
            x, *weights(2, 4), lengths, hidden_size=8, direction="bidirectional", outputs=3
        )
        outputs += g.GRU(x, *weights(1, 3), hidden_size=8, linear_before_reset=1, outputs=2)
        session = self.assert_agrees(g, outputs, t=[3, 200])
        self.assertLess(session.models[0].launch_count(), 20)

    def test_ranks_of_seven_and_eight(self) -> None:
        g = Graph()
        x = g.Reshape(g.sized("b", 288), [-1, 2, 3, 2, 2, 3, 2, 2])
        outputs = [
            g.Transpose(x, perm=[7, 5, 3, 1, 6, 4, 2, 0]),
            g.Softmax(g.Mul(x, g.normal(3, 1, 1, 3, 2, 1)), axis=2),
            g.ReduceMax(x, axes=[1, 3, 5, 7]),
            g.Concat(g.Slice(x, [1], [3], [5]), g.Gather(x, [2, 0], axis=5), axis=1),
            g.MatMul(g.Pad(x, [0, 1, *[0] * 13, 1]), g.normal(3, 4)),
        ]
        self.assert_agrees(g, [g.Flatten(y) for y in outputs], b=[1, 3])


class Counts(SessionTest):
    def test_what_a_mask_picks(self) -> None:
        g = Graph()
        x = g.sized("n", 3)
        places = g.Transpose(g.NonZero(g.Greater(x, 0.8)))
        doubled = g.ScatterND(x, places, g.Mul(g.GatherND(x, places), 2.0))
        rows = g.Compress(x, g.Less(g.ReduceSum(x, [1], keepdims=0), 0.0), axis=0)
        distinct = g.Unique(g.cast(x, int64), sorted=0, outputs=4)
        self.assert_agrees(g, [places, doubled, rows, *distinct], n=[9, 1, 40, 1])

    def test_shapes_from_an_input_need_no_new_import(self) -> None:
        source = parse(
            """(float[n, 6] x, int64[2] shape, int64[1] start, int64 count, int64[4] pads)
            => (float[?, ?] a, float[?, ?] b, int64[?] c, float[?, ?] d) {
                end = Constant<value_ints = [99]>()  one = Constant<value_int = 1>()
                a = Reshape(x, shape)  b = Slice(x, start, end)  c = Range(one, count, one)
                d = Pad(x, pads) }"""
        )
        x = np.arange(24, dtype=float32).reshape(4, 6)
        rows = (
            ([3, 8], [1], 5, [1, 0, 0, 2]),
            ([-1, 2], [-3], 0, [-1, 2, 0, -2]),
            ([0, -1], [7], 2, [0] * 4),
        )
        names = "shape", "start", "count", "pads"
        self.assert_runs_agree(
            source, *({"x": x} | dict(zip(names, map(np.array, row), strict=True)) for row in rows)
        )

    def test_a_detector_ranks_and_suppresses(self) -> None:
        g = Graph()
        corners = g.sized(1, "n", 2)
        boxes = g.Concat(corners, g.Add(corners, 1.5), axis=2)
        scores = g.sized(1, 3, "n")
        kept = g.NonMaxSuppression(boxes, scores, [20], [float32(0.3)], [float32(0.2)])
        best = g.TopK(scores, g.Min(size(g, scores, 2), [10]), outputs=2)
        self.assert_agrees(g, [kept, *best], n=[300, 4])


class ControlFlow(SessionTest):
    def test_branches_of_other_shapes(self) -> None:
        source = parse(
            """(float[n, 2] x, float[m, 2] past, bool cached) => (float[?, 2] y) {
                z = If(cached) <then_branch = a () => (float[?, 2] r) {
                                    r = Concat<axis = 0>(past, x) },
                                else_branch = b () => (float[?, 2] r) { r = Neg(x) }>
                y = Softmax<axis = 0>(z) }"""
        )
        g = Graph()
        runs = (3, 0, False), (1, 3, True), (1, 4, True), (2, 4, False)
        self.assert_runs_agree(
            source,
            *(
                {"x": g.normal(n, 2), "past": g.normal(m, 2), "cached": np.array(c)}
                for n, m, c in runs
            ),
        )

    def test_a_rank_that_depends_on_a_size_is_imported_again(self) -> None:
        source = parse(
            """(float[n] x) => (float[] y) {
                s = Shape(x)  one = Constant<value_ints = [1]>()  c = Equal(s, one)
                y = If(c) <then_branch = a () => (float r) { r = Squeeze(x) },
                           else_branch = b () => (float[?] r) { r = Neg(x) }> }"""
        )
        source.graph.output[0].type.tensor_type.ClearField("shape")
        self.assert_runs_agree(source, *({"x": Graph().normal(n)} for n in (4, 1, 7, 1)), imports=2)

    def test_a_loop_whose_state_grows_until_the_data_stops_it(self) -> None:
        source = parse(
            """(float[n] x, float limit, int64 most) => (float[?] grown, float[?] sums) {
                go = Constant<value = bool {1}>()
                grown, sums = Loop(most, go, x) <body = turn (int64 i, bool c, float[?] v)
                    => (bool more, float[?] next, float total) {
                    kept = ReduceSum(v)  next = Concat<axis = 0>(v, kept)
                    total = Squeeze(kept)  more = Less(total, limit) }> }"""
        )
        runs = (2, 50, 99), (3, 1, 99), (1, 1e9, 3), (2, 9, 0)
        feeds = (
            {"x": np.ones(n, float32), "limit": np.array(limit, float32), "most": np.array(most)}
            for n, limit, most in runs
        )
        self.assert_runs_agree(source, *feeds)

    def test_a_scan_over_an_open_axis(self) -> None:
        source = parse(
            """(float[2] first, float[n, 2] x) => (float[2] last, float[2, n] all) {
                last, all = Scan(first, x) <num_scan_inputs = 1, scan_input_directions = [1],
                    scan_output_axes = [1], body = turn (float[2] s, float[2] item)
                    => (float[2] next, float[2] shown) {
                        next = Add(s, item)  shown = Neg(next) }> }"""
        )
        g = Graph()
        self.assert_runs_agree(
            source, *({"first": g.normal(2), "x": g.normal(n, 2)} for n in (3, 1, 6))
        )


if __name__ == "__main__":
    unittest.main()
