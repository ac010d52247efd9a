"""Recognises what exporters spell out in many nodes: norms, GELU, SiLU, attention, rotations.

Each rule looks back from a value that was just lowered, and returns one to take its place.
"""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from clfuse.importer import ops
from clfuse.importer.edits import Edit, all_values
from clfuse.importer.values import BOOL, FLOAT, HIDING_MASK, MAX_RANK, Value

ADD, SUB, MUL, DIV = "{0} + {1}", "{0} - {1}", "{0} * {1}", "{0} / {1}"
SQUARE, POW, WHERE = "{0} * {0}", "pow({0}, {1})", "where({0}, {1}, {2})"


def _operands(x: Value, formula: str) -> tuple[Value, ...]:
    """Empty unless x is that formula."""
    return x.inputs if x.op == "map" and x.attrs["expr"] == formula else ()


def _argument(x: Value, function: str) -> Value | None:
    return next(iter(_operands(x, function + "({0})")), None)


def _either_way(x: Value, formula: str) -> Iterator[tuple[Value, Value]]:
    if pair := _operands(x, formula):
        yield pair[0], pair[1]
        yield pair[1], pair[0]


def _near(a: float | None, b: float) -> bool:
    return a is not None and math.isclose(a, b, rel_tol=1e-6)


def _factors(x: Value, whole: Value | None = None, depth: int = 4) -> tuple[float, list[Value]]:
    """x as a number times some values, however the product is bracketed. `whole` is not split."""
    if x.number is not None:
        return x.number, []
    if x is not whole and depth:
        if pair := _operands(x, MUL) or _operands(x, SQUARE) * 2:
            (a, left), (b, right) = (_factors(y, whole, depth - 1) for y in pair)
            return a * b, left + right
        if (pair := _operands(x, DIV)) and (divisor := pair[1].number):
            number, values = _factors(pair[0], whole, depth - 1)
            return number / divisor, values
        if (pair := _operands(x, POW)) and pair[1].number == 3:
            return 1, [pair[0]] * 3
    return 1, [x]


def _unscaled(x: Value) -> tuple[float, Value]:
    """x as a number times one value."""
    for value, factor in _either_way(x, MUL):
        if factor.number and value.shape == x.shape:
            return factor.number, value
    if (pair := _operands(x, DIV)) and pair[1].number and pair[0].shape == x.shape:
        return 1 / pair[1].number, pair[0]
    return 1, x


def _is_product(y: Value, number: float, x: Value, *others: Value) -> bool:
    found, values = _factors(y, whole=x)
    return _near(found, number) and sorted(map(id, values)) == sorted(map(id, (x, *others)))


def _gelu(y: Value) -> Value | None:
    """0.5 x (1 + erf(x / sqrt 2)), or its form with tanh."""
    for gate in _factors(y)[1]:
        for one, curve in _either_way(gate, ADD):
            inner = _argument(curve, "erf") or _argument(curve, "tanh")
            if one.number != 1 or not inner:
                continue
            slope, x = _unscaled(inner)
            if _argument(curve, "erf"):
                if _near(slope, math.sqrt(0.5)) and _is_product(y, 0.5, x, gate):
                    return ops.compute("gelu({0})", x)
            elif _near(slope, math.sqrt(2 / math.pi)):
                for linear, cubic in _either_way(x, ADD):
                    is_cubic = _is_product(cubic, 0.044715, linear, linear, linear)
                    if is_cubic and _is_product(y, 0.5, linear, gate):
                        return ops.compute("gelu_tanh({0})", linear)
    return None


def _silu(y: Value) -> Value | None:
    for x, gate in _either_way(y, MUL):
        if _argument(gate, "sigmoid") is x:
            return ops.compute("silu({0})", x)
    return None


def _row_mean_of(x: Value) -> Value | None:
    wanted = {"kind": "mean", "axes": [x.rank - 1], "keep": True}
    return x.inputs[0] if x.op == "reduce" and x.attrs == wanted else None


def _quotients(y: Value) -> Iterator[tuple[Value, ...]]:
    if pair := _operands(y, DIV):
        yield pair
    for x, inverse in _either_way(y, MUL):
        if pair := _operands(inverse, "1 / {0}"):
            yield x, pair[0]
        elif (pair := _operands(inverse, DIV)) and pair[0].number == 1:
            yield x, pair[1]


def _norm(y: Value) -> Value | None:
    """x / sqrt(mean(x^2) + eps), which is a layer norm if x has had its mean taken off."""
    for x, root in _quotients(y):
        for mean, eps in _either_way(_argument(root, "sqrt") or root, ADD):
            squares = _row_mean_of(mean)
            if not (_argument(root, "sqrt") and squares and eps.number and eps.number > 0):
                continue
            if _is_product(squares, 1, x, x):
                centred = _operands(x, SUB)
                if centred and _row_mean_of(centred[1]) is centred[0]:
                    return ops.op("layer_norm", centred[:1], x.shape, eps=eps.number)
                return ops.op("rms_norm", [x], x.shape, eps=eps.number)
    return None


def _group_norm(y: Value) -> Value | None:
    """A plain instance norm in a shape that has the groups as its channels."""
    norm = y.inputs[0] if y.op == "reshape" and y.rank > 1 else y
    if norm is y or norm.op != "group_norm" or norm.shape[0] != y.shape[0]:
        return None
    channels, groups = y.shape[1], norm.attrs["groups"]
    is_plain = all(
        x.array is not None and (x.array == neutral).all()
        for x, neutral in zip(norm.inputs[1:], (1, 0), strict=False)
    )
    if not is_plain or not isinstance(channels, int) or channels % groups:
        return None
    return ops.op("group_norm", [ops.reshape(norm.inputs[0], y.shape)], y.shape, **norm.attrs)


def _norm_weights(norm: Value, weights: Value) -> Value | None:
    """A constant as a norm's operand, if it has a number for each of its columns or channels."""
    if weights.array is None:
        return None
    if norm.op != "group_norm":
        return weights if weights.shape == norm.shape[-1:] else None
    per_channel = (norm.shape[1], *[1] * (norm.rank - 2))
    fits = weights.shape in (per_channel, (1, *per_channel))
    return ops.reshape(weights, per_channel[:1]) if fits else None


def _affine(y: Value) -> Value | None:
    """Takes a scale, and then a shift, into the norm before them."""
    shifted = ("layer_norm", "group_norm")
    for formula, norms, operands in (MUL, (*shifted, "rms_norm"), 1), (ADD, shifted, 2):
        for norm, given in _either_way(y, formula):
            is_next = norm.op in norms and len(norm.inputs) == operands
            if is_next and (weights := _norm_weights(norm, given)):
                return ops.op(norm.op, [*norm.inputs, weights], norm.shape, **norm.attrs)
    return None


def _added(mask: Value | None) -> Value | float:
    """The mask as what is added to the scores."""
    if mask and mask.dtype == BOOL:
        return ops.compute(WHERE, mask, 0, -math.inf, dtype=FLOAT)
    return mask or 0


def _hiding_number(filler: Value) -> float | None:
    """What all of a constant holds, if that absorbs any score."""
    if (
        filler.array is None
        or not filler.array.size
        or (filler.array != filler.array.flat[0]).any()
    ):
        return None
    return number if (number := float(filler.array.flat[0])) <= HIDING_MASK else None


def _unmasked(scores: Value) -> Iterator[tuple[Value, Value | None]]:
    """The ways to read `scores` as some value under a mask of `attention`."""
    yield scores, None
    for inner, bias in _either_way(scores, ADD):
        for value, mask in _unmasked(inner) if inner.shape == scores.shape else ():
            yield value, ops.compute(ADD, _added(mask), bias, dtype=FLOAT) if mask else bias
    # A mask may be added in another shape, in which the batch or the windows are an axis.
    split = scores.inputs[0] if scores.op == "reshape" else scores
    for inner, bias in _either_way(split, ADD) if split is not scores else ():
        if inner.op == "reshape" and (inner.inputs[0].shape, inner.shape) == (
            scores.shape,
            split.shape,
        ):
            bias = ops.reshape(ops.expand(bias, split.shape), scores.shape)
            for value, mask in _unmasked(inner.inputs[0]):
                yield value, ops.compute(ADD, _added(mask), bias, dtype=FLOAT) if mask else bias
    choice = _operands(scores, WHERE)
    for kept in (1, 2) if choice else ():
        filler = _hiding_number(choice[3 - kept])
        if filler is None or choice[kept].shape != scores.shape:
            continue
        visible = choice[0] if kept == 1 else ops.compute("!{0}", choice[0])
        for value, mask in _unmasked(choice[kept]):
            if not mask and filler == -math.inf:
                yield value, visible
            else:
                yield value, ops.compute(WHERE, visible, _added(mask), filler, dtype=FLOAT)


def _without_nan_guard(weights: Value) -> Value:
    """PyTorch turns the NaN of a fully masked row into zeros, as `attention` does."""
    choice = _operands(weights, WHERE)
    guarded = choice and choice[1].number == 0 and _operands(choice[0], "{0} != {0}") == choice[2:]
    return choice[2] if guarded else weights


def _shared_heads(x: Value) -> Value | None:
    """The heads that x repeats, as `attention` does itself where it has fewer than queries."""
    repeated = x.inputs[0] if x.op == "reshape" and x.rank == 4 else x
    if repeated.rank != 5 or "shape" not in repeated.attrs or not _operands(repeated, "{0}"):
        return None
    batch, heads, copies, *rest = repeated.shape
    fits = repeated.inputs[0].shape == (batch, heads, 1, *rest)
    if not fits or x.shape != (batch, heads * copies, *rest):
        return None
    return ops.reshape(repeated.inputs[0], (batch, heads, *rest))


def _attention(y: Value) -> Value | None:
    """softmax(scale q k^T + masks) v, where q and k may carry a part of the scale each."""
    if y.op != "matmul" or y.attrs:
        return None
    weights, v = _without_nan_guard(y.inputs[0]), y.inputs[1]
    if weights.op != "softmax" or weights.attrs["axis"] != weights.rank - 1:
        return None
    for scaled, mask in _unmasked(weights.inputs[0]):
        scale, scores = _unscaled(scaled)
        if scores.op != "matmul" or scores.attrs:
            continue
        (q_scale, q), (k_scale, k) = map(_unscaled, scores.inputs)
        if not 0 < (scale := scale * q_scale * k_scale) < math.inf:
            continue
        masks = [ops.reshape(mask, (1,) * (2 - mask.rank) + mask.shape)] if mask else []
        k = ops.move_axis(k, -1, -2)
        keys, values = _shared_heads(k), _shared_heads(v)
        if keys and values and keys.shape[1] == values.shape[1] and q.shape[:2] == k.shape[:2]:
            k, v = keys, values
        fused = ops.op("attention", [q, k, v, *masks], y.shape, scale=scale)
        fused.unfused = weights, y
        return fused
    return None


def _is_half(part: Value | None, x: Value, which: int) -> bool:
    half = x.shape[-1] // 2
    wanted = {"axis": x.rank - 1, "start": which * half, "stop": (which + 1) * half, "step": 1}
    return part is not None and part.op == "slice" and (part.inputs[0], part.attrs) == (x, wanted)


def _rotation(y: Value) -> Value | None:
    """x cos + concat(-x2, x1) sin, as one map in which the halves are an axis."""
    for straight, turned in _either_way(y, ADD):
        for (x, cos), (halves, sin) in itertools.product(
            _either_way(straight, MUL), _either_way(turned, MUL)
        ):
            if halves.op != "concat" or len(halves.inputs) != 2 or not 1 < x.rank < MAX_RANK:
                continue
            negated = next(iter(_operands(halves.inputs[0], "-{0}")), None)
            alike = all(z.shape[-1:] == halves.shape[-1:] for z in (x, cos, sin))
            if alike and _is_half(negated, x, 1) and _is_half(halves.inputs[1], x, 0):
                x, cos, sin = (
                    ops.reshape(z, (*z.shape[:-1], 2, z.shape[-1] // 2)) for z in (x, cos, sin)
                )
                formula = "{0} * {1} + where({5}, {3}, -{4}) * {2}"
                parts = (ops.part(x, -2, index, 1) for index in range(2))
                split = ops.compute(formula, x, cos, sin, *parts, np.array([[False], [True]]))
                return ops.reshape(split, y.shape)
    return None


def share_softmaxes(outputs: Sequence[Value]) -> None:
    """Undoes attention whose weights are needed anyway, as they are where a model outputs them."""
    for y in list(all_values(outputs, needed := set[Value]())):
        if y.unfused and y.unfused[0] in needed:
            Edit(y).become(y.unfused[1])


def recognise(y: Value) -> Value:
    rules = (_gelu, _silu, _norm, _group_norm, _affine, _attention, _rotation)
    for rule in rules if y.op and y.is_float else ():
        if (found := rule(y)) and (found.shape, found.dtype) == (y.shape, y.dtype):
            return found
    return y
