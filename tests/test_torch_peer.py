"""PyTorch and the library, written apart from each other, agree on what specs mean."""

import json
import unittest

from support.scripts import BENCH, ROOT, ScriptTest, require

require("numpy", "torch", files=(BENCH,))

import numpy as np


class Peer(ScriptTest):
    def test_replay_gives_what_pytorch_expects(self) -> None:
        steps = "--steps=3"
        self.tool(
            "compare/torch_peer.py",
            ROOT / "tests/peer",
            "--expect",
            self.folder,
            "--compute=f64",
            steps,
        )
        self.assertEqual(len(list(self.folder.glob("*.json"))), 3)
        self.command(BENCH, "replay", self.folder, steps)

    def test_pytorch_gives_the_values_of_the_cases(self) -> None:
        cases = ROOT / "tests/cases"
        self.tool("compare/torch_peer.py", cases, "--expect", self.folder, "--compute=f64")
        compared = 0
        for path in cases.glob("*.json"):
            for name, wanted in json.loads(path.read_text()).get("expect", {}).items():
                if "data" in wanted:
                    got = np.load(self.folder / f"{path.stem}.{name}.npy").ravel()
                    want = [float(number) for number in wanted["data"]]
                    np.testing.assert_allclose(got, want, 1e-6, 1e-9, err_msg=f"{path}: {name}")
                    compared += 1
        self.assertGreater(compared, 0)

    def test_compare_outlives_a_bad_spec(self) -> None:
        bad, output = self.folder / "bad.json", self.folder / "results.json"
        bad.write_text("{")
        flags = "--modes=f32", "--bench", BENCH, "-o", output
        self.tool("compare/compare.py", bad, ROOT / "tests/peer/swap.json", *flags, status=1)
        rows = json.loads(output.read_text())["rows"]
        for side in "ours", "peer":
            self.assertEqual([row[side]["ok"] for row in rows], [False, True])
            self.assertGreater(rows[1][side]["median_us"], 0)


if __name__ == "__main__":
    unittest.main()
