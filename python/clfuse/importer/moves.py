"""Rewrites a finished graph so that moving data costs fewer launches."""

from collections.abc import Sequence

import numpy as np

from clfuse.importer import sizes
from clfuse.importer.edits import Edit, all_values
from clfuse.importer.shape_arithmetic import is_small
from clfuse.importer.values import MAX_RANK, Array, Value

_VIEWS = "reshape", "transpose"
_TAKE_NO_MAPS = "", "state", "result", "scatter", "slice", *_VIEWS
_WRITE_ROWS = "matmul", "attention", "layer_norm", "rms_norm"
_MOST_ROWS = 2**22


def _before_view(edit: Edit, x: Value, view: Value) -> Value | None:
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
    edit = Edit(y)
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
        if y.size > _MOST_ROWS * y.shape[-1] or attrs.get("axis") == last or "interleaved" in attrs:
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
            edit = Edit(y)
            table = edit.reshape(source, (source.size // source.shape[-1], source.shape[-1]))
            edit.become(
                edit.add("gather", [table, edit.constant(rows.astype(np.int32))], y.shape, axis=0)
            )


def _row_numbers(x: Value) -> Array:
    return np.arange(int(sizes.product(x.shape[:-1]))).reshape(x.fixed_shape[:-1])


def _shuffle(y: Value) -> None:
    """A shuffle of a concat's parts among each other is a concat that interleaves them."""
    moves = [y]
    for op in "reshape", "transpose", "reshape":
        if moves[-1].op != op:
            return
        moves.append(moves[-1].inputs[0])
    _, turned, split, whole = moves
    if whole.op != "concat" or whole.shape != y.shape or "interleaved" in whole.attrs:
        return
    axis, part = whole.attrs["axis"], whole.inputs[0].shape
    order = [*range(axis), axis + 1, axis, *range(axis + 2, split.rank)]
    in_parts = split.shape == (*part[:axis], len(whole.inputs), *part[axis:])
    if in_parts and turned.attrs["perm"] == order and all(x.shape == part for x in whole.inputs):
        y.op, y.inputs, y.attrs = "concat", whole.inputs, {"axis": axis, "interleaved": True}


def simplify(outputs: Sequence[Value]) -> None:
    rows = _Rows()
    for value in list(all_values(outputs, set())):
        _shuffle(value)
        rows.gather(value)
        _hoist(value)
