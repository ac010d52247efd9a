#!/usr/bin/env python3
"""Times models that PyTorch exports to ONNX, in clfuse and in PyTorch itself.

The models come from torchvision and transformers, with random weights. The peer is the better of
eager and torch.compile, under a CUDA graph where there is CUDA. A ratio is its time over ours.
The exit status is 1 if an output differs from PyTorch's in f32.
"""

import argparse
import multiprocessing
import re
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from threading import Barrier, Lock
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "python"))

import clfuse
from comparison.results import summary_line
from peer import networks, timing

_LIMITS = {"f32": 1e-8, "f16": 1e-3}  # Of the NMSE.
_DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


class Row(NamedTuple):
    model: str
    launches: int
    nmse: float
    our_us: float
    their_us: float


def peer_runs(
    model: torch.nn.Module, inputs: list[Tensor], options: argparse.Namespace
) -> list[Callable[[], object]]:
    dtype = torch.half if options.dtype == "f16" else torch.float
    model = model.to(_DEVICE, dtype).to(memory_format=torch.channels_last)
    inputs = [x.to(_DEVICE, dtype if x.is_floating_point() else None) for x in inputs]
    inputs = [
        x.contiguous(memory_format=torch.channels_last) if x.dim() == 4 else x for x in inputs
    ]
    steps = [model] if options.eager else [model, timing.compiled(model, inputs, "default")]
    return [partial(step, *inputs) for step in steps]


def prepared(name: str, options: argparse.Namespace) -> Callable[[], Row]:
    """Exports, checks and compiles. What it gives does the timing."""
    model, inputs = networks.made(name)
    data = networks.exported(model, inputs)
    if options.keep:
        (options.keep / f"{name}.onnx").write_bytes(data)
    session = clfuse.InferenceSession(
        data, device=options.device, dtype=None if options.dtype == "f32" else options.dtype
    )
    feed = {x.name: given.numpy() for x, given in zip(session.get_inputs(), inputs, strict=True)}
    got = session.run(None, feed)[0]
    with torch.backends.cudnn.flags(enabled=False):
        want = model.to(_DEVICE)(*(x.to(_DEVICE) for x in inputs)).cpu().numpy()
    nmse = np.square(got - want, dtype=float).sum() / np.square(want, dtype=float).sum()
    ours, runs = session.models[0], peer_runs(model, inputs, options)  # Its inputs stay set.

    def timed() -> Row:
        theirs = [timing.captured(run, []) if _DEVICE.type == "cuda" else run for run in runs]
        return Row(
            name,
            ours.launch_count(),
            float(nmse),
            timing.queued_us(ours.run, session.context.finish, options.seconds),
            min(timing.median_us(run, _DEVICE, options.seconds) for run in theirs),
        )

    return timed


@torch.no_grad()
def compare(name: str, options: argparse.Namespace, ready: Barrier, turn: Lock) -> Row:
    """In a process of its own. None times before all are ready, and then they take turns."""
    torch.set_num_threads(max(torch.get_num_threads() // ready.parties, 1))
    torch.backends.cudnn.benchmark = True
    try:
        timed = prepared(name, options)
    finally:
        ready.wait()
    # PyTorch keeps cuDNN's choices for each thread. A new one makes them again, on a quiet GPU.
    with turn, ThreadPoolExecutor(1) as thread:
        row = thread.submit(torch.no_grad()(timed)).result()
    ready.wait()
    return row


def compare_all(names: list[str], options: argparse.Namespace) -> Iterator[Row]:
    spawning = multiprocessing.get_context("spawn")
    with spawning.Manager() as shared:
        for first in range(0, len(names), options.jobs):
            batch = names[first : first + options.jobs]
            ready, turn = shared.Barrier(len(batch)), shared.Lock()
            with ProcessPoolExecutor(len(batch), spawning) as pool:
                yield from pool.map(
                    partial(compare, options=options, ready=ready, turn=turn), batch
                )


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--match", default="", metavar="REGEX", help=f"only some of: {' '.join(networks.NETWORKS)}")
    add("--dtype", choices=_LIMITS, default="f16")
    add("--device", help="clfuse's: an index or a part of a name")
    add("--eager", action="store_true", help="leave out torch.compile")
    add("--seconds", type=float, default=0.5, help="of timing, for each side")
    add("--jobs", type=int, default=1, help="models to export and compile at once")
    add("--keep", type=Path, metavar="DIR", help="leave the ONNX files here")
    options = parser.parse_args()
    if not (names := [name for name in networks.NETWORKS if re.search(options.match, name)]):
        parser.error(f"no model matches {options.match}")
    if options.keep:
        options.keep.mkdir(parents=True, exist_ok=True)
    print("| model | launches | NMSE | us | PyTorch us | ratio |\n|---|--:|--:|--:|--:|--:|")
    ratios, wrong = [], 0
    for row in compare_all(names, options):
        ratios.append(row.their_us / row.our_us)
        wrong += not row.nmse <= _LIMITS[options.dtype]
        times = f"{row.our_us:.0f} | {row.their_us:.0f} | {ratios[-1]:.2f}"
        print(f"| {row.model} | {row.launches} | {row.nmse:.0e} | {times} |", flush=True)
    print(f"\n{summary_line(ratios)}, {wrong} wrong.")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
