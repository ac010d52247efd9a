#!/usr/bin/env python3
"""Compiles the kernels that AMD's and Intel's GPUs would get, and fails if any spills registers,
or lacks an instruction that its source asks for.

The compilers are Debian's: clang with ROCm's device libraries, and ocloc. A user's driver may be
newer, so the counts are a guide.
"""

import argparse
import json
import os
import re
import shutil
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
    tools/workloads/decode/llama-8b-q4_0.json --math rounded
    tools/workloads/fused/linear-gelu.json --dtype bf16
    tools/workloads/matmul/square-4096.json --dtype f16
    tests/targets/prompt.json
"""
# For each target, what some source of the sample says, and what its machine code must then have.
AMD = {"ds_bpermute": "ds_bpermute_b32", "amdgcn_sdot4": "v_dot4"}
INTEL = {"_f16_matrix_mad": "dpas.*:hf", "_bf16_matrix_mad": "dpas.*:bf"}
INSTRUCTIONS = {
    "rdna": {**AMD, "fdot2": "v_dot2"},
    "rdna3": {
        **AMD,
        "16_f16_w32": "v_wmma_f32_16x16x16_f16",
        "16_bf16_w32": "v_wmma_f32_16x16x16_bf16",
    },
    "arc": INTEL,
    "xe": INTEL,
}


class Kernel(NamedTuple):
    target: str
    name: str
    source: str


class Outcome(NamedTuple):
    summary: str
    spilled: int
    assembly: str


def run(*words: str | Path, **variables: str) -> str:
    done = subprocess.run(
        words, env={**os.environ, **variables}, capture_output=True, text=True, check=False
    )
    if done.returncode:
        sys.exit(f"{' '.join(map(str, words))}\n{done.stdout}{done.stderr}")
    return done.stdout + done.stderr


def largest(pattern: str, text: str) -> int:
    return max(map(int, re.findall(pattern, text)), default=0)


def for_amd(source: Path, chip: str) -> Outcome:
    (packaged,) = Path("/usr/lib").glob("*/amdgcn/bitcode")
    libraries = shutil.copytree(packaged, source.parent / "bitcode", copy_function=os.symlink)
    # Debian 12's libraries know no RDNA 3. This file only tells their maths which chip it is on.
    if not (version := libraries / f"oclc_isa_version_{chip[3:]}.bc").exists():
        version.symlink_to("oclc_isa_version_1030.bc")
    flags = f"-x cl -cl-std=CL1.2 -target amdgcn-amd-amdhsa -mcpu={chip}"
    flags += " -mcode-object-version=4 -w -O3 -S -o -"
    text = run("clang-19", *flags.split(), f"--rocm-device-lib-path={libraries}", source)
    registers = largest(r"\.vgpr_count: +(\d+)", text)
    private = largest(r"\.private_segment_fixed_size: +(\d+)", text)
    spilled = largest(r"vgpr_spill_count: +(\d+)", text)
    return Outcome(f"{registers} registers, {private} B private", spilled, text)


def for_intel(source: Path, chip: str) -> Outcome:
    folder = source.parent
    flags = f"-options -cl-std=CL1.2 -device {chip} --format zebin -output_no_suffix -output kernel"
    dump = {"IGC_ShaderDumpEnable": "1", "IGC_DumpToCustomDir": str(folder)}
    run("ocloc", "compile", "-file", source, *flags.split(), "-out_dir", folder, **dump)
    text = (folder / "kernel").read_text("latin-1")
    width = largest(r"simd_size: +(\d+)", text)
    private, spilled = (
        largest(rf"type: +{kind}\s+usage: +\w+\s+size: +(\d+)", text)
        for kind in ("global", "scratch")
    )
    assembly = "".join(path.read_text("latin-1") for path in folder.glob("*.asm"))
    return Outcome(f"SIMD{width}, {private} B private", spilled, assembly)


COMPILERS = {
    "rdna": (for_amd, "gfx1030"),
    "rdna3": (for_amd, "gfx1100"),
    "arc": (for_intel, "acm-g10"),
    "xe": (for_intel, "pvc"),
}


def can_judge(target: str, source: str) -> bool:
    """This ocloc predates integer dot products. For Xe it takes 32 lanes, spills or not."""
    if target == "xe":
        return "matrix_mad" in source
    return target != "arc" or "dot_4x8packed" not in source


def kernels_of(bench: Path, target: str, lines: list[list[str]]) -> list[Kernel]:
    first: dict[str, Kernel] = {}
    for spec, *flags in lines:
        said = run(bench, "source", ROOT / spec, "--json", "--target", target, *flags)
        for program in json.loads(said)["programs"]:
            name = f"{Path(spec).parent.name}/{Path(spec).stem}: {program['kernel']}"
            if can_judge(target, program["source"]):
                first.setdefault(program["source"], Kernel(target, name, program["source"]))
    return list(first.values())


def fails(kernel: Kernel) -> bool:
    compiler, chip = COMPILERS[kernel.target]
    with tempfile.TemporaryDirectory() as folder:
        (source := Path(folder) / "kernel.cl").write_text(kernel.source)
        outcome = compiler(source, chip)
    wanted = [code for text, code in INSTRUCTIONS[kernel.target].items() if text in kernel.source]
    lacking = "".join(f", lacks {code}" for code in wanted if not re.search(code, outcome.assembly))
    line = f"{kernel.target:6}{kernel.name:64}{outcome.summary}, {outcome.spilled} spilled{lacking}"
    print(f"{line}\n", end="", flush=True)
    return bool(outcome.spilled or lacking)


def unreached(kernels: list[Kernel]) -> list[str]:
    return [
        f"{text} on {target}"
        for target in {kernel.target for kernel in kernels}
        for text in INSTRUCTIONS[target]
        if not any(kernel.target == target and text in kernel.source for kernel in kernels)
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("specs", nargs="*", help="each with its flags, in place of the sample")
    parser.add_argument("--target", action="append", choices=COMPILERS, help="default: all")
    parser.add_argument("--bench", type=Path, default=ROOT / "build/opencl-bench")
    given = parser.parse_args()
    lines = [line.split() for line in given.specs or SAMPLE.strip().splitlines()]
    kernels = [
        kernel
        for target in given.target or COMPILERS
        for kernel in kernels_of(given.bench, target, lines)
    ]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        count = sum(pool.map(fails, kernels))
    print(f"{count} of {len(kernels)} kernels fail.")
    missed = [] if given.specs else unreached(kernels)
    for name in missed:
        print(f"No kernel of the sample has {name}.")
    return 1 if count or missed or not kernels else 0


if __name__ == "__main__":
    sys.exit(main())
