"""An import for a session: the spec, and how the model's own inputs and outputs meet it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import onnx
from onnx import TensorProto, ValueInfoProto, helper

from clfuse.importer import inputs, model
from clfuse.importer.values import Array


def _argument(info: ValueInfoProto, onnx_type: int = 0) -> dict[str, Any]:
    tensor = info.type.tensor_type
    onnx_type = tensor.elem_type or onnx_type or TensorProto.FLOAT
    dims = [
        n.dim_value if n.HasField("dim_value") and n.dim_value >= 0 else n.dim_param or None
        for n in tensor.shape.dim
    ]
    return {
        "name": info.name,
        "type": f"tensor({TensorProto.DataType.Name(onnx_type).lower()})",
        "shape": dims if tensor.HasField("shape") else None,
        "dtype": helper.tensor_dtype_to_np_dtype(onnx_type).name,
    }


def signature(source: onnx.ModelProto, output_types: Mapping[str, int]) -> dict[str, Any]:
    """What ONNX Runtime tells of a model."""
    graph, required = source.graph, inputs.settable(source.graph, {})
    names = {info.name for info in required}
    return {
        "inputs": [*map(_argument, required)],
        "overridable": [_argument(info) for info in graph.input if info.name not in names],
        "outputs": [_argument(info, output_types.get(info.name, 0)) for info in graph.output],
        "metadata": {entry.key: entry.value for entry in source.metadata_props},
    }


def _open_each_axis(
    graph: onnx.GraphProto, shapes: Mapping[str, tuple[int, ...]]
) -> dict[str, int]:
    """Names each open axis apart, since a run need not agree where the model repeats a name."""
    sizes = {}
    for index in reversed(range(len(graph.initializer))):
        if graph.initializer[index].name in shapes:
            del graph.initializer[index]
    for index, info in enumerate(graph.input):
        shape = info.type.tensor_type.shape
        if info.name in shapes:
            shape.SetInParent()
        for axis, n in enumerate(shapes.get(info.name, ())):
            dim = shape.dim[axis] if axis < len(shape.dim) else shape.dim.add()
            if not (dim.HasField("dim_value") and dim.dim_value == n):
                dim.dim_param = f"input_{index}_axis_{axis}"
                sizes[dim.dim_param] = n
    return sizes


def write(
    source: onnx.ModelProto,
    folder: Path,
    shapes: Mapping[str, tuple[int, ...]] | None,
    fixed: frozenset[str],
    constants: Mapping[str, Array],
) -> dict[str, Any]:
    """Imports it for inputs like those of `shapes`, if there are any. That changes `source`."""
    declared = signature(source, {})
    sizes = {} if shapes is None else _open_each_axis(source.graph, shapes)
    dims = {name: n for name, n in sizes.items() if name in fixed}
    imported = model.import_model(source, folder, constants, dims, examples=sizes)
    spec = imported.spec
    return {
        "signature": declared | {"outputs": signature(source, imported.outputs)["outputs"]},
        "inputs": {
            name: [ours, spec["tensors"][ours]["shape"]] for name, ours in imported.inputs.items()
        },
        "outputs": dict(
            zip((info.name for info in source.graph.output), spec["outputs"], strict=True)
        ),
        "sizes": list(spec.get("sizes", ())),
        "seed": imported.seed,
        "notes": imported.notes,
    }
