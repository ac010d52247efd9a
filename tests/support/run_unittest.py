"""Runs the tests of one file. Unlike unittest.main, it exits as skipped if they all skip."""

import importlib
import sys
import unittest
from pathlib import Path

SKIPPED = 77


class Result(unittest.TextTestResult):
    passes = 0

    def addSuccess(self, test: unittest.TestCase) -> None:
        super().addSuccess(test)
        self.passes += 1


def main(file: Path) -> int:
    sys.path[0] = str(file.parent)  # As if it were run itself.
    tests = unittest.defaultTestLoader.loadTestsFromModule(importlib.import_module(file.stem))
    result = unittest.TextTestRunner(resultclass=Result).run(tests)  # type: ignore[arg-type]
    if not result.wasSuccessful():
        return 1
    return 0 if isinstance(result, Result) and result.passes else SKIPPED


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve()))
