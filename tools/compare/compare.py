#!/usr/bin/env python3
"""Times op-specs with opencl-bench and then with PyTorch, and prints PyTorch's time over ours.

  compare.py tools/workloads/conv tools/workloads/matmul --modes f16,tf32 -o results.json
  compare.py tools/workloads/matmul --modes f32 -- --vs clblast

Flags after -- go to `opencl-bench bench`. Specs of more than one op meet torch.compile too.
The results file is rewritten after every measurement, so a run that is cut short loses nothing.
"""

import argparse
import shlex
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from comparison import process, results, tables
from comparison.results import Row
from comparison.workloads import MODES, add_bench_option, find_specs, parse_modes, spec_path

HERE = Path(__file__).resolve().parent


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("specs", nargs="+", type=spec_path, metavar="SPEC", help="a spec, or a folder of them")
    add("--modes", type=parse_modes, default=["f16"], help="some of f16,bf16,tf32,f32 (f16)")
    add("-o", "--output", type=Path, metavar="FILE", help="write the results here, for chart.py")
    add_bench_option(parser)
    add("--layout", choices=["nchw", "nhwc"], default="nhwc", help="ours; PyTorch tries both")
    add("--timeout", type=float, default=120, help="seconds that one spec may take (120)")
    add("--no-compile", action="store_true", help="leave torch.compile out")
    add("--warm", action="store_true", help="first run torch.compile in parallel processes")
    add("--peer-flags", type=shlex.split, default=[], metavar="TEXT", help="for torch_peer.py")
    peer = parser.add_mutually_exclusive_group().add_argument
    peer("--no-peer", action="store_true", help="leave PyTorch out")
    peer("--peer-from", type=Path, nargs="+", metavar="FILE", help="reuse PyTorch's earlier times")
    words = sys.argv[1:]
    cut = words.index("--") if "--" in words else len(words)
    options = parser.parse_args(words[:cut])
    options.bench_flags = words[cut + 1 :]
    options.specs = [str(path) for path in find_specs(options.specs)]
    try:
        options.earlier = results.load(options.peer_from or [])
    except (OSError, ValueError) as error:
        parser.error(str(error))
    return options


def time_ours(mode: str, options: argparse.Namespace) -> Iterator[process.Json]:
    dtype, math = MODES[mode]
    command = [options.bench, "bench", "--json", "--layout", options.layout]
    command += ["--dtype", dtype, "--math", math, *options.bench_flags]
    specs = options.specs
    return process.results(len(specs), lambda first: command + specs[first:], options.timeout)


def time_peer(options: argparse.Namespace) -> Iterator[process.Json]:
    command = [sys.executable, str(HERE / "torch_peer.py"), *options.specs, *options.peer_flags]
    command += ["--modes", ",".join(options.modes)]
    if not options.no_compile:
        command += ["--compile", "--compile-min-ops", "2"]
        if options.warm:
            subprocess.run([*command, "--warm-only"], stdout=sys.stderr, check=False)
    count = len(options.specs) * len(options.modes)
    return process.results(count, lambda first: [*command, "--skip", str(first)], options.timeout)


def main() -> int:
    options = parse_arguments()
    rows = [Row(spec, mode) for mode in options.modes for spec in options.specs]
    earlier = {(row.label, row.mode): row.peer for row in options.earlier}
    for row in rows:
        row.peer = earlier.get((row.label, row.mode), {})

    def record(side: str, lines: Iterator[process.Json]) -> None:
        for row, line in zip(rows, lines, strict=True):
            setattr(row, side, line)
            outcome = f"{line.get('median_us')} us" if line["ok"] else line.get("error", "failed")
            print(f"{side} {row.label} {row.mode}: {outcome}", file=sys.stderr, flush=True)
            if options.output:
                results.save(options.output, rows, shlex.join(sys.argv), not options.peer_from)

    record("ours", (line for mode in options.modes for line in time_ours(mode, options)))
    if not options.no_peer and not options.peer_from:
        record("peer", time_peer(options))
    print(tables.table(rows), tables.summary(rows), sep="\n\n")
    return 0 if all(row.ours["ok"] and row.peer.get("ok", True) for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
