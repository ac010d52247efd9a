#!/usr/bin/env python3
"""Adds the op and the back end of docs/architecture.md to a copy of the tree, and tests them."""

import re
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
COPY = ROOT / "build-guide"


def copy_tree() -> None:
    shutil.rmtree(COPY, ignore_errors=True)
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0"):
        if (ROOT / name).is_file():
            (COPY / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, COPY / name)


def write_file(block: str) -> None:
    """The first line is a comment that holds the path."""
    path = COPY / block.split()[1]
    path.parent.mkdir(exist_ok=True)
    path.write_text(block)


def apply_changes(block: str) -> None:
    """Each path is followed by lines of its file, and the lines that follow or replace them."""
    for name, body in re.findall(r"^([^ +-].*)\n((?:[ +-].*\n)+)", block, re.MULTILINE):
        text = (COPY / name).read_text()
        for mark, old, added in re.findall(r"^([ -])(.*\n)((?:\+.*\n)+)", body, re.MULTILINE):
            assert text.count(old) == 1, f"{name} must have this line once: {old}"
            new = re.sub(r"^\+", "", added, flags=re.MULTILINE)
            text = text.replace(old, new if mark == "-" else old + new)
        (COPY / name).write_text(text)


def run_commands(block: str) -> None:
    subprocess.run(["bash", "-euxo", "pipefail", "-c", block], cwd=COPY, check=True)


def main() -> None:
    page = (ROOT / "docs/architecture.md").read_text()
    guide = page[page.index("## Adding an op") : page.index("## Tests")]
    blocks = re.findall(r"^```(\w+)\n(.*?)^```$", guide, re.MULTILINE | re.DOTALL)
    actions = {"c": write_file, "diff": apply_changes, "sh": run_commands}
    assert {language for language, _ in blocks} == set(actions)
    copy_tree()
    for language, block in blocks:
        actions[language](block)


if __name__ == "__main__":
    main()
