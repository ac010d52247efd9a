#!/usr/bin/env python3
"""Times models that PyTorch exports to ONNX, in clfuse and in PyTorch itself.

The models come from torchvision and transformers, with random weights. The peer is the better of
eager and torch.compile, under a CUDA graph where there is CUDA. A ratio is its time over ours.
The exit status is 1 if an output differs from PyTorch's in f32.
"""

import argparse
import importlib.util
import io
import re
import statistics
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "python"))

import clfuse
from peer import networks, timing

_LIMITS = {"f32": 1e-8, "f16": 1e-3}  # Of the NMSE.


def exported(model: torch.nn.Module, inputs: list[Tensor]) -> bytes:
    if importlib.util.find_spec("onnxscript"):  # PyTorch's present exporter needs it.
        program = torch.onnx.export(model, tuple(inputs), opset_version=18, verbose=False)
        return program.model_proto.SerializeToString()
    torch.onnx.export(model, tuple(inputs), file := io.BytesIO(), opset_version=18, dynamo=False)
    return file.getvalue()


def peer_us(model: torch.nn.Module, inputs: list[Tensor], options: argparse.Namespace) -> float:
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    dtype = torch.half if options.dtype == "f16" else torch.float
    model = model.to(device, dtype).to(memory_format=torch.channels_last)
    inputs = [x.to(device, dtype if x.is_floating_point() else None) for x in inputs]
    inputs = [
        x.contiguous(memory_format=torch.channels_last) if x.dim() == 4 else x for x in inputs
    ]
    torch.backends.cudnn.benchmark = True
    steps = [model]
    if not options.eager:
        steps.append(timing.compiled(model, inputs, "default"))
    runs: list[Callable[[], object]] = [
        timing.captured(step, inputs) if device.type == "cuda" else lambda step=step: step(*inputs)  # type: ignore[misc]
        for step in steps
    ]
    return min(timing.median_us(run, device, options.seconds) for run in runs)


def compare(name: str, options: argparse.Namespace) -> tuple[float, bool]:
    model, inputs = networks.made(name)
    data = exported(model, inputs)
    if options.keep:
        (options.keep / f"{name}.onnx").write_bytes(data)
    session = clfuse.InferenceSession(
        data, device=options.device, dtype=None if options.dtype == "f32" else options.dtype
    )
    feed = {x.name: given.numpy() for x, given in zip(session.get_inputs(), inputs, strict=True)}
    got, want = session.run(None, feed)[0], model(*inputs).numpy()
    nmse = np.square(got - want, dtype=float).sum() / np.square(want, dtype=float).sum()
    ours = session.models[0]  # Its inputs stay set.
    our_us = timing.queued_us(ours.run, session.context.finish, options.seconds)
    their_us = peer_us(model, inputs, options)
    cells = name, ours.launch_count(), f"{nmse:.0e}", f"{our_us:.0f}", f"{their_us:.0f}"
    print("|", " | ".join(map(str, cells)), f"| {their_us / our_us:.2f} |", flush=True)
    return their_us / our_us, nmse <= _LIMITS[options.dtype]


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
    add("--keep", type=Path, metavar="DIR", help="leave the ONNX files here")
    options = parser.parse_args()
    if not (names := [name for name in networks.NETWORKS if re.search(options.match, name)]):
        parser.error(f"no model matches {options.match}")
    if options.keep:
        options.keep.mkdir(parents=True, exist_ok=True)
    print("| model | launches | NMSE | us | PyTorch us | ratio |\n|---|--:|--:|--:|--:|--:|")
    with torch.no_grad():
        ratios, agreed = zip(*(compare(name, options) for name in names), strict=True)
    mean, median = statistics.geometric_mean(ratios), statistics.median(ratios)
    losses = f"{sum(ratio < 1 for ratio in ratios)} losses in {len(ratios)}"
    print(
        f"\nGeometric mean {mean:.2f}, median {median:.2f}, {losses}, {agreed.count(False)} wrong."
    )
    return 0 if all(agreed) else 1


if __name__ == "__main__":
    sys.exit(main())
