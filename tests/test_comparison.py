"""How compare.py collects results and forms ratios, and the tables and chart of them."""

import importlib.util
import shutil
import sys
import unittest
from xml.etree import ElementTree

from support.scripts import ROOT, ScriptTest

import publish
from comparison import process, results, tables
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


def cells(table: str) -> list[list[str]]:
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()[2:]]


needs_matplotlib = unittest.skipUnless(importlib.util.find_spec("matplotlib"), "needs matplotlib")


class Comparison(ScriptTest):
    def test_a_crash_or_a_hang_costs_one_job(self) -> None:
        lines = list(process.results(5, lambda n: [sys.executable, "-c", UNRELIABLE, str(n)], 5))
        self.assertEqual([line.get("job") for line in lines], [0, None, 2, None, 4])
        self.assertIn("exit status 3", lines[1]["error"])

    def test_a_peer_that_beats_an_empty_launch_keeps_its_time(self) -> None:
        quick = row("a", 8, 2)
        quick.ours |= {"clblast_us": 1, "openblas_us": 3}
        ratios = [quick.ratio(peer) for peer in ("PyTorch", "eager", "CLBlast", "OpenBLAS")]
        self.assertEqual(ratios, [0.25, 0.5, 0.125, 0.375])

    def test_the_table_says_which_work_is_launch_bound(self) -> None:
        notes = [line[-1] for line in cells(tables.table([row("a", 12, 9), row("b", 12.1, 9)]))]
        self.assertEqual(notes, ["an empty launch is 6.0 us", ""])

    def test_one_large_win_does_not_hide_the_losses(self) -> None:
        rows = [row(f"more/{us}", 1000, us) for us in (500, 500, 999, 1000, 128000)]
        (line,) = cells(tables.summary(rows))
        self.assertEqual(line[2:], ["PyTorch", "5 of 5", "2.00", "1.00", "3 of 5", "0.50"])

    def test_each_peer_has_its_own_summary(self) -> None:
        rows = [row("conv/a", 10, 20), row("conv/b", 10, 20)]
        rows[0].ours["clblast_us"] = 5
        self.assertEqual(
            [line[2:] for line in cells(tables.summary(rows))],
            [
                ["PyTorch", "2 of 2", "2.00", "2.00", "0 of 2", "2.00"],
                ["CLBlast", "1 of 2", "0.50", "0.50", "1 of 1", "0.50"],
            ],
        )

    def test_a_wrong_result_has_no_ratio_and_shows_in_the_summary(self) -> None:
        rows = [row("conv/a", 10, 80), row("conv/b", 20, 10), row("conv/c", 1, 1000, ok=False)]
        rows.append(row("more/d", 1, 1000, ok=False))
        self.assertEqual(
            cells(tables.summary(rows)),
            [
                ["conv", "f16", "PyTorch", "2 of 3", "2.00", "4.25", "1 of 2", "0.50"],
                ["more", "f16", "", "0 of 1", "", "", "", ""],
            ],
        )
        self.assertIn("clfuse failed", tables.table(rows))

    def test_a_released_results_file_loads(self) -> None:
        path = self.folder / "old.json"
        path.write_text(
            """{"version": 1, "device": "A", "command": "compare.py", "same_run": false, "rows": [
            {"spec": "conv/a.json", "mode": "f16", "peer": {"ok": true, "median_us": 2},
             "ours": {"ok": true, "median_us": 8, "empty_launch_us": 6}}]}"""
        )
        self.assertEqual([found.ratio() for found in results.load([path])], [0.25])

    @needs_matplotlib
    def test_the_chart_shows_the_latest_result(self) -> None:
        files = [self.folder / name for name in ("old.json", "new.json")]
        for path, ours_us in zip(files, (40, 8), strict=True):
            results.save(path, [row("conv/a.json", ours_us, 10)], "compare.py", same_run=True)
        table = self.tool("compare/chart.py", *files, "-o", self.folder / "chart.svg").stdout
        text = "".join(ElementTree.parse(self.folder / "chart.svg").getroot().itertext())
        for shown in table, text:
            self.assertIn("1.25", shown)
            self.assertNotIn("0.25", shown)
        for shown in "A <card>", "1.25 †", "mean 1.25", "median 1.25, losses 0 of 1":
            self.assertIn(shown, text)


class Publishing(ScriptTest):
    def setUp(self) -> None:
        super().setUp()
        (self.folder / "docs").mkdir()
        for name in *publish.PAGES, "docs/performance.json":
            shutil.copy(ROOT / name, self.folder / name)
        self.kept = results.load([ROOT / "docs/performance.json"])
        self.new = row("models/resnet50.json", 1000, 77)
        self.new.ours["device"] = results.devices(self.kept)[0]

    def publish(self, same_run: bool = True, status: int = 0) -> str:
        path = self.folder / "new.json"
        results.save(path, [self.new], "compare.py", same_run)
        return self.tool("compare/publish.py", path, "--root", self.folder, status=status).stderr

    def test_the_manual_shows_the_kept_results(self) -> None:
        for name in publish.PAGES:
            page = (ROOT / name).read_text("utf-8")
            self.assertEqual(page, publish.rewritten(page, self.kept), "run publish.py")
            self.assertNotEqual(page, publish.rewritten(page, self.kept[1:]))

    @needs_matplotlib
    def test_a_new_result_replaces_only_its_own(self) -> None:
        self.publish()
        after = results.load([self.folder / "docs/performance.json"])
        changed = [new.label for old, new in zip(self.kept, after, strict=True) if old != new]
        self.assertEqual(changed, ["models/resnet50"])
        for name in *publish.PAGES, "docs/performance.svg":
            self.assertRegex((self.folder / name).read_text("utf-8"), r"[ >]0\.08[ <]", name)

    def test_results_that_would_mislead_are_refused(self) -> None:
        self.assertIn("another run", self.publish(same_run=False, status=2))
        self.new.peer = {}
        self.assertIn("no ratio over PyTorch", self.publish(status=2))
        self.new.ours["device"] = "Another GPU"
        self.assertIn("one device", self.publish(status=2))
        self.assertEqual(results.load([self.folder / "docs/performance.json"]), self.kept)


if __name__ == "__main__":
    unittest.main()
