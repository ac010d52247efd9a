"""An imported upscaler under a cap on memory: from a session, and through the manual's example."""

import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from support.scripts import LIBRARY, require

require("numpy", "onnx", "onnxruntime", "PIL", files=(LIBRARY,))

from support.sessions import SessionTest, parse, runtime

import numpy as np
import onnx
from onnx import numpy_helper
from PIL import Image

import clfuse

CAP = 1 << 20


def upscaler() -> onnx.ModelProto:
    """A pixel shuffle of two convs with an instance norm, on top of a bilinear enlargement."""
    model = parse(
        """(float[1, 3, height, width] x) => (float[1, 3, ?, ?] y) {
            a = Conv<pads = [1, 1, 1, 1]>(x, w0)  n = InstanceNormalization(a, gamma, beta)
            r = LeakyRelu(n)  b = Conv<pads = [1, 1, 1, 1]>(r, w1)
            fine = DepthToSpace<blocksize = 2, mode = "CRD">(b)
            scales = Constant<value = float[4] {1, 1, 2, 2}>()
            coarse = Resize<mode = "linear">(x, , scales)  y = Add(coarse, fine) }"""
    )
    random = np.random.default_rng(0)
    shapes = {"w0": (16, 3, 3, 3), "w1": (12, 16, 3, 3), "gamma": (16,), "beta": (16,)}
    for name, shape in shapes.items():
        weights = random.uniform(-0.1, 0.1, shape).astype(np.float32)
        model.graph.initializer.append(numpy_helper.from_array(weights, name))
    return model


class Capped(SessionTest):
    def test_a_session_stays_under_its_cap_and_can_be_interrupted(self) -> None:
        stops = [True]

        def progress(task: str, done: int, _: int) -> None:
            if task == "regions" and done == 1 and stops and stops.pop():
                raise KeyboardInterrupt

        source, random = upscaler(), np.random.default_rng(1)
        session = clfuse.InferenceSession(
            source.SerializeToString(), max_memory=CAP, progress=progress
        )
        feeds = [{"x": random.random((1, 3, n, 170), np.float32)} for n in (150, 9, 201)]
        with self.assertRaises(KeyboardInterrupt):
            session.run(None, feeds[0])
        for feed in feeds:
            self.assert_equal(session.run(None, feed), runtime(source).run(None, feed))
        self.assertGreater(session.models[0].regions()["host_bytes"], CAP)
        self.assertLessEqual(session.context.stats()["peak_bytes"], CAP)

    def test_files_stream_through_mapped_arrays(self) -> None:
        x = np.random.default_rng(3).random((1, 3, 150, 170), np.float32)
        want = runtime(upscaler()).run(None, {"x": x})
        for cap in (CAP, None):
            session = self.session(upscaler(), max_memory=cap)
            with tempfile.TemporaryDirectory() as name:
                np.save(Path(name) / "x.npy", x)
                source = np.load(Path(name) / "x.npy", mmap_mode="r")
                pixels = np.memmap(Path(name) / "y", np.float32, "w+", shape=(1, 300, 340, 3))
                session.run_into({"y": pixels.transpose(0, 3, 1, 2)}, {"x": source})
                # A later run leaves the arrays alone.
                self.assert_equal(
                    session.run(None, {"x": x / 2}), runtime(upscaler()).run(None, {"x": x / 2})
                )
                self.assertEqual(session.models[0].regions()["passes"] > 0, cap is not None)
                self.assert_equal([np.asarray(pixels).transpose(0, 3, 1, 2)], want)

    def test_an_array_that_cannot_take_an_output_is_refused(self) -> None:
        session, x = self.session(upscaler(), max_memory=CAP), np.ones((1, 3, 8, 8), np.float32)
        y = np.zeros((1, 3, 16, 16), np.float32)
        for array, cause in (
            (y.astype(np.float64), "must be dense, and hold f32"),
            (y[..., ::-1], "must be dense"),
            (np.frombuffer(y.tobytes(), np.float32).reshape(y.shape), "read-only"),
            (x.copy(), r"\[1, 3, 16, 16\], but the tensor is"),
        ):
            with self.assertRaisesRegex(ValueError, cause):
                session.run_into({"y": array}, {"x": x})
        session.run_into({"y": y}, {"x": x})
        self.assert_equal([y], runtime(upscaler()).run(None, {"x": x}))

    def test_a_cap_that_is_too_low_names_the_least(self) -> None:
        session = self.session(upscaler(), max_memory=100)
        with self.assertRaisesRegex(MemoryError, r"max_memory is 100 bytes.*at least \d+"):
            session.run(None, {"x": np.ones((1, 3, 150, 170), np.float32)})

    def test_the_example_enlarges_a_jpeg(self) -> None:
        with tempfile.TemporaryDirectory() as name:
            network, source, result = (Path(name) / x for x in ("n.onnx", "in.jpg", "out.png"))
            network.write_bytes(upscaler().SerializeToString())
            pixels = np.random.default_rng(2).integers(0, 256, (150, 170, 3), np.uint8)
            Image.fromarray(pixels).save(source)
            ran = subprocess.run(
                [sys.executable, "docs/examples/upscale.py", network, source, result, "--mib", "1"],
                env=os.environ | {"PYTHONPATH": "python"},
                capture_output=True,
                text=True,
                check=True,
            )
            x = np.asarray(Image.open(source), np.float32).transpose(2, 0, 1)[None] / 255
            want = 255 * runtime(upscaler()).run(None, {"x": x})[0][0].clip(0, 1).transpose(1, 2, 0)
            self.assertLess(np.abs(np.asarray(Image.open(result)) - want).max(), 0.51)
            self.assertRegex(ran.stderr, r"regions +\[#{40}\]")


if __name__ == "__main__":
    unittest.main()
