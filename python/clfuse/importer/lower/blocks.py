"""Quantised weights, which stay small: a product reads them as the library's blocks.

Whole numbers go into blocks exactly. Scales for whole rows, and zero points that do not fit, are
applied to the product.
"""

import numpy as np

from clfuse.importer import ledger, ops
from clfuse.importer.ops import compute
from clfuse.importer.values import FLOAT, Array, Value, constant

DEQUANTISE = "{0} * ({1} - {2})"  # Of the scale, the integers and the zero point.
_SCALED = "({0} * {1})"
BLOCK = 32


def _tensor(kind: str, scales: Array, payload: list[Array]) -> Value:
    """From the scales, [rows, blocks], and the rest of each block as bytes."""
    parts = [scales.astype("<f2")[..., None].view(np.uint8), *payload]
    data = np.concatenate([part.view(np.uint8) for part in parts], -1)
    return Value((len(data), data.shape[1] * BLOCK), FLOAT, attrs={"format": kind, "blocks": data})


def _nibbles(levels: Array) -> Array:
    return (levels[..., : BLOCK // 2] & 15 | levels[..., BLOCK // 2 :] << 4).astype(
        np.uint8, order="C"
    )


def packed(levels: Array, scales: Array | float = 1.0) -> Value:
    """Rows of integers from -128 to 127, in the smallest format that holds them."""
    levels = np.pad(levels, [(0, 0), (0, -levels.shape[1] % BLOCK)]).reshape(len(levels), -1, BLOCK)
    factors = np.ascontiguousarray(np.broadcast_to(scales, levels.shape[:2]))
    reach = max(-int(levels.min()), int(levels.max()) + 1)
    if reach <= 8:
        return _tensor("q4_0", factors, [_nibbles(levels + 8)])
    if reach <= 16:
        high = np.packbits(levels >= 0, -1, bitorder="little")
        return _tensor("q5_0", factors, [np.ascontiguousarray(high), _nibbles(levels + 16)])
    return _tensor("q8_0", factors, [levels.astype(np.int8, order="C")])


def times(x: Value, rows: Value, depth: int) -> Value:
    """x by the transpose of packed rows of that depth."""
    ledger.same(x.shape[-1], depth)
    return ops.matmul(ops.pad_axis(x, -1, 0, rows.shape[1] - depth), rows, trans_b=True)


def times_levels(x: Value, rows: Array, zeros: Array) -> Value:
    """x by the transpose of rows of 8 bits, less their zero points."""
    zeros = zeros.astype(np.int16).reshape(-1, 1)
    levels, depth = rows - zeros, rows.shape[1]
    if levels.min() >= -128 and levels.max() < 128:
        return times(x, packed(levels), depth)
    shift = np.int16(128 if rows.dtype == np.uint8 else 0)
    y = times(x, packed(rows - shift), depth)
    sums = ops.reduce("sum", x, [-1], keep=True)
    return compute("{0} - {1} * {2}", y, sums, (zeros - shift).ravel().astype(np.float32))


def scaled_in_blocks(levels: Array, scales: Array, block: int, dtype: int) -> Value:
    """Rows of levels, with a scale for each block of so many."""
    depth, notes = levels.shape[1], ledger.current().notes
    scales = scales.astype(np.float32)
    if block % BLOCK or levels.dtype.kind != "i" or levels.min() < -128 or levels.max() > 127:
        notes["some weights in blocks fit none of the library's formats, and are floats"] = None
        return constant(levels * scales.repeat(block, 1)[:, :depth], dtype)
    # A block's scale is an f16, so a power of two for each row keeps it in range.
    powers = np.exp2(np.frexp(np.abs(scales).max(1, keepdims=True))[1]).astype(np.float32)
    shares = (scales / powers).repeat(block // BLOCK, 1)[:, : -(-depth // BLOCK)]
    if not np.array_equal(shares.astype(np.float16), shares):
        notes["the scales of weights in blocks are rounded to 11 bits"] = None
    return ops.part(compute(_SCALED, packed(levels, shares), powers, dtype=dtype), 1, 0, depth)


def _scaled_rows(x: Value) -> tuple[Value, ...]:
    """The blocks and the factor of each row, if `scaled_in_blocks` made x."""
    if x.op == "slice" and (x.attrs["axis"], x.attrs["start"], x.attrs["step"]) == (1, 0, 1):
        x = x.inputs[0]
    return x.inputs if x.op == "map" and x.attrs["expr"] == _SCALED else ()


def _dequantised(x: Value) -> tuple[Array, Array, Array] | None:
    """The scale, the integers and the zero point, if x is a constant that is made of them."""
    if x.op == "transpose" and (inner := _dequantised(x.inputs[0])):
        order = x.attrs["perm"]
        return inner[0].transpose(order), inner[1].transpose(order), inner[2].transpose(order)
    if x.op != "map" or x.attrs["expr"] != DEQUANTISE:
        return None
    arrays = [ops.with_rank(y, x.rank).array for y in x.inputs]
    a, b, c = arrays
    return None if a is None or b is None or c is None or b.itemsize != 1 else (a, b, c)


def matmul(a: Value, b: Value, trans_a: bool = False, trans_b: bool = False) -> Value:
    """As ops.matmul, with no second copy of the weights."""
    if b.rank == 2 and (rows := _scaled_rows(b if trans_b else ops.transpose(b, (1, 0)))):
        y = times(ops.move_axis(a, -1, -2) if trans_a else a, rows[0], int(b.shape[trans_b]))
        return compute("{0} * {1}", y, ops.reshape(rows[1], [-1]))
    if b.rank == 2 and (parts := _dequantised(b)):
        scale, levels, zero = parts if trans_b else (array.T for array in parts)
        if scale.shape[1] == zero.shape[1] == 1:
            x = ops.cast(ops.move_axis(a, -1, -2) if trans_a else a, FLOAT)
            y = times_levels(x, levels, zero)
            return compute("{0} * {1}", y, scale.ravel().astype(np.float32), dtype=a.dtype)
    if b.rank == 2 and b.array is not None and not b.array.flags.c_contiguous and not trans_b:
        return ops.matmul(a, ops.transpose(b, (1, 0)), trans_a, True)  # It may be a table as well.
    return ops.matmul(a, b, trans_a, trans_b)


def gathered(x: Value, indices: Value, axis: int) -> Value | None:
    """Rows of a quantised table, which are decoded once they are picked."""
    if axis == 0 and (rows := _scaled_rows(x)):
        y = compute("{0} * {1}", *(ops.gather(part, indices, 0) for part in rows), dtype=x.dtype)
        return ops.part(y, -1, 0, x.shape[1])
    if not (parts := _dequantised(x)):
        return None
    picked = []
    for array in parts:
        y = constant(array)
        if array.shape[axis] == 1 and array is not parts[1]:
            picked.append(ops.reshape(y, ops.resized(y, axis, *[1] * indices.rank)))
        else:
            picked.append(ops.gather(y, indices, axis))
    return compute(DEQUANTISE, *picked, dtype=x.dtype)
