"""The command lines that a release accepted are still accepted."""

import itertools
import re
import subprocess
import sys
from pathlib import Path

from support.scripts import ScriptTest

from releases.installs import Install, output, releases, today


def accepts(*words: str | Path) -> bool:
    return subprocess.run(words, capture_output=True, check=False).returncode == 0


def commands(release: Install) -> list[str]:
    section = output(release.bench, "--help").split("Commands:\n")[1].split("\n\n")[0]
    return re.findall(r"(?m)^  (\w+)", section)


def flags(release: Install) -> list[list[str]]:
    """Each flag of its help, with each of its choices, or with any value that it needs."""
    found: list[list[str]] = []
    for name, value in re.findall(r"(?m)^  (--[\w-]+) ?(\S*)", output(release.bench, "--help")):
        choices = value.split("|") if value.islower() else ["1"]
        found += [[name, choice] for choice in choices] if value else [[name]]
    return found


class Commands(ScriptTest):
    def test_each_command_takes_the_flags_that_it_took(self) -> None:
        # With --help the flags are parsed, and nothing runs.
        self.assertFalse(accepts(today().bench, "replay", "--no-such-flag", "--help"))
        for release in releases():
            lines = [[c, *flag] for c, flag in itertools.product(commands(release), flags(release))]
            taken = [line for line in lines if accepts(release.bench, *line, "--help")]
            self.assertIn(["conv", "--stride", "1"], taken)
            refused = [line for line in taken if not accepts(today().bench, *line, "--help")]
            self.assertEqual(refused, [])

    def test_the_values_that_are_checked_later_are_taken(self) -> None:
        for release in releases():
            spec = release.source / "docs/examples/conv-bias-silu.json"
            choices = [flag for flag in flags(release) if flag[1:] not in ([], ["1"])]
            taken = [flag for flag in choices if accepts(release.bench, "source", spec, *flag)]
            self.assertIn(["--dtype", "bf16"], taken)
            for flag in taken:
                self.command(today().bench, "source", spec, *flag)

    def test_the_importer_keeps_its_flags(self) -> None:
        for release in releases():
            old, new = (
                set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", output(sys.executable, script, "-h")))
                for script in (one.source / "tools/onnx2spec.py" for one in (release, today()))
            )
            self.assertIn("--help", old)
            self.assertEqual(old - new, set())
