"""Resize and Upsample.

Each axis gets a table of the places that an output reads, with their weights. Where the tables
are those of `upsample`, that op does the work; otherwise each axis is a gather and a sum.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from onnx_import import ops
from onnx_import.node import Node, lowers
from onnx_import.ops import compute
from onnx_import.values import Array, Value, constant

_TRANSFORMS = ("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners")
_TRANSFORMS_OF_TENSORFLOW = ("asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize")
_ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "round_prefer_floor": lambda x: np.ceil(x - 0.5),
    "round_prefer_ceil": lambda x: np.floor(x + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}


@dataclass
class Stretch:
    """One axis, before and after."""

    size: int
    count: int
    exact_count: float  # size times the scale, before it is rounded to `count`.
    crop: tuple[float, float] = (0, 1)

    def sources(self, transform: str) -> Array:
        """The place in the input, with its fraction, of each output."""
        i, size, exact = np.arange(self.count), self.size, self.exact_count
        centres = (i + 0.5) * size / exact
        match transform:
            case "asymmetric":
                return i * size / exact
            case "align_corners":
                return i * (size - 1) / (exact - 1) if exact > 1 else i * 0.0
            case "tf_crop_and_resize":
                low, high = self.crop
                share = i / (exact - 1) if self.count > 1 else i + 0.5
                return (low + share * (high - low)) * (size - 1)
            case "tf_half_pixel_for_nn":
                return centres
            case "half_pixel_symmetric":
                return centres - 0.5 + size / 2 * (1 - self.count / exact)
            case "pytorch_half_pixel" if self.count == 1:
                return i * 0.0
        return centres - 0.5


@dataclass
class Method:
    mode: str
    transform: str
    rounding: str = "floor"
    cubic_a: float = -0.75
    exclude_outside: bool = False
    antialias: bool = False

    def table(self, axis: Stretch) -> tuple[Array, Array]:
        """Places and weights, as [outputs, taps]."""
        sources = axis.sources(self.transform)[:, None]
        if self.mode == "nearest":
            # Scales are f32, so 3 / 0.6 must count as 5 and not as a little less.
            places = _ROUNDINGS[self.rounding](sources.astype(np.float32))
            weights = np.ones(places.shape)
        else:
            shrink = min(1, axis.exact_count / axis.size) if self.antialias else 1
            reach = math.ceil((2 if self.mode == "cubic" else 1) / shrink)
            places = np.floor(sources) + np.arange(1 - reach, 1 + reach)
            weights = self._weights(np.abs(places - sources) * shrink)
            if self.exclude_outside:
                weights *= (places >= 0) & (places < axis.size)
            weights /= weights.sum(1, keepdims=True)
        return places.clip(0, axis.size - 1).astype(np.int64), weights

    def _weights(self, d: Array) -> Array:
        if self.mode != "cubic":
            return np.maximum(0, 1 - d)
        a = self.cubic_a
        near, far = ((a + 2) * d - (a + 3)) * d * d + 1, a * (((d - 5) * d + 8) * d - 4)
        return np.where(d <= 1, near, np.where(d < 2, far, 0))


def _method(node: Node) -> Method:
    mode = node.choice("mode", "nearest", "linear", "bilinear", "cubic")
    if node.op_type == "Upsample" or node.opset < 11:
        return Method(mode, "asymmetric")
    return Method(
        mode,
        node.choice("coordinate_transformation_mode", *_TRANSFORMS, *_TRANSFORMS_OF_TENSORFLOW),
        node.choice("nearest_mode", *_ROUNDINGS),
        node.attr("cubic_coeff_a", -0.75),
        bool(node.attr("exclude_outside")),
        bool(node.attr("antialias")),
    )


def _stretches(node: Node, transform: str) -> dict[int, Stretch]:
    x, old = node[0], node.op_type == "Upsample" or node.opset < 11
    axes = [x.axis(axis) for axis in node.attr("axes", range(x.rank))]
    sizes = np.array([x.shape[axis] for axis in axes])
    policy = node.choice("keep_aspect_ratio_policy", "stretch", "not_larger", "not_smaller")
    if scales := node.setting("scales", 1 if old else 2):
        exact = sizes.astype(np.float32) * np.array(scales, np.float32)
        counts = np.floor(exact)
    elif policy == "stretch":
        exact = counts = node.array(3)
    else:
        exact = sizes * (min if policy == "not_larger" else max)(node.array(3) / sizes)
        counts = np.floor(exact + 0.5)
    if transform == "align_corners":
        exact = counts  # As in PyTorch and ONNX Runtime. ONNX's own evaluator keeps the fraction.
    stretches = {}
    for i, axis in enumerate(axes):
        stretches[axis] = Stretch(int(sizes[i]), int(counts[i]), float(exact[i]))
        if transform == "tf_crop_and_resize":
            stretches[axis].crop = float(node.array(1)[i]), float(node.array(1)[len(axes) + i])
    return stretches


def _same_table(a: tuple[Array, Array], b: tuple[Array, Array]) -> bool:
    return np.array_equal(a[0], b[0]) and np.allclose(a[1], b[1], rtol=0, atol=1e-7)


def _as_upsample(x: Value, method: Method, changed: dict[int, Stretch]) -> Value | None:
    if x.rank not in (3, 4) or not x.is_float or min(changed, default=0) < 2:
        return None
    shape = [changed[axis].count if axis in changed else n for axis, n in enumerate(x.shape)]
    if any(axis.count < axis.size for axis in changed.values()):
        return None
    candidates: list[tuple[Method, dict[str, Any]]] = [
        (Method("linear", "half_pixel"), {"mode": "bilinear"}),
        (Method("linear", "align_corners"), {"mode": "bilinear", "align_corners": True}),
    ]
    if all(axis.count % axis.size == 0 for axis in changed.values()):
        candidates.append((Method("nearest", "asymmetric"), {"mode": "nearest"}))
    for ours, attrs in candidates:
        if all(
            _same_table(method.table(axis), ours.table(Stretch(axis.size, axis.count, axis.count)))
            for axis in changed.values()
        ):
            return ops.op("upsample", [x], shape, size=shape[2:], **attrs)
    return None


def _apply(x: Value, axis: int, places: Array, weights: Array) -> Value:
    if places.shape[1] == 1:
        return ops.gather(x, constant(places[:, 0]), axis)
    taps = ops.gather(x, constant(places), axis)
    weighted = compute("{0} * {1}", taps, ops.along(constant(weights), axis, taps.rank))
    return ops.reduce("sum", weighted, [axis + 1])


@lowers("Resize", "Upsample", constants=[1, 2, 3])
def resize(node: Node) -> Value:
    x, method, outside = node[0], _method(node), node.attr("extrapolation_value", 0.0)
    crops = method.transform == "tf_crop_and_resize"
    changed = {
        index: axis
        for index, axis in _stretches(node, method.transform).items()
        if axis != Stretch(axis.size, axis.size, axis.size)
    }
    if not crops and (y := _as_upsample(x, method, changed)):
        return y
    x = x if method.mode == "nearest" else ops.as_float(x)
    for index, axis in changed.items():
        if node.opset < 11:
            method.rounding = "ceil" if axis.count < axis.size else "floor"
        x = _apply(x, index, *method.table(axis))
    for index, axis in changed.items() if crops else ():
        sources = axis.sources(method.transform)
        inside = ops.along(constant((sources >= 0) & (sources <= axis.size - 1)), index, x.rank)
        x = compute("where({1}, {0}, {2})", x, inside, outside)
    return ops.cast(x, node[0].dtype)
