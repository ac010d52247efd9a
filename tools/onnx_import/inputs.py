"""Gives each input of a model its shape and, where the user supplied them, its contents."""

from collections.abc import Mapping

import numpy as np
from onnx import GraphProto, TensorProto, ValueInfoProto, helper

from onnx_import.values import Array, BadModel, Value, constant, narrowed


def _declared(info: ValueInfoProto) -> list[int | str]:
    """Each size is a number or a name. One with neither is named after its place: x.0."""
    return [
        dim.dim_value
        if dim.HasField("dim_value") and dim.dim_value >= 0
        else dim.dim_param or f"{info.name}.{axis}"
        for axis, dim in enumerate(info.type.tensor_type.shape.dim)
    ]


def _bind_sizes(info: ValueInfoProto, array: Array, sizes: dict[str, int]) -> None:
    declared = _declared(info)
    for size, actual in zip(declared, array.shape, strict=False):
        if isinstance(size, str):
            sizes.setdefault(size, actual)
    wanted = [sizes.get(size, size) if isinstance(size, str) else size for size in declared]
    if info.type.tensor_type.HasField("shape") and wanted != list(array.shape):
        raise BadModel(f"--input {info.name} has the shape {list(array.shape)}, not {wanted}")


def _typed(info: ValueInfoProto, array: Array) -> Array:
    onnx_type = info.type.tensor_type.elem_type
    dtype = helper.tensor_dtype_to_np_dtype(onnx_type)
    if onnx_type == TensorProto.BFLOAT16 and array.dtype.str[1:] in ("u2", "V2"):
        return array.view(dtype)  # A .npy file can hold bf16 only as its bits.
    if array.dtype.kind not in "biuf":
        raise BadModel(f"--input {info.name} holds {array.dtype}, not real numbers")
    with np.errstate(all="ignore"):
        typed = array.astype(dtype)
    if dtype.kind in "biu" and not np.array_equal(typed, array):
        raise BadModel(f"--input {info.name} holds values that its type, {dtype}, cannot")
    return typed


def _check_names(option: str, given: Mapping[str, object], known: list[str]) -> None:
    for name in given:
        if name not in known:
            raise BadModel(f"{option} {name}: the model has only {', '.join(known) or 'none'}")


def bind(
    graph: GraphProto, arrays: Mapping[str, Array], dims: Mapping[str, int], frozen: set[str]
) -> dict[str, Value]:
    """The inputs in the model's order. Those in `frozen` become constants if they are given."""
    _check_names("--input", arrays, [info.name for info in graph.input])
    weights = {tensor.name for tensor in graph.initializer} - set(arrays)
    infos = [info for info in graph.input if info.name not in weights]
    named = list(dict.fromkeys(n for info in infos for n in _declared(info) if isinstance(n, str)))
    _check_names("--dim", dims, named)
    sizes = dict(dims)
    for info in infos:
        if info.type.tensor_type.elem_type not in helper.get_all_tensor_dtypes():
            raise BadModel(f"the input '{info.name}' is not a tensor")
        if info.name in arrays:
            _bind_sizes(info, arrays[info.name], sizes)
        elif not info.type.tensor_type.HasField("shape"):
            raise BadModel(f"the input '{info.name}' has no shape: give it with --input")
    if missing := [f"--dim {name}=N" for name in named if name not in sizes]:
        raise BadModel(f"some sizes are open: give {' '.join(missing)}, or the inputs with --input")

    inputs = {}
    for info in infos:
        dtype = narrowed(info.type.tensor_type.elem_type)
        if info.name not in arrays:
            value = Value(
                tuple(sizes[n] if isinstance(n, str) else n for n in _declared(info)), dtype
            )
        elif info.name in frozen:
            value = constant(_typed(info, arrays[info.name]))
        else:
            value = Value(arrays[info.name].shape, dtype, sample=_typed(info, arrays[info.name]))
        value.name = info.name
        inputs[info.name] = value
    return inputs
