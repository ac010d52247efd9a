"""An ONNX node as its lowering sees it, and the table of lowerings."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from onnx import GraphProto, NodeProto, helper

from clfuse.importer import ledger, ops, schedule, sizes
from clfuse.importer.errors import Malformed, Needs, NotConstant, Unsupported
from clfuse.importer.sizes import Dim
from clfuse.importer.values import Array, Value

# These change nothing in inference with f32 arithmetic.
_IDLE_ATTRIBUTES = {"consumed_inputs", "stash_type", "saturate", "round_mode", "seed"}
_FOLDABLE_OPS = "", "map", "reshape", "transpose", "slice", "concat", "gather", "reduce", "count"


def operator(node: NodeProto) -> str:
    return node.op_type if node.domain in ("", "ai.onnx") else f"{node.domain}.{node.op_type}"


def _needs(x: Value) -> Needs | None:
    """What would make x a constant, if anything would."""
    sources = schedule.reachable([x])
    if any(y.op not in _FOLDABLE_OPS for y in sources):
        return None
    leaves = [y for y in sources if not y.op and y.array is None]
    names = sizes.names_in(
        *(y.attrs.get("fill") for y in leaves), *(n for y in sources for n in y.shape)
    )
    return Needs(
        names - set(ledger.current().sources), frozenset(y.name for y in leaves if not y.attrs)
    )


def without_counts(needs: Needs | None) -> Needs | None:
    """A count is fixed by making what it is read from constant."""
    for name, step in ledger.current().sources.items():
        if needs and name in needs.sizes:
            more = _needs(step)
            needs = more and Needs(needs.sizes - {name}, needs.inputs) | more
    return None if needs and any(map(sizes.is_count, needs.sizes)) else needs


@dataclass
class Node:
    proto: NodeProto
    opset: int
    inputs: list[Value | None]
    readers: Mapping[str, int]  # How many nodes and graph outputs read each name.
    lower_graph: Callable[[GraphProto, Sequence[Value]], list[Value]]
    _read: set[str] = field(default_factory=set)

    @property
    def op_type(self) -> str:
        return self.proto.op_type

    @property
    def operands(self) -> list[Value]:
        return [x for x in self.inputs if x]

    def optional(self, index: int) -> Value | None:
        return self.inputs[index] if index < len(self.inputs) else None

    def __getitem__(self, index: int) -> Value:
        if x := self.optional(index):
            return x
        raise Malformed(f"input {index} is missing")

    def array(self, index: int) -> Array:
        if (array := self[index].array) is None:
            name = self.proto.input[index]
            raise NotConstant(
                f"'{name}' must be a constant, or follow from what --input and --dim give",
                _needs(self[index]),
            )
        return array

    def attr(self, name: str, default: Any = None) -> Any:
        self._read.add(name)
        for attribute in self.proto.attribute:
            if attribute.name == name:
                value = helper.get_attribute_value(attribute)
                return value.decode() if isinstance(value, bytes) else value
        return default

    def choice(self, name: str, *supported: str) -> str:
        """A text attribute, whose default is the first of the supported values."""
        if (value := self.attr(name, supported[0])) not in supported:
            raise Unsupported(f"{name} is '{value}', not one of {', '.join(supported)}")
        return value

    def setting(self, name: str, index: int, default: Any = None) -> Any:
        """A list that is an attribute in older opsets, and an input in newer ones."""
        return (
            self.array(index).ravel().tolist() if self.optional(index) else self.attr(name, default)
        )

    def scalars(self, name: str, index: int, default: Any = None) -> list[Dim | Value]:
        """As `setting`, of integers that may be sizes, or known only to the device."""
        return ops.scalars(self[index]) if self.optional(index) else self.attr(name, default)

    def dims(self, index: int, name: str = "") -> list[Dim]:
        """The same as sizes, for integers that cannot be negative."""
        return [*map(ops.count, self.scalars(name, index, ()))]

    def wants(self, index: int) -> bool:
        return index < len(self.proto.output) and self.readers.get(self.proto.output[index], 0) > 0

    def check_all_read(self) -> None:
        """An attribute that the lowering never looked at could change the result."""
        if unread := {a.name for a in self.proto.attribute} - self._read - _IDLE_ATTRIBUTES:
            raise Unsupported(f"the attribute {', '.join(sorted(unread))} is not supported")


Function = Callable[[Node], Value | Sequence[Value | None]]
_Lower = TypeVar("_Lower", bound=Function)


@dataclass(frozen=True)
class Lowering:
    function: Function
    constants: Sequence[int]
    wide: bool


LOWERINGS: dict[str, Lowering] = {}


def lowers(
    *op_types: str, constants: Sequence[int] = (), wide: bool = False
) -> Callable[[_Lower], _Lower]:
    """Registers a lowering.

    `constants` lists the inputs that decide shapes or attributes. A `wide` one works in f32
    whatever the model's type, because its steps would overflow or lose digits in f16.
    """

    def register(function: _Lower) -> _Lower:
        LOWERINGS.update(dict.fromkeys(op_types, Lowering(function, constants, wide)))
        return function

    return register
