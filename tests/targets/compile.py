#!/usr/bin/env python3
"""Compiles the kernels that AMD's and Intel's GPUs would get, and fails if any spills registers.

The compilers are Debian's: clang with ROCm's device libraries, and ocloc. A user's driver may be
newer, so the counts are a guide.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
# Each line is a spec, and flags for it.
SAMPLE = """
    tools/workloads/conv/01.json --layout nhwc --dtype f16
    tools/workloads/conv/02.json
    tools/workloads/conv/09.json --storage image
    tools/workloads/matmul/shallow.json
    tools/workloads/matmul/odd.json --dtype f16
    tools/workloads/matmul/vector.json
    tools/workloads/more/mobilenet-expand-16.json --layout nhwc
    tools/workloads/fused/depthwise-relu6.json --layout nhwc --dtype f16
    tools/workloads/fused/group-norm-silu.json
    tools/workloads/models/bert-layer.json --dtype f16
    tools/workloads/attention/causal-4096.json --dtype f16
    tools/workloads/attention/decode-8192.json --dtype f16
    tools/workloads/decode/llama-8b-q4_0.json
"""


class Kernel(NamedTuple):
    target: str
    name: str
    source: str


def run(*words: str | Path) -> str:
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, words))}\n{done.stdout}{done.stderr}")
    return done.stdout + done.stderr


def largest(pattern: str, text: str) -> int:
    return max(map(int, re.findall(pattern, text)), default=0)


def for_rdna(source: Path) -> tuple[str, int]:
    """How the kernel turned out, and how much it spills."""
    (libraries,) = Path("/usr/lib").glob("*/amdgcn/bitcode")
    flags = "-x cl -cl-std=CL1.2 -target amdgcn-amd-amdhsa -mcpu=gfx1030 -O3 -S -o -"
    text = run("clang-15", *flags.split(), f"--rocm-device-lib-path={libraries}", source)
    registers = largest(r"\.vgpr_count: +(\d+)", text)
    private = largest(r"\.private_segment_fixed_size: +(\d+)", text)
    return f"{registers} registers, {private} B private", largest(r"vgpr_spill_count: +(\d+)", text)


def for_arc(source: Path) -> tuple[str, int]:
    flags = "-options -cl-std=CL1.2 -device acm-g10 --format zebin -output_no_suffix -output kernel"
    run("ocloc", "compile", "-file", source, *flags.split(), "-out_dir", source.parent)
    text = (source.parent / "kernel").read_text("latin-1")
    width = largest(r"simd_size: +(\d+)", text)
    private, spilled = (
        largest(rf"type: +{kind}\s+usage: +\w+\s+size: +(\d+)", text)
        for kind in ("global", "scratch")
    )
    return f"SIMD{width}, {private} B private", spilled


COMPILERS = {"rdna": for_rdna, "arc": for_arc}


def kernels_of(bench: Path, target: str, lines: list[list[str]]) -> list[Kernel]:
    first: dict[str, Kernel] = {}
    for spec, *flags in lines:
        said = run(bench, "source", ROOT / spec, "--json", "--target", target, *flags)
        for program in json.loads(said)["programs"]:
            name = f"{Path(spec).parent.name}/{Path(spec).stem}: {program['kernel']}"
            first.setdefault(program["source"], Kernel(target, name, program["source"]))
    return list(first.values())


def spills(kernel: Kernel) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        (source := Path(folder) / "kernel.cl").write_text(kernel.source)
        outcome, spilled = COMPILERS[kernel.target](source)
    print(f"{kernel.target:5}{kernel.name:64}{outcome}, {spilled} spilled\n", end="", flush=True)
    return spilled > 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("specs", nargs="*", help="each with its flags, in place of the sample")
    parser.add_argument("--target", action="append", choices=COMPILERS, help="default: both")
    parser.add_argument("--bench", type=Path, default=ROOT / "build/opencl-bench")
    given = parser.parse_args()
    lines = [line.split() for line in given.specs or SAMPLE.strip().splitlines()]
    kernels = [
        kernel
        for target in given.target or COMPILERS
        for kernel in kernels_of(given.bench, target, lines)
    ]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        count = sum(pool.map(spills, kernels))
    print(f"{count} of {len(kernels)} kernels spill.")
    return 1 if count or not kernels else 0


if __name__ == "__main__":
    sys.exit(main())
