"""For an axis of fixed size, the places that each output of a Resize reads, with their weights."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from clfuse.importer.values import Array

ROUNDINGS: dict[str, Callable[[Array], Array]] = {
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
            places = ROUNDINGS[self.rounding](sources.astype(np.float32))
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
