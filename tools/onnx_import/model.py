"""The importer from end to end."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import onnx
import onnx.inliner

from onnx_import import convert, expect, inputs, writer
from onnx_import.values import Array, BadModel

# These are replaced by ONNX's definitions of them in simpler operators.
EXPANDED = {"AffineGrid", "Attention", "RotaryEmbedding"}


@dataclass
class Imported:
    spec: writer.Json
    notes: list[str]  # What the user may not expect.


def _with_functions_inlined(model: onnx.ModelProto) -> onnx.ModelProto:
    if model.functions:
        model = onnx.inliner.inline_local_functions(model)
    if used := [("", name) for name in EXPANDED & {node.op_type for node in model.graph.node}]:
        typed = onnx.shape_inference.infer_shapes(model)  # The definitions depend on the types.
        model = onnx.inliner.inline_selected_functions(typed, used, inline_schema_functions=True)
    return model


def import_model(
    model: onnx.ModelProto,
    folder: Path,
    arrays: Mapping[str, Array],
    dims: Mapping[str, int],
    expects: bool = False,
) -> Imported:
    """Writes the spec and its weights into `folder`, or raises BadModel and writes nothing."""
    original = model
    try:
        model = _with_functions_inlined(model)
    except (
        RuntimeError,
        onnx.checker.ValidationError,
        onnx.shape_inference.InferenceError,
    ) as error:
        raise BadModel(f"its functions cannot be inlined: {error}") from error
    graph = model.graph
    if not graph.output:
        raise BadModel("the model has no outputs")
    names = [graph.name, *(x.name for x in (*graph.input, *graph.initializer, *graph.output))]
    names += [name for node in graph.node for name in node.output]
    if not all(isinstance(name, str) for name in names):  # Protobuf hands over the bytes then.
        raise BadModel("a name in the model is not UTF-8")
    frozen = convert.needed_as_constants(graph)
    values = inputs.bind(graph, arrays, dims, frozen)
    results = convert.convert(model, dict(values))
    outputs = [(info.name, value) for info, value in zip(graph.output, results, strict=True)]
    wanted = expect.outputs(original, expect.feeds_for(graph, values)) if expects else []
    spec = writer.write(folder, graph.name, list(values.values()), outputs)
    if expects:
        writer.add_expectations(folder, wanted)

    notes = [
        f"'{name}' decides a shape or an attribute, so it is a constant"
        for name in arrays
        if name in frozen
    ]
    types = {info.type.tensor_type.elem_type for info in (*graph.input, *graph.output)}
    if onnx.TensorProto.DOUBLE in types:
        notes.append("doubles are stored and computed as f32")
    if expects:
        notes.append(f"the expected outputs are from {expect.SOURCE}")
    return Imported(spec, notes)
