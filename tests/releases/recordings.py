"""A release's recording and baseline: writing them, and checking that today's tool uses them.

From tests/, `python3 -m releases.recordings` writes those that tests/releases/VERSION lacks.
"""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from support.scripts import ScriptTest

from releases.installs import HERE, Install, output, releases

# One-call forms, a graph, a template and a model with updates: small enough to commit.
SMALL_EXAMPLES = "graph", "model", "own_template", "readme"


def write(release: Install, examples: list[Path], folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for example in examples:
            program = release.compile(example, Path(scratch))
            release.run(program, cwd=release.source, CLFUSE_RECORD=folder / "recording")
    output(release.bench, "bench", "recording", "--save-baseline", "baseline.json", cwd=folder)


class RecordingTest(ScriptTest):
    def lines(self, folder: Path, *words: str | Path) -> list[dict[str, Any]]:
        """A command's JSON for each spec of the recording, whether it passed or not."""
        done = subprocess.run(
            [*words, "recording", "--json"], cwd=folder, capture_output=True, text=True, check=False
        )
        self.assertIn(done.returncode, (0, 1), done.stderr)
        lines = [json.loads(line) for line in done.stdout.splitlines()]
        self.assertEqual(len(lines), len(list(folder.glob("recording/*.json"))))
        self.assertTrue(lines)
        return lines

    def assert_recording_is_used(self, bench: str | Path, folder: Path) -> None:
        for line in self.lines(folder, bench, "replay"):
            self.assertEqual((line["ok"], line["checked"]), (True, "full"), line)
        # The reference would pass them too, so show that the recorded outputs are what is compared.
        spoilt = Path(tempfile.mkdtemp(dir=self.folder))
        for path in shutil.copytree(folder / "recording", spoilt / "recording").glob("run-*.npy"):
            path.write_bytes(path.read_bytes()[:-4] + b"\x70" * 4)
        expecting = {path.name.split(".")[0] for path in spoilt.glob("recording/run-*.npy")}
        failed = [line["spec"] for line in self.lines(spoilt, bench, "replay") if not line["ok"]]
        self.assertEqual({Path(spec).stem for spec in failed}, expecting)
        self.assertTrue(expecting)

    def assert_baseline_is_used(self, bench: str | Path, folder: Path) -> None:
        stored = json.loads((folder / "baseline.json").read_text())["specs"]
        # This machine may be slower than the baseline's, so passing is not asked for.
        for line in self.lines(folder, bench, "bench", "--steps=1", "--baseline=baseline.json"):
            self.assertEqual(line["baseline_us"], stored[line["spec"]]["median_us"])


if __name__ == "__main__":
    for one in releases():
        if not (HERE / one.version).exists():
            small = [path for path in one.examples() if path.stem in SMALL_EXAMPLES]
            write(one, small, HERE / one.version)
