#!/usr/bin/env python3
"""Times small models in clfuse and in ONNX Runtime on the CPU, in f32.

Both run through InferenceSession.run on NumPy arrays, with their default settings, and take turns.
A ratio is ONNX Runtime's time over ours. The exit status is 1 if an output differs from its own.
"""

import argparse
import re
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "python"))

import clfuse
from clfuse.importer.values import Array
from comparison.results import summary_line

_LIMIT = 1e-8  # Of the NMSE.
_SETTLING_SECONDS = 0.1  # ONNX Runtime's threads spin for a while after a run.
Case = tuple[Path, list[Array]]


def _minilm(batch: int, length: int, _: Path) -> Case:
    ids = np.random.default_rng(0).integers(1000, 30000, (batch, length))
    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    return Path(path), [ids, np.ones_like(ids), np.zeros_like(ids)]


def _whisper(_: Path) -> Case:
    path = hf_hub_download("Xenova/whisper-tiny", "onnx/encoder_model.onnx")
    return Path(path), [np.random.default_rng(0).standard_normal((1, 80, 3000), np.float32)]


def _exported(name: str, folder: Path) -> Case:
    model_path, input_path = folder / f"{name}.onnx", folder / f"{name}.npy"
    if not input_path.exists():
        from peer import networks

        model, inputs = networks.made(name)
        folder.mkdir(parents=True, exist_ok=True)
        model_path.write_bytes(networks.exported(model, inputs))
        np.save(input_path, inputs[0].numpy())
    return model_path, [np.load(input_path)]


CASES: dict[str, Callable[[Path], Case]] = {
    "minilm-1x32": partial(_minilm, 1, 32),
    "minilm-8x128": partial(_minilm, 8, 128),
    "whisper-tiny-encoder": _whisper,
    **{name: partial(_exported, name) for name in ("mobilenetv2", "resnet18", "unet")},
}


def median_ms(run: Callable[[], object], seconds: float) -> float:
    time.sleep(_SETTLING_SECONDS)
    run()
    times: list[float] = []
    while sum(times) < seconds:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


def compare(case: Case, options: argparse.Namespace) -> tuple[float, float, float]:
    """The NMSE, our time and the peer's."""
    path, arrays = case
    ours = clfuse.InferenceSession(path, device=options.device)
    peer = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    feed = {x.name: array for x, array in zip(peer.get_inputs(), arrays, strict=True)}
    runs = [partial(session.run, None, feed) for session in (ours, peer)]
    got, want = (run()[0] for run in runs)
    nmse = np.square(got - want, dtype=float).sum() / np.square(want, dtype=float).sum()
    turns = [[median_ms(run, options.seconds) for run in runs] for _ in range(options.turns)]
    our_ms, their_ms = np.median(turns, axis=0)
    return nmse, our_ms, their_ms


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--match", default="", metavar="REGEX", help=f"only some of: {' '.join(CASES)}")
    add("--device", help="clfuse's: an index or a part of a name")
    add("--turns", type=int, default=7, help="for each side")
    add("--seconds", type=float, default=0.3, help="of a turn")
    add("--keep", type=Path, default=Path("build/models"), metavar="DIR", help="for the exports")
    options = parser.parse_args()
    if not (names := [name for name in CASES if re.search(options.match, name)]):
        parser.error(f"no model matches {options.match}")
    print("| model | NMSE | ms | ONNX Runtime ms | ratio |\n|---|--:|--:|--:|--:|")
    ratios, wrong = [], 0
    for name in names:
        nmse, our_ms, their_ms = compare(CASES[name](options.keep), options)
        ratios.append(their_ms / our_ms)
        wrong += not nmse <= _LIMIT
        print(f"| {name} | {nmse:.0e} | {our_ms:.1f} | {their_ms:.1f} | {ratios[-1]:.2f} |")
    print(f"\n{summary_line(ratios)}, {wrong} wrong.")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
