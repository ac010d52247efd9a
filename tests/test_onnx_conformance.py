"""A quick part of ONNX's conformance tests. tools/compare/onnx_conformance.py runs them all."""

import shutil
import unittest

from support.scripts import BENCH, ScriptTest, require

require("numpy", "onnx", files=(BENCH, "/usr/share/libonnx-testdata"))

import onnx_conformance
from onnx_conformance import NODE_TESTS

QUICK = """argmin_keepdims_random averagepool_2d_same_lower batchnorm_epsilon
    convtranspose_output_shape gather_elements_negative_indices gemm_all_attributes
    maxpool_2d_ceil reduce_l2_keep_dims_random resize_upsample_sizes_nearest_ceil_half_pixel
    round slice_neg_steps where_example"""


class Conformance(ScriptTest):
    def test_a_sample_passes(self) -> None:
        sources = [NODE_TESTS / f"test_{name}" for name in QUICK.split()]
        for test in onnx_conformance.run(sources, self.folder, [BENCH, "replay"]):
            self.assertEqual(test.outcome, "passed", test)

    def test_a_wrong_answer_is_a_fault(self) -> None:
        copy = shutil.copytree(NODE_TESTS / "test_round", self.folder / "test_round")
        shutil.copy(copy / "test_data_set_0/input_0.pb", copy / "test_data_set_0/output_0.pb")
        done = self.tool(
            "compare/onnx_conformance.py", "--tests", self.folder, "--bench", BENCH, status=1
        )
        self.assertIn("FAULT test_round", done.stdout)

    def test_no_test_is_newly_refused(self) -> None:
        sources = [path.parent for path in NODE_TESTS.glob("*/model.onnx")]
        tests = [onnx_conformance.prepare(path, self.folder / path.name) for path in sources]
        self.assertGreaterEqual(sum(t.is_float and t.outcome == "imported" for t in tests), 650)
        self.assertGreaterEqual(sum(not t.is_float and t.outcome == "imported" for t in tests), 202)


if __name__ == "__main__":
    unittest.main()
