"""The check of includes passes a sound tree, and names each kind of fault."""

import sys
import unittest

from support.scripts import ROOT, ScriptTest

TABLE = """
# A comment.
base            | helpers  |
backend         | the type | base
backend/vendor  | kernels  | base backend
backend/table.c | the list | backend backend/vendor
run run/inner   | running  | backend
tools/bench     | a tool   | base
"""
FILES = {
    "src/base/a.h": "#include <stdio.h>",
    "src/backend/a.h": '#include "base/a.h"',
    "src/backend/table.c": '#include "a.h"\n#include "backend/vendor/a.h"',
    "src/backend/vendor/a.h": '#include "backend/a.h"',
    "src/run/a.h": '#include "run/inner/a.h"\n#include "backend/a.h"',
    "src/run/inner/a.h": '#include "run/a.h"',
    "tools/bench/a.c": '#include "base/a.h"',
}


class Layers(ScriptTest):
    def check(self, files: dict[str, str], table: str = TABLE, status: int = 1) -> list[str]:
        for name, text in {**FILES, **files, ".ci/layers.txt": table}.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)
        done = self.command(sys.executable, ROOT / ".ci/layers.py", self.folder, status=status)
        return (done.stdout + done.stderr).splitlines()

    def test_a_sound_tree_passes(self) -> None:
        self.check({}, status=0)

    def test_an_include_against_the_table_fails_however_it_is_spelt(self) -> None:
        for line in '#include "run/a.h"', "  # include <run/a.h>", '#include "../run/a.h"':
            faults = self.check({"src/base/b.c": f"\n{line}"})
            self.assertEqual(faults, ["src/base/b.c:2: base may not include src/run/a.h"])

    def test_only_the_named_file_may_include_a_vendor(self) -> None:
        files = "src/backend/b.c", "src/run/b.c", "tools/bench/b.c"
        faults = self.check(dict.fromkeys(files, '#include "backend/vendor/a.h"'))
        self.assertEqual(tuple(fault.split(":")[0] for fault in faults), files)

    def test_a_use_is_not_passed_on(self) -> None:
        faults = self.check({"src/run/b.c": '#include "base/a.h"'})
        self.assertEqual(faults, ["src/run/b.c:1: run may not include src/base/a.h"])

    def test_a_folder_with_no_row_fails(self) -> None:
        folders = "src/backend/new", "src/new"
        faults = self.check({f"{folder}/a.c": "" for folder in folders})
        self.assertEqual(faults, [f"{folder} has no row in .ci/layers.txt" for folder in folders])

    def test_a_cycle_fails_though_no_include_follows_it(self) -> None:
        [fault] = self.check({}, TABLE.replace("helpers  |", "helpers  | run"))
        self.assertRegex(fault, "a cycle: .*base uses run")

    def test_a_faulty_row_fails(self) -> None:
        for row, fault in {
            "gone | a job |": "there is no src/gone",
            "base | again |": "base has two rows",
            "base/a.h | a job | typo": "typo has no row",
            "base/a.h | | base": "a row is",
        }.items():
            self.assertIn(fault, self.check({}, TABLE + row)[0])


if __name__ == "__main__":
    unittest.main()
