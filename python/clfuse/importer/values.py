"""The graph that the importer builds: values with known ranks, each made by one op-spec op."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper

from clfuse.importer import sizes
from clfuse.importer.errors import Malformed, Unsupported
from clfuse.importer.sizes import Dim

Array = NDArray[Any]
Shape = tuple[Dim, ...]

MAX_RANK = 6
HIDING_MASK = -1e30  # A mask of at most this takes the place of the score.

# Types are ONNX's numbers. Doubles count as FLOAT, which stores them.
FLOAT, INT, BOOL = int(TensorProto.FLOAT), int(TensorProto.INT64), int(TensorProto.BOOL)
INT32, UINT64 = int(TensorProto.INT32), int(TensorProto.UINT64)
HALVES = int(TensorProto.FLOAT16), int(TensorProto.BFLOAT16)
_STORAGE: dict[int, str] = {FLOAT: "f32", HALVES[0]: "f16", HALVES[1]: "bf16", BOOL: "bool"}
_STORAGE |= {TensorProto.INT8: "i8", TensorProto.UINT8: "u8"}
_STORAGE |= dict.fromkeys((TensorProto.INT16, TensorProto.UINT16, TensorProto.INT32), "i32")
_STORAGE |= dict.fromkeys((TensorProto.UINT32, INT, UINT64), "i64")


def narrowed(onnx_type: int) -> int:
    return FLOAT if onnx_type == TensorProto.DOUBLE else onnx_type


def storage(dtype: int) -> str:
    """The op-spec type that holds an ONNX type."""
    if dtype not in _STORAGE:
        raise Unsupported(f"the type {TensorProto.DataType.Name(dtype)} is not supported")
    return _STORAGE[dtype]


@dataclass(eq=False, repr=False)
class Value:
    shape: Shape
    dtype: int
    op: str = ""  # Empty for inputs and constants, and for sizes and blocks, which `attrs` holds.
    inputs: tuple["Value", ...] = ()
    attrs: dict[str, Any] = field(default_factory=dict)
    array: Array | None = None  # The contents of a constant: f32, if 16 bits would round them.
    sample: Array | None = None  # The first contents of an input, which a program may replace.
    elements: Array | None = None  # What is known of a small tensor of sizes.
    as_float: "Callable[[], Value] | None" = None  # A faster way to these integers as floats.
    unfused: "tuple[Value, Value] | None" = None  # Attention's softmax, and its last product.
    count: Dim | None = None  # The size that is read from it.
    results: list["Value"] = field(default_factory=list)  # Of an op that has several.
    name: str = ""  # The model's name for it.
    order: float = field(default_factory=itertools.count().__next__)  # Operands come earlier.

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Dim:
        return sizes.product(self.shape)

    @property
    def is_fixed(self) -> bool:
        return not sizes.names_in(*self.shape)

    @property
    def fixed_shape(self) -> tuple[int, ...]:
        return tuple(map(int, self.shape))

    @property
    def is_float(self) -> bool:
        return storage(self.dtype) in ("f32", "f16", "bf16")

    @property
    def number(self) -> float | None:
        """The value of a constant with one element."""
        return float(self.array.item()) if self.array is not None and self.size == 1 else None

    def axis(self, axis: int) -> int:
        """An axis counted from the front."""
        if not -self.rank <= axis < self.rank:
            raise Malformed(f"axis {axis} is out of range for rank {self.rank}")
        return axis % self.rank


def constant(contents: Any, dtype: int | None = None) -> Value:
    array = np.asarray(contents)
    dtype = dtype or narrowed(helper.np_dtype_to_tensor_dtype(array.dtype))
    if narrowed(helper.np_dtype_to_tensor_dtype(array.dtype)) != dtype:
        # The library decides what a 16-bit constant is rounded to, by how it is used.
        with np.errstate(all="ignore"):
            array = array.astype(
                helper.tensor_dtype_to_np_dtype(FLOAT if dtype in HALVES else dtype)
            )
    return Value(array.shape, dtype, array=array)
