#!/usr/bin/env python3
"""Prints the greedy tokens of a Llama-shaped GGUF model, computed by NumPy with no cache.

`clfuse-generate MODEL --temperature 0 --ids` should print the same.
"""

import argparse
from pathlib import Path

import gguf
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]


class Llama:
    def __init__(self, path: Path) -> None:
        self.file = gguf.GGUFReader(path)
        self.weights = {t.name: gguf.dequantize(t.data, t.tensor_type) for t in self.file.tensors}
        self.heads = int(self.setting("attention.head_count"))
        self.depth = int(self.setting("embedding_length")) // self.heads

    def setting(self, key: str) -> float:
        return float(self.file.fields[f"llama.{key}"].contents())

    def norm(self, x: Floats, name: str) -> Floats:
        eps = self.setting("attention.layer_norm_rms_epsilon")
        scale = 1 / np.sqrt((x * x).mean(-1, keepdims=True) + eps)
        return np.asarray(x * scale * self.weights[f"{name}.weight"])

    def linear(self, x: Floats, name: str) -> Floats:
        return np.asarray(x @ self.weights[f"{name}.weight"].T)

    def heads_of(self, x: Floats, name: str, rotated: bool) -> Floats:
        """Gives [heads, length, depth], with shared heads repeated."""
        rows = self.linear(x, name).reshape(len(x), -1, self.depth).swapaxes(0, 1)
        if rotated:
            speeds = self.setting("rope.freq_base") ** -(np.arange(0, self.depth, 2) / self.depth)
            speeds /= self.weights.get("rope_freqs.weight", 1)
            turns = np.exp(1j * np.outer(np.arange(len(x)), speeds)).astype(np.complex64)
            rows = np.ascontiguousarray(rows.view(np.complex64) * turns).view(np.float32)
        return np.repeat(rows, self.heads // len(rows), axis=0)

    def layer(self, x: Floats, name: str) -> Floats:
        rows = self.norm(x, f"{name}.attn_norm")
        q, k, v = (self.heads_of(rows, f"{name}.attn_{role}", role != "v") for role in "qkv")
        scores = np.where(np.tri(len(x)), q @ k.swapaxes(1, 2) / self.depth**0.5, -np.inf)
        shares = np.exp(scores - scores.max(-1, keepdims=True))
        seen = (shares / shares.sum(-1, keepdims=True) @ v).swapaxes(0, 1).reshape(len(x), -1)
        x = x + self.linear(seen, f"{name}.attn_output")
        rows = self.norm(x, f"{name}.ffn_norm")
        gate, up = (self.linear(rows, f"{name}.ffn_{role}") for role in ("gate", "up"))
        return x + self.linear(gate * (1 + np.tanh(gate / 2)) / 2 * up, f"{name}.ffn_down")

    def logits(self, tokens: list[int]) -> Floats:
        """Has a row for what follows each token."""
        x = self.weights["token_embd.weight"][tokens]
        for index in range(int(self.setting("block_count"))):
            x = self.layer(x, f"blk.{index}")
        output = "output" if "output.weight" in self.weights else "token_embd"
        return self.linear(self.norm(x, "output_norm"), output)

    def greedy(self, prompt: list[int], count: int) -> list[int]:
        tokens = list(prompt)
        end = self.file.fields.get("tokenizer.ggml.eos_token_id")
        for _ in range(count):
            token = int(self.logits(tokens)[-1].argmax())
            if end and token == end.contents():
                break
            tokens.append(token)
        return tokens[len(prompt) :]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--count", type=int, default=128)
    parser.add_argument("tokens", type=int, nargs="+")
    arguments = parser.parse_args()
    print(*Llama(arguments.model).greedy(arguments.tokens, arguments.count))


if __name__ == "__main__":
    main()
