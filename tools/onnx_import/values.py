"""The graph that the importer builds: values with known shapes, each made by one op-spec op."""

import itertools
import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper

Array = NDArray[Any]
Shape = tuple[int, ...]

MAX_RANK = 6
EXACT_INTEGERS = 2**24  # Expressions compute in f32, which counts this far.

# Types are ONNX's numbers. Doubles count as FLOAT and int64 as INT, the types that store them.
FLOAT, INT, BOOL = int(TensorProto.FLOAT), int(TensorProto.INT32), int(TensorProto.BOOL)
_STORAGE: dict[int, str] = {FLOAT: "f32", TensorProto.FLOAT16: "f16", TensorProto.BFLOAT16: "bf16"}
_STORAGE |= {INT: "i32", BOOL: "i32"}
_STORAGE |= {getattr(TensorProto, f"UINT{bits}"): "i32" for bits in (8, 16, 32, 64)}
_STORAGE |= {getattr(TensorProto, f"INT{bits}"): "i32" for bits in (8, 16)}


class Unsupported(Exception):
    """The message says what of a node cannot be lowered."""


class BadModel(Exception):
    """The message is ready for the user."""


def narrowed(onnx_type: int) -> int:
    wide: dict[int, int] = {TensorProto.DOUBLE: FLOAT, TensorProto.INT64: INT}
    return wide.get(onnx_type, onnx_type)


def storage(dtype: int) -> str:
    """The op-spec type that holds an ONNX type."""
    if dtype not in _STORAGE:
        raise Unsupported(f"the type {TensorProto.DataType.Name(dtype)} is not supported")
    return _STORAGE[dtype]


@dataclass(eq=False, repr=False)
class Value:
    shape: Shape
    dtype: int
    op: str = ""  # Empty for inputs and constants.
    inputs: tuple["Value", ...] = ()
    attrs: dict[str, Any] = field(default_factory=dict)
    array: Array | None = None  # The contents of a constant.
    sample: Array | None = None  # The first contents of an input, which a program may replace.
    name: str = ""  # The model's name for it.
    order: int = field(default_factory=itertools.count().__next__)  # Operands come earlier.

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_float(self) -> bool:
        return storage(self.dtype) != "i32"

    @property
    def number(self) -> float | None:
        """The value of a constant with one element."""
        return float(self.array.item()) if self.array is not None and self.size == 1 else None

    def axis(self, axis: int) -> int:
        """An axis counted from the front."""
        if not -self.rank <= axis < self.rank:
            raise ValueError(f"axis {axis} is out of range for rank {self.rank}")
        return axis % self.rank


def constant(contents: Any, dtype: int | None = None) -> Value:
    array = np.asarray(contents, helper.tensor_dtype_to_np_dtype(dtype) if dtype else None)
    return Value(array.shape, narrowed(helper.np_dtype_to_tensor_dtype(array.dtype)), array=array)
