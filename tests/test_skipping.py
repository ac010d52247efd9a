"""A test program that skips everything exits as skipped, in C, Python and shell alike."""

import os
import sys
import unittest
from pathlib import Path

from support.scripts import ROOT, ScriptTest, require

PROBE = Path(os.environ.get("CLFUSE_BUILD_DIR", ROOT / "build")) / "tests/skip_probe"
require(files=(PROBE,))

PASSED, FAILED, SKIPPED = 0, 1, 77
SKIP = "def test_skip(self): self.skipTest('no')"
MARKED = "@unittest.skip('no')\n    def test_marked(self): self.fail()"
SKIP_CLASS = "@classmethod\n    def setUpClass(cls): raise unittest.SkipTest('no')"
PASS = "def test_pass(self): self.assertTrue(True)"
FAIL = "def test_fail(self): self.fail()"


class Skipping(ScriptTest):
    def test_c(self) -> None:
        outcomes = {"*skip*": SKIPPED, "no such test": SKIPPED, "good*": PASSED, "bad*": FAILED}
        for pattern, status in outcomes.items():
            with self.subTest(pattern):
                self.command("env", f"CLFUSE_TEST_FILTER={pattern}", PROBE, status=status)

    def test_python(self) -> None:
        outcomes = {
            (SKIP, MARKED): SKIPPED,
            (SKIP_CLASS, PASS): SKIPPED,
            ("pass",): SKIPPED,
            (SKIP, PASS): PASSED,
            (SKIP, FAIL): FAILED,
            (PASS, FAIL): FAILED,
        }
        runner = ROOT / "tests/support/run_unittest.py"
        for number, (members, status) in enumerate(outcomes.items()):
            file = self.folder / f"probe{number}.py"
            file.write_text(
                "\n    ".join(["import unittest\nclass T(unittest.TestCase):", *members])
            )
            with self.subTest(members):
                self.command(sys.executable, runner, file, status=status)

    def test_shell_scripts_without_the_build_that_they_test(self) -> None:
        needs = "OPENCL_BENCH", "CLFUSE_BUILD_DIR"
        scripts = (ROOT / "tests").glob("test_*.sh")
        needy = [path for path in scripts if any(name in path.read_text() for name in needs)]
        self.assertTrue(needy)
        for path in needy:
            with self.subTest(path.name):
                self.command("env", *(f"-u{name}" for name in needs), "bash", path, status=SKIPPED)


if __name__ == "__main__":
    unittest.main()
