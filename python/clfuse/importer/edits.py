"""Changing a finished graph.

A value is changed in place, and those that it newly reads take their turn just before it.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from clfuse.importer import schedule, sizes
from clfuse.importer.values import Array, Shape, Value, constant


def bodies_of(x: Value) -> list[schedule.Body]:
    return list(x.attrs.get("branches", [x.attrs["body"]] if x.op == "loop" else []))


def all_values(roots: Sequence[Value], seen: set[Value]) -> Iterator[Value]:
    """With those of branches and loops."""
    for x in schedule.reachable(roots, seen):
        seen.add(x)
        yield x
        for body in bodies_of(x):
            yield from all_values(body.results, seen)


class Edit:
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
