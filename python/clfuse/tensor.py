"""Tensors in device memory, and their way to and from NumPy and PyOpenCL."""

import ctypes
import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from clfuse import library
from clfuse.context import Context, context_on, default_context
from clfuse.library import Handle, InvalidError
from clfuse.recycling import Recycler
from clfuse.structs import MAX_RANK, clf_tensor_info, clf_tensor_params

Array = NDArray[Any]

_OF_NUMPY = {"float32": "f32", "float16": "f16", "bfloat16": "bf16", "bool": "bool"}
_OF_NUMPY |= {"int32": "i32", "int64": "i64", "int8": "i8", "uint8": "u8"}
_NEAREST = {"float64": "float32", "int16": "int32", "uint16": "int32", "uint32": "int64"}
_NEAREST |= {"uint64": "int64"}
_TO_NUMPY = {ours: name for name, ours in _OF_NUMPY.items() if ours != "bf16"}


@functools.cache
def dtype_names() -> list[str]:
    """In the order of clf_dtype, from 1."""
    numbers = itertools.takewhile(
        lambda n: library.loaded().clf_dtype_size(n, ctypes.c_size_t(256)), itertools.count(1)
    )
    return [library.loaded().clf_dtype_name(number).decode() for number in numbers]


def dtype_number(dtype: str | DTypeLike) -> int:
    """Of a name such as "f16" or "q4_0", or of a NumPy type."""
    name = dtype if isinstance(dtype, str) else np.dtype(dtype).name
    return library.choice("the type", _OF_NUMPY.get(name, name), dtype_names())


def numpy_type(dtype: str) -> np.dtype[Any]:
    """What holds every value of one of the library's types."""
    return np.dtype(_TO_NUMPY.get(dtype, "float32"))


def is_pyopencl(x: Any) -> bool:
    return hasattr(x, "base_data")


def for_upload(data: ArrayLike) -> Array:
    """Dense, in the machine's byte order, and in a type that the library takes."""
    array = np.asarray(data)
    name = _NEAREST.get(array.dtype.name, array.dtype.name)
    if name not in _OF_NUMPY:
        raise InvalidError(f"the array holds {array.dtype}, not real numbers")
    if array.dtype.name == "uint64" and array.size and array.max() >= 2**63:
        raise InvalidError(f"the array holds {array.max()}, which is beyond the range of i64")
    return np.asarray(array, array.dtype if name == "bfloat16" else name, order="C")


def host_data(array: Array) -> tuple[int, ctypes.c_void_p, ctypes.c_size_t]:
    return (
        dtype_number(array.dtype),
        ctypes.c_void_p(array.ctypes.data),
        ctypes.c_size_t(array.size),
    )


def layout_in_place(array: Any, dtype: str) -> str | None:
    """How the library can use an array of this type where it lies, if it can."""
    if not isinstance(array, np.ndarray) or not array.dtype.isnative:
        return None
    if _OF_NUMPY.get(array.dtype.name) != dtype:
        return None
    if array.flags.c_contiguous:
        return "nchw"
    return "nhwc" if array.ndim == 4 and array.transpose(0, 2, 3, 1).flags.c_contiguous else None


def tensor_params(shape: Sequence[int], dtype: str | DTypeLike, **fields: Any) -> clf_tensor_params:
    if len(shape) > MAX_RANK:
        raise InvalidError(f"the shape {list(shape)} has more than {MAX_RANK} axes")
    return clf_tensor_params(
        rank=len(shape), shape=tuple(shape), dtype=dtype_number(dtype), **fields
    )


class Tensor:
    def __init__(self, context: Context, handle: ctypes.c_void_p) -> None:
        """Make one with `empty`, `of` or `wrap`."""
        self.context, self.handle = context, handle
        library.call("clf_tensor_describe", handle, info := clf_tensor_info())
        self.shape: tuple[int, ...] = tuple(info.shape[: info.rank])
        self.dtype: str = dtype_names()[info.dtype - 1]

    @classmethod
    def _made(cls, context: Context, params: clf_tensor_params) -> "Tensor":
        return cls(context, Handle.made("tensor", "clf_tensor_create", context.handle, params))

    @classmethod
    def empty(
        cls,
        shape: Sequence[int],
        dtype: str | DTypeLike = "f32",
        *,
        context: Context | None = None,
        layout: str | None = None,
        storage: str | None = None,
        constant: bool = False,
    ) -> "Tensor":
        """A `constant` one holds weights, which the library may repack once."""
        params = tensor_params(
            shape,
            dtype,
            layout=library.choice("layout", layout, ("nchw", "nhwc")),
            storage=library.choice("storage", storage, ("buffer", "image")),
            constant=constant,
        )
        return cls._made(context or default_context(), params)

    @classmethod
    def of(cls, data: ArrayLike, dtype: str | DTypeLike | None = None, **options: Any) -> "Tensor":
        """A copy on the device, with the options of `empty`. Doubles become f32."""
        array = for_upload(data)
        tensor = cls.empty(array.shape, dtype or array.dtype, **options)
        tensor.write(array)
        return tensor

    @classmethod
    def wrap(
        cls,
        memory: Any,
        shape: Sequence[int] | None = None,
        dtype: str | DTypeLike = "f32",
        *,
        context: Context | None = None,
    ) -> "Tensor":
        """Shares a PyOpenCL array; or with a shape and a context, a buffer or an image."""
        if not is_pyopencl(memory):
            if shape is None or context is None:
                raise InvalidError("a buffer or an image needs a shape, and a context on its queue")
            return cls._made(context, tensor_params(shape, dtype, memory=memory.int_ptr))
        item = memory.dtype.itemsize
        if any(n % item for n in (memory.offset, *memory.strides)):
            raise InvalidError("the array's offset and strides are not whole elements")
        params = tensor_params(
            memory.shape,
            memory.dtype,
            memory=memory.base_data.int_ptr if memory.size else None,
            offset=memory.offset // item if memory.size else 0,
            strides=library.array(ctypes.c_int64, [n // item for n in memory.strides])
            if memory.size
            else None,
        )
        return cls._made(context or context_on(memory.queue), params)

    def write(self, data: ArrayLike) -> None:
        array = for_upload(data)
        if array.shape != self.shape:
            raise InvalidError(f"the array has shape {list(array.shape)}, not {list(self.shape)}")
        library.call("clf_tensor_write", self.handle, *host_data(array))

    def numpy(self, dtype: DTypeLike | None = None, recycler: Recycler | None = None) -> Array:
        """Waits, and reads it. bf16 and quantised blocks give f32."""
        wanted = np.dtype(dtype or numpy_type(self.dtype))
        empty = recycler.empty if recycler else np.empty
        array = empty(self.shape, wanted if wanted.name in _OF_NUMPY else numpy_type(self.dtype))
        library.call("clf_tensor_read", self.handle, *host_data(array))
        return array.astype(wanted, copy=False)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise InvalidError("a tensor on the device can be read only by copying it")
        return self.numpy().astype(dtype or numpy_type(self.dtype), copy=False)

    def __repr__(self) -> str:
        return f"Tensor({self.dtype}{list(self.shape)})"
