"""The outputs that ONNX itself gives, for `replay` to check an import against."""

import importlib.util
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.reference import ReferenceEvaluator

from clfuse.importer import ledger
from clfuse.importer.errors import BadModel
from clfuse.importer.values import Array, Value

HAS_RUNTIME = importlib.util.find_spec("onnxruntime") is not None
SOURCE = "ONNX Runtime" if HAS_RUNTIME else "ONNX's reference evaluator"


def feeds_for(graph: onnx.GraphProto, inputs: Mapping[str, Value]) -> dict[str, Array]:
    """Gives contents to the inputs that have none: seeded random floats, and zeros."""
    random, feeds = np.random.default_rng(0), {}
    for info in (info for info in graph.input if info.name in inputs):
        x, dtype = (
            inputs[info.name],
            helper.tensor_dtype_to_np_dtype(info.type.tensor_type.elem_type),
        )
        if x.array is None and x.sample is None:
            shape = [*map(ledger.current().example, x.shape)]
            x.sample = np.asarray(random.uniform(-1, 1, shape) * x.is_float).astype(dtype)
        feeds[info.name] = np.asarray(x.sample if x.array is None else x.array, dtype)
    return feeds


def _run(model: onnx.ModelProto, feeds: dict[str, Array]) -> list[Any]:
    if not HAS_RUNTIME:
        return list(ReferenceEvaluator(model).run(None, feeds))
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"]
    )
    return list(session.run(None, feeds))


def outputs(model: onnx.ModelProto, feeds: dict[str, Array]) -> list[Array]:
    try:
        return [np.asarray(result) for result in _run(model, feeds)]
    except Exception as error:  # Both raise all kinds.
        raise BadModel(f"--expect: {SOURCE} cannot run the model: {error}") from error
