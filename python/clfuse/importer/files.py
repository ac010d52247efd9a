"""Reads a model and its external data, and arrays, as people have them on disk."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError, Message

from clfuse.importer.errors import BadModel
from clfuse.importer.values import Array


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


def _load_external(model: Path, tensor: onnx.TensorProto) -> Path:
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
    return path


def _parsed(data: bytes) -> onnx.ModelProto:
    try:
        return onnx.load_model_from_string(data)
    except DecodeError as error:
        raise BadModel(f"not an ONNX model: {error}") from error


def _external(model: onnx.ModelProto) -> list[onnx.TensorProto]:
    return [x for x in _tensors(model) if x.data_location == onnx.TensorProto.EXTERNAL]


def parse_model(data: bytes) -> onnx.ModelProto:
    if _external(model := _parsed(data)):
        raise BadModel("it has external data, which can be found only from the model's path")
    return model


def load_model(path: Path, data_files: list[str] | None = None) -> onnx.ModelProto:
    """`data_files` receives the paths of its external data."""
    _check_kind(path)
    for tensor in _external(model := _parsed(path.read_bytes())):
        read = _load_external(path, tensor)
        if data_files is not None:
            data_files.append(str(read))
    return model
