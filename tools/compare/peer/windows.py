"""Ops that slide a window. See ops.py for the form of these functions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from peer.spec import Json
from peer.trace import Call


def per_axis(value: Any, axes: int) -> list[int]:
    numbers = [int(n) for n in value] if isinstance(value, list) else [int(value)]
    return numbers * axes if len(numbers) == 1 else numbers


def torch_pads(begin: Sequence[int], end: Sequence[int]) -> list[int]:
    return [n for pair in zip(reversed(begin), reversed(end), strict=True) for n in pair]


@dataclass
class Window:
    kernel: list[int]
    stride: list[int]
    dilation: list[int]
    begin: list[int]
    end: list[int]

    @staticmethod
    def of(op: Json, axes: int, kernel: Any, stride: Any = 1) -> "Window":
        pad = per_axis(op.get("pad", 0), axes)
        return Window(
            per_axis(kernel, axes),
            per_axis(op.get("stride", stride), axes),
            per_axis(op.get("dilation", 1), axes),
            pad[:axes],
            pad[-axes:],
        )

    @property
    def symmetric(self) -> bool:
        return self.begin == self.end

    @property
    def pads(self) -> list[int]:
        return torch_pads(self.begin, self.end)

    def padded(self, size: Sequence[int]) -> list[int]:
        return [sum(parts) for parts in zip(size, self.begin, self.end, strict=True)]

    def overhang(self, size: Sequence[int], ceil: bool) -> list[int]:
        """Pads that take the padded input to the end of the last window; they may be negative."""
        extra = []
        for axis, padded in enumerate(self.padded(size)):
            stride = self.stride[axis]
            room = padded - (self.kernel[axis] - 1) * self.dilation[axis] - 1
            last = (math.ceil if ceil else math.floor)(room / stride) * stride
            if ceil and last >= size[axis] + self.begin[axis]:
                last -= stride
            extra.append(last - room)
        return torch_pads([0] * len(extra), extra)


def conv(op: Json, x: Tensor, w: Tensor, *_: Tensor) -> Call:
    window = Window.of(op, x.dim() - 2, list(w.shape[2:]))
    function = F.conv1d if x.dim() == 3 else F.conv2d
    stride, dilation, groups = window.stride, window.dilation, int(op.get("groups", 1))
    begin, pads = window.begin, window.pads
    if window.symmetric:
        return lambda x, w, bias=None: function(x, w, bias, stride, begin, dilation, groups)
    return lambda x, w, bias=None: function(F.pad(x, pads), w, bias, stride, 0, dilation, groups)


def conv_transpose(op: Json, x: Tensor, w: Tensor, *_: Tensor) -> Call:
    axes = x.dim() - 2
    window = Window.of(op, axes, list(w.shape[2:]))
    function = F.conv_transpose1d if axes == 1 else F.conv_transpose2d
    stride, dilation, groups = window.stride, window.dilation, int(op.get("groups", 1))
    begin, extra = window.begin, per_axis(op.get("output_pad", 0), axes)
    if window.symmetric and all(e < s for e, s in zip(extra, stride, strict=True)):
        return lambda x, w, bias=None: function(x, w, bias, stride, begin, extra, groups, dilation)
    crop = torch_pads([-n for n in begin], [e - n for e, n in zip(extra, window.end, strict=True)])

    def cropped(x: Tensor, w: Tensor, bias: Tensor | None = None) -> Tensor:
        y = F.pad(function(x, w, None, stride, 0, 0, groups, dilation), crop)
        return y if bias is None else y + bias.reshape([-1] + [1] * axes)

    return cropped


def _conv_backward(op: Json, window: Window, dy: Tensor, shape: list[int], wanted: int) -> Call:
    """Gradient 0 or 1 of a conv, from dy and the conv's other operand.

    PyTorch wants both operands. The stand-in is dense: torch.nn.grad's would be copied each step.
    """
    channels_last = dy.dim() == 4 and dy.stride(1) == 1
    layout = torch.channels_last if channels_last else torch.contiguous_format
    unread = torch.empty(shape, dtype=dy.dtype, device=dy.device, memory_format=layout)
    zeros = [0] * len(window.kernel)
    pad = window.begin if window.symmetric else zeros
    mask = [wanted == 0, wanted == 1, False]
    rest = (None, window.stride, pad, window.dilation, False, zeros, int(op.get("groups", 1)), mask)
    backward = torch.ops.aten.convolution_backward.default
    if wanted == 0:
        return lambda dy, w: backward(dy, unread, w, *rest)[0]
    return lambda dy, x: backward(dy, x, unread, *rest)[1]


def conv_grad_input(op: Json, dy: Tensor, w: Tensor) -> Call:
    window = Window.of(op, dy.dim() - 2, list(w.shape[2:]))
    shape = per_axis(op["shape"], 1)
    if window.symmetric:
        return _conv_backward(op, window, dy, shape, 0)
    backward = _conv_backward(op, window, dy, shape[:2] + window.padded(shape[2:]), 0)
    crop = [-n for n in window.pads]
    return lambda dy, w: F.pad(backward(dy, w), crop)


def conv_grad_weight(op: Json, dy: Tensor, _: Tensor) -> Call:
    shape = per_axis(op["shape"], 1)
    window = Window.of(op, dy.dim() - 2, shape[2:])
    backward, pads = _conv_backward(op, window, dy, shape, 1), window.pads
    return backward if window.symmetric else lambda dy, x: backward(dy, F.pad(x, pads))


def _pool_window(op: Json, x: Tensor) -> tuple[Window, bool]:
    """The window, and whether PyTorch's pools take its padding."""
    window = Window.of(op, x.dim() - 2, op["kernel"], stride=op["kernel"])
    small = all(2 * n <= k for n, k in zip(window.begin, window.kernel, strict=True))
    return window, window.symmetric and small


def max_pool(op: Json, x: Tensor) -> Call:
    window, native = _pool_window(op, x)
    pool = F.max_pool1d if x.dim() == 3 else F.max_pool2d
    kernel, stride, dilation, begin = window.kernel, window.stride, window.dilation, window.begin
    ceil = bool(op.get("ceil", False))
    if native:
        return lambda x: pool(x, kernel, stride, begin, dilation, ceil)
    pads, overhang = window.pads, window.overhang(x.shape[2:], ceil)

    def padded(x: Tensor) -> Tensor:
        x = F.pad(F.pad(x, pads, value=-math.inf), overhang, value=-math.inf)
        return pool(x, kernel, stride, 0, dilation)

    return padded


def avg_pool(op: Json, x: Tensor) -> Call:
    window, native = _pool_window(op, x)
    pool = F.avg_pool1d if x.dim() == 3 else F.avg_pool2d
    kernel, stride, begin = window.kernel, window.stride, window.begin
    ceil, count_pad = bool(op.get("ceil", False)), bool(op.get("count_pad", True))
    if native:
        return lambda x: pool(x, kernel, stride, begin, ceil, count_pad)
    pads, overhang = window.pads, window.overhang(x.shape[2:], ceil)
    counted = F.pad(x.new_ones((1, 1, *x.shape[2:])), pads, value=float(count_pad))
    share = pool(F.pad(counted, overhang), kernel, stride)
    share = torch.where(share > 0, share, 1.0)
    return lambda x: pool(F.pad(F.pad(x, pads), overhang), kernel, stride) / share


def gradient_of(forward: Call) -> Call:
    return lambda dy, *operands: torch.func.vjp(forward, *operands)[1](dy)


def max_pool_grad(op: Json, _: Tensor, x: Tensor) -> Call:
    backward = gradient_of(max_pool(op, x))
    return lambda dy, x: backward(dy, x)[0]


def avg_pool_grad(op: Json, _: Tensor, x: Tensor) -> Call:
    window, native = _pool_window(op, x)
    if native and x.dim() == 4:  # This needs no forward pass.
        flags = bool(op.get("ceil", False)), bool(op.get("count_pad", True))
        rest = (window.kernel, window.stride, window.begin, *flags, None)
        return lambda dy, x: torch.ops.aten.avg_pool2d_backward(dy, x, *rest)
    backward = gradient_of(avg_pool(op, x))
    return lambda dy, x: backward(dy, x)[0]


def _fold_arguments(window: Window) -> tuple[list[int], ...]:
    """For fold and unfold, which know only two axes and symmetric pads."""
    lift = 2 - len(window.kernel)
    pad = [0] * lift + window.begin if window.symmetric else [0, 0]
    return [1] * lift + window.kernel, [1] * lift + window.dilation, pad, [1] * lift + window.stride


def im2col(op: Json, x: Tensor) -> Call:
    window = Window.of(op, x.dim() - 2, op["kernel"])
    arguments, pads = _fold_arguments(window), None if window.symmetric else window.pads

    def unfold(x: Tensor) -> Tensor:
        x = F.pad(x, pads) if pads else x
        return F.unfold(x if x.dim() == 4 else x.unsqueeze(2), *arguments)

    return unfold


def col2im(op: Json, _: Tensor) -> Call:
    size = per_axis(op["size"], 1)
    window = Window.of(op, len(size), op["kernel"])
    arguments = _fold_arguments(window)
    crop = None if window.symmetric else [-n for n in window.pads]
    folded = [1] * (2 - len(size)) + (window.padded(size) if crop else size)

    def fold(columns: Tensor) -> Tensor:
        y = F.fold(columns, folded, *arguments)
        y = y if len(size) == 2 else y.squeeze(2)
        return F.pad(y, crop) if crop else y

    return fold


def upsample(op: Json, x: Tensor) -> Call:
    axes = x.dim() - 2
    if "size" in op:
        size = per_axis(op["size"], axes)
    else:
        size = [n * s for n, s in zip(x.shape[2:], per_axis(op["scale"], axes), strict=True)]
    if op.get("mode", "nearest") == "nearest":
        return lambda x: F.interpolate(x, size)
    mode, align = "linear" if axes == 1 else "bilinear", bool(op.get("align_corners", False))
    return lambda x: F.interpolate(x, size, mode=mode, align_corners=align)
