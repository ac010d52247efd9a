"""What an import has learnt of its sizes.

Each name has an example value, at which the spec must be valid. What ONNX demands of the sizes is
assumed, since the library checks it again. What a lowering chooses to rely on is a guard, which the
spec states as `require`. Examples move as need be, to keep all of these true.
"""

import contextlib
import itertools
import math
from collections import Counter
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field

from clfuse.importer import sizes
from clfuse.importer.sizes import Dim, Size
from clfuse.importer.values import Value

EXAMPLE = 64  # Not 0 or 1, at which operators mean something else.
_FARTHEST, _NEAR, _MOST_MOVED = 2**26, 256, 4


@dataclass
class Block:
    """What holds in the whole graph, or only in one branch or loop."""

    facts: dict[str, Dim] = field(default_factory=dict)  # What an atom equals, by its text.
    guards: dict[Size, None] = field(default_factory=dict)


class Ledger:
    def __init__(self) -> None:
        self.examples: dict[str, int] = {}
        self.chosen: set[str] = set()  # The user's examples, which stay.
        self.sources: dict[str, Value] = {}  # The step that sets each count.
        self.block = Block()
        self.conditions: dict[Size, None] = {}
        self.seed: Value | None = None  # Of all random operators.
        self.streams = 0  # How many of those there are.
        self.turns: list[Value] = []  # The counters of the loops that are open.
        self.learns_names = True
        self.notes: dict[str, None] = {}

    def start_again(self, learns_names: bool) -> None:
        """For another walk of the model, which starts with the facts of the last."""
        self.examples = {n: x for n, x in self.examples.items() if not sizes.is_count(n)}
        self.conditions = dict.fromkeys(self.requirements())
        self.sources, self.seed, self.learns_names = {}, None, learns_names

    def new_count(self, example: int = EXAMPLE) -> Size:
        name = f"{sizes.COUNT_PREFIX}{len(self.examples)}"
        self.examples[name] = example
        return sizes.named(name)

    def example(self, n: Dim) -> int:
        return int(sizes.substitute(n, self.examples))

    def simplified(self, n: Dim) -> Dim:
        return (
            sizes.substitute(n, self.block.facts)
            if self.block.facts or not isinstance(n, Size)
            else n
        )

    @contextlib.contextmanager
    def inner_block(self) -> Iterator[Block]:
        outer, self.block = self.block, Block(dict(self.block.facts))
        try:
            yield self.block
        finally:
            self.block = outer

    def _solutions(self, condition: Size, name: str) -> Iterator[int]:
        """Values that make it true: near where a comparison turns, and near the present one."""
        atom, present = sizes.as_atom(condition), self.examples[name]
        gap = atom.arguments[0] if atom and atom.arguments else condition

        def at(n: Dim, value: int) -> int:
            return int(sizes.substitute(n, self.examples | {name: value}))

        centres, side = [], at(gap, present) > 0
        for far in _FARTHEST, 0:
            near = present
            if at(gap, far) == 0 or (at(gap, far) > 0) != side:
                while abs(far - near) > 1:
                    middle = (far + near) // 2
                    same = at(gap, middle) != 0 and (at(gap, middle) > 0) == side
                    near, far = (middle, far) if same else (near, middle)
                centres.append(far)
        for centre in *centres, present:
            values = range(max(1, centre - _NEAR), centre + _NEAR)
            roundest_first = sorted(values, key=lambda value: -(value & -value))
            yield from (value for value in (*roundest_first, 0) if at(condition, value))

    def _mend(self, moved: frozenset[str], suspects: list[Size]) -> bool:
        broken = next((condition for condition in suspects if not self.example(condition)), None)
        if broken is None or len(moved) == _MOST_MOVED:
            return broken is None
        for name in reversed([name for name in self.examples if name in broken.names]):
            if name in moved or name in self.chosen:
                continue
            present, touched = self.examples[name], [c for c in self.conditions if name in c.names]
            values = list(itertools.islice(self._solutions(broken, name), 3))
            for value in values or [1, 0] * (len(broken.names) > 1):  # Or leave it to the others.
                self.examples[name] = value
                if self._mend(moved | {name}, suspects + touched):
                    return True
            self.examples[name] = present
        return False

    def move(self, name: str, value: int) -> None:
        """Changes an example if nothing stands in the way."""
        present, self.examples[name] = self.examples[name], value
        held = [sizes.substitute(c, self._names_known()) for c in self.conditions]
        if name in self.chosen or not all(self.example(c) for c in held):
            self.examples[name] = present

    def _names_known(self) -> dict[str, Dim]:
        return {text: n for text, n in self.block.facts.items() if text in self.examples}

    def _learn(self, condition: Size) -> None:
        """From an equation, what one atom of it equals: a call if it can be, or the last name."""
        atom = sizes.as_atom(condition)
        if not atom or atom.function != "==" or sizes.has_count(condition):
            return
        gap = atom.arguments[0]
        terms = sizes.terms_of(gap)
        shared = Counter(next(iter(terms)))
        for atoms in terms:
            shared &= Counter(atoms)
        if len(terms) > 1:
            gap //= sizes.product(map(sizes.of_atom, shared.elements())) * math.gcd(*terms.values())
        order, solutions = list(self.examples), []
        for atoms, times in sizes.terms_of(gap).items():
            rest = sizes.of_atom(atoms[0]) - gap * times if len(atoms) == abs(times) == 1 else None
            if rest is not None and sizes.substitute(rest, {atoms[0].text: 0}) == rest:
                text = atoms[0].text
                place = order.index(text) if text in order else len(order) + len(text)
                if self.learns_names or text not in order:
                    solutions.append(
                        ((text not in order, sizes.lowest(rest) >= 0, place), text, rest)
                    )
        if solutions:
            _, text, rest = max(solutions, key=lambda solution: solution[0])
            self.block.facts[text] = rest
            self.block.guards[Size(sizes.terms_of(sizes.equal(gap, 0)))] = None

    def assume(self, condition: Dim) -> bool:
        """Whether it can be true. From now on it is, at the examples."""
        condition = self.simplified(condition)
        if not isinstance(condition, Size):
            return bool(condition)
        is_new, self.conditions[condition] = condition not in self.conditions, None
        if is_new and not self._mend(frozenset(), [condition]):
            del self.conditions[condition]
            return False
        self._learn(condition)
        return True

    def guard(self, condition: Dim) -> bool:
        """As `assume`, for what the library would not notice to be false."""
        condition = self.simplified(condition)
        if sizes.has_count(condition):
            int(condition)
        if (can_hold := self.assume(condition)) and isinstance(condition, Size):
            self.block.guards[condition] = None
        return can_hold

    def decide(self, condition: Dim) -> bool:
        """What it is at the examples, and so must be in every run."""
        holds = bool(self.example(condition))
        self.guard(condition if holds else 1 - condition)
        return holds

    def requirements(self) -> list[Size]:
        """The guards of the whole graph, in the names that are left."""
        guards = (sizes.substitute(guard, self._names_known()) for guard in self.block.guards)
        return list(dict.fromkeys(guard for guard in guards if isinstance(guard, Size)))


_CURRENT: ContextVar[Ledger] = ContextVar("ledger")


def current() -> Ledger:
    return _CURRENT.get()


@contextlib.contextmanager
def opened() -> Iterator[Ledger]:
    token = _CURRENT.set(ledger := Ledger())
    try:
        yield ledger
    finally:
        _CURRENT.reset(token)


def same(a: Dim, b: Dim) -> bool:
    """Assumes that two sizes are equal, as ONNX demands, if they can be."""
    return a == b or current().assume(sizes.equal(a, b))


def broadcast(a: Dim, b: Dim) -> Dim | None:
    """The size that both stretch to."""
    ledger = current()
    if a == b or 1 in (a, b):
        return b if a == 1 else a
    if sizes.has_count(a, b):
        valid = 1 in (ledger.example(a), ledger.example(b)) or same(a, b)
        return sizes.broadcast(a, b) if valid else None
    choices = [(sizes.equal(a, b), min(a, b, key=lambda n: (isinstance(n, Size), len(str(n)))))]
    choices += [(sizes.equal(a, 1), b), (sizes.equal(b, 1), a)]
    for condition, result in sorted(choices, key=lambda choice: not ledger.example(choice[0])):
        if ledger.guard(condition):
            return ledger.simplified(result)
    return None
