"""Operators that read shapes, or move elements to places that follow from sizes."""

import numpy as np
from onnx import numpy_helper

from clfuse.importer import ledger, ops, shape_arithmetic, sizes
from clfuse.importer.errors import Malformed, Unsupported
from clfuse.importer.node import Node, lowers
from clfuse.importer.ops import compute
from clfuse.importer.sizes import Dim
from clfuse.importer.values import BOOL, INT, Value, constant, narrowed


@lowers("Identity")
def identity(node: Node) -> Value:
    return node[0]


@lowers("Dropout", constants=[1, 2])
def dropout(node: Node) -> list[Value | None]:
    node.attr("is_test"), node.attr("ratio")
    if node.optional(2) and node.array(2).item() and np.ravel(node.setting("ratio", 1, 0.5))[0]:
        raise Unsupported("dropout in training mode is random")
    mask_type = BOOL if node.opset >= 10 else node[0].dtype
    return [node[0], ops.full(node[0].shape, 1, mask_type) if node.wants(1) else None]


@lowers("Shape")
def shape(node: Node) -> Value:
    return ops.vector(node[0].shape[node.attr("start") : node.attr("end")])


@lowers("Size")
def size(node: Node) -> Value:
    return shape_arithmetic.tensor(node[0].size)


@lowers("ConstantOfShape", constants=[0])
def constant_of_shape(node: Node) -> Value:
    given = node.attr("value")
    filler = constant(numpy_helper.to_array(given).reshape(()) if given else np.float32(0))
    return ops.expand(filler, node.dims(0))


def _step_count(start: Dim, end: Dim, step: int) -> Dim:
    span = end - start if step > 0 else start - end
    return sizes.maximum((span + abs(step) - 1) // abs(step), 0)


def _range_length(start: Value, limit: Value, step: Value) -> Dim:
    if start.is_float:
        steps = compute("ceil({0})", compute("{0} / {1}", compute("{0} - {1}", limit, start), step))
        return ops.count(compute("max({0}, {1})", ops.cast(steps, INT), 0))
    first, last, stride = (ops.scalars(x)[0] for x in (start, limit, step))
    if (
        isinstance(stride, int)
        and stride
        and not isinstance(first, Value)
        and not isinstance(last, Value)
    ):
        return _step_count(first, last, stride)
    formula = "max(div({1} - {0} + {2} - where({2} < 0, -1, 1), {2}), 0)"
    return ops.count(compute(formula, start, limit, step, dtype=INT))


@lowers("Range", constants=[0, 1, 2])
def range_(node: Node) -> Value:
    start, limit, step = (ops.reshape(node[index], ()) for index in range(3))
    numbers = ops.arange(_range_length(start, limit, step))
    if (start.number, step.number) == (0, 1):
        return ops.cast(numbers, start.dtype)
    return compute("{0} + {1} * {2}", start, numbers, step)


@lowers("EyeLike")
def eye_like(node: Node) -> Value:
    dtype = narrowed(node.attr("dtype", node[0].dtype))
    rows, columns = ops.positions(node[0], 0), ops.positions(node[0], 1)
    if node[0].is_fixed:
        return constant(np.eye(int(rows.size), int(columns.size), node.attr("k", 0)), dtype)
    return compute("{1} - {0} == {2}", rows, columns, node.attr("k", 0), dtype=dtype)


def _read_shape(x: Value, wanted: list[Dim | Value], keep_zero: bool) -> list[Dim]:
    """Where the device has the sizes, it also works out what 0 and -1 mean."""
    for axis, n in enumerate(wanted[: 0 if keep_zero else x.rank]):
        if isinstance(n, Value):
            wanted[axis] = compute("where({0} == 0, {1}, {0})", n, x.shape[axis])
        elif n == 0:
            wanted[axis] = x.shape[axis]
    if -1 not in wanted and any(isinstance(n, Value) for n in wanted):
        factors = " * ".join(f"{{{index + 2}}}" for index in range(len(wanted)))
        formula = f"where({{0}} < 0, div({{1}}, -({factors})), {{0}})"
        wanted = [
            compute(formula, n, x.size, *wanted) if isinstance(n, Value) else n for n in wanted
        ]
    return [ops.count(n, example=1) for n in wanted]


@lowers("Reshape", constants=[1])
def reshape(node: Node) -> Value:
    wanted = list(node.scalars("shape", 1))
    return ops.reshape(node[0], _read_shape(node[0], wanted, node.attr("allowzero")))


def as_matrix(x: Value, axis: int) -> Value:
    """The axes before `axis` become the rows."""
    return ops.reshape(x, (sizes.product(x.shape[:axis]), sizes.product(x.shape[axis:])))


@lowers("Flatten")
def flatten(node: Node) -> Value:
    return as_matrix(node[0], node.attr("axis", 1))


@lowers("Squeeze", constants=[1])
def squeeze(node: Node) -> Value:
    x, axes, book = node[0], node.setting("axes", 1), ledger.current()
    if axes is None:
        axes = [axis for axis, n in enumerate(x.shape) if book.decide(sizes.equal(n, 1))]
    gone = list(map(x.axis, axes))
    if not all(ledger.same(x.shape[axis], 1) for axis in gone):
        raise Malformed(f"cannot squeeze the axes {gone} of {list(x.shape)}")
    return ops.reshape(x, (n for axis, n in enumerate(x.shape) if axis not in gone))


@lowers("Unsqueeze", constants=[1])
def unsqueeze(node: Node) -> Value:
    marks = np.expand_dims(np.empty((0,) * node[0].rank), node.setting("axes", 1)).shape
    kept = iter(node[0].shape)
    return ops.reshape(node[0], [1 if is_new else next(kept) for is_new in marks])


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
    if widths := node.dims(1, "split"):
        if not ledger.same(sum(widths), length):
            raise Malformed(f"parts of {widths} do not make up an axis of {length}")
    elif node.opset < 18 and ledger.same(length // count * count, length):
        widths = [length // count] * count
    else:
        ends = [sizes.minimum((length + count - 1) // count * i, length) for i in range(count)]
        widths = [end - start for start, end in zip(ends, [*ends[1:], length], strict=True)]
    return [ops.part(x, axis, sum(widths[:index]), width) for index, width in enumerate(widths)]


def _bound(given: Dim | Value, size: Dim, low: int, high: Dim, example: int) -> Dim:
    """A start or an end, counted from the front and clamped."""
    if isinstance(given, Value):
        formula = "min(max(where({0} < 0, {0} + {1}, {0}), {2}), {3}) - {2}"
        return ops.count(compute(formula, given, size, low, high, dtype=INT), example) + low
    if isinstance(given, int) and abs(given) > sizes.LARGEST:
        return high if given > 0 else sizes.minimum(low, high)
    from_end = sizes.maximum(given + size, low)
    return sizes.minimum(sizes.choose(sizes.at_least(given, 0), given, from_end), high)


@lowers("Slice", constants=[1, 2, 3, 4])
def slice_(node: Node) -> Value:
    x, starts, ends = node[0], node.scalars("starts", 1), node.scalars("ends", 2)
    axes = node.setting("axes", 3, range(len(starts)))
    steps = node.setting("steps", 4, [1] * len(starts))
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        size = x.shape[x.axis(axis)]
        all_of_it = ledger.current().example(size)
        if step > 0:
            first, last = _bound(start, size, 0, size, 0), _bound(end, size, 0, size, all_of_it)
        else:
            first = _bound(start, size, 0, size - 1, max(all_of_it - 1, 0))
            last = _bound(end, size, -1, size - 1, 0)
        x = ops.part(x, axis, first, _step_count(first, last, step), step)
    return x


@lowers("Expand", constants=[1])
def expand(node: Node) -> Value:
    return ops.expand(node[0], node.dims(1))


def _cycled(x: Value, axis: int, count: Dim, start: Dim = 0) -> Value:
    """So many elements, going round the axis from `start`."""
    if not sizes.names_in(count, start, x.shape[axis]):
        return ops.gather(
            x, constant((np.arange(int(count)) + int(start)) % int(x.shape[axis])), axis
        )
    places = compute("mod({0} + {1}, {2})", ops.arange(count), start, x.shape[axis])
    return ops.gather(x, places, axis)


@lowers("Tile", constants=[1])
def tile(node: Node) -> Value:
    x = node[0]
    for axis, (length, repeats) in enumerate(zip(x.shape, node.dims(1), strict=True)):
        if length == 1:
            x = ops.expand(x, ops.resized(x, axis, repeats))
        elif repeats != 1:
            x = _cycled(x, axis, length * repeats)
    return x


def _mirrored(x: Value, axis: int, before: Dim, after: Dim) -> Value:
    last = x.shape[axis] - 1
    formula = "{2} - abs(mod({0} - {1}, 2 * {2}) - {2})"
    return ops.gather(
        x, compute(formula, ops.arange(last + 1 + before + after), before, last), axis
    )


@lowers("Pad", constants=[1, 2, 3])
def pad(node: Node) -> Value:
    x, mode = node[0], node.choice("mode", "constant", "reflect", "edge", "wrap")
    axes = [x.axis(axis) for axis in node.setting("axes", 3, range(x.rank))]
    amounts: list[Dim] = [0] * (2 * x.rank)
    given = node.scalars("paddings" if node.opset < 2 else "pads", 1)
    for place, n in zip([*axes, *(x.rank + axis for axis in axes)], given, strict=True):
        amounts[place] = ops.signed_count(n)
    if mode == "constant" and node.optional(2) and node[2].array is None:
        inside = ops.pad(ops.full(x.shape, 1, BOOL), amounts)
        return compute(
            "where({1}, {0}, {2})", ops.pad(x, amounts), inside, ops.reshape(node[2], ())
        )
    filler = [*np.ravel(node.setting("value", 2, [])).tolist(), 0][0]
    if (value := float(filler)) != filler and not x.is_float:
        raise Unsupported(f"it pads with {filler}, and a spec's attributes hold only 53 bits")
    if mode == "constant":
        return ops.pad(x, amounts, value=value)
    x = ops.pad(x, [sizes.minimum(n, 0) for n in amounts])
    amounts = [sizes.maximum(n, 0) for n in amounts]
    fits = (
        n == 0 or sizes.at_least(size, n + 1) == 1
        for n, size in zip(amounts, 2 * x.shape, strict=True)
    )
    if mode == "edge" or (mode == "reflect" and all(fits)):
        return ops.pad(x, amounts, mode)
    for axis, (before, after) in enumerate(zip(amounts[: x.rank], amounts[x.rank :], strict=True)):
        if (before, after) != (0, 0) and mode == "wrap":
            x = _cycled(x, axis, x.shape[axis] + before + after, -before)
        elif (before, after) != (0, 0):
            x = _mirrored(x, axis, before, after)
    return x


@lowers("CenterCropPad", constants=[1])
def center_crop_pad(node: Node) -> Value:
    x = node[0]
    for axis, wanted in zip(node.attr("axes", range(x.rank)), node.dims(1), strict=True):
        change = wanted - x.shape[axis]
        x = ops.pad_axis(x, axis, sizes.divide(change, 2), change - sizes.divide(change, 2))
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
    x = ops.transpose(x, (0, 3, 5, 1, 2, 4))
    return ops.reshape(x, (n, c * block * block, h // block, w // block))
