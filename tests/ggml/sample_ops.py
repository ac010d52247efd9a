#!/usr/bin/env python3
"""Runs a seeded sample of the cases of ggml's test-backend-ops that a device supports.

GGML_BACKEND_PATH names the back end. Each case compiles a program or more, so all take hours.
"""

import argparse
import csv
import os
import random
import re
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

CASES_A_RUN = 25


def run(program: str, device: str, *arguments: str) -> tuple[list[dict[str, str]], str]:
    """Returns the program's rows, and what it logged if it failed."""
    command = [program, *arguments, "-b", device, "--output", "csv"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    rows = csv.DictReader(line for line in done.stdout.splitlines() if line.startswith('"'))
    log = f"{done.stdout}{done.stderr}exit status {done.returncode}" if done.returncode else ""
    return list(rows), log


def name_of(row: dict[str, str]) -> str:
    return f"{row['op_name']}({row['op_params']})"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the path of test-backend-ops")
    parser.add_argument("--device", default="CLFUSE0")
    parser.add_argument("--each", type=int, default=1, help="cases of each op")
    parser.add_argument("--match", default="", help="a regular expression that cases must hold")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()

    rows, log = run(given.program, given.device, "support")
    supported = [row for row in rows if row["supported"] == "1"]
    by_op = defaultdict(list)
    for row in supported:
        if re.search(given.match, name_of(row)):
            by_op[row["op_name"]].append(name_of(row))
    if not by_op:
        sys.exit(f"{given.device} supports no such case.\n{log}")
    print(f"{len(supported)} of {len(rows)} cases are supported.", flush=True)

    source = random.Random(given.seed)
    sample = {
        case
        for cases in by_op.values()
        for case in source.sample(cases, min(given.each, len(cases)))
    }
    cases = sorted(sample)
    source.shuffle(cases)
    runs = [",".join(cases[i : i + CASES_A_RUN]) for i in range(0, len(cases), CASES_A_RUN)]
    passed, skipped, failures = set(), set(), 0
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for rows, log in pool.map(lambda part: run(given.program, given.device, "-o", part), runs):
            passed |= {name_of(r) for r in rows if r["supported"] == "1" and not r["error_message"]}
            # The CPU back end, which gives the expected results, lacks some cases.
            skipped |= {name_of(r) for r in rows if r["supported"] == "0"}
            if log:
                failures += 1
                print(
                    "\n".join(line for line in log.splitlines() if not line.endswith('"1","",""'))
                )
    for case in sorted(sample - passed - skipped):
        failures += 1
        print("Did not pass:", case)
    outcome = f"{len(passed)} passed, and {len(skipped)} have no reference"
    print(f"Of {len(sample)} cases of {len(by_op)} ops, {outcome}.")
    return 1 if failures or not passed else 0


if __name__ == "__main__":
    sys.exit(main())
