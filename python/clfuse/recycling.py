"""Memory for large results. The system takes longer to clear fresh pages than we to fill them."""

import ctypes
import math
import weakref
from collections import deque
from typing import Any

import numpy as np
from numpy.typing import NDArray

_LARGE_BYTES = 1 << 22


class Recycler:
    """Hands the memory of its last array out again, once nothing refers to that."""

    def __init__(self) -> None:
        self._spare: deque[NDArray[np.uint8]] = deque(maxlen=1)

    def empty(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
        size = math.prod(shape) * dtype.itemsize
        if size < _LARGE_BYTES:
            return np.empty(shape, dtype)
        memory = self._spare.pop() if self._spare else None
        if memory is None or memory.size != size:
            memory = np.empty(size, np.uint8)
        # Views of the array would skip a NumPy owner, and keep only `memory` alive.
        owner = (ctypes.c_byte * size).from_buffer(memory.data)
        weakref.finalize(owner, self._spare.append, memory)
        return np.frombuffer(memoryview(owner), dtype).reshape(shape)
