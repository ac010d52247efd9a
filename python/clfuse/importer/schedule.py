"""Orders the values of a graph, a branch or a loop's body.

A run waits for the device at each count, `if` and `loop`, and no fusion crosses one. So these are
taken in as few rounds as can be, and all else as late as can be.
"""

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from clfuse.importer import ledger, sizes
from clfuse.importer.sizes import Size
from clfuse.importer.values import Value

STEPS = "count", "if", "loop"
_FLOAT_MAX = float(np.finfo(np.float32).max)


@dataclass
class Body:
    """A branch, or a turn of a loop. Its own values are those made after `start`."""

    start: Value
    results: list[Value]
    guards: list[Size]
    states: list[Value] = field(default_factory=list)


def is_literal(x: Value, result: Value) -> bool:
    """Whether a map can hold x as a number in its expression, and still have its shape."""
    if result.op != "map" or x.number is None or not abs(x.number) <= _FLOAT_MAX:
        return False
    return "shape" in result.attrs or any(
        y.number is None and y.rank >= x.rank for y in result.inputs
    )


def operands(value: Value) -> list[Value]:
    formula = value.attrs.get("expr")
    named = (x for i, x in enumerate(value.inputs) if not formula or f"{{{i}}}" in formula)
    return [x for x in named if not is_literal(x, value)]


def _needs(value: Value) -> Iterator[Value]:
    """Its operands, and the steps that set the counts which it mentions."""
    yield from operands(value)
    numbers = [n for x in value.attrs.values() for n in (x if isinstance(x, list) else [x])]
    for name in sorted(sizes.names_in(*numbers, *value.shape)):
        if source := ledger.current().sources.get(name):
            yield source


def reachable(roots: Iterable[Value], done: Container[Value] = ()) -> list[Value]:
    found, waiting = set(), list(roots)
    while waiting:
        if (value := waiting.pop()) not in found and value not in done:
            found.add(value)
            waiting += _needs(value)
    return sorted(found, key=lambda value: value.order)


def captured(body: Body) -> list[Value]:
    """The values from outside that it reads."""
    found = set(reachable(body.results))
    inner = [x for x in found if x.order > body.start.order]
    direct = {*body.results, *(y for x in inner for y in _needs(x))}
    return sorted((x for x in direct if x.order < body.start.order), key=lambda x: x.order)


def ordered(roots: list[Value], done: Container[Value]) -> list[Value]:
    values = reachable(roots, done)
    rounds: dict[Value, int] = {}
    for value in values:
        rounds[value] = max((rounds.get(x, 0) for x in _needs(value)), default=0)
        rounds[value] += value.op in STEPS
    last = max(rounds.values(), default=0) + 1
    due = dict.fromkeys(values, last)
    for value in reversed(values):
        due[value] = rounds[value] if value.op in STEPS else due[value]
        for x in _needs(value):
            due[x] = min(due.get(x, last), due[value])
    return sorted(values, key=lambda value: (due[value], value.op in STEPS, value.order))
