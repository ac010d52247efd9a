#!/usr/bin/env python3
"""Assembles the kernels that NVIDIA's cards would get, and prints registers and spills.

clang stands in for NVIDIA's front end, so the counts are a guide. To compare two commits, give each
a folder with --keep, and diff the two report.txt, or the .ptx files.
"""

import argparse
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
WORKLOADS = ROOT / "tools/workloads"
LIBCLC = Path("/usr/lib/clc/nvptx64--nvidiacl.bc")
# libclc has no native_exp for this target.
CLANG = "clang-15 -x cl -cl-std=CL1.2 -Dasm=__asm__ -Dnative_exp=exp"
CLANG += " -target nvptx64-unknown-nvidiacl -march=sm_75"

# A type, a layout and a math mode, by name.
MODES = {
    "f16": ("f16", "nhwc", "exact"),
    "f16-nchw": ("f16", "nchw", "exact"),
    "bf16": ("bf16", "nhwc", "exact"),
    "tf32": ("f32", "nhwc", "tf32"),
    "f32": ("f32", "nchw", "exact"),
    "rounded": ("f32", "nchw", "rounded"),
}
CARDS = ("hopper", "turing", "ampere", "blackwell")
LOCAL_KIB = {"sm_75": 64, "sm_86": 99, "sm_120": 99}
# Each line is a spec, a card and its modes. Together they must reach every NVIDIA template.
SAMPLE = """
    tests/nvidia/attention.json hopper f16 bf16
    tests/nvidia/conv-norm.json hopper f16
    tests/nvidia/small-network.json hopper f16
    tests/nvidia/batch.json hopper rounded f16
    tools/workloads/attention/decode-8192.json hopper f16
    tests/nvidia/sizes.json hopper f16
    tests/nvidia/sizes.json ampere f16 tf32
    tools/workloads/conv/01.json hopper f16 tf32
    tools/workloads/conv/01.json ampere f16 tf32
    tools/workloads/fused/depthwise-relu6.json hopper f16
    tools/workloads/fused/group-norm-silu.json hopper f16 f16-nchw f32
    tools/workloads/fused/linear-gelu.json hopper bf16 f32
    tools/workloads/fused/linear-gelu.json ampere bf16
    tools/workloads/gradients/01-weight.json hopper f16
    tools/workloads/matmul/odd.json hopper f16
    tools/workloads/matmul/odd.json ampere f16 f32
    tools/workloads/matmul/vector.json hopper f16
    tools/workloads/models/bert-layer.json hopper f16
    docs/examples/decode-step.json hopper f32
    tools/workloads/decode/llama-8b-q4_0.json hopper rounded
    tests/small/blocks.json hopper f32 rounded
    tests/nvidia/decoder.json turing f16 rounded
    tests/nvidia/decoder.json ampere f16 bf16 rounded
    tests/nvidia/decoder.json blackwell f16 rounded
    tools/workloads/conv/01.json turing f16
"""


class Job(NamedTuple):
    spec: Path
    card: str
    mode: str


class Kernel(NamedTuple):
    name: str
    target: str
    source: str


class ToolError(Exception):
    pass


def run(*words: str | Path, given: str | None = None) -> subprocess.CompletedProcess[str]:
    # Outside a test, cmocka prints why an assertion failed only if it may abort.
    variables = {**os.environ, "CMOCKA_TEST_ABORT": "1"}
    done = subprocess.run(
        words, input=given, env=variables, capture_output=True, text=True, check=False
    )
    if done.returncode:
        raise ToolError(f"{' '.join(map(str, words))}\n{done.stderr}")
    return done


def plan(writer: Path, job: Job, *templates: Path) -> list[Kernel]:
    kernels = []
    with tempfile.TemporaryDirectory() as folder:
        run(writer, folder, job.spec, job.card, *MODES[job.mode], *templates)
        for path in sorted(Path(folder).iterdir()):
            number, target, _ = path.name.split(".")
            name = f"{job.spec.parent.name}-{job.spec.stem}.{job.card}.{job.mode}.{number}"
            kernels.append(Kernel(name, target, path.read_text()))
    return kernels


def distinct_kernels(writer: Path, jobs: list[Job], templates: Path | None = None) -> list[Kernel]:
    # The library builds this one as it stands, outside any plan.
    address = (templates or ROOT / "templates") / "address.cl"
    first = {address.read_text(): Kernel("address", "sm_90", address.read_text())}
    for job in jobs:
        for kernel in plan(writer, job, *filter(None, [templates])):
            first.setdefault(kernel.source, kernel)
    return list(first.values())


def unreached_templates(writer: Path, jobs: list[Job]) -> list[str]:
    """Marks a copy of each NVIDIA template, and looks for marks that survive the preprocessor."""
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(shutil.copytree(ROOT / "templates", Path(folder) / "templates"))
        names = {str(path.relative_to(copy)) for path in (copy / "nvidia").rglob("*.cl")}
        for name in names:
            with (copy / name).open("a") as file:
                file.write(f'mark("{name}")\n')
        for kernel in distinct_kernels(writer, jobs, copy):
            code = run(*CLANG.split(), "-cl-no-stdinc", "-E", "-", given=kernel.source).stdout
            names -= set(re.findall(r'mark\("(.*?)"\)', code))
    return sorted(names)


def retarget(ptx: str, target: str) -> str:
    """Sets the target, and for sm_90a uncovers the comments as the library does."""
    ptx = re.sub(r"(?m)^\.version.*", ".version 8.7", ptx)
    ptx = re.sub(r"(?m)^\.target sm_75", f".target {target}", ptx)
    if target != "sm_90a":
        return ptx
    for_entry = re.compile(r"/\*90a-entry(.*?)90a\*/")
    directives = "".join(f"{line}\n" for line in sorted(set(for_entry.findall(ptx))))
    ptx = for_entry.sub("", ptx).replace("/*90a", "").replace("90a*/", "")
    body = ptx.index("{", ptx.index(".entry"))
    return ptx[:body] + directives + ptx[body:]


def hide_local_size(ptx: str, target: str) -> str:
    """ptxas allows a static array only 48 KB, where the driver allows what the card has.
    So a larger one that fits the card becomes dynamic."""
    found = re.search(r"\.shared (\.align \d+ \.b8 [\w$]+)\[(\d+)\];", ptx)
    if not found or not 48 << 10 < int(found[2]) <= LOCAL_KIB.get(target, 0) << 10:
        return ptx
    rest = ptx.replace(found[0], "")
    return rest.replace(".address_size 64", f".address_size 64\n.extern .shared {found[1]}[];", 1)


def limits_of(kernel: Kernel) -> list[str]:
    """As the driver has them. clang drops the work-group's size, which bounds the registers, and
    ptxas allows Hopper's large local arrays only for sm_90a."""
    group = re.search(r"reqd_work_group_size\((\w+)", kernel.source)
    items = int(group[1]) if group else 1
    machine = "sm_90a" if ".hopper." in kernel.name else kernel.target
    return [f"-arch={machine}", *([f"-maxrregcount={65536 // items}"] if items >= 512 else [])]


def assemble(kernel: Kernel, folder: Path, ptxas: str) -> tuple[bool, str]:
    """Whether it assembles, and its line of the report."""
    cl, ptx, cubin = (folder / f"{kernel.name}.{kind}" for kind in ("cl", "ptx", "cubin"))
    cl.write_text(kernel.source)
    link = ("-Xclang", "-mlink-builtin-bitcode", "-Xclang", LIBCLC)
    try:
        text = run(*CLANG.split(), *link, "-O3", "-S", cl, "-o", "-").stdout
        ptx.write_text(hide_local_size(retarget(text, kernel.target), kernel.target))
        log = run(ptxas, "-v", *limits_of(kernel), ptx, "-o", cubin).stderr
    except ToolError as error:
        return False, f"FAILED {kernel.name}: {error}"
    entry = re.findall(r"entry function '(\w+)'", log)[0]
    registers = re.findall(r"Used (\d+) registers", log)[0]
    stack, spilled = re.findall(r"(\d+) bytes stack frame, (\d+) bytes spill stores", log)[0]
    line = f"{kernel.name:48} {entry:20} {registers:>3} registers {spilled:>4} B spilled"
    # ptxas only remarks on this, but it costs much of the tensor cores' speed.
    remark = "; wgmma is serialised" if "serialized" in log else ""
    return True, f"{line} {stack:>4} B stack{remark}"


def choose_jobs(arguments: argparse.Namespace) -> list[Job]:
    specs = arguments.specs
    if arguments.all:
        # Images need NVIDIA's own front end, and the large specs are there to be cut into them.
        specs = [path for path in sorted(WORKLOADS.rglob("*.json")) if path.parent.name != "large"]
        specs += sorted(Path(__file__).resolve().parent.glob("*.json"))
    if specs:
        cards, modes = arguments.card or CARDS, arguments.mode or MODES
        return [Job(spec.resolve(), c, m) for spec in specs for c in cards for m in modes]
    lines = map(str.split, SAMPLE.strip().splitlines())
    return [Job(ROOT / spec, card, mode) for spec, card, *modes in lines for mode in modes]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("specs", nargs="*", type=Path, help="op-specs, in place of the sample")
    add("--all", action="store_true", help="all workloads, in place of the sample")
    add("--card", action="append", choices=CARDS, help="with specs or --all; default: all")
    add("--mode", action="append", choices=MODES, help="with specs or --all; default: all")
    add("--keep", type=Path, metavar="FOLDER", help="for the .cl, .ptx, .cubin and report.txt")
    add("--build", type=Path, default=ROOT / "build", metavar="FOLDER", help="a configured build")
    add("--jobs", type=int, default=os.environ.get("JOBS") or os.cpu_count())
    return parser.parse_args()


def find_ptxas() -> str | None:
    in_wheel = ROOT.glob(".venv/lib/*/site-packages/nvidia/cuda_nvcc/bin/ptxas")
    return shutil.which("ptxas") or next(map(str, in_wheel), None)


def main() -> int:
    arguments = parse_arguments()
    ptxas = find_ptxas()
    if not (ptxas and shutil.which("clang-15") and LIBCLC.exists()):
        sys.exit("This needs clang-15, libclc-15 and ptxas. `.ci/run setup` installs them.")
    run("cmake", "--build", arguments.build, "-j", str(arguments.jobs), "--target", "write_sources")
    writer, jobs = arguments.build.resolve() / "tests/write_sources", choose_jobs(arguments)
    kernels = distinct_kernels(writer, jobs)
    failures, report = 0, []
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(arguments.jobs) as pool:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for ok, line in pool.map(lambda kernel: assemble(kernel, folder, ptxas), kernels):
            print(line, flush=True)
            failures += not ok
            report.append(f"{line}\n")
        (folder / "report.txt").write_text("".join(report))
    print(f"{len(kernels) - failures} of {len(kernels)} kernels assemble.")
    unreached = [] if arguments.specs or arguments.all else unreached_templates(writer, jobs)
    for name in unreached:
        print(f"FAILED: no kernel of the sample uses templates/{name}.")
    return int(bool(failures or unreached))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except ToolError as failure:
        sys.exit(f"FAILED: {failure}")
