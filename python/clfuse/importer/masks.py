"""Makes the masks of attention as small as they can be, or leaves them out."""

from collections.abc import Sequence

import numpy as np

from clfuse.importer.edits import Edit, all_values
from clfuse.importer.values import BOOL, HIDING_MASK, Array, Value


def _without_repeats(array: Array) -> Array:
    for axis in range(array.ndim):
        first = array.take([0], axis) if array.size else array
        array = first if (array == first).all() else array
    return array


class _Narrower:
    """Keeps at 1 the axes along which exporters repeat a value."""

    def __init__(self) -> None:
        self.known: dict[Value, Value] = {}

    def _map(self, x: Value) -> Value:
        operands = [self.narrowed(operand) for operand in x.inputs]
        shapes = [(1,) * (x.rank - y.rank) + y.shape for y in operands]
        sizes = [set(along) - {1} or {1} for along in zip(*shapes, strict=True)]
        if max(y.rank for y in operands) < x.rank or any(len(along) > 1 for along in sizes):
            return x
        shape = tuple(along.pop() for along in sizes)
        if shape == x.shape or set(shape) == {1}:
            return x
        return Edit(x).add("map", operands, shape, dtype=x.dtype, expr=x.attrs["expr"])

    def narrowed(self, x: Value) -> Value:
        if x not in self.known:
            self.known[x] = x
            if x.array is not None and (array := _without_repeats(x.array)).size < x.array.size:
                self.known[x] = Edit(x).constant(array, x)
            elif x.op == "map" and x.inputs and "index(" not in x.attrs["expr"]:
                self.known[x] = self._map(x)
        return self.known[x]


def _causal_attrs(y: Value, mask: Value) -> dict[str, str] | None:
    """What says the same as a constant mask, if anything does."""
    if mask.array is None:
        return None
    visible = mask.array if mask.dtype == BOOL else mask.array == 0
    if visible.all():
        return {}
    queries, keys = mask.fixed_shape[-2:]
    if "causal" in y.attrs or not queries <= keys or mask.size != queries * keys:
        return None
    if (queries, keys) != (y.shape[-2], y.inputs[1].shape[-2]):
        return None
    hides = mask.dtype == BOOL or (visible | (mask.array <= HIDING_MASK)).all()
    is_triangle = (visible == np.tri(queries, keys, keys - queries, bool)).all()
    return {"causal": "end"} if hides and is_triangle else None


def simplify(outputs: Sequence[Value]) -> None:
    narrower = _Narrower()
    for y in list(all_values(outputs, set())):
        if y.op != "attention" or len(y.inputs) != 4 or y.inputs[0].shape[:-1] != y.shape[:-1]:
            continue
        *operands, mask = y.inputs
        if mask.rank >= 2 and (mask.is_float or mask.dtype == BOOL):
            attrs = _causal_attrs(y, mask := narrower.narrowed(mask))
            y.inputs = (*operands, mask) if attrs is None else tuple(operands)
            y.attrs = y.attrs | (attrs or {})
