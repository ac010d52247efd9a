"""Operators that read shapes, or move elements to places known at import."""

import math

import numpy as np

from onnx_import import ops
from onnx_import.node import Node, lowers
from onnx_import.values import BOOL, Unsupported, Value, constant, narrowed


@lowers("Identity")
def identity(node: Node) -> Value:
    return node[0]


@lowers("Dropout", constants=[1, 2])
def dropout(node: Node) -> list[Value | None]:
    node.attr("is_test")
    ratio = np.ravel(node.setting("ratio", 1, 0.5))[0]
    if node.optional(2) and node.array(2).item() and ratio:
        raise Unsupported("dropout in training mode is random")
    mask_type = BOOL if node.opset >= 10 else node[0].dtype
    return [node[0], constant(np.ones(node[0].shape), mask_type) if node.wants(1) else None]


@lowers("Shape")
def shape(node: Node) -> Value:
    return constant(np.array(node[0].shape[node.attr("start") : node.attr("end")], np.int64))


@lowers("Size")
def size(node: Node) -> Value:
    return constant(np.int64(node[0].size))


@lowers("EyeLike")
def eye_like(node: Node) -> Value:
    rows, columns = node[0].shape
    dtype = narrowed(node.attr("dtype", node[0].dtype))
    return constant(np.eye(rows, columns, node.attr("k", 0)), dtype)


@lowers("Reshape", constants=[1])
def reshape(node: Node) -> Value:
    x, keep_zero = node[0], node.attr("allowzero")
    sizes = node.setting("shape", 1)
    return ops.reshape(x, (n if n or keep_zero else x.shape[i] for i, n in enumerate(sizes)))


def as_matrix(x: Value, axis: int) -> Value:
    """The axes before `axis` become the rows."""
    return ops.reshape(x, (math.prod(x.shape[:axis]), math.prod(x.shape[axis:])))


@lowers("Flatten")
def flatten(node: Node) -> Value:
    return as_matrix(node[0], node.attr("axis", 1))


@lowers("Squeeze", constants=[1])
def squeeze(node: Node) -> Value:
    x, axes = node[0], node.setting("axes", 1)
    gone = [a for a, n in enumerate(x.shape) if n == 1] if axes is None else list(map(x.axis, axes))
    return ops.reshape(x, (n for axis, n in enumerate(x.shape) if axis not in gone))


@lowers("Unsqueeze", constants=[1])
def unsqueeze(node: Node) -> Value:
    x = node[0]
    return ops.reshape(
        x, np.expand_dims(np.broadcast_to(0, x.shape), node.setting("axes", 1)).shape
    )


@lowers("Transpose")
def transpose(node: Node) -> Value:
    return ops.transpose(node[0], node.attr("perm", reversed(range(node[0].rank))))


@lowers("Concat")
def concat(node: Node) -> Value:
    return ops.concat(node.operands, node.attr("axis", 1))


@lowers("Split", constants=[1])
def split(node: Node) -> list[Value]:
    x, axis, count = node[0], node.attr("axis", 0), node.attr("num_outputs", len(node.proto.output))
    length = x.shape[axis]
    sizes = node.setting("split", 1) or [math.ceil(length / count)] * count
    ends = np.cumsum(sizes).tolist()
    return [
        ops.part(x, axis, range(length)[end - n : end]) for n, end in zip(sizes, ends, strict=True)
    ]


@lowers("Slice", constants=[1, 2, 3, 4])
def slice_(node: Node) -> Value:
    x, starts, ends = node[0], node.setting("starts", 1), node.setting("ends", 2)
    axes = node.setting("axes", 3, range(len(starts)))
    steps = node.setting("steps", 4, [1] * len(starts))
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        # Unlike Python, ONNX takes a start before the first element as the first, going back too.
        x = ops.part(x, axis, range(x.shape[axis])[max(start, -x.shape[axis]) : end : step])
    return x


@lowers("Expand", constants=[1])
def expand(node: Node) -> Value:
    return ops.expand(node[0], node.array(1).tolist())


@lowers("Tile", constants=[1])
def tile(node: Node) -> Value:
    x = node[0]
    for axis, (length, repeats) in enumerate(zip(x.shape, node.array(1), strict=True)):
        if repeats != 1:
            x = ops.gather(x, constant(np.tile(np.arange(length), repeats)), axis)
    return x


@lowers("Pad", constants=[1, 2, 3])
def pad(node: Node) -> Value:
    x, mode = node[0], node.choice("mode", "constant", "reflect", "edge", "wrap")
    axes = [x.axis(axis) for axis in node.setting("axes", 3, range(x.rank))]
    amounts = np.zeros((2, x.rank), np.int64)
    amounts[:, axes] = np.reshape(
        node.setting("paddings" if node.opset < 2 else "pads", 1), (2, -1)
    )
    given = [*np.ravel(node.setting("value", 2, [])).tolist(), 0][0]
    if (value := float(given)) != given and not x.is_float:
        raise Unsupported(f"it pads with {given}, and a spec's attributes hold only 53 bits")
    if mode == "constant":
        return ops.pad(x, amounts.ravel().tolist(), value=value)
    x, amounts = ops.pad(x, np.minimum(amounts, 0).ravel().tolist()), np.maximum(amounts, 0)
    if mode == "edge" or (mode == "reflect" and (amounts < x.shape).all()):
        return ops.pad(x, amounts.ravel().tolist(), mode)
    for axis in np.flatnonzero(amounts.any(0)).tolist():
        picks = np.arange(x.shape[axis])
        picks = np.pad(picks, amounts[:, axis], "wrap" if mode == "wrap" else "reflect")
        x = ops.gather(x, constant(picks), axis)
    return x


@lowers("CenterCropPad", constants=[1])
def center_crop_pad(node: Node) -> Value:
    x = node[0]
    for axis, wanted in zip(node.attr("axes", range(x.rank)), node.array(1).tolist(), strict=True):
        change = wanted - x.shape[axis]
        x = ops.pad_axis(x, axis, int(change / 2), change - int(change / 2))
    return x


@lowers("DepthToSpace")
def depth_to_space(node: Node) -> Value:
    (n, _, h, w), block = node[0].shape, node.attr("blocksize")
    if node.choice("mode", "DCR", "CRD") == "DCR":
        x = ops.transpose(ops.reshape(node[0], (n, block, block, -1, h, w)), (0, 3, 4, 1, 5, 2))
    else:
        x = ops.transpose(ops.reshape(node[0], (n, -1, block, block, h, w)), (0, 1, 4, 2, 5, 3))
    return ops.reshape(x, (n, -1, h * block, w * block))


@lowers("SpaceToDepth")
def space_to_depth(node: Node) -> Value:
    (n, c, h, w), block = node[0].shape, node.attr("blocksize")
    x = ops.reshape(node[0], (n, c, h // block, block, w // block, block))
    return ops.reshape(ops.transpose(x, (0, 3, 5, 1, 2, 4)), (n, -1, h // block, w // block))


@lowers("Compress", constants=[1])
def compress(node: Node) -> Value:
    axis = node.attr("axis")
    x = ops.reshape(node[0], [-1]) if axis is None else node[0]
    return ops.gather(x, constant(np.flatnonzero(node.array(1))), axis or 0)
