"""Follows small tensors of sizes through the ops that exporters compute shapes with.

An element is a size, a Ratio in a tensor of floats, or None where only the device knows it.
"""

import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from clfuse.importer import sizes
from clfuse.importer.sizes import Dim, Size
from clfuse.importer.values import BOOL, FLOAT, INT, INT32, Array, Value, constant

MOST_ELEMENTS = 64  # A larger tensor is no shape or list of axes.
TRUNCATE = "where({0} < 0, ceil({0}), floor({0}))"
_MOST_EXACT = 1024  # A size times such a numerator is still exact in f32.


@dataclass(frozen=True)
class Ratio:
    above: Dim
    below: Dim

    @property
    def is_exact(self) -> bool:
        """Whether f32 holds it. Any other may only be rounded to a whole number."""
        return isinstance(self.below, int) and self.below > 0 and self.below.bit_count() == 1


def _is_set(n: Dim) -> Dim:
    return n if sizes.lowest(n) >= 0 and sizes.highest(n) <= 1 else 1 - sizes.equal(n, 0)


_OF_INTEGERS: dict[str, Callable[..., Dim]] = {
    "{0}": lambda a: a,
    "-{0}": operator.neg,
    "abs({0})": lambda a: sizes.maximum(a, -a),
    "{0} + {1}": operator.add,
    "{0} - {1}": operator.sub,
    "{0} * {1}": operator.mul,
    "{0} * {0}": lambda a: a * a,
    "div({0}, {1})": sizes.divide,
    "mod({0}, {1})": lambda a, b: 0 if b == 0 else a % b,
    "{0} % {1}": lambda a, b: 0 if b == 0 else a - sizes.divide(a, b) * b,
    "min({0}, {1})": sizes.minimum,
    "max({0}, {1})": sizes.maximum,
    "{0} == {1}": sizes.equal,
    "{0} != {1}": lambda a, b: 1 - sizes.equal(a, b),
    "{0} >= {1}": sizes.at_least,
    "{0} <= {1}": lambda a, b: sizes.at_least(b, a),
    "{0} > {1}": lambda a, b: sizes.at_least(a, b + 1),
    "{0} < {1}": lambda a, b: sizes.at_least(b, a + 1),
    "!{0}": lambda a: 1 - _is_set(a),
    "{0} && {1}": lambda a, b: _is_set(a) * _is_set(b),
    "{0} || {1}": lambda a, b: sizes.maximum(_is_set(a), _is_set(b)),
    "where({0}, {1}, {2})": sizes.choose,
}
_ROUNDINGS: dict[str, Callable[[Dim, Dim], Dim]] = {
    "floor({0})": operator.floordiv,
    "ceil({0})": lambda a, b: (a + b - 1) // b,
    TRUNCATE: sizes.divide,
}
_OF_RATIOS: dict[str, Callable[[Ratio, Ratio], Ratio]] = {
    "{0} + {1}": lambda a, b: Ratio(a.above * b.below + b.above * a.below, a.below * b.below),
    "{0} - {1}": lambda a, b: Ratio(a.above * b.below - b.above * a.below, a.below * b.below),
    "{0} * {1}": lambda a, b: Ratio(a.above * b.above, a.below * b.below),
    "{0} / {1}": lambda a, b: Ratio(a.above * b.below, a.below * b.above),
}
_REDUCTIONS = {"sum": "{0} + {1}", "min": "min({0}, {1})", "max": "max({0}, {1})"}


def _of_float(number: float) -> Ratio | None:
    ratio = Ratio(*number.as_integer_ratio()) if abs(number) < 2**24 else None
    small = ratio and ratio.below <= _MOST_EXACT and abs(int(ratio.above)) <= _MOST_EXACT
    return ratio if small or number.is_integer() else None


def _apply(formula: str, dtype: int, *operands: Any) -> Dim | Ratio | None:
    if formula.startswith("where({0}, ") and isinstance(operands[0], int):
        return operands[1 if operands[0] else 2]
    if any(x is None for x in operands):
        return None
    ratios = [x if isinstance(x, Ratio) else Ratio(x, 1) for x in operands]
    if formula in _ROUNDINGS and ratios[0].below != 0 and sizes.lowest(ratios[0].below) >= 0:
        whole = _ROUNDINGS[formula](ratios[0].above, ratios[0].below)
    elif formula in _OF_INTEGERS and all(x.below == 1 for x in ratios):
        whole = _OF_INTEGERS[formula](*(x.above for x in ratios))
    elif formula in _OF_RATIOS and dtype == FLOAT and all(x.is_exact for x in ratios):
        return _OF_RATIOS[formula](*ratios)
    else:
        return None
    limit = 2**63 if dtype == INT else 2**31 if dtype == INT32 else 2**24
    if isinstance(whole, int) and not -limit <= whole < limit:
        return None
    return Ratio(whole, 1) if dtype == FLOAT else _is_set(whole) if dtype == BOOL else whole


def _each(function: Callable[..., Any], *arrays: Array) -> Array:
    return np.asarray(np.frompyfunc(function, len(arrays), 1)(*arrays), object)


def is_small(x: Value) -> bool:
    return x.is_fixed and x.size <= MOST_ELEMENTS and x.dtype in (INT, INT32, BOOL, FLOAT)


def elements(x: Value) -> Array:
    if x.elements is not None:
        return x.elements
    if x.array is None:
        return np.full(x.fixed_shape, None)
    return _each(_of_float if x.is_float else int, x.array.astype(object))


def _result(y: Value, x: list[Array]) -> Any:
    attrs = y.attrs
    match y.op:
        case "reshape":
            return x[0].reshape(y.fixed_shape)
        case "transpose":
            return x[0].transpose(attrs["perm"])
        case "concat":
            return np.concatenate(x, attrs["axis"])
        case "slice":
            return x[0].take(range(attrs["start"], attrs["stop"], attrs["step"]), attrs["axis"])
        case "gather" if (indices := y.inputs[1].array) is not None:
            size = x[0].shape[attrs["axis"]]
            inside = ((indices >= -size) & (indices < size)).all()
            return x[0].take(indices, attrs["axis"]) if inside else None
        case "map":
            return _each(functools.partial(_apply, attrs["expr"], y.dtype), *x)
        case "reduce" if attrs["kind"] in _REDUCTIONS and x[0].size:
            step = np.frompyfunc(
                functools.partial(_apply, _REDUCTIONS[attrs["kind"]], y.dtype), 2, 1
            )
            return functools.reduce(
                lambda a, i: step.reduce(a, i, keepdims=True), attrs["axes"], x[0]
            ).reshape(y.fixed_shape)
    return None


def tensor(n: Dim, dtype: int = INT, shape: tuple[Dim, ...] = ()) -> Value:
    """One size, which the library keeps up to date."""
    y = Value(shape, dtype, attrs={"fill": n})
    y.elements = np.empty(y.fixed_shape, object)
    y.elements.fill(n)
    return y if isinstance(n, Size) else constant(y.elements.astype(np.int64), dtype)


def followed(y: Value) -> Value:
    """y with what is known of its elements; or a constant or a size in its place."""
    has_sizes = any(x.elements is not None for x in y.inputs)
    joins_constants = y.op == "concat" and not y.is_float
    if not (has_sizes or joins_constants) or not all(map(is_small, (y, *y.inputs))):
        return y
    if sizes.names_in(*y.attrs.values()):
        return y
    known = np.broadcast_to(
        np.asarray(_result(y, [*map(elements, y.inputs)]), object), y.fixed_shape
    )
    items = known.ravel().tolist()
    if all(isinstance(n, int) for n in items):
        return constant(known.astype(np.int64), y.dtype)
    if all(
        isinstance(n, Ratio) and not sizes.names_in(n.above, n.below) and n.below for n in items
    ):
        return constant(_each(lambda n: n.above / n.below, known).astype(np.float32))
    if len(items) == 1 and isinstance(items[0], Size):
        return tensor(items[0], y.dtype, y.shape)
    y.elements = known if any(n is not None for n in items) else None
    return y
