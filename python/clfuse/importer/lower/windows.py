"""Convolutions and pools. The library has them in one and two axes; more are built from those."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from clfuse.importer import ledger, ops, sizes
from clfuse.importer.errors import Malformed, Unsupported
from clfuse.importer.lower import indexing
from clfuse.importer.node import Node, lowers
from clfuse.importer.ops import compute
from clfuse.importer.sizes import Dim
from clfuse.importer.values import INT, Array, Value, constant


@dataclass
class Axis:
    """How a window slides along one spatial axis."""

    size: Dim
    kernel: int
    stride: int = 1
    dilation: int = 1
    begin: Dim = 0
    end: Dim = 0

    @property
    def span(self) -> int:
        return (self.kernel - 1) * self.dilation + 1

    def count(self, ceil: bool = False) -> Dim:
        room = self.size + self.begin + self.end - self.span
        ledger.current().assume(sizes.at_least(room, 0))
        if ceil:
            # The last window may not start in the trailing pad.
            last = (room + self.stride - 1) // self.stride
            can_overshoot = sizes.at_least(self.end + self.stride - 1, self.span)
            return (
                last
                + 1
                - can_overshoot * sizes.at_least(last * self.stride, self.size + self.begin)
            )
        return room // self.stride + 1

    def transposed_count(self) -> Dim:
        return (self.size - 1) * self.stride + self.span - self.begin - self.end

    def taps(self, count: Dim) -> Array:
        """The place that each tap of each window reads, which may lie outside."""
        starts = np.arange(int(count))[:, None] * self.stride - int(self.begin)
        return starts + np.arange(self.kernel) * self.dilation

    def share_padding(self, total: Dim, more_at_end: bool) -> None:
        self.begin = total // 2 if more_at_end else total - total // 2
        self.end = total - self.begin


def _stated_axes(node: Node, kernel: Any = None) -> tuple[list[Axis], str]:
    dims = node[0].shape[2:]
    ones, pads = [1] * len(dims), node.attr("pads", [0] * 2 * len(dims))
    columns = (
        node.attr("kernel_shape", kernel),
        node.attr("strides", ones),
        node.attr("dilations", ones),
    )
    rows = zip(dims, *columns, pads[: len(dims)], pads[len(dims) :], strict=True)
    auto_pad = node.choice("auto_pad", "NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID", "")
    return [Axis(*row) for row in rows], auto_pad


def _axes(node: Node, kernel: Any = None) -> list[Axis]:
    axes, auto_pad = _stated_axes(node, kernel)
    for axis in axes if auto_pad.startswith("SAME") else []:
        total = (axis.size - 1) // axis.stride * axis.stride + axis.span - axis.size
        axis.share_padding(sizes.maximum(0, total), auto_pad == "SAME_UPPER")
    return axes


def _attrs(axes: list[Axis]) -> dict[str, Any]:
    attrs: dict[str, Any] = {"stride": [axis.stride for axis in axes]}
    if any((axis.begin, axis.end) != (0, 0) for axis in axes):
        attrs["pad"] = [axis.begin for axis in axes] + [axis.end for axis in axes]
    if any(axis.dilation != 1 for axis in axes):
        attrs["dilation"] = [axis.dilation for axis in axes]
    return attrs


def _depth_into_channels(x: Value, taps: Array) -> Value:
    """[N, C, D, H, W] as [N x windows, C x taps, H, W]. Taps outside D read zero."""
    if x.rank > 5:
        raise Unsupported("convolution in more than three axes")
    depth = int(x.shape[2])
    inside = constant(np.where((taps >= 0) & (taps < depth), taps, depth))
    planes = ops.move_axis(ops.gather(ops.pad_axis(x, 2, 0, 1), inside, 2), 2, 1)
    return ops.reshape(planes, (x.shape[0] * len(taps), -1, *x.shape[3:]))


def _depth_from_batch(y: Value, batch: Dim) -> Value:
    return ops.move_axis(ops.reshape(y, (batch, -1, *y.shape[1:])), 1, 2)


def _conv(x: Value, w: Value, bias: list[Value], axes: list[Axis], groups: int) -> Value:
    if len(axes) > 2:
        planes = _depth_into_channels(x, axes[0].taps(axes[0].count()))
        w = ops.reshape(w, (w.shape[0], -1, *w.shape[3:]))
        return _depth_from_batch(_conv(planes, w, bias, axes[1:], groups), x.shape[0])
    if not ledger.same(x.shape[1], w.shape[1] * groups):
        raise Malformed(f"x has {x.shape[1]} channels, but the weights take {w.shape[1] * groups}")
    shape = (x.shape[0], w.shape[0], *(axis.count() for axis in axes))
    dtype = x.dtype if x.is_float else INT
    return ops.op("conv", [x, w, *bias], shape, **_attrs(axes), groups=groups, dtype=dtype)


@lowers("Conv")
def conv(node: Node) -> Value:
    return convolution(node, node[1])(node[0], node[1], *node.operands[2:])


def convolution(node: Node, w: Value) -> Callable[..., Value]:
    """The node's conv, as a function of x, w and perhaps a bias. Integers give i64."""
    axes, groups = _axes(node, w.fixed_shape[2:]), node.attr("group", 1)
    return lambda x, w, *bias: _conv(x, w, list(bias), axes, groups)


def _conv_transpose(x: Value, w: Value, axes: list[Axis], groups: int) -> Value:
    """Without a bias. Negative pads add zeros."""
    if len(axes) > 2:
        depth = axes[0]
        reach = np.arange(int(depth.transposed_count()))[:, None] + int(depth.begin)
        reach = reach - np.arange(depth.kernel) * depth.dilation
        planes = _depth_into_channels(x, np.where(reach % depth.stride, -1, reach // depth.stride))
        w = ops.reshape(ops.move_axis(w, 2, 1), (-1, w.shape[1], *w.shape[3:]))
        return _depth_from_batch(_conv_transpose(planes, w, axes[1:], groups), x.shape[0])
    if not ledger.same(x.shape[1], w.shape[0]):
        raise Malformed(f"x has {x.shape[1]} channels, but the weights take {w.shape[0]}")
    cropping = [
        replace(a, begin=sizes.maximum(0, a.begin), end=sizes.maximum(0, a.end)) for a in axes
    ]
    shape = (x.shape[0], w.shape[1] * groups, *(axis.transposed_count() for axis in cropping))
    y = ops.op("conv_transpose", [x, w], shape, **_attrs(cropping), groups=groups)
    before = [sizes.maximum(0, -axis.begin) for axis in axes]
    after = [sizes.maximum(0, -axis.end) for axis in axes]
    return ops.pad(y, [0, 0, *before, 0, 0, *after])


@lowers("ConvTranspose")
def conv_transpose(node: Node) -> Value:
    axes, auto_pad = _stated_axes(node, node[1].fixed_shape[2:])
    wanted = node.attr("output_shape")
    if not wanted and auto_pad.startswith("SAME"):
        wanted = [axis.size * axis.stride for axis in axes]
    for index, extra in enumerate(node.attr("output_padding", [0] * len(axes))):
        axis = axes[index]
        if wanted:
            total = (axis.size - 1) * axis.stride + axis.span + extra - wanted[index - len(axes)]
            axis.share_padding(sizes.maximum(0, total), auto_pad == "SAME_UPPER")
            axis.end += sizes.minimum(0, total)
        axis.end -= extra
    y = _conv_transpose(node[0], node[1], axes, node.attr("group", 1))
    return compute("{0} + {1}", y, ops.along(node[2], 1, y.rank)) if node.optional(2) else y


def _pool(name: str, x: Value, axes: list[Axis], ceil: bool, **attrs: Any) -> Value:
    if len(axes) <= 2:
        shape = (*x.shape[:2], *(axis.count(ceil) for axis in axes))
        kernel = [axis.kernel for axis in axes]
        return ops.op(name, [x], shape, kernel=kernel, **_attrs(axes), ceil=ceil, **attrs)
    # A box is pooled one axis after another: all the later ones, then the first.
    batch, channels, depth = x.shape[:3]
    later = _pool(name, ops.reshape(x, (batch, -1, *x.shape[3:])), axes[1:], ceil, **attrs)
    rows = ops.reshape(later, (batch, channels, depth, -1))
    first = _pool(name, rows, [axes[0], Axis(rows.shape[3], kernel=1)], ceil, **attrs)
    return ops.reshape(first, (*first.shape[:3], *later.shape[2:]))


def _window_places(x: Value, axes: list[Axis], ceil: bool) -> Array:
    """For each window, the flat places in x that it reads, or -1: [N, C, windows..., taps]."""
    places = np.arange(int(x.size)).reshape(x.fixed_shape)
    for index, axis in enumerate(axes, start=2):
        taps = axis.taps(axis.count(ceil))
        taps = np.where((taps >= 0) & (taps < int(axis.size)), taps, -1)
        places = np.insert(places, int(axis.size), -1, index).take(taps, index)
        places = np.moveaxis(places, index + 1, -1)
    return places.reshape(*places.shape[: x.rank], -1)


@lowers("MaxPool")
def max_pool(node: Node) -> list[Value]:
    x, axes, ceil = node[0], _axes(node), bool(node.attr("ceil_mode"))
    column_major = node.attr("storage_order")
    y = ops.cast(_pool("max_pool", ops.as_float(x), axes, ceil), x.dtype)
    if not node.wants(1):
        return [y]
    places = _window_places(x, axes, ceil)
    windows = indexing.take(
        ops.pad_axis(ops.reshape(ops.as_float(x), [-1]), 0, 0, 1, -math.inf), places
    )
    if column_major:
        numbers = np.arange(int(x.size)).reshape(*x.fixed_shape[:2], *x.fixed_shape[:1:-1])
        places = numbers.transpose(0, 1, *range(x.rank - 1, 1, -1)).ravel()[places]
    best = ops.reduce("argmax", windows, [-1], keep=True)
    return [y, ops.reshape(indexing.gather_elements(constant(places), best, -1), y.shape)]


@lowers("AveragePool")
def average_pool(node: Node) -> Value:
    axes, count_pad = _axes(node), bool(node.attr("count_include_pad"))
    if any(axis.dilation != 1 for axis in axes):
        raise Unsupported("an average with dilation")
    return _pool("avg_pool", node[0], axes, bool(node.attr("ceil_mode")), count_pad=count_pad)


@lowers("GlobalAveragePool", "GlobalMaxPool")
def global_pool(node: Node) -> Value:
    kind = "max" if node.op_type == "GlobalMaxPool" else "mean"
    return ops.reduce(kind, node[0], range(2, node[0].rank), keep=True)


@lowers("MaxUnpool", constants=[2])
def max_unpool(node: Node) -> Value:
    x = node[0]
    shape = (*x.shape[:2], *(axis.transposed_count() for axis in _axes(node)))
    wanted = tuple(node.dims(2)) if node.optional(2) else shape
    if wanted != shape and node.opset < 22:
        raise Unsupported("ONNX's versions disagree on what indices mean with this output_shape")
    zeros = ops.full([sizes.product(wanted)], 0, x.dtype)
    return ops.reshape(indexing.scatter(zeros, node[1], x), wanted)


@lowers("LRN", wide=True)
def local_response_norm(node: Node) -> Value:
    x, size = node[0], node.attr("size")
    squares = ops.reshape(compute("{0} * {0}", x), (x.shape[0], 1, x.shape[1], -1))
    across = Axis(x.shape[1], size, begin=(size - 1) // 2, end=size // 2)
    mean = _pool("avg_pool", squares, [across, Axis(squares.shape[3], 1)], False, count_pad=True)
    settings = node.attr("bias", 1.0), node.attr("alpha", 1e-4), node.attr("beta", 0.75)
    return compute("{0} / pow({2} + {3} * {1}, {4})", x, ops.reshape(mean, x.shape), *settings)
