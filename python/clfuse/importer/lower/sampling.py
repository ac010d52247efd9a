"""Operators that read a picture at places that are computed at run time."""

import numpy as np

from clfuse.importer import ledger, ops, sizes
from clfuse.importer.errors import Unsupported
from clfuse.importer.lower.elementwise import ROUND_TO_EVEN
from clfuse.importer.lower.resize import interpolation_taps
from clfuse.importer.node import Node, lowers
from clfuse.importer.ops import compute
from clfuse.importer.sizes import Dim
from clfuse.importer.values import INT, Value, constant

# Whole places along one axis and their weights, both with a last axis of taps.
Taps = tuple[Value, Value]

_CUBIC_A = -0.75  # GridSample has no attribute for it.


def _taps(source: Value, mode: str) -> Taps:
    source = ops.unsqueeze(source, -1)
    if "cubic" in mode:
        return interpolation_taps(source, _CUBIC_A)
    if "linear" in mode:
        return interpolation_taps(source, None)
    return compute(ROUND_TO_EVEN, source), ops.full(source.shape, 1, source.dtype)


def _sample(x: Value, pictures: Value, rows: Taps, columns: Taps) -> Value:
    """The weighted sums, as [len(pictures), points, C]. Places outside read the nearest edge."""
    _, channels, height, width = x.shape
    row, row_weight = (ops.unsqueeze(y, -1) for y in rows)
    column, column_weight = (ops.unsqueeze(y, -2) for y in columns)
    formula = "({0} * {3} + clamp({1}, 0, {3} - 1)) * {4} + clamp({2}, 0, {4} - 1)"
    row, column = (compute("{0}", y, dtype=INT) for y in (row, column))
    places = compute(formula, ops.along(pictures, 0, 4), row, column, height, width, dtype=INT)
    pixels = ops.gather(ops.reshape(ops.move_axis(x, 1, -1), (-1, channels)), places, 0)
    weights = ops.unsqueeze(compute("{0} * {1}", row_weight, column_weight), -1)
    return ops.reduce("sum", compute("where({1} == 0, 0, {0} * {1})", pixels, weights), [2, 3])


def _grid_taps(grid: Value, size: Dim, mode: str, padding: str, align: bool) -> Taps:
    low, span = (0.0, size - 1) if align else (-0.5, size)
    places, weights = _taps(compute("{1} + ({0} + 1) * ({2} / 2)", grid, low, span), mode)
    if padding == "zeros":
        return places, compute("where(min({1}, {2} - 1 - {1}) < 0, 0, {0})", weights, places, size)
    if padding == "reflection" and ledger.current().decide(sizes.at_least(span, 1)):
        within = compute("{0} - {1} - {2} * floor(({0} - {1}) / {2})", places, low, 2 * span)
        places = compute("{1} + {2} - abs({0} - {2})", within, low, span)
    return places, weights


@lowers("GridSample", wide=True)
def grid_sample(node: Node) -> Value:
    x, align = node[0], bool(node.attr("align_corners"))
    if x.rank != 4:
        raise Unsupported(f"x has rank {x.rank}, not 4")
    mode = node.choice("mode", "bilinear", "linear", "nearest", "bicubic", "cubic")
    padding = node.choice("padding_mode", "zeros", "border", "reflection")
    grid = ops.reshape(node[1], (x.shape[0], -1, 2))
    rows = _grid_taps(ops.pick(grid, 2, 1), x.shape[2], mode, padding, align)
    columns = _grid_taps(ops.pick(grid, 2, 0), x.shape[3], mode, padding, align)
    samples = _sample(x, ops.arange(x.shape[0]), rows, columns)
    return ops.reshape(ops.move_axis(samples, 2, 1), x.shape[:2] + node[1].shape[1:3])


@lowers("RoiAlign", wide=True)
def roi_align(node: Node) -> Value:
    x, ratio = node[0], node.attr("sampling_ratio", 0)
    node.choice("mode", "avg")
    if ratio <= 0:
        raise Unsupported("with no sampling_ratio, the number of samples depends on the boxes")
    transform = node.choice("coordinate_transformation_mode", "half_pixel", "output_half_pixel")
    centred = node.opset >= 16 and transform == "half_pixel"
    boxes = compute("{0} * {1} - {2}", node[1], node.attr("spatial_scale", 1.0), 0.5 * centred)
    height, width = node.attr("output_height", 1), node.attr("output_width", 1)
    cell_y, cell_x, step_y, step_x = np.indices((height, width, ratio, ratio)).reshape(4, -1)

    def taps(corner: int, size: Dim, shares: Value) -> Taps:
        start, end = (ops.part(boxes, 1, i, 1) for i in (corner, corner + 2))
        extent = "({1} - {0})" if centred else "max({1} - {0}, 1)"
        source = compute("{0} + {2} * " + extent, start, end, shares)
        places, weights = _taps(source, "linear")
        formula = "where(min({1} + 1, {2} - {1}) < 0, 0, {0})"
        return places, compute(formula, weights, ops.unsqueeze(source, -1), size)

    rows = taps(1, x.shape[2], constant((cell_y + (step_y + 0.5) / ratio) / height))
    columns = taps(0, x.shape[3], constant((cell_x + (step_x + 0.5) / ratio) / width))
    cells = ops.reshape(
        _sample(x, node[2], rows, columns), (-1, height, width, ratio**2, x.shape[1])
    )
    return ops.move_axis(ops.reduce("mean", cells, [3]), 3, 1)
