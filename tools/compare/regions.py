#!/usr/bin/env python3
"""Times a conv chain and a diffusion decoder under caps on memory, beside no cap.

  regions.py chain 2048x2048 --shares 2,8,32 --plot time.svg
  regions.py decoder 2048x2048 --caps 1024 --dtype f16

The exit status is 1 if a result differs from the uncut one, or a cap is passed.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "python"))

import clfuse
from clfuse.tensor import Array

_WORKLOADS = Path(__file__).resolve().parents[1] / "workloads"
_LIMITS = {"f32": 1e-9, "f16": 1e-4}  # Of the NMSE.
_HEADING = "| cap MiB | peak | host | passes | rolling | regions | plan ms | ms | ratio | NMSE |"
_MIB, _LATENT_SCALE = 1 << 20, 8


class Row(NamedTuple):
    peak_bytes: int
    planning_ms: float
    ms: float
    regions: dict[str, int]
    picture: Array


def deepened(spec: dict[str, Any], times: int) -> None:
    """Repeats the chain's middle layers."""
    first, middle, last = spec["ops"][:2], spec["ops"][2:-1], spec["ops"][-1]
    spec["ops"] = ops = first
    for index, conv in enumerate(middle[::2] * times):
        ops.append(conv | {"in": [ops[-1]["out"], conv["in"][1]], "out": f"conv{index}"})
        ops.append({"op": "map", "out": f"relu{index}", "expr": f"relu(conv{index})"})
    ops.append(last | {"in": [ops[-1]["out"], last["in"][1]]})


def spec_text(network: str, height: int, width: int) -> str:
    if network != "decoder":
        spec = json.loads((_WORKLOADS / "regions/conv-chain.json").read_text())
        del spec["sizes"]
        deepened(spec, 10 if network == "deep" else 1)
        spec["tensors"]["x"]["shape"][2:] = height, width
        return json.dumps(spec)
    spec = json.loads((_WORKLOADS / "models/vae-decode.json").read_text())
    sides = [height // _LATENT_SCALE, width // _LATENT_SCALE]
    spec["tensors"]["latent"]["shape"][2:] = sides
    for op in spec["ops"]:
        if op["op"] == "reshape":
            op["shape"][2:] = sides if op["out"] == "attn_image" else [op["shape"][2], -1]
    return json.dumps(spec)


def measure(path: Path, cap: int | None, options: argparse.Namespace) -> Row:
    context = clfuse.Context(options.device)
    model = clfuse.Model(path, context=context, dtype=options.dtype, max_memory=cap)
    start = time.perf_counter()
    regions = model.regions()
    planning, times = time.perf_counter() - start, []
    for _ in range(1 + options.runs):
        start = time.perf_counter()
        model.run()
        context.finish()
        times.append(time.perf_counter() - start)
    picture = model.get(next(iter(model.outputs)))
    ms = 1e3 * statistics.median(times[1:])
    return Row(context.stats()["peak_bytes"], 1e3 * planning, ms, regions, picture)


def nmse_of(got: Array, want: Array) -> float:
    apart = np.subtract(got, want, dtype=np.float32)
    return float(
        np.square(apart).sum(dtype=float) / np.square(want, dtype=np.float32).sum(dtype=float)
    )


def draw(rows: list[Row], title: str, path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "clfuse", "font.size": 9}):
        figure = Figure((5.5, 3), layout="constrained")
        axes = figure.subplots()
        axes.plot([row.peak_bytes / _MIB for row in rows], [row.ms for row in rows], "o-")
        axes.set(title=title, xlabel="peak MiB on the device", ylabel="ms", xscale="log", ylim=0)
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def numbers(text: str) -> list[int]:
    return [int(word) for word in text.replace("x", ",").split(",")]


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("network", choices=["chain", "deep", "decoder"], help="deep is the chain with 62 convs")
    add("size", type=numbers, metavar="WIDTHxHEIGHT", help="of the picture that it makes")
    add("--shares", type=numbers, default=[], help="caps: the uncapped memory over each of these")
    add("--caps", type=numbers, default=[], help="caps in MiB")
    add("--only-capped", action="store_true", help="for a picture that does not fit; no check")
    add("--dtype", choices=_LIMITS, default="f32")
    add("--device", help="an index or a part of a name")
    add("--runs", type=int, default=5, help="after a first one; the median counts")
    add("--plot", type=Path, metavar="FILE", help="draws the time against the memory")
    options = parser.parse_args()
    if len(options.size) != 2 or options.runs < 1 or (options.only_capped and options.shares):
        parser.error("give a size such as 640x480, one run or more, and shares only with no cap")
    print(_HEADING)
    print("|--:" * 10 + "|")
    rows: list[Row] = []
    wrong = 0
    caps: list[int | None] = [None] * (not options.only_capped) + [n * _MIB for n in options.caps]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "network.json"
        path.write_text(spec_text(options.network, *reversed(options.size)))
        for cap in caps:
            rows.append(row := measure(path, cap, options))
            if cap is None:
                caps += [row.peak_bytes // share for share in options.shares]
            nmse = 0 if options.only_capped else nmse_of(row.picture, rows[0].picture)
            wrong += not nmse <= _LIMITS[options.dtype] or row.peak_bytes > (cap or row.peak_bytes)
            sizes = (cap or 0, row.peak_bytes, row.regions["host_bytes"])
            cells = [f"{n / _MIB:.0f}" if n else "" for n in sizes]
            cells += [str(row.regions[key]) for key in ("passes", "rolling_passes", "regions")]
            cells += [f"{row.planning_ms:.0f}", f"{row.ms:.1f}"]
            cells += (
                ["", ""] if options.only_capped else [f"{row.ms / rows[0].ms:.2f}", f"{nmse:.0e}"]
            )
            print(f"| {' | '.join(cells)} |", flush=True)
    if options.plot:
        device = clfuse.Context(options.device).device.name
        size = " x ".join(map(str, options.size))
        draw(rows, f"{options.network}, {size}, {options.dtype}, {device}", options.plot)
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
