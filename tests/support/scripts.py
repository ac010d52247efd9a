"""What the tests of the Python tools share. Importing it puts them on the module path."""

import importlib.util
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BENCH = os.environ.get("OPENCL_BENCH", str(ROOT / "build" / "opencl-bench"))
FULL = bool(os.environ.get("CLFUSE_FULL"))  # Not a sample.
LIBRARY = os.environ.setdefault("CLFUSE_LIBRARY", str(ROOT / "build" / "libclfuse.so"))
sys.path[:0] = [str(ROOT / "python"), str(ROOT / "tools"), str(ROOT / "tools" / "compare")]


def require(*packages: str, files: tuple[str | Path, ...] = ()) -> None:
    """Ends the test as skipped unless all of these are there."""
    missing = [name for name in packages if not importlib.util.find_spec(name)]
    missing += [str(path) for path in files if not Path(path).exists()]
    if missing:
        print(f"skipped: no {', '.join(missing)}")
        sys.exit(77)


class ScriptTest(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)

    def command(self, *words: str | Path, status: int = 0) -> subprocess.CompletedProcess[str]:
        done = subprocess.run(words, capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done

    def tool(
        self, name: str, *words: str | Path, status: int = 0
    ) -> subprocess.CompletedProcess[str]:
        return self.command(sys.executable, ROOT / "tools" / name, *words, status=status)
