"""Arithmetic on sizes that a run gives. Each is a polynomial in names and in calls, such as `min`.

The form is canonical, so `==` compares formulas. Two that differ may still have the same value:
`equal` gives that condition. An order, a truth or a number that is not certain raises NotConstant.
"""

import functools
import itertools
import math
import operator
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import SupportsIndex, TypeAlias

from clfuse.importer.errors import Needs, NotConstant

LARGEST = 2**48
COUNT_PREFIX = "count_"  # Of the names whose values depend on data.
_PROOF_DEPTH = 4


@dataclass(frozen=True, order=True)
class Atom:
    """A name or a call."""

    text: str
    low: float = field(compare=False)
    high: float = field(compare=False)
    names: frozenset[str] = field(compare=False)
    function: str = field(compare=False, default="")
    arguments: tuple["Dim", ...] = field(compare=False, default=())


Terms = Mapping[tuple[Atom, ...], int]


class Size:
    __array_ufunc__ = None

    def __init__(self, terms: Terms) -> None:
        self.terms = dict(sorted(terms.items(), key=lambda term: (-len(term[0]), term[0])))
        self.names = frozenset().union(*(atom.names for atoms in terms for atom in atoms))
        words = []
        for atoms, times in sorted(self.terms.items(), key=lambda term: term[1] < 0):
            factors = [str(abs(times))] * (abs(times) != 1 or not atoms) + [a.text for a in atoms]
            words += ["-" if times < 0 else "+", " * ".join(factors)]
        self._text = words[0].strip("+") + " ".join(words[1:])

    def __repr__(self) -> str:
        return self._text

    def __hash__(self) -> int:
        return hash(self._text)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Size) and self._text == other._text

    def __add__(self, other: "Dim") -> "Dim":
        terms = Counter(self.terms)
        terms.update(terms_of(other))
        return _from_terms(terms)

    def __mul__(self, other: "Dim") -> "Dim":
        terms: Counter[tuple[Atom, ...]] = Counter()
        for left, a in self.terms.items():
            for right, b in terms_of(other).items():
                terms[tuple(sorted(left + right))] += a * b
        return _from_terms(terms)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> "Dim":
        return self * -1

    def __sub__(self, other: "Dim") -> "Dim":
        return self + -other

    def __rsub__(self, other: "Dim") -> "Dim":
        return -self + other

    def __floordiv__(self, other: "Dim") -> "Dim":
        return _floor_divide(self, other)

    def __rfloordiv__(self, other: "Dim") -> "Dim":
        return _floor_divide(other, self)

    def __mod__(self, other: "Dim") -> "Dim":
        return self - self // other * other

    def __rmod__(self, other: "Dim") -> "Dim":
        return other - other // self * self

    def __index__(self) -> int:
        if has_count(self):
            raise NotConstant(
                "it needs a fixed size, and this one depends on data", Needs(self.names)
            )
        options = " ".join(f"--dim {name}=N" for name in sorted(self.names))
        raise NotConstant(f"it needs a fixed size: give {options}", Needs(sizes=self.names))

    def __bool__(self) -> bool:
        return not int(equal(self, 0))

    def __ge__(self, other: "Dim") -> bool:
        return bool(int(at_least(self, other)))

    def __le__(self, other: "Dim") -> bool:
        return bool(int(at_least(other, self)))

    def __gt__(self, other: "Dim") -> bool:
        return not self <= other

    def __lt__(self, other: "Dim") -> bool:
        return not self >= other


Dim: TypeAlias = int | Size


def terms_of(n: Dim | SupportsIndex) -> Terms:
    return n.terms if isinstance(n, Size) else {(): operator.index(n)}


def _from_terms(terms: Terms) -> Dim:
    terms = {atoms: times for atoms, times in terms.items() if times}
    return Size(terms) if any(terms) else terms.get((), 0)


def of_atom(atom: Atom) -> Size:
    return Size({(atom,): 1})


def as_atom(n: Dim) -> Atom | None:
    (atoms, times), *others = terms_of(n).items()
    return atoms[0] if len(atoms) == 1 and times == 1 and not others else None


def named(name: str) -> Size:
    return of_atom(Atom(name, 0, LARGEST, frozenset([name])))


def names_in(*dims: object) -> frozenset[str]:
    return frozenset().union(*(n.names for n in dims if isinstance(n, Size)))


def is_count(name: str) -> bool:
    return name.startswith(COUNT_PREFIX)


def has_count(*dims: Dim) -> bool:
    return any(map(is_count, names_in(*dims)))


def _call(
    function: str, arguments: tuple[Dim, ...], low: float, high: float, text: str = ""
) -> Dim:
    text = text or f"{function}({', '.join(map(str, arguments))})"
    return of_atom(Atom(text, low, high, names_in(*arguments), function, arguments))


def _interval_low(n: Dim) -> float:
    total = 0.0
    for atoms, times in terms_of(n).items():
        ends = [float(times)]
        for atom in atoms:
            ends = [a * b if a and b else 0 for a in ends for b in (atom.low, atom.high)]
        total += min(ends)
    return total


@functools.lru_cache(maxsize=1 << 14)
def lowest(n: Dim, depth: int = _PROOF_DEPTH) -> float:
    """A lower bound. Opening a call lets terms cancel, as in n - min(n, 512)."""
    if not isinstance(n, Size):
        return n
    low = _interval_low(n)
    for atoms, times in n.terms.items() if depth else ():
        if len(atoms) != 1 or atoms[0].function not in ("min", "max", "div"):
            continue
        rest, (a, b) = n - of_atom(atoms[0]) * times, atoms[0].arguments
        if atoms[0].function != "div":
            pick = max if (atoms[0].function == "max") == (times > 0) else min
            return max(low, pick(lowest(rest + x * times, depth - 1) for x in (a, b)))
        if isinstance(b, int) and b > 0 and lowest(a) >= 0:
            scaled = lowest(rest * b + (a - (b - 1) * (times > 0)) * times, depth - 1)
            return max(low, -(-scaled // b)) if math.isfinite(scaled) else low
    return low


def highest(n: Dim) -> float:
    return -lowest(-n)


def _comparison(symbol: str, gap: Dim) -> Dim:
    right = _from_terms({atoms: -times for atoms, times in terms_of(gap).items() if times < 0})
    return _call(symbol, (gap, 0), 0, 1, f"({gap + right} {symbol} {right})")


def at_least(a: Dim, b: Dim) -> Dim:
    """A condition: 1, 0, or a size that is one of them."""
    gap = a - b
    return 1 if lowest(gap) >= 0 else 0 if highest(gap) < 0 else _comparison(">=", gap)


def equal(a: Dim, b: Dim) -> Dim:
    gap = a - b
    if not isinstance(gap, Size) or lowest(gap) > 0 or highest(gap) < 0:
        return int(gap == 0)
    return _comparison("==", gap if next(iter(gap.terms.values())) > 0 else -gap)


def plainly(condition: Size) -> Dim:
    """Turns min(n, 512) == n into 512 >= n, which people read more easily."""
    whole = as_atom(condition)
    gap = whole.arguments[0] if whole and whole.function == "==" else 0
    for atom in (atom for atoms in terms_of(gap) for atom in atoms):
        pair = atom.arguments if atom.function in ("min", "max") else ()
        for kept, other in itertools.permutations(pair, 2):
            if substitute(gap, {atom.text: kept}) == 0 and terms_of(gap).get((atom,)):
                return at_least(other, kept) if atom.function == "min" else at_least(kept, other)
    return condition


def choose(condition: Dim, a: Dim, b: Dim) -> Dim:
    if not isinstance(condition, Size) or a == b:
        return a if condition != 0 else b
    return _call("where", (condition, a, b), min(map(lowest, (a, b))), max(map(highest, (a, b))))


def _extreme(pick: Callable[..., float], a: Dim, b: Dim) -> Dim:
    for larger, smaller in (a, b), (b, a):
        if lowest(larger - smaller) >= 0:
            return larger if pick is max else smaller
    pair = tuple(sorted((a, b), key=str, reverse=True))
    return _call(pick.__name__, pair, pick(map(lowest, pair)), pick(map(highest, pair)))


def minimum(a: Dim, b: Dim) -> Dim:
    return _extreme(min, a, b)


def maximum(a: Dim, b: Dim) -> Dim:
    return _extreme(max, a, b)


def broadcast(*dims: Dim) -> Dim:
    """Whichever is not 1."""
    choices: set[Dim] = set()
    for n in dims:
        atom = as_atom(n)
        choices.update(atom.arguments if atom and atom.function == "broadcast" else [n])
    first, *rest = ordered = sorted(choices - {1}, key=str) or [1]
    if fixed := [n for n in ordered if not isinstance(n, Size)]:
        return fixed[0]
    text = functools.reduce(lambda inner, n: f"where({n} == 1, {inner}, {n})", rest, str(first))
    return _call("broadcast", tuple(ordered), 0, LARGEST, text) if rest else first


def product(dims: Iterable[Dim]) -> Dim:
    return functools.reduce(operator.mul, dims, 1)


def _exact_quotient(a: Dim, b: Dim) -> Dim | None:
    quotient: Dim = 0
    below, unit = next(iter(terms_of(b).items()))
    while a != 0:
        atoms, times = next(iter(terms_of(a).items()))
        if not unit or times % unit or Counter(below) - Counter(atoms):
            return None
        term = _from_terms({tuple((Counter(atoms) - Counter(below)).elements()): times // unit})
        a, quotient = a - term * b, quotient + term
    return quotient


def _truncated(a: Dim, b: Dim) -> Dim:
    if not isinstance(a, Size) and not isinstance(b, Size):
        return b and abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)
    reach = max(highest(a), -lowest(a))
    return _call("div", (a, b), 0 if min(lowest(a), lowest(b)) >= 0 else -reach, reach)


def _floor_divide(a: Dim, b: Dim) -> Dim:
    if (quotient := _exact_quotient(a, b)) is not None:
        return quotient
    if not isinstance(b, Size) and b < 0:
        return -a // -b
    if not isinstance(b, Size) and b:
        whole = _from_terms({atoms: times // b for atoms, times in terms_of(a).items()})
        rest, extra = a - whole * b, terms_of(a).get((), 0) % b
        if not isinstance(rest, Size):
            return whole
        common = math.gcd(b, *(rest - extra if extra else rest).terms.values())  # type: ignore[union-attr]
        rest, extra, b = (rest - extra) // common, extra // common, b // common
        inner = as_atom(rest)
        if inner and inner.function == "div" and min(map(lowest, inner.arguments)) >= 0:
            above, below = inner.arguments
            if not isinstance(below, Size):
                return whole + (above + extra * below) // (below * b)
        if lowest(rest + extra) >= 0:
            return whole + _truncated(rest + extra, b)
        return whole + _truncated(rest + extra - _modulo(rest + extra, b), b)
    return _truncated(a if min(lowest(a), lowest(b)) >= 0 else a - _modulo(a, b), b)


def _modulo(a: Dim, b: Dim) -> Dim:
    if not isinstance(a, Size) and not isinstance(b, Size):
        return b and a % b
    return _call("mod", (a, b), min(0, lowest(b)), max(0, highest(b)))


def divide(a: Dim, b: Dim) -> Dim:
    """Toward zero."""
    if b != 0 and min(lowest(a), lowest(b)) >= 0:
        return a // b
    quotient = _exact_quotient(a, b)
    return _truncated(a, b) if quotient is None else quotient


_FUNCTIONS: dict[str, Callable[..., Dim]] = {
    "div": divide,
    "mod": _modulo,
    "min": minimum,
    "max": maximum,
    "where": choose,
    "broadcast": broadcast,
    "==": equal,
    ">=": at_least,
}


def substitute(n: Dim, known: Mapping[str, Dim]) -> Dim:
    """Puts in what is known of atoms, by their text."""
    if not isinstance(n, Size):
        return operator.index(n)

    def replaced(atom: Atom) -> Dim:
        if atom.text in known:
            return substitute(known[atom.text], known)
        arguments = tuple(substitute(x, known) for x in atom.arguments)
        if arguments == atom.arguments:
            return of_atom(atom)
        return substitute(_FUNCTIONS[atom.function](*arguments), known)

    return sum(product(map(replaced, atoms)) * times for atoms, times in n.terms.items())
