"""ONNX files as their publishers ship them, against ONNX Runtime. run.sh runs this on the wheel."""

import os
import subprocess
import tempfile
import unittest
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from huggingface_hub import hf_hub_download
from numpy import float32

import clfuse
from clfuse.importer import cut
from clfuse.tensor import Array

MINILM, WHISPER = "Xenova/all-MiniLM-L6-v2", "Xenova/whisper-tiny"
large = unittest.skipUnless(os.environ.get("CLFUSE_FULL"), "CLFUSE_FULL is not set")


def nmse(got: Array, want: Array) -> float:
    np.testing.assert_equal((got.shape, got.dtype), (want.shape, want.dtype))
    error = np.square(got - want, dtype=float).sum()
    return error and error / np.square(want, dtype=float).sum()


def runtime(model: str | bytes) -> Any:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model, options)


def sentences(count: int) -> list[dict[str, Array]]:
    """Batches of token ids, padded to their longest. Some are as long as the model allows."""
    random, feeds = np.random.default_rng(0), []
    for index in range(count):
        lengths = random.integers(1, 90, 1 + index % 3) if index % 50 else np.array([512 - index])
        mask = (np.arange(lengths.max()) < lengths[:, None]).astype(np.int64)
        ids = random.integers(1000, 29000, mask.shape) * mask
        feeds.append({"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * mask})
    return feeds


class Published(unittest.TestCase):
    def both(self, model: str | bytes, **options: Any) -> None:
        self.ours, self.theirs = (
            clfuse.InferenceSession(model, device=clfuse.Context(), **options),
            runtime(model),
        )

    def errors(self, feed: Mapping[str, Any]) -> list[float]:
        pairs = zip(self.ours.run(None, feed), self.theirs.run(None, feed), strict=True)
        self.assertEqual(len(self.ours.models), 1)
        return [nmse(*pair) for pair in pairs]

    def assert_one_copy(self, path: str) -> None:
        self.ours.run(None, sentences(2)[1])
        self.assertLess(
            self.ours.context.stats()["live_bytes"], 1.1 * Path(path).stat().st_size + (32 << 20)
        )

    def test_minilm_on_200_sentences(self) -> None:
        self.both(path := hf_hub_download(MINILM, "onnx/model.onnx"))
        self.assertLess(max(self.errors(feed)[0] for feed in sentences(200)), 1e-10)
        self.assert_one_copy(path)
        ids = np.ones((1, 513), np.int64)
        with self.assertRaisesRegex(clfuse.InvalidError, "requires 512 >= sequence_length"):
            self.ours.run(None, dict.fromkeys(sentences(1)[0], ids))

    def test_minilm_in_f16(self) -> None:
        self.both(hf_hub_download(MINILM, "onnx/model.onnx"), dtype="f16")
        self.assertLess(self.errors(sentences(3)[2])[0], 1e-4)

    def test_quantised_minilm(self) -> None:
        """An activation near a tie may round either way, and then all later ones round anew. So a
        run is equal, or else much nearer to ONNX Runtime's than the float model is."""
        self.both(path := hf_hub_download(MINILM, "onnx/model_quantized.onnx"))
        floats, errors = runtime(hf_hub_download(MINILM, "onnx/model.onnx")), []
        for feed in sentences(40):
            errors += self.errors(feed)
            self.assertLess(
                errors[-1], nmse(floats.run(None, feed)[0], self.theirs.run(None, feed)[0])
            )
        self.assertLess(min(errors), 1e-10)
        self.assert_one_copy(path)

    def test_the_command_imports_minilm(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            path, feed = hf_hub_download(MINILM, "onnx/model.onnx"), sentences(2)[1]
            subprocess.run(["clfuse-import", path, "-o", folder], check=True, capture_output=True)
            model = clfuse.Model(Path(folder) / "model.json")
            model.resize(
                dict(zip(("batch_size", "sequence_length"), feed["input_ids"].shape, strict=True))
            )
            for name, array in feed.items():
                model.set(name, array)
            model.run()
        self.assertLess(
            nmse(model.get("last_hidden_state"), runtime(path).run(None, feed)[0]), 1e-10
        )

    def test_whisper_decodes_with_its_cache_on_the_device(self) -> None:
        self.both(hf_hub_download(WHISPER, "onnx/encoder_model.onnx"))
        sound = {
            "input_features": np.random.default_rng(0).normal(0, 0.3, (1, 80, 3000)).astype(float32)
        }
        self.assertLess(max(self.errors(sound)), 1e-9)
        states = self.theirs.run(None, sound)[0]
        self.both(hf_hub_download(WHISPER, "onnx/decoder_model_merged.onnx"))
        names = [y.name for y in self.ours.get_outputs()]
        empty = {
            x.name: np.zeros((1, 6, 0, 64), float32)
            for x in self.ours.get_inputs()
            if "past" in x.name
        }
        caches: list[dict[str, Any]] = [dict(empty), dict(empty)]
        ids = np.array([[50258, 50259, 50359]])
        for step in range(12):
            feed = {
                "input_ids": ids,
                "encoder_hidden_states": states,
                "use_cache_branch": np.array([step > 0]),
            }
            got, want = (
                self.ours.run_on_device(None, feed | caches[0]),
                self.theirs.run(None, feed | caches[1]),
            )
            self.assertLess(max(nmse(a.numpy(), b) for a, b in zip(got, want, strict=True)), 1e-9)
            for cache, results in zip(caches, (got, want), strict=True):
                for name, y in zip(names, results, strict=True):
                    if name.startswith("present") and (step == 0 or "decoder" in name):
                        cache[name.replace("present", "past_key_values")] = y
            ids = want[0][:, -1:].argmax(-1)
        self.assertEqual(len(self.ours.models), 1)

    @large
    def test_piper(self) -> None:
        self.both(
            hf_hub_download(
                "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
            )
        )
        random = np.random.default_rng(0)
        for length in 30, 3, 61:
            feed = {
                "input": random.integers(1, 100, (1, length)),
                "input_lengths": np.array([length]),
            }
            quiet = feed | {"scales": np.array([0, 1, 0], float32)}
            self.assertLess(self.errors(quiet)[0], 1e-8)
        usual = feed | {"scales": np.array([0.667, 1, 0.8], float32)}
        got, want = ([s.run(None, usual)[0] for _ in range(10)] for s in (self.ours, self.theirs))
        self.assertGreater(len({y.size for y in got}), 1)
        for measure in np.size, np.std:
            ratio = np.mean([measure(y) for y in got]) / np.mean([measure(y) for y in want])
            self.assertAlmostEqual(ratio, 1, delta=0.25)

    @large
    def test_kokoro_up_to_its_vocoder(self) -> None:
        model = onnx.load(hf_hub_download("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"))
        inside = {
            name for node in model.graph.node if "/generator/" in node.name for name in node.input
        }
        before = [
            n.output[0]
            for n in model.graph.node
            if "/generator/" not in n.name
            and n.output[0] in inside
            and n.op_type in ("Unsqueeze", "Div")
        ]
        self.assertEqual(len(before), 2)  # The pitch and the features.
        self.both(cut.cut(model, [], ["waveform", *before]).SerializeToString())
        random = np.random.default_rng(0)
        for length, speed in (12, 1), (20, 1.3):
            style = random.normal(0, 0.1, (1, 256)).astype(float32)
            feed = {
                "input_ids": random.integers(1, 100, (1, length)),
                "style": style,
                "speed": np.array([speed], float32),
            }
            waveform, *tensors = self.errors(feed)  # This compares the lengths too.
            self.assertTrue(np.isfinite(waveform))
            self.assertLess(max(tensors), 1e-8)


if __name__ == "__main__":
    unittest.main()
