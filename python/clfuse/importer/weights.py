"""The files that hold a spec's tensors: safetensors, and GGUF for quantised blocks."""

import json
import struct
from collections.abc import Iterator, Mapping

import numpy as np

from clfuse.importer.errors import Unsupported
from clfuse.importer.values import HALVES, Array, Value, storage

_FILE_TYPES = {"f32": "<f4", "bf16": "<f4", "f16": "<f2", "i32": "<i4", "i64": "<i8"}
_FILE_TYPES |= {"i8": "i1", "u8": "u1", "bool": "?"}
_GGUF_TYPES = {"q4_0": 2, "q5_0": 6, "q8_0": 8}
_GGUF_ALIGNMENT = 32


def stored(value: Value, contents: Array) -> Array:
    with np.errstate(over="ignore"):
        array = contents.astype(_FILE_TYPES[storage(value.dtype)], copy=False)
        if value.dtype in HALVES and not np.array_equal(array, contents, equal_nan=True):
            array = contents.astype("<f4")
    if contents.dtype == np.uint64 and (array < 0).any():
        raise Unsupported(f"it holds {contents.max()}, which is beyond the range of i64")
    if contents.dtype == np.float64 and (np.isinf(array) & np.isfinite(contents)).any():
        raise Unsupported("it holds numbers beyond the range of f32")
    return array


def safetensors(arrays: Mapping[str, Array]) -> Iterator[bytes]:
    header, offset = {}, 0
    for name, array in arrays.items():
        dtype = "BOOL" if array.dtype == bool else f"{array.dtype.kind.upper()}{8 * array.itemsize}"
        span = [offset, offset := offset + array.nbytes]
        header[name] = {"dtype": dtype, "shape": array.shape, "data_offsets": span}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    yield struct.pack("<Q", len(text)) + text
    yield from (array.tobytes() for array in arrays.values())


def _aligned(data: bytes) -> bytes:
    return data + bytes(-len(data) % _GGUF_ALIGNMENT)


def gguf(matrices: Mapping[str, Value]) -> Iterator[bytes]:
    header, offset = [struct.pack("<4sIQQ", b"GGUF", 3, len(matrices), 0)], 0
    for name, x in matrices.items():
        header.append(struct.pack("<Q", len(name)) + name.encode())
        header.append(
            struct.pack("<IQQIQ", 2, *x.shape[::-1], _GGUF_TYPES[x.attrs["format"]], offset)
        )
        offset += x.attrs["blocks"].nbytes + -x.attrs["blocks"].nbytes % _GGUF_ALIGNMENT
    yield _aligned(b"".join(header))
    yield from (_aligned(x.attrs["blocks"].tobytes()) for x in matrices.values())
