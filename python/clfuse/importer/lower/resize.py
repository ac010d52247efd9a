"""Resize and Upsample.

Where `upsample` reads the same places, it does the work. Otherwise each axis is a gather and a sum,
by a table if its size is fixed, and else by places that the device computes.
"""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from clfuse.importer import ops, sizes
from clfuse.importer.lower.resampling import ROUNDINGS, Method, Stretch
from clfuse.importer.node import Node, lowers
from clfuse.importer.ops import compute
from clfuse.importer.sizes import Dim
from clfuse.importer.values import FLOAT, INT, Value, constant

_TRANSFORMS = ("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners")
_TRANSFORMS_OF_TENSORFLOW = ("asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize")
# Of output {0}, by the scale {1}, from {2} elements to {3}.
_SOURCES = {
    "half_pixel": "({0} + 0.5) / {1} - 0.5",
    "half_pixel_symmetric": "({0} + 0.5) / {1} - 0.5 + {2} / 2 * (1 - {3} / ({1} * {2}))",
    "pytorch_half_pixel": "where({3} > 1, ({0} + 0.5) / {1} - 0.5, 0)",
    "align_corners": "where({3} > 1, {0} * ({2} - 1) / ({3} - 1), 0)",
    "asymmetric": "{0} / {1}",
    "tf_half_pixel_for_nn": "({0} + 0.5) / {1}",
}
_NEAREST = {
    "round_prefer_floor": "ceil({0} - 0.5)",
    "round_prefer_ceil": "floor({0} + 0.5)",
    "floor": "floor({0})",
    "ceil": "ceil({0})",
}
_CUBIC = (
    "where({0} <= 1, (({1} + 2) * {0} - ({1} + 3)) * {0} * {0} + 1,"
    " {1} * ((({0} - 5) * {0} + 8) * {0} - 4))"
)


@dataclass
class Change:
    """One axis, before and after. With no scale, that is their ratio."""

    size: Dim
    count: Dim
    scale: float | None = None
    crop: tuple[float, float] = (0, 1)

    @property
    def is_fixed(self) -> bool:
        return not sizes.names_in(self.size, self.count)

    @property
    def factor(self) -> int | None:
        """The scale, if it is whole."""
        ratio = 0 if self.size == 0 else self.count // self.size
        whole = isinstance(ratio, int) and ratio * self.size == self.count
        return int(ratio) if whole and self.scale in (None, ratio) else None

    def stretch(self) -> Stretch:
        size, count = int(self.size), int(self.count)
        exact = count if self.scale is None else np.float32(size) * np.float32(self.scale)
        return Stretch(size, count, float(exact), self.crop)


def _method(node: Node) -> Method:
    mode = node.choice("mode", "nearest", "linear", "bilinear", "cubic")
    if node.op_type == "Upsample" or node.opset < 11:
        return Method(mode, "asymmetric")
    return Method(
        mode,
        node.choice("coordinate_transformation_mode", *_TRANSFORMS, *_TRANSFORMS_OF_TENSORFLOW),
        node.choice("nearest_mode", *ROUNDINGS),
        node.attr("cubic_coeff_a", -0.75),
        bool(node.attr("exclude_outside")),
        bool(node.attr("antialias")),
    )


def _scaled(size: Dim, scale: float) -> Dim:
    """floor(size * scale) in f32. It is a formula where rounding cannot change that."""
    if not sizes.names_in(size):
        return int(np.float32(size) * np.float32(scale))
    ratio = Fraction(scale).limit_denominator(1000)
    if np.float32(float(ratio)) == scale and Fraction(scale) >= ratio * (1 - Fraction(1, 2**25)):
        return size * ratio.numerator // ratio.denominator
    product = compute("{0} * {1}", ops.cast(ops.as_value(size), FLOAT), np.array(scale, np.float32))
    return ops.count(compute("floor({0})", product, dtype=INT))


def _changes(node: Node, transform: str) -> dict[int, Change]:
    x, old = node[0], node.op_type == "Upsample" or node.opset < 11
    axes = [x.axis(axis) for axis in node.attr("axes", range(x.rank))]
    dims = [x.shape[axis] for axis in axes]
    policy = node.choice("keep_aspect_ratio_policy", "stretch", "not_larger", "not_smaller")
    if scales := node.setting("scales", 1 if old else 2):
        changes = [Change(n, _scaled(n, s), s) for n, s in zip(dims, scales, strict=True)]
    elif policy == "stretch":
        changes = [Change(*pair) for pair in zip(dims, node.dims(3), strict=True)]
    else:
        fixed = np.array([*map(int, dims)])
        scale = (min if policy == "not_larger" else max)(node.array(3) / fixed)
        changes = [Change(n, int(n * scale + 0.5), scale) for n in fixed.tolist()]
    for i, change in enumerate(changes):
        if transform == "align_corners":
            change.scale = None  # As in PyTorch and ONNX Runtime, but not ONNX's own evaluator.
        if transform == "tf_crop_and_resize":
            change.crop = float(node.array(1)[i]), float(node.array(1)[len(axes) + i])
    pairs = zip(axes, changes, strict=True)
    return {axis: c for axis, c in pairs if c.factor != 1 or c.crop != (0, 1)}


def _reads_alike(theirs: Method, ours: Method, change: Change) -> bool:
    if not change.is_fixed and change.factor is None:
        return False
    # With a whole scale, the places repeat along the axis.
    stretch = change.stretch() if change.is_fixed else Change(5, 5 * (change.factor or 0)).stretch()
    a, b = theirs.table(stretch), ours.table(Stretch(stretch.size, stretch.count, stretch.count))
    same = np.array_equal(a[0], b[0]) and np.allclose(a[1], b[1], rtol=0, atol=1e-7)
    return same and stretch.count >= stretch.size


def _as_upsample(x: Value, method: Method, changed: dict[int, Change]) -> Value | None:
    if x.rank not in (3, 4) or not x.is_float or min(changed, default=0) < 2:
        return None
    shape = [changed[axis].count if axis in changed else n for axis, n in enumerate(x.shape)]
    candidates: list[tuple[Method, dict[str, Any]]] = [
        (Method("linear", "half_pixel"), {"mode": "bilinear"}),
        (Method("linear", "align_corners"), {"mode": "bilinear", "align_corners": True}),
    ]
    if all(Change(change.size, change.count).factor for change in changed.values()):
        candidates.append((Method("nearest", "asymmetric"), {"mode": "nearest"}))
    for ours, attrs in candidates:
        if all(_reads_alike(method, ours, change) for change in changed.values()):
            return ops.op("upsample", [x], shape, size=shape[2:], **attrs)
    return None


def interpolation_taps(source: Value, cubic_a: float | None) -> tuple[Value, Value]:
    """The whole places around `source`, along its last axis, and their cubic or linear weights."""
    reach = 1 if cubic_a is None else 2
    places = compute("floor({0}) + {1}", source, np.arange(1 - reach, 1 + reach))
    distance = compute("abs({0} - {1})", source, places)
    if cubic_a is None:
        return places, compute("1 - {0}", distance)
    return places, compute(_CUBIC, distance, cubic_a)


def _computed_taps(method: Method, change: Change) -> tuple[Value, Value]:
    size, count = (ops.cast(ops.as_value(n), FLOAT) for n in (change.size, change.count))
    scale = compute("{0} / {1}", count, size) if change.scale is None else change.scale
    outputs = ops.unsqueeze(ops.cast(ops.arange(change.count), FLOAT), 1)
    source = compute(_SOURCES[method.transform], outputs, scale, size, count)
    if method.mode == "nearest":
        places = weights = compute(_NEAREST[method.rounding], source)
    else:
        cubic_a = method.cubic_a if method.mode == "cubic" else None
        places, weights = interpolation_taps(source, cubic_a)
    return compute("clamp({0}, 0, {1} - 1)", places, size, dtype=INT), weights


def _taps(method: Method, change: Change) -> tuple[Value, Value]:
    """Places and weights, as [outputs, taps]."""
    by_table = method.antialias or method.exclude_outside or method.transform not in _SOURCES
    if not change.is_fixed and not by_table:
        return _computed_taps(method, change)
    places, weights = method.table(change.stretch())
    return constant(places), constant(weights)


def _apply(x: Value, axis: int, places: Value, weights: Value) -> Value:
    if places.shape[1] == 1:
        return ops.gather(x, ops.pick(places, 1, 0), axis)
    taps = ops.gather(x, places, axis)
    weighted = compute("{0} * {1}", taps, ops.along(weights, axis, taps.rank))
    return ops.reduce("sum", weighted, [axis + 1])


@lowers("Resize", "Upsample", constants=[1, 2, 3])
def resize(node: Node) -> Value:
    x, method, outside = node[0], _method(node), node.attr("extrapolation_value", 0.0)
    crops, changed = method.transform == "tf_crop_and_resize", _changes(node, method.transform)
    if not crops and (y := _as_upsample(x, method, changed)):
        return y
    x = x if method.mode == "nearest" else ops.as_float(x)
    for axis, change in changed.items():
        if node.opset < 11:
            method.rounding = "ceil" if (change.scale or 1) < 1 else "floor"
        x = _apply(x, axis, *_taps(method, change))
    for axis, change in changed.items() if crops else ():
        sources = change.stretch().sources(method.transform)
        inside = constant((sources >= 0) & (sources <= int(change.size) - 1))
        x = compute("where({1}, {0}, {2})", x, ops.along(inside, axis, x.rank), outside)
    return ops.cast(x, node[0].dtype)
