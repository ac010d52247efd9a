"""Sizes that depend on data, which a run reads back from the device."""

from clfuse.importer import ledger, shape_arithmetic, sizes
from clfuse.importer.ops.core import on_axis, op, reshape
from clfuse.importer.ops.maps import arange, compute, full
from clfuse.importer.ops.moves import pick
from clfuse.importer.ops.sums import reduce
from clfuse.importer.sizes import Dim, Size
from clfuse.importer.values import BOOL, INT, Value


def scalars(x: Value) -> list[Dim | Value]:
    """Each element of a tensor of integers: a size where that is known, and else a value."""
    if x.array is not None:
        return [int(n) for n in x.array.ravel().tolist()]
    flat = reshape(x, [int(x.size)])
    known = enumerate(shape_arithmetic.elements(x).ravel().tolist())
    return [n if isinstance(n, int | Size) else pick(flat, 0, index) for index, n in known]


def count(x: Dim | Value, example: int = ledger.EXAMPLE) -> Dim:
    """The size that one integer gives. A run refuses a negative one."""
    if not isinstance(x, Value):
        return x
    if not isinstance(known := scalars(x)[0], Value):
        return known
    while x.op == "reshape" or (x.op == "slice" and x.inputs[0].size == 1):
        x = x.inputs[0]
    if x.count is None:
        x.count = ledger.current().new_count(example)
        step = Value((), INT, "count", (x,), {"out": str(x.count)})
        ledger.current().sources[str(x.count)] = step
    return x.count


def signed_count(x: Dim | Value) -> Dim:
    """The same for any integer, as the difference of two counts."""
    if not isinstance(x, Value):
        return x
    formulas = f"clamp({{0}}, 0, {sizes.LARGEST})", f"-clamp({{0}}, -{sizes.LARGEST}, 0)"
    above, below = (compute(formula, x, dtype=INT) for formula in formulas)
    return count(above, 0) - count(below, 0)


def places_of(mask: Value) -> Value:
    """The flat place of each element that is not zero."""
    chosen = reshape(
        compute("{0} != 0", mask, dtype=BOOL) if mask.dtype != BOOL else mask, [mask.size]
    )
    found = count(reduce("sum", chosen, [0]))
    ranks = on_axis("cumsum", chosen, 0, dtype=INT)
    targets = compute("where({1}, {0} - 1, {2})", ranks, chosen, sizes.LARGEST)
    return op("scatter", [full([found], 0, INT), targets, arange(mask.size)], [found])
