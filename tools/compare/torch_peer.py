#!/usr/bin/env python3
"""Runs op-specs in PyTorch, on the GPU if there is one, and prints one JSON line for each.

torch_peer.py tools/workloads/conv --modes f16,tf32
    times each in both layouts, eagerly and as a CUDA graph
torch_peer.py tools/workloads/models --dtype f16 --compile
    times torch.compile too; run it first with --warm-only to compile in parallel
torch_peer.py tools/workloads/models --dtype f16 --expect out --compute f32 --nmse 1e-4
    writes specs that expect PyTorch's outputs, for `opencl-bench replay out`
"""

import argparse
import json
import os
import sys
from pathlib import Path

import torch

from comparison.workloads import MODES, find_specs, parse_modes, spec_path
from peer import jobs, timing
from peer.spec import Json, Overrides


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("specs", nargs="+", type=spec_path, metavar="SPEC", help="a spec, or a folder of them")
    add("--dtype", choices=["f32", "f16", "bf16"], type=str.lower)
    add("--math", choices=["exact", "tf32"], type=str.lower)
    add("--layout", choices=["nchw", "nhwc"], type=str.lower, help="default: time both")
    add("--modes", type=parse_modes, help="such as f16,bf16,tf32,f32; replaces --dtype and --math")
    add("--skip", type=int, default=0, metavar="N", help="leave out the first N lines")
    add = parser.add_argument_group("timing").add_argument
    add("--seconds", type=float, default=0.3, help="time spent on a variant (0.3)")
    add("--compile", action="store_true", help="time torch.compile too")
    add("--compile-min-ops", type=int, default=1, metavar="N", help="only for specs of N ops up")
    add("--compile-mode", choices=["default", "max-autotune-no-cudagraphs"], default="default")
    add("--warm-only", action="store_true", help="only fill the cache of torch.compile")
    add("--jobs", type=int, default=min(12, os.cpu_count() or 1), help="processes that fill it")
    add = parser.add_argument_group("expectations").add_argument
    add("--expect", type=Path, metavar="DIR", help="write to DIR (or DIR/MODE); time nothing")
    add("--nmse", type=float, help="the limit to write")
    add("--compute", choices=["f32", "f64"], help="widen the rounded inputs to this type")
    add("--steps", type=int, default=1, help="expect the outputs of the last of so many steps")
    options = parser.parse_args()
    options.specs = find_specs(options.specs)
    options.compile |= options.warm_only
    if options.expect and len({path.name for path in options.specs}) < len(options.specs):
        parser.error("--expect: two specs have the same file name")
    return options


def list_jobs(options: argparse.Namespace) -> list[jobs.Job]:
    found = []
    for mode in options.modes or [None]:
        dtype, math = MODES[mode] if mode else (options.dtype, options.math)
        found += [jobs.Job(p, mode, Overrides(dtype, options.layout, math)) for p in options.specs]
    return found[options.skip :]


def report(job: jobs.Job, result: Json, error: BaseException | None = None) -> bool:
    line = {"spec": str(job.path), "mode": job.mode, "ok": error is None} | result
    if error:
        line["error"] = f"{type(error).__name__}: {error}"[:1000]
        print(f"{job.path}: {line['error']}", file=sys.stderr)
    print(json.dumps(line | {"device": jobs.device_name(), "torch": torch.__version__}), flush=True)
    return error is None


def run(job: jobs.Job, options: argparse.Namespace) -> bool:
    try:
        result = (jobs.write_expectation if options.expect else jobs.measure)(job, options)
    except Exception as error:  # One spec must not cost the others their results.
        report(job, {}, error)
        timing.synchronize(jobs.device())  # Raises if the GPU is lost to this process.
        return False
    return report(job, result)


def main() -> int:
    options = parse_arguments()
    if options.warm_only:
        ends = jobs.warm(list_jobs(options), options)
        passed = [report(job, {"warmed": job.overrides.layout}, error) for job, error in ends]
    else:
        passed = [run(job, options) for job in list_jobs(options)]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
