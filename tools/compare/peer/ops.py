"""Every op but `map`, as the call that a PyTorch user would write.

A function here takes the op and sample operands, and returns the function that a step calls.
Where the op-spec goes beyond PyTorch, the slower general form is used only if the sample needs it.
"""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from peer import windows
from peer.spec import Json
from peer.trace import Call


def matmul(op: Json, *_: Tensor) -> Call:
    trans_a, trans_b = op.get("trans_a", False), op.get("trans_b", False)
    if not trans_a and not trans_b:
        return torch.matmul
    return lambda a, b: torch.matmul(a.mT if trans_a else a, b.mT if trans_b else b)


def linear(op: Json, *_: Tensor) -> Call:
    """A matmul by a matrix, with a bias."""
    trans_a, trans_b = op.get("trans_a", False), op.get("trans_b", False)
    if not trans_a and trans_b:
        return F.linear
    return lambda a, b, bias: F.linear(a.mT if trans_a else a, b if trans_b else b.mT, bias)


def reduce(op: Json, x: Tensor) -> Call:
    axes = windows.per_axis(op["axes"], 1) if "axes" in op else list(range(x.dim()))
    kind, keep = op.get("kind", "sum"), bool(op.get("keep", False))
    if kind == "argmax":
        return lambda x: torch.argmax(x, axes[0], keep)
    if not axes:
        return torch.clone
    if kind in ("max", "min") and x.numel() == 0:
        return lambda x: torch.sum(x, axes, keep) + (-math.inf if kind == "max" else math.inf)
    function = {"sum": torch.sum, "mean": torch.mean, "max": torch.amax, "min": torch.amin}[kind]
    return lambda x: function(x, axes, keep)


def softmax(op: Json, x: Tensor) -> Call:
    axis = int(op.get("axis", -1))
    if x.isneginf().all(axis).any():
        return lambda x: torch.softmax(x, axis).masked_fill(x.isneginf().all(axis, True), 0.0)
    return lambda x: torch.softmax(x, axis)


def log_softmax(op: Json, _: Tensor) -> Call:
    axis = int(op.get("axis", -1))
    return lambda x: torch.log_softmax(x, axis)


def softmax_grad(op: Json, *_: Tensor) -> Call:
    axis = int(op.get("axis", -1))
    return lambda dy, y: torch.ops.aten._softmax_backward_data(dy, y, axis, y.dtype)


def layer_norm(op: Json, x: Tensor, *_: Tensor) -> Call:
    shape, eps = (x.shape[-1],), op.get("eps", 1e-5)
    return lambda x, gamma=None, beta=None: F.layer_norm(x, shape, gamma, beta, eps)


def rms_norm(op: Json, x: Tensor, *_: Tensor) -> Call:
    shape, eps = (x.shape[-1],), op.get("eps", 1e-5)
    return lambda x, gamma=None: F.rms_norm(x, shape, gamma, eps)


def group_norm(op: Json, *_: Tensor) -> Call:
    groups, eps = int(op["groups"]), op.get("eps", 1e-5)
    return lambda x, gamma=None, beta=None: torch.group_norm(x, groups, gamma, beta, eps)


def _norm_grad(norm: Callable[..., Call]) -> Callable[..., Call]:
    def build(op: Json, _: Tensor, x: Tensor, gamma: Tensor) -> Call:
        backward, beta = windows.gradient_of(norm(op, x)), torch.zeros_like(gamma)
        return lambda dy, x, gamma: backward(dy, x, gamma, beta)

    return build


def attention(op: Json, q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None = None) -> Call:
    operands = [q, k, v] if mask is None else [q, k, v, mask]
    leading = tuple(torch.broadcast_shapes(*(x.shape[:-2] for x in operands)))
    lifted = (1,) * (2 - len(leading)) + leading  # The fused kernels want four axes.
    queries, keys, scale = q.shape[-2], k.shape[-2], op.get("scale")
    shift = keys - queries if op.get("causal") == "end" else 0
    causal = bool(op.get("causal")) and shift < keys - 1
    triangle = None
    if causal and (shift != 0 or mask is not None):
        causal, triangle = False, q.new_full((queries, keys), -math.inf).triu(shift + 1)

    def prepare(x: Tensor) -> Tensor:
        x = x if x.stride(-1) == 1 else x.contiguous()  # Or the fused kernels are passed over.
        return x if x.shape[:-2] == lifted else x.expand(*lifted, -1, -1)

    def attend(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None = None) -> Tensor:
        if triangle is not None:
            if mask is not None and mask.dtype == torch.bool:
                mask = mask & (triangle == 0)
            else:
                mask = triangle if mask is None else mask + triangle
        if mask is not None:
            mask = mask.expand(*lifted, queries, keys)
        y = F.scaled_dot_product_attention(
            prepare(q), prepare(k), prepare(v), mask, is_causal=causal, scale=scale
        )
        return y if leading == lifted else y.reshape(*leading, *y.shape[-2:])

    return attend


def reshape(op: Json, _: Tensor) -> Call:
    shape = [int(n) for n in op["shape"]]
    return lambda x: x.reshape(shape)


def transpose(op: Json, _: Tensor) -> Call:
    perm = [int(n) for n in op["perm"]]
    return lambda x: x.permute(perm)


def slice_(op: Json, x: Tensor) -> Call:
    axis = int(op.get("axis", 0)) % x.dim()
    part = slice(*(int(op[key]) if key in op else None for key in ("start", "stop", "step")))
    index = (slice(None),) * axis + (part,)
    return lambda x: x[index]


def concat(op: Json, first: Tensor, *_: Tensor) -> Call:
    axis = int(op.get("axis", 0))
    if op.get("interleaved"):
        axis %= first.dim()
        return lambda *parts: torch.stack(parts, axis + 1).flatten(axis, axis + 1)
    return lambda *parts: torch.cat(parts, axis)


def pad(op: Json, x: Tensor) -> Call:
    amounts, rank, mode = [int(n) for n in op["pad"]], x.dim(), op.get("mode", "constant")
    pads, value = windows.torch_pads(amounts[:rank], amounts[rank:]), float(op.get("value", 0))
    if mode == "constant":
        return lambda x: F.pad(x, pads, value=value)
    reflects = all(0 <= n < x.shape[axis % rank] for axis, n in enumerate(amounts))
    if rank in (3, 4) and not any(pads[-4:]) and (mode == "edge" or reflects):
        spatial, torch_mode = pads[:-4], "replicate" if mode == "edge" else mode
        return lambda x: F.pad(x, spatial, torch_mode)
    picks = []
    for axis, size in enumerate(x.shape):
        index = torch.arange(-amounts[axis], size + amounts[rank + axis], device=x.device)
        if mode == "reflect" and size > 1:
            index = size - 1 - (index % (2 * size - 2) - (size - 1)).abs()
        if amounts[axis] or amounts[rank + axis]:
            picks.append((axis, index.clamp(0, size - 1)))

    def pick(x: Tensor) -> Tensor:
        for axis, index in picks:
            x = x.index_select(axis, index)
        return x

    return pick


def gather(op: Json, x: Tensor, indices: Tensor) -> Call:
    axis = int(op.get("axis", 0)) % x.dim()
    size, before, after = x.shape[axis], (slice(None),) * axis, (None,) * (x.dim() - axis - 1)
    if ((indices >= -size) & (indices < size)).all():
        return lambda x, indices: x[(*before, indices)]

    def checked(x: Tensor, indices: Tensor) -> Tensor:
        inside = (indices >= -size) & (indices < size)
        return torch.where(inside[(..., *after)], x[(*before, indices * inside)], math.nan)

    return checked


BUILDERS: dict[str, Callable[..., Call]] = {
    "matmul": matmul,
    "conv": windows.conv,
    "conv_transpose": windows.conv_transpose,
    "conv_grad_input": windows.conv_grad_input,
    "conv_grad_weight": windows.conv_grad_weight,
    "max_pool": windows.max_pool,
    "avg_pool": windows.avg_pool,
    "max_pool_grad": windows.max_pool_grad,
    "avg_pool_grad": windows.avg_pool_grad,
    "im2col": windows.im2col,
    "col2im": windows.col2im,
    "upsample": windows.upsample,
    "reduce": reduce,
    "softmax": softmax,
    "log_softmax": log_softmax,
    "softmax_grad": softmax_grad,
    "layer_norm": layer_norm,
    "rms_norm": rms_norm,
    "group_norm": group_norm,
    "layer_norm_grad": _norm_grad(layer_norm),
    "group_norm_grad": _norm_grad(group_norm),
    "attention": attention,
    "reshape": reshape,
    "transpose": transpose,
    "slice": slice_,
    "concat": concat,
    "pad": pad,
    "gather": gather,
}
# These only move elements, so integers stay integers.
MOVERS = {"reshape", "transpose", "slice", "concat", "pad", "gather"}
