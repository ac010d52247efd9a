"""GGUF files and their blocks, against the gguf package; and the example, against NumPy."""

import json
import os
import struct
import unittest
from pathlib import Path
from typing import Any

from support.scripts import BENCH, ScriptTest, require

GENERATE = Path(BENCH).with_name("clfuse-generate")
require("numpy", "gguf", files=(BENCH, GENERATE))

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type

from numpy_llama import Llama

FORMATS = "q4_0 q4_1 q5_0 q5_1 q8_0 iq4_nl mxfp4 q2_k q3_k q4_k q5_k q6_k iq4_xs"
SEED = int(os.environ.get("CLFUSE_TEST_SEED", "1"))


Entries = dict[str, Any]


def finish(writer: gguf.GGUFWriter) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def random_blocks(random: np.random.Generator, kind: Type, rows: int, columns: int) -> np.ndarray:
    """Any bytes whose values are of moderate size."""
    length, size = gguf.GGML_QUANT_SIZES[kind]
    count = rows * columns // length
    blocks = random.integers(0, 256, (40 * count, size), np.uint8)
    with np.errstate(all="ignore"):
        largest = np.abs(gguf.dequantize(blocks, kind)).max(-1)
    return np.reshape(blocks[(largest > 0.01) & (largest < 100)][:count], (rows, -1))


class Blocks(ScriptTest):
    def write_spec(
        self, tensors: Entries, ops: list[Entries], expect: Entries, **more: str
    ) -> Path:
        for name, values in expect.items():
            np.save(self.folder / f"{name}.npy", values)
        spec = {"version": 1, "tensors": tensors, "ops": ops, "outputs": list(expect), **more}
        spec["expect"] = {name: {"file": f"{name}.npy"} for name in expect}
        (self.folder / "spec.json").write_text(json.dumps(spec))
        return self.folder / "spec.json"

    def weights(self, names: str, rows: int, columns: int) -> tuple[Entries, Entries]:
        """Writes a tensor of each format, and returns their entries in a spec and their values."""
        random = np.random.default_rng(SEED)
        writer = gguf.GGUFWriter(self.folder / "w.gguf", "test")
        writer.add_custom_alignment(64)
        values = {}
        for name in names.split():
            blocks = random_blocks(random, Type[name.upper()], rows, columns)
            writer.add_tensor(name, blocks, raw_dtype=Type[name.upper()])
            values[name] = gguf.dequantize(blocks, Type[name.upper()]).astype(np.float64)
        finish(writer)
        return {name: {"file": "w.gguf", "key": name, "const": True} for name in values}, values

    def products(self, names: str, rows: int, columns: int = 23, **more: str) -> Path:
        tensors, values = self.weights(names, columns, 768)
        x = np.random.default_rng(SEED).uniform(-1, 1, (rows, 768)).astype(np.float32)
        np.save(self.folder / "x.npy", x)
        ops = [{"op": "matmul", "in": ["x", w], "out": f"y_{w}", "trans_b": True} for w in values]
        expect = {f"y_{name}": x @ w.T for name, w in values.items()}
        return self.write_spec({"x": {"file": "x.npy"}, **tensors}, ops, expect, **more)

    def test_the_host_decodes_every_format_exactly(self) -> None:
        tensors, values = self.weights(FORMATS, 3, 512)
        tensors = {name: {**entry, "dtype": "f32"} for name, entry in tensors.items()}
        self.command(BENCH, "replay", self.write_spec(tensors, [], values))

    def test_a_row_times_every_format(self) -> None:
        self.command(BENCH, "replay", self.products(FORMATS, 1))

    def test_rounded_rows_times_every_format(self) -> None:
        spec = self.products(FORMATS, 2, 37, math="rounded")
        # A CPU keeps 16 bits of the rows, far within the limit of that math.
        strict = json.loads(spec.read_text())
        for entry in strict["expect"].values():
            entry["nmse"] = 1e-8
        spec.write_text(json.dumps(strict))
        self.command(BENCH, "replay", spec, "--core", "cpu")

    def test_a_small_batch_times_blocks(self) -> None:
        for math in "exact", "rounded":
            self.command(BENCH, "replay", self.products("q4_0 q5_k", 7, math=math))

    def test_every_core_decodes_as_it_loads(self) -> None:
        self.command(BENCH, "replay", self.products("q5_1 q3_k", 37))
        self.command(BENCH, "replay", self.products("q4_k mxfp4", 37), "--core", "portable")
        self.command(BENCH, "replay", self.products("iq4_xs q5_0", 3), "--core", "portable")
        self.command(BENCH, "replay", self.products("q6_k", 37, math="rounded"))

    def test_weights_over_the_allocation_limit(self) -> None:
        for rows in 1, 9:
            spec = self.products("q4_0 q6_k", rows, 700)
            self.command(BENCH, "replay", spec, "--max-alloc", "65536", "--storage", "image")

    def test_gather_decodes_rows(self) -> None:
        tensors, values = self.weights("q2_k", 900, 256)
        tensors["at"] = {"shape": [3], "dtype": "i32", "data": [899, 0, 411]}
        ops = [{"op": "gather", "in": ["q2_k", "at"], "out": "y"}]
        spec = self.write_spec(tensors, ops, {"y": values["q2_k"][[899, 0, 411]]})
        self.command(BENCH, "replay", spec, "--max-alloc", "65536")

    def test_an_empty_tensor_may_lie_past_the_end(self) -> None:
        header = struct.pack("<4sIQQ", b"GGUF", 3, 1, 0)
        entry = struct.pack("<Q1sIQIQ", 1, b"w", 1, 0, Type.F32, 1 << 61)
        (self.folder / "w.gguf").write_bytes(header + entry)
        spec = self.write_spec({"w": {"file": "w.gguf", "key": "w"}}, [], {"w": np.zeros(0)})
        self.command(BENCH, "replay", spec)

    def test_a_damaged_file_names_its_tensor(self) -> None:
        spec = self.products("q4_0 q8_0", 1)
        path = self.folder / "w.gguf"
        whole = path.read_bytes()
        entry = struct.pack("<QQI", 768, 23, Type.Q4_0)
        damages = {
            'the tensor "q8_0": the file is cut short': whole[:-100],
            "cut short, within its header": whole[:60],
            'the tensor "q4_0": the rows of shape [23, 760] are not whole blocks': whole.replace(
                entry, struct.pack("<QQI", 760, 23, Type.Q4_0)
            ),
            '"q4_0" overlaps "q8_0"': whole.replace(entry, struct.pack("<QQI", 768, 23, Type.Q5_0)),
            '"q4_0" has GGUF type 16': whole.replace(entry, struct.pack("<QQI", 768, 23, 16)),
            "big-endian": whole[:4] + struct.pack(">I", 3) + whole[8:],
            "Git LFS": b"version https://git-lfs.github.com/spec/v1\n",
        }
        for message, damaged in damages.items():
            path.write_bytes(damaged)
            self.assertIn(message, self.command(BENCH, "replay", spec, status=2).stderr)


class Example(ScriptTest):
    def model(self, kind: Type) -> tuple[Path, list[int]]:
        random = np.random.default_rng(SEED)
        writer = gguf.GGUFWriter(self.folder / "model.gguf", "llama")
        writer.add_block_count(2)
        writer.add_embedding_length(128)
        writer.add_head_count(4)
        writer.add_head_count_kv(2)
        writer.add_rope_freq_base(1000)
        writer.add_layer_norm_rms_eps(1e-5)
        writer.add_tokenizer_model("gpt2")
        writer.add_token_list([f"Ġ{index}" for index in range(200)])
        writer.add_tensor("rope_freqs.weight", random.uniform(1, 4, 16).astype(np.float32))
        shapes: Entries = {"attn_q": (128, 128), "attn_k": (64, 128), "attn_v": (64, 128)}
        shapes |= {"attn_output": (128, 128), "ffn_gate": (160, 128), "ffn_up": (160, 128)}
        shapes |= {"ffn_down": (128, 160), "attn_norm": (128,), "ffn_norm": (128,)}
        shapes = {f"blk.{i}.{name}": shape for i in range(2) for name, shape in shapes.items()}
        shapes |= {"token_embd": (200, 128), "output": (200, 128), "output_norm": (128,)}
        for name, shape in shapes.items():
            values = np.asarray(random.normal(len(shape) == 1, 0.12, shape), np.float32)
            own = kind if len(shape) == 2 else Type.F32
            writer.add_tensor(f"{name}.weight", gguf.quantize(values, own), raw_dtype=own)
        finish(writer)
        return self.folder / "model.gguf", random.integers(0, 200, 70).tolist()

    def generate(self, path: Path, prompt: list[int], *flags: str) -> list[int]:
        done = self.command(GENERATE, path, "--count", "12", *flags, *map(str, prompt))
        return [int(word) for word in done.stdout.split()]

    def test_greedy_tokens_are_numpys(self) -> None:
        path, prompt = self.model(Type.F16)
        tokens = self.generate(path, prompt, "--temperature", "0")
        self.assertEqual(tokens, Llama(path).greedy(prompt, 12))

    def test_sampled_tokens_are_among_the_best_and_follow_the_seed(self) -> None:
        path, prompt = self.model(Type.Q4_0)
        first, again, other = (
            self.generate(path, prompt, "--q8-cache", "--seed", seed) for seed in "112"
        )
        self.assertEqual(first, again)
        self.assertNotEqual(first, other)
        logits = Llama(path).logits(prompt + first)[len(prompt) - 1 : -1]
        ranks = (logits > logits[range(12), first][:, None]).sum(-1)
        self.assertLess(ranks.max(), 42)


if __name__ == "__main__":
    unittest.main()
