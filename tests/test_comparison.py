"""How compare.py collects results and forms ratios, and the chart of them."""

import importlib.util
import sys
import unittest
from xml.etree import ElementTree

from support.scripts import ScriptTest

from comparison import process, results
from comparison.results import Row

# Answers jobs from argv[1] on, but dies on job 1 and hangs on job 3.
UNRELIABLE = """
import json, sys, time
for job in range(int(sys.argv[1]), 5):
    if job == 1: sys.exit(3)
    if job == 3: time.sleep(600)
    print(json.dumps({"ok": True, "job": job}), flush=True)
"""


def row(spec: str, ours_us: float, peer_us: float, ok: bool = True) -> Row:
    ours = {"ok": ok, "median_us": ours_us, "empty_launch_us": 6, "device": "A <card>"}
    return Row(spec, "f16", ours, {"ok": True, "median_us": peer_us, "eager_us": 2 * peer_us})


class Comparison(ScriptTest):
    def test_a_crash_or_a_hang_costs_one_job(self) -> None:
        lines = list(process.results(5, lambda n: [sys.executable, "-c", UNRELIABLE, str(n)], 5))
        self.assertEqual([line.get("job") for line in lines], [0, None, 2, None, 4])
        self.assertIn("exit status 3", lines[1]["error"])

    def test_the_peer_takes_at_least_an_empty_launch(self) -> None:
        self.assertEqual((row("a", 8, 4).ratio, row("a", 8, 4).eager_ratio), (0.75, 1))

    def test_a_wrong_result_has_no_ratio_and_shows_in_the_summary(self) -> None:
        rows = [row("conv/a", 10, 80), row("conv/b", 20, 10), row("conv/c", 1, 1000, ok=False)]
        cells = [cell.strip() for cell in results.summary(rows).splitlines()[2].split("|")]
        self.assertEqual(cells[1:-1], ["conv", "f16", "2 of 3", "2.00", "0.50"])
        self.assertIn("clfuse failed", results.table(rows))

    @unittest.skipUnless(importlib.util.find_spec("matplotlib"), "needs matplotlib")
    def test_the_chart_shows_the_latest_result(self) -> None:
        files = [self.folder / name for name in ("old.json", "new.json")]
        for path, ours_us in zip(files, (40, 8), strict=True):
            results.save(path, [row("conv/a.json", ours_us, 10)], "compare.py", same_run=True)
        table = self.tool("compare/chart.py", *files, "-o", self.folder / "chart.svg").stdout
        text = "".join(ElementTree.parse(self.folder / "chart.svg").getroot().itertext())
        for shown in table, text:
            self.assertIn("1.25", shown)
            self.assertNotIn("0.25", shown)
        self.assertIn("A <card>", text)


if __name__ == "__main__":
    unittest.main()
