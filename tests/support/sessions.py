"""Compares a session with ONNX Runtime's."""

from collections.abc import Mapping, Sequence
from typing import Any

from support.onnx_graphs import Graph
from support.scripts import ScriptTest

import numpy as np
import onnx
import onnx.parser
import onnxruntime

import clfuse
from clfuse.tensor import Array


def parse(text: str, opset: int = 17) -> onnx.ModelProto:
    return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": {opset}]> g {text}')


def runtime(source: onnx.ModelProto) -> Any:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(source.SerializeToString(), options)


class SessionTest(ScriptTest):
    def session(self, source: onnx.ModelProto, **options: Any) -> clfuse.InferenceSession:
        """Its programs are in the tests' cache, and its import is not kept."""
        data, context = source.SerializeToString(), clfuse.default_context()
        return clfuse.InferenceSession(data, device=context, cache_dir="", **options)

    def assert_equal(
        self, ours: Sequence[Array], theirs: Sequence[Array], nmse: float = 1e-10
    ) -> None:
        for index, (got, want) in enumerate(zip(ours, theirs, strict=True)):
            self.assertEqual((got.shape, got.dtype), (want.shape, want.dtype), f"output {index}")
            if want.dtype.kind != "f":
                np.testing.assert_array_equal(got, want, f"output {index}")
            else:
                error, whole = (np.square(x, dtype=float).sum() for x in (got - want, want))
                self.assertLessEqual(error, nmse * whole, f"output {index}")

    def assert_runs_agree(
        self,
        source: onnx.ModelProto,
        *feeds: Mapping[str, Any],
        imports: int = 1,
        nmse: float = 1e-10,
    ) -> clfuse.InferenceSession:
        ours, theirs = self.session(source), runtime(source)
        for feed in feeds:
            self.assert_equal(ours.run(None, feed), theirs.run(None, feed), nmse)
        self.assertEqual(len(ours.models), imports)
        return ours

    def assert_agrees(
        self, g: Graph, outputs: Sequence[str], nmse: float = 1e-10, **sizes: Sequence[int]
    ) -> clfuse.InferenceSession:
        """With one import, at each column of the sizes."""
        columns = [
            dict(zip(sizes, column, strict=True)) for column in zip(*sizes.values(), strict=True)
        ]
        return self.assert_runs_agree(
            g.model(*outputs), *map(g.feeds_at, columns or [{}]), nmse=nmse
        )
