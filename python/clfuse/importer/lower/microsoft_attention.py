"""ONNX Runtime's own attentions and rotary embedding, as language models are exported with."""

from typing import Any

from clfuse.importer import ops, sizes
from clfuse.importer.errors import Unsupported
from clfuse.importer.lower import blocks
from clfuse.importer.node import Node, lowers
from clfuse.importer.ops import compute
from clfuse.importer.values import BOOL, FLOAT, INT, Value


def _refuse(node: Node, inputs: dict[int, str], **defaults: int) -> None:
    for index, name in inputs.items():
        if node.optional(index):
            raise Unsupported(f"its input {name} is not supported")
    for name, default in defaults.items():
        if node.attr(name, default) != default:
            raise Unsupported(f"the attribute {name} is not supported")


def _heads(x: Value, count: int) -> Value:
    """[batch, length, count x depth] as [batch, count, length, depth]."""
    return ops.move_axis(ops.reshape(x, (*x.shape[:2], count, x.shape[2] // count)), 2, 1)


def _attend(node: Node, q: Value, k: Value, v: Value, *more: Value | None, **attrs: Any) -> Value:
    if scale := node.attr("scale"):
        attrs["scale"] = scale
    y = ops.op("attention", [q, k, v, *filter(None, more)], (*q.shape[:3], v.shape[3]), **attrs)
    return ops.merged(ops.move_axis(y, 1, 2), ([0], [1], [2, 3]))


def _added_mask(node: Node, mask: Value | None, bias: Value | None, k: Value) -> Value | None:
    """For the scores. A mask of one axis has each sequence's end, and perhaps its start."""
    hidden, batch = node.attr("mask_filter_value", -10000.0), k.shape[0]
    if not mask:
        return bias
    if mask.rank == 1:
        bounds, places = ops.reshape(mask, (-1, batch, 1)), ops.arange(k.shape[2])
        if bounds.shape[0] not in (1, 2):
            raise Unsupported(f"a mask of shape {list(mask.shape)}")
        start = ops.pick(bounds, 0, 1) if bounds.shape[0] == 2 else 0
        mask = compute("{0} < {1} && {0} >= {2}", places, ops.pick(bounds, 0, 0), start, dtype=BOOL)
    if mask.rank > 3:
        raise Unsupported(f"a mask of rank {mask.rank}")
    mask = ops.reshape(mask, (mask.shape[0], *[1] * (4 - mask.rank), *mask.shape[1:]))
    return compute("where({0} > 0, 0, {1}) + {2}", mask, hidden, bias or 0, dtype=FLOAT)


def _causal(node: Node) -> dict[str, str]:
    return {"causal": "end"} if node.attr("unidirectional") else {}


@lowers("com.microsoft.Attention")
def packed_attention(node: Node) -> list[Value]:
    _refuse(node, {6: "past_sequence_length"})
    x = blocks.matmul(node[0], node[1])
    x = compute("{0} + {1}", x, node[2]) if node.optional(2) else x
    return of_projections(node, x, node.optional(3), node.optional(4), node.optional(5))


def of_projections(
    node: Node, x: Value, mask: Value | None, past: Value | None, bias: Value | None
) -> list[Value]:
    """x holds the queries, the keys and the values side by side."""
    _refuse(node, {}, do_rotary=0, past_present_share_buffer=0)
    node.attr("rotary_embedding_dim")
    widths, count = node.attr("qkv_hidden_sizes", [x.shape[2] // 3] * 3), node.attr("num_heads")
    q, k, v = (_heads(ops.part(x, 2, sum(widths[:i]), widths[i]), count) for i in range(3))
    if past:
        k, v = (ops.concat([ops.pick(past, 0, i), new], 2) for i, new in enumerate((k, v)))
    mask = _added_mask(node, mask, bias, k)
    y = _attend(node, q, k, v, mask, **_causal(node))
    return [y, ops.stack([k, v], 0)] if node.wants(1) else [y]


@lowers("com.microsoft.MultiHeadAttention")
def multi_head_attention(node: Node) -> list[Value]:
    _refuse(node, {8: "past_sequence_length", 9: "cache_indirection"})
    if node[0].rank != 3 or not node.optional(2):
        raise Unsupported("queries, keys or values that are packed together")
    operands, start = [], 0 * node[0].shape[2]
    for x in node[0], node[1], node[2]:
        if x.rank == 3 and node.optional(3):
            x = compute("{0} + {1}", x, ops.part(node[3], 0, start, x.shape[2]))
        start += x.shape[-1]
        operands.append(_heads(x, node.attr("num_heads")) if x.rank == 3 else x)
    q, k, v = operands
    if node.optional(6):
        k, v = ops.concat([node[6], k], 2), ops.concat([node[7], v], 2)
    mask = _added_mask(node, node.optional(4), node.optional(5), k)
    return [_attend(node, q, k, v, mask, **_causal(node)), k, v]


def _rotated(x: Value, places: Value, cosines: Value, sines: Value, interleaved: bool) -> Value:
    """Of x as [batch, heads, length, depth], by the rows of the tables at `places`."""
    half = cosines.shape[1]
    pairs = ops.part(x, 3, 0, 2 * half)
    axis, shape = (4, (half, 2)) if interleaved else (3, (2, half))
    pairs = ops.reshape(pairs, (*x.shape[:3], *shape))
    rows = (ops.unsqueeze(ops.gather(table, places, 0), 1) for table in (cosines, sines))
    cos, sin = (ops.unsqueeze(row, axis) for row in rows)
    a, b = (ops.part(pairs, axis, index, 1) for index in range(2))
    formula = "where({4} == 0, {0} * {2} - {1} * {3}, {1} * {2} + {0} * {3})"
    turned = compute(formula, a, b, cos, sin, ops.positions(pairs, axis))
    rest = ops.part(x, 3, 2 * half, x.shape[3] - 2 * half)
    return ops.concat([ops.reshape(turned, (*x.shape[:3], 2 * half)), rest], 3)


@lowers("com.microsoft.RotaryEmbedding")
def rotary_embedding(node: Node) -> Value:
    _refuse(node, {}, is_packed_batching=0)
    node.attr("scale")
    x, places, dims = node[0], node[1], node.attr("rotary_embedding_dim", 0)
    count = node.attr("num_heads") or int(x.shape[-1] // (2 * node[2].shape[1]))
    heads = _heads(x, count) if x.rank == 3 else x
    if places.rank < 2:  # Only the first position.
        places = compute("{0} + {1}", ops.reshape(places, (1, 1)), ops.arange(heads.shape[2]))
    cosines, sines = (ops.part(node[i], 1, 0, dims // 2) if dims else node[i] for i in (2, 3))
    y = _rotated(heads, places, cosines, sines, node.attr("interleaved"))
    return ops.reshape(ops.move_axis(y, 1, 2), x.shape) if x.rank == 3 else y


def _appended(past: Value | None, new: Value, places: Value, capacity: sizes.Dim) -> Value:
    """The cache, grown to that capacity, with each sequence's new rows at its places."""
    if not past:
        return ops.pad_axis(new, 2, 0, capacity - new.shape[2])
    is_old = compute("{0} < {1}", ops.arange(capacity), ops.part(places, 1, 0, 1), dtype=BOOL)
    grown = ops.pad_axis(past, 2, 0, capacity - past.shape[2])
    cache = compute("where({1}, {0}, 0)", grown, ops.reshape(is_old, (-1, 1, capacity, 1)))
    lists = ops.reshape(ops.arange(new.shape[0] * new.shape[1]), (*new.shape[:2], 1))
    rows = compute("{0} * {1} + {2}", lists, capacity, ops.unsqueeze(places, 1))
    flat = ops.merged(cache, ([0, 1, 2], [3]))
    return ops.reshape(ops.op("scatter", [flat, rows, new], flat.shape), cache.shape)


@lowers("com.microsoft.GroupQueryAttention")
def group_query_attention(node: Node) -> list[Value]:
    _refuse(node, {11: "head_sink", 12: "k_scale", 13: "v_scale"}, qk_output=0)
    if node.attr("smooth_softmax", 0) > 0:
        raise Unsupported("the attribute smooth_softmax is not supported")
    count, key_count = node.attr("num_heads"), node.attr("kv_num_heads")
    if node.optional(1):
        q, k, v = _heads(node[0], count), _heads(node[1], key_count), _heads(node[2], key_count)
    else:
        packed = _heads(node[0], count + 2 * key_count)
        spans = (0, count), (count, key_count), (count + key_count, key_count)
        q, k, v = (ops.part(packed, 1, *span) for span in spans)
    length, total, past = q.shape[2], ops.count(node[6]), node.optional(3)
    lengths = compute("{0} + 1", ops.reshape(node[5], (-1, 1)), dtype=INT)
    # A prompt starts at 0 and is padded at its end. Later tokens end where their sequence does.
    formula = "where({3} == {1}, 0, {0} - {1}) + {2}"
    places = compute(formula, lengths, length, ops.arange(length), total)
    interleaved = node.attr("rotary_interleaved")
    if node.attr("do_rotary"):
        q, k = (
            _rotated(x, node.optional(9) or places, node[7], node[8], interleaved) for x in (q, k)
        )
    capacity = sizes.maximum(total, past.shape[2]) if past else total
    k, v = _appended(past, k, places, capacity), _appended(node.optional(4), v, places, capacity)
    ends = compute("{0} + 1", ops.pick(places, 1, length - 1))
    attrs: dict[str, Any] = {"causal": "end"}
    if (window := node.attr("local_window_size", -1)) > 0:
        attrs["window"] = window
    if soft_cap := node.attr("softcap"):
        attrs["soft_cap"] = soft_cap
    return [_attend(node, q, k, v, node.optional(10), ends, **attrs), k, v]
