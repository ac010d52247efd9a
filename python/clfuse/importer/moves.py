"""Rewrites a finished graph so that moving data costs fewer launches.

A value is changed in place, and those that it newly reads take their turn just before it.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from clfuse.importer import schedule, sizes
from clfuse.importer.shape_arithmetic import is_small
from clfuse.importer.values import MAX_RANK, Array, Shape, Value, constant

_VIEWS = "reshape", "transpose"
_TAKE_NO_MAPS = "", "state", "result", "scatter", "slice", *_VIEWS
_WRITE_ROWS = "matmul", "attention", "layer_norm", "rms_norm"
_MOST_ROWS = 2**22


def _all_values(roots: Sequence[Value], seen: set[Value]) -> Iterator[Value]:
    """With those of branches and loops."""
    for x in schedule.reachable(roots, seen):
        seen.add(x)
        yield x
        for body in x.attrs.get("branches", [x.attrs["body"]] if x.op == "loop" else []):
            yield from _all_values(body.results, seen)


class _Edit:
    def __init__(self, value: Value) -> None:
        earlier = max((x.order for x in value.inputs), default=0)
        self.value, self.gap = value, min(1, value.order - earlier)

    def add(self, op: str, inputs: Sequence[Value], shape: Sequence[Any], /, **attrs: Any) -> Value:
        self.gap *= 0.9
        dtype = attrs.pop("dtype", inputs[0].dtype)
        return Value(
            tuple(shape), dtype, op, tuple(inputs), attrs, order=self.value.order - self.gap
        )

    def constant(self, array: Array, like: Value | None = None) -> Value:
        self.gap *= 0.9
        y = constant(array, like.dtype if like else None)
        y.name, y.order = like.name if like else "", self.value.order - self.gap
        return y

    def reshape(self, x: Value, shape: Shape) -> Value:
        if x.array is not None and not sizes.names_in(*shape):
            return self.constant(x.array.reshape(shape), x)
        x = x.inputs[0] if x.op == "reshape" else x
        return x if x.shape == shape else self.add("reshape", [x], shape, shape=list(shape))

    def transpose(self, x: Value, order: list[int]) -> Value:
        if x.array is not None:
            return self.constant(x.array.transpose(order), x)
        if x.op == "transpose":
            x, order = x.inputs[0], [x.attrs["perm"][axis] for axis in order]
        shape = [x.shape[axis] for axis in order]
        return x if order == sorted(order) else self.add("transpose", [x], shape, perm=order)

    def become(self, other: Value) -> None:
        self.value.op, self.value.inputs, self.value.attrs = other.op, other.inputs, other.attrs


def _before_view(edit: _Edit, x: Value, view: Value) -> Value | None:
    """What broadcasts against the view, made to broadcast against what that is a view of."""
    old = view.inputs[0].shape
    if x.size == 1:
        return edit.reshape(x, ())
    shape = (1,) * (view.rank - x.rank) + x.shape
    if view.op == "transpose":
        return edit.transpose(edit.reshape(x, shape), np.argsort(view.attrs["perm"]).tolist())
    if shape == view.shape:
        return edit.reshape(x, old)
    tail = shape[next(axis for axis, n in enumerate(shape) if n != 1) :]
    return edit.reshape(x, tail) if old[-len(tail) :] == view.shape[-len(tail) :] else None


def _source(x: Value) -> Value:
    return _source(x.inputs[0]) if x.op in _VIEWS else x


def _hoist(y: Value) -> None:
    """A map of a view becomes a view of a map, which joins the launch that makes its operand."""
    whole = [x for x in y.inputs if x.shape == y.shape]
    if y.op != "map" or "shape" in y.attrs or not whole or is_small(y):
        return
    view = max(whole, key=lambda x: _source(x).order)
    copies = view.op == "reshape" and view.inputs[0].op == "transpose"
    if view.op not in _VIEWS or copies or _source(view).op in _TAKE_NO_MAPS:
        return
    edit = _Edit(y)
    operands = [_before_view(edit, x, view) for x in y.inputs]
    if all(operands):
        shape = view.inputs[0].shape
        inner = edit.add("map", [*filter(None, operands)], shape, dtype=y.dtype, **y.attrs)
        inner.name = y.name
        _hoist(inner)
        edit.become(edit.add(view.op, [inner], y.shape, **view.attrs))


class _Rows:
    """Follows whole rows of one tensor through the ops that only move them."""

    def __init__(self) -> None:
        self.known: dict[Value, tuple[Value, Array, bool]] = {}

    def _moved(self, y: Value) -> tuple[Value, Array, bool] | None:
        """The tensor, the row of it that each row of y is, and whether a concat was on the way."""
        attrs, last = y.attrs, y.rank - 1
        if y.op not in ("slice", "concat", *_VIEWS) or not y.is_fixed or not 1 < y.rank <= MAX_RANK:
            return None
        if y.size > _MOST_ROWS * y.shape[-1] or attrs.get("axis") == last:
            return None
        if not all(x.is_fixed and x.rank > 1 and x.shape[-1] == y.shape[-1] for x in y.inputs):
            return None
        if sizes.names_in(*attrs.values()) or attrs.get("perm", [last])[-1] != last:
            return None
        parts = [self.known.get(x) or (x, _row_numbers(x), False) for x in y.inputs]
        source, rows, joined = parts[0]
        if any(part[0] is not source for part in parts):
            return None
        if y.op == "concat":
            return source, np.concatenate([part[1] for part in parts], attrs["axis"]), True
        if y.op == "slice":
            picks = range(attrs["start"], attrs["stop"], attrs["step"])
            return source, rows.take(picks, attrs["axis"]), joined
        if y.op == "transpose":
            return source, rows.transpose(attrs["perm"][:-1]), joined
        return source, rows.reshape(y.fixed_shape[:-1]), joined

    def gather(self, y: Value) -> None:
        """A roll, with any windows that are cut around it, becomes one gather."""
        if not (found := self._moved(y)):
            return
        source, rows, joined = self.known[y] = found
        maker = source
        while maker.op == "map" and maker.inputs:
            maker = max(maker.inputs, key=lambda x: (x.rank, x.order))
        if joined and _source(maker).op in _WRITE_ROWS:
            edit = _Edit(y)
            table = edit.reshape(source, (source.size // source.shape[-1], source.shape[-1]))
            edit.become(
                edit.add("gather", [table, edit.constant(rows.astype(np.int32))], y.shape, axis=0)
            )


def _row_numbers(x: Value) -> Array:
    return np.arange(int(sizes.product(x.shape[:-1]))).reshape(x.fixed_shape[:-1])


def simplify(outputs: Sequence[Value]) -> None:
    rows = _Rows()
    for value in list(_all_values(outputs, set())):
        rows.gather(value)
        _hoist(value)
