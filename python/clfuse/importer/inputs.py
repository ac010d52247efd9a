"""Gives each input of a model its shape and, where the user supplied them, its contents."""

import re
from collections.abc import Mapping

import numpy as np
from onnx import GraphProto, TensorProto, ValueInfoProto, helper

from clfuse.importer import ledger, sizes
from clfuse.importer.errors import BadModel, Needs
from clfuse.importer.sizes import Dim
from clfuse.importer.values import Array, Value, constant, narrowed

_NOT_NAMES = "", "?", "-1", "None"  # Exporters write these for sizes that have nothing in common.


def declared(info: ValueInfoProto) -> list[int | str]:
    """Each size is a number or a name. One with neither is named after its place: x.0."""
    return [
        dim.dim_value
        if dim.HasField("dim_value") and dim.dim_value >= 0
        else f"{info.name}.{axis}"
        if dim.dim_param in _NOT_NAMES
        else dim.dim_param
        for axis, dim in enumerate(info.type.tensor_type.shape.dim)
    ]


def _bind_sizes(info: ValueInfoProto, array: Array, known: dict[str, int]) -> None:
    for size, actual in zip(declared(info), array.shape, strict=False):
        if isinstance(size, str):
            known.setdefault(size, actual)
    wanted = [known.get(size, size) if isinstance(size, str) else size for size in declared(info)]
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


def settable(graph: GraphProto, given: Mapping[str, Array]) -> list[ValueInfoProto]:
    """The inputs, but for weights that are listed among them and not given."""
    weights = {tensor.name for tensor in graph.initializer} - set(given)
    return [info for info in graph.input if info.name not in weights]


def size_names(infos: list[ValueInfoProto]) -> dict[str, str]:
    """The name in the spec of each size that the model leaves open."""
    names: dict[str, str] = {}
    for size in (n for info in infos for n in declared(info) if isinstance(n, str)):
        name = re.sub(r"[^A-Za-z0-9_]+", "_", size)
        while size not in names:
            reserved = name[0].isdigit() or sizes.is_count(name) or name == "inf"
            if reserved or name in names.values():
                name = f"_{name}"
            else:
                names[size] = name
    return names


def _by_model_name(option: str, given: Mapping[str, int], names: dict[str, str]) -> dict[str, int]:
    ours = {name: size for size, name in names.items()}
    found = {size if size in names else ours.get(size, size): n for size, n in given.items()}
    _check_names(option, found, list(names))
    return found


def bind(
    graph: GraphProto,
    arrays: Mapping[str, Array],
    dims: Mapping[str, int],
    examples: Mapping[str, int],
    frozen: set[str],
) -> dict[str, Value]:
    """The inputs in the model's order. Those in `frozen` become constants if they are given."""
    _check_names("--input", arrays, [info.name for info in graph.input])
    infos, book = settable(graph, arrays), ledger.current()
    names = size_names(infos)
    fixed, chosen = _by_model_name("--dim", dims, names), _by_model_name("--size", examples, names)
    for info in infos:
        if info.type.tensor_type.elem_type not in helper.get_all_tensor_dtypes():
            raise BadModel(f"the input '{info.name}' is not a tensor")
        if info.name in arrays:
            _bind_sizes(info, arrays[info.name], fixed)
        elif not info.type.tensor_type.HasField("shape"):
            raise BadModel(f"the input '{info.name}' has no shape: give it with --input", Needs())
    known: dict[int | str, Dim] = dict(fixed.items())
    for size, name in names.items():
        if size not in fixed:
            book.examples.setdefault(name, chosen.get(size, ledger.EXAMPLE))
            book.chosen.update([name] if size in chosen else [])
            known[size] = book.simplified(sizes.named(name))

    inputs = {}
    for info in infos:
        dtype = narrowed(info.type.tensor_type.elem_type)
        if info.name not in arrays:
            value = Value(
                tuple(known[n] if isinstance(n, str) else n for n in declared(info)), dtype
            )
        elif info.name in frozen:
            value = constant(_typed(info, arrays[info.name]))
        else:
            value = Value(arrays[info.name].shape, dtype, sample=_typed(info, arrays[info.name]))
        value.name = info.name
        inputs[info.name] = value
    return inputs
