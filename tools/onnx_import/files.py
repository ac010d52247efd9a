"""Reads a model and its external data, and arrays, as people have them on disk."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError, Message

from onnx_import.values import Array, BadModel


def _check_kind(path: Path) -> None:
    """A clone without Git LFS has a short text in place of each large file."""
    with path.open("rb") as file:
        start = file.read(32)
    if start.startswith(b"version https://git-lfs"):
        raise BadModel(f"{path.name} is a Git LFS pointer; fetch the data with `git lfs pull`")


def load_array(path: Path) -> Array:
    _check_kind(path)
    with path.open("rb") as file:
        if file.read(2) == b"PK":
            raise BadModel(f"{path.name} is a zip archive, such as an .npz; save one array as .npy")
        file.seek(0)
        return np.lib.format.read_array(file)


def _tensors(message: Message) -> Iterator[onnx.TensorProto]:
    if isinstance(message, onnx.TensorProto):
        yield message
        return
    for field, value in message.ListFields():
        if field.message_type:
            for inner in [value] if isinstance(value, Message) else value:
                yield from _tensors(inner)


def _data_file(model: Path, location: str) -> Path:
    """A link may lead within the model's folder, or as in Hugging Face's cache, into its blobs."""
    folder = model.parent.resolve()
    path = Path(os.path.normpath(folder / location))
    if location and path.is_relative_to(folder):
        target = path.parent.resolve() / (path.readlink() if path.is_symlink() else path.name)
        blobs = [above.parent / "blobs" for above in folder.parents if above.name == "snapshots"]
        if path.resolve().is_relative_to(folder) or Path(os.path.normpath(target)).parent in blobs:
            return path
    raise BadModel(f"the external data '{location}' is outside the model's folder")


def _load_external(model: Path, tensor: onnx.TensorProto) -> None:
    entries = {entry.key: entry.value for entry in tensor.external_data}
    path = _data_file(model, entries.get("location", ""))
    if not path.is_file():
        raise BadModel(f"the external data '{entries['location']}' is not beside the model")
    _check_kind(path)
    size = path.stat().st_size
    numbers = entries.get("offset", "0"), entries.get("length", "0")
    if not all(number.isdecimal() for number in numbers):
        raise BadModel(f"the offset or length of '{tensor.name}' is not a whole number")
    offset, length = map(int, numbers)
    if offset + length > size:
        raise BadModel(f"{path.name} is cut short: it has {size} bytes of {offset + length}")
    with path.open("rb") as file:
        file.seek(offset)
        tensor.raw_data = file.read(length if "length" in entries else size - offset)
    tensor.data_location = onnx.TensorProto.DEFAULT
    del tensor.external_data[:]


def load_model(path: Path) -> onnx.ModelProto:
    _check_kind(path)
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except DecodeError as error:
        raise BadModel(f"not an ONNX model: {error}") from error
    for tensor in _tensors(model):
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            _load_external(path, tensor)
    return model
