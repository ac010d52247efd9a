"""Makes one product of those that project a tensor to heads, as q, k and v do."""

import bisect
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from clfuse.importer import sizes
from clfuse.importer.edits import Edit, all_values, bodies_of
from clfuse.importer.values import Array, Value

Readers = dict[Value, list[Value]]


class _Projection(NamedTuple):
    """(x w + bias) scale"""

    product: Value
    result: Value
    bias: Array
    scale: Array


def _per_column(y: Value, x: Value, formula: str) -> Array | None:
    """The other operand, if y is that formula of x and a constant for each column."""
    if y.op != "map" or y.attrs != {"expr": formula} or (y.shape, y.dtype) != (x.shape, x.dtype):
        return None
    other = y.inputs[y.inputs[0] is x]
    if other.array is None or other.dtype != x.dtype or any(n != 1 for n in other.shape[:-1]):
        return None
    return np.broadcast_to(other.array.ravel(), (int(x.shape[-1]),))


def _splits_columns(y: Value, x: Value) -> bool:
    """Then it is a view however far apart the rows lie."""
    tails = (sizes.product(y.shape[axis:]) for axis in range(y.rank - 1))
    return y.op == "reshape" and x.shape[-1] in tails


def _projection(product: Value, readers: Readers) -> _Projection | None:
    if product.op != "matmul" or len(product.inputs) != 2 or "trans_a" in product.attrs:
        return None
    weights = product.inputs[1]
    if weights.array is None or weights.rank != 2 or len(readers[weights]) > 1:
        return None
    result, factors = product, []
    for formula, neutral in ("{0} + {1}", 0), ("{0} * {1}", 1):
        only = readers[result][0]
        found = _per_column(only, result, formula) if len(readers[result]) == 1 else None
        result = result if found is None else only
        factors.append(np.full(int(product.shape[-1]), neutral, "f") if found is None else found)
    is_split = all(_splits_columns(reader, result) for reader in readers[result])
    return _Projection(product, result, *factors) if is_split and product.is_float else None


def _merge(family: list[_Projection]) -> None:
    first = family[0].product
    edit, (x, like) = Edit(first), first.inputs
    arrays = [np.asarray(one.product.inputs[1].array) for one in family]
    weights = np.concatenate(arrays, 0 if first.attrs.get("trans_b") else 1)
    bias, scale = (np.concatenate([one[part] for one in family]) for part in (2, 3))
    shape = (*first.shape[:-1], len(bias))
    operands = [x, edit.constant(weights, like)]
    whole = edit.add("matmul", operands, shape, dtype=first.dtype, **first.attrs)
    for formula, array, neutral in ("{0} + {1}", bias, 0), ("{0} * {1}", scale, 1):
        if (array != neutral).any():
            whole = edit.add("map", [whole, edit.constant(array, first)], shape, expr=formula)
    start = 0
    for one in family:
        part = {"axis": len(shape) - 1, "start": start, "stop": start + len(one.bias), "step": 1}
        one.result.op, one.result.inputs, one.result.attrs = "slice", (whole,), part
        start += len(one.bias)


def merge(outputs: Sequence[Value]) -> None:
    values = sorted(all_values(outputs, set()), key=lambda x: x.order)
    readers: Readers = defaultdict(list)
    for y in values:
        for x in *y.inputs, *(x for body in bodies_of(y) for x in body.results):
            readers[x].append(y)
    for y in outputs:
        readers[y].append(Value((), y.dtype))
    # Products between two of these are in one branch or loop.
    borders = sorted(x.order for y in values for body in bodies_of(y) for x in (body.start, y))
    families: dict[Hashable, list[_Projection]] = defaultdict(list)
    for y in values:
        if found := _projection(y, readers):
            kind = y.dtype, y.inputs[1].dtype, bool(y.attrs.get("trans_b"))
            families[y.inputs[0], kind, bisect.bisect(borders, y.order)].append(found)
    for family in families.values():
        if len(family) > 1:
            _merge(family)
