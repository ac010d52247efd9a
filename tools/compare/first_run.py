#!/usr/bin/env python3
"""Times the first run of an ONNX model with empty caches, clfuse's and the driver's.

Inputs are ones, and each open size is 1. With --quick-start it runs on until the fast programs
have taken over. The exit status is 1 if their output differs from the first.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "python"))

import clfuse

_LIMITS = {"f32": 1e-8, "f16": 1e-3}  # Of the NMSE.
_TYPES = {"tensor(float)": "float32", "tensor(int64)": "int64"}


def measure(options: argparse.Namespace, folder: str) -> int:
    reports: list[str] = []
    session = clfuse.InferenceSession(
        options.model,
        dtype=None if options.dtype == "f32" else options.dtype,
        cache_dir=folder,
        quick_start=options.quick_start,
        progress=lambda task, *_: reports.append(task),
    )
    feed = {
        x.name: np.ones([n if isinstance(n, int) else 1 for n in x.shape], _TYPES[x.type])
        for x in session.get_inputs()
    }
    start = time.perf_counter()
    first = last = session.run(None, feed)[0]
    line = f"{options.model.name}: first result after {time.perf_counter() - start:.1f} s"
    programs = len(reports)
    times: list[float] = []
    while options.quick_start and len(reports) == programs and sum(times) < options.patience:
        time.sleep(0.05)
        before = time.perf_counter()
        last = session.run(None, feed)[0]
        times.append(time.perf_counter() - before + 0.05)
    line += f", with {programs} programs"
    if times:
        line += f"; runs of {1e3 * (np.median(times) - 0.05):.1f} ms"
        line += f" until {time.perf_counter() - start:.1f} s"
    nmse = np.square(first - last, dtype=float).sum() / np.square(last, dtype=float).sum()
    print(f"{line}; NMSE {nmse:.0e}" if times else line)
    return 0 if nmse <= _LIMITS[options.dtype] else 1


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", type=Path, metavar="MODEL.onnx")
    parser.add_argument("--dtype", choices=_LIMITS, default="f16")
    parser.add_argument("--quick-start", action="store_true")
    parser.add_argument("--patience", type=float, default=120, help="the most seconds to run on")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ |= {"CUDA_CACHE_DISABLE": "1", "POCL_CACHE_DIR": folder}
        return measure(options, folder)


if __name__ == "__main__":
    sys.exit(main())
