"""InferenceSession and the ONNX back end: their interface, their cache, and their errors."""

import random
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

from support.scripts import FULL, LIBRARY, require

require("numpy", "onnx", "onnxruntime", files=(LIBRARY, "/usr/share/libonnx-testdata"))

from support.onnx_graphs import Graph
from support.sessions import SessionTest, parse, runtime

import numpy as np
import onnx
from numpy import float32
from onnx import numpy_helper
from onnx.backend.test import runner
from onnx.backend.test.case.test_case import TestCase as OnnxCase

import clfuse
import clfuse.backend
import onnx_conformance
from clfuse.importer import interface

ADD = "(float[n, 2] x, float[n, 2] b) => (float[n, 2] y) { y = Add(x, b) }"


def ones(*shape: int) -> np.typing.NDArray[float32]:
    return np.ones(shape, float32)


class Interface(SessionTest):
    def test_names_types_and_shapes_are_the_models(self) -> None:
        source = parse(
            """(uint8[n, ?, 2] x, double[1] w) => (double[n, ?, 2] y, int16[n, ?, 2] z) {
                d = Cast<to = 11>(x)  y = Mul(d, w)  z = Cast<to = 5>(x) }"""
        )
        source.graph.input[0].name = source.graph.node[0].input[0] = "in:0/é"
        source.graph.node[2].input[0] = "in:0/é"
        onnx.helper.set_model_props(source, {"rate": "22050"})
        feed = {"in:0/é": np.arange(12, dtype=np.uint8).reshape(2, 3, 2), "w": np.array([0.5])}
        ours, theirs = self.assert_runs_agree(source, feed), runtime(source)
        for role in "get_inputs", "get_outputs":
            a, b = ([(x.name, x.type, x.shape) for x in getattr(s, role)()] for s in (ours, theirs))
            self.assertEqual(a, b)
        self.assert_equal(ours.run(["z", "y"], feed), theirs.run(["z", "y"], feed))
        self.assertEqual(ours.get_modelmeta().custom_metadata_map, {"rate": "22050"})

    def test_a_large_output_is_kept_while_any_view_of_it_lives(self) -> None:
        session, x = clfuse.InferenceSession(parse(ADD).SerializeToString()), ones(1 << 20, 2)
        corner = session.run(None, {"x": x, "b": x})[0][-1:].T
        address = session.run(None, {"x": x, "b": 2 * x})[0].ctypes.data
        (last,) = session.run(None, {"x": x, "b": 3 * x})
        self.assertEqual((corner.tolist(), last.min(), last.max()), ([[2], [2]], 4, 4))
        self.assertEqual(last.ctypes.data, address)
        self.assertTrue(last.flags.writeable)

    def test_a_wrong_feed_is_named(self) -> None:
        session, x = self.session(parse(ADD)), ones(3, 2)
        for names, feed, message in (
            (None, {"x": x}, "missing: b"),
            (None, {"x": x, "b": x, "c": x}, "no input 'c'"),
            (["z"], {"x": x, "b": x}, "no output 'z'"),
            (None, {"x": x, "b": ones(3, 3)}, r"'b' has shape \[3, 3\]"),
            (None, {"x": x, "b": np.full((3, 2), "a")}, "'b' holds <U1"),
            (None, {"x": x, "b": ones(4, 2)}, "Add.*do not broadcast"),
        ):
            self.assertRaisesRegex(clfuse.InvalidError, message, session.run, names, feed)
        self.assert_equal(session.run(None, {"x": x.tolist(), "b": x.T.copy().T}), [2 * x])

    def test_what_is_refused_is_named_before_any_run(self) -> None:
        with self.assertRaisesRegex(clfuse.InvalidError, "Bernoulli, 1 node"):
            self.session(parse("(float[n] x) => (float[n] y) { y = Bernoulli(x) }"))

    def test_inputs_that_one_import_cannot_serve(self) -> None:
        self.assert_runs_agree(parse(ADD), {"x": ones(3, 2), "b": ones(1, 2)}, imports=2)
        summed = parse(
            "(float[2, 3] x, int64[1] axes) => (float[?, ?] y) { y = ReduceSum(x, axes) }"
        )
        feeds = [{"x": ones(2, 3), "axes": np.array([axis])} for axis in (0, 1, 0)]
        self.assert_runs_agree(summed, *feeds, imports=2)
        determinant = parse("(float[n, m, m] x) => (float[n] y) { y = Det(x) }")
        g = Graph()
        self.assert_runs_agree(determinant, *({"x": g.normal(n, 2, 2)} for n in (3, 5)))

    def test_a_weight_that_is_also_an_input_may_be_given(self) -> None:
        source = parse("(float[2] x, float[2] w) => (float[2] y) { y = Add(x, w) }")
        source.graph.initializer.append(numpy_helper.from_array(ones(2), "w"))
        feeds = {"x": ones(2)}, {"x": ones(2), "w": 5 * ones(2)}, {"x": ones(2)}
        session = self.assert_runs_agree(source, *feeds, imports=2)
        self.assertEqual([x.name for x in session.get_inputs()], ["x"])

    def test_tensors_stay_on_the_device_and_are_never_overwritten(self) -> None:
        text = "(float[n] past, float[1] x) => (float[m] y) { y = Concat<axis = 0>(past, x) }"
        for dtype in None, "f16", np.float16:
            session, kept = self.session(parse(text), dtype=dtype), [clfuse.Tensor.of(ones(0))]
            for step in range(3):
                kept += session.run_on_device(None, {"past": kept[-1], "x": [step]})
            session.run(None, {"past": 9 * ones(2), "x": [9]})
            self.assertEqual([np.asarray(y).tolist() for y in kept], [[], [0], [0, 1], [0, 1, 2]])

    def test_random_numbers_are_new_each_run_and_follow_the_seed(self) -> None:
        source = parse(
            """(float[n] x) => (float[n] a, float[n] b, float[n] c) {
                a = RandomNormalLike<mean = 3.0, scale = 2.0>(x)  b = RandomNormalLike(x)
                c = RandomUniformLike<low = 1.0, high = 2.0>(x) }"""
        )
        first, second = (self.session(source, seed=4) for _ in range(2))
        a, b, c = first.run(None, feed := {"x": ones(20000)})
        np.testing.assert_array_equal(second.run(None, feed)[0], a)
        np.testing.assert_allclose([a.mean(), a.std(), c.min(), c.max()], [3, 2, 1, 2], atol=0.05)
        self.assertLess(
            np.abs(np.corrcoef([a, b, first.run(None, feed)[0]]) - np.eye(3)).max(), 0.05
        )

    def test_threads_share_a_session(self) -> None:
        session = self.session(parse(ADD))
        with ThreadPoolExecutor(4) as pool:
            results = pool.map(
                lambda n: session.run(None, {"x": n * ones(n, 2), "b": ones(n, 2)}), range(40)
            )
            for n, result in enumerate(results):
                self.assert_equal(result, [(n + 1) * ones(n, 2)])


class Cache(SessionTest):
    def opened(self, path: Path, imports: int) -> float:
        with mock.patch.object(interface, "write", wraps=interface.write) as write:
            session = clfuse.InferenceSession(
                path, device=clfuse.default_context(), cache_dir=self.folder / "cache"
            )
        self.assertEqual(write.call_count, imports)
        return session.run(None, {"x0": ones(300)})[0][0]

    def test_an_import_is_kept_until_a_file_changes(self) -> None:
        g, path = Graph(), self.folder / "m.onnx"
        source = g.model(g.Add(g.sized(300), ones(300)))
        onnx.save(source, path, save_as_external_data=True, location="m.data")
        self.assertEqual([self.opened(path, 1), self.opened(path, 0)], [2, 2])
        (self.folder / "m.data").write_bytes((4 * ones(300)).tobytes())
        self.assertEqual(self.opened(path, 1), 5)
        onnx.save(g.model(g.Neg("x0")), path)
        self.assertEqual(self.opened(path, 1), -1)
        for name in "model.json", "interface.json":
            for spoilt in self.folder.glob(f"cache/imports/*/{name}"):
                spoilt.write_text("{")
            self.assertEqual([self.opened(path, 1), self.opened(path, 0)], [-1, -1])

    def test_a_cache_that_cannot_be_written_keeps_nothing(self) -> None:
        g, path = Graph(), self.folder / "m.onnx"
        onnx.save(g.model(g.Neg(g.sized(300))), path)
        (self.folder / "cache").write_text("")
        self.assertEqual([self.opened(path, 1), self.opened(path, 1)], [-1, -1])


class Backend(SessionTest):
    def test_one_node(self) -> None:
        node = onnx.helper.make_node("Sub", ["a", "b"], ["c"])
        self.assert_equal(clfuse.backend.run_node(node, [ones(2), 3 * ones(2)]), [-2 * ones(2)])

    def test_onnxs_own_runner_passes_a_seeded_sample(self) -> None:
        sources = sorted(path.parent for path in onnx_conformance.NODE_TESTS.glob("*/model.onnx"))
        sources = [path for path in sources if "BFLOAT16" not in path.name]  # Stored as uint16.
        drawn = sources if FULL else random.Random(1).sample(sources, 60)
        tests = [onnx_conformance.prepare(path, self.folder / path.name) for path in drawn]
        cases = [
            OnnxCase(path.name, path.name, None, str(path), None, None, "node", 1e-3, 1e-7)
            for path, test in zip(drawn, tests, strict=True)
            if test.outcome == "imported"
        ]
        with mock.patch.object(runner, "load_model_tests", lambda kind: cases * (kind == "node")):
            suite = runner.Runner(clfuse.backend.Backend).test_suite
        result = suite.run(unittest.TestResult())
        self.assertFalse(
            "".join(f"{test}: {text}" for test, text in result.errors + result.failures)
        )
        self.assertEqual(result.testsRun - len(result.skipped), len(cases))
        self.assertGreater(len(cases), 45)


if __name__ == "__main__":
    unittest.main()
