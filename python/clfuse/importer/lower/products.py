"""Operators that become `matmul`, and the determinant."""

import itertools
from collections import Counter
from collections.abc import Sequence

import numpy as np

from clfuse.importer import ops
from clfuse.importer.errors import Unsupported
from clfuse.importer.lower import blocks, indexing
from clfuse.importer.node import Node, lowers
from clfuse.importer.ops import compute
from clfuse.importer.sizes import Dim, product
from clfuse.importer.values import Value, constant

_MAX_DETERMINANT = 4  # The sum over permutations grows as n!, and cancels more.
_MAX_FOURIER = 4096  # The transform is a product with a matrix of this size squared.


@lowers("MatMul")
def matmul(node: Node) -> Value:
    return multiply(node[0], node[1])


def multiply(a: Value, b: Value) -> Value:
    """As in NumPy."""
    y = blocks.matmul(
        ops.unsqueeze(a, 0) if a.rank == 1 else a, ops.unsqueeze(b, 1) if b.rank == 1 else b
    )
    rows, columns = y.shape[-2:-1] if a.rank > 1 else (), y.shape[-1:] if b.rank > 1 else ()
    return ops.reshape(y, y.shape[:-2] + rows + columns)


@lowers("Gemm")
def gemm(node: Node) -> Value:
    y = blocks.matmul(node[0], node[1], bool(node.attr("transA")), bool(node.attr("transB")))
    alpha, beta, _ = node.attr("alpha", 1), node.attr("beta", 1), node.attr("broadcast")
    if alpha != 1:
        y = compute("{0} * {1}", y, alpha)
    if not node.optional(2) or beta == 0:
        return y
    return (
        ops.wrapping("{0} + {1}", y, node[2])
        if beta == 1
        else compute("{0} + {1} * {2}", y, node[2], beta)
    )


# An operand of Einsum, with a letter for each axis. Digits stand for the axes of an ellipsis.
Term = tuple[Value, str]


def _spelt_out(letters: str, rank: int) -> str:
    hidden = rank - len(letters.replace("...", ""))
    return letters.replace("...", "".join(map(str, reversed(range(hidden)))))


def _keep_only(term: Term, wanted: str) -> Term:
    """Takes the diagonal of repeated letters, and sums over those that are not wanted."""
    x, letters = term
    if len(distinct := "".join(dict.fromkeys(letters))) < len(letters):
        numbers = [distinct.index(letter) for letter in letters]
        places = np.arange(int(x.size)).reshape(x.fixed_shape)
        x = indexing.take(x, np.einsum(places, numbers, list(range(len(distinct)))))
    x = ops.reduce("sum", x, (axis for axis, letter in enumerate(distinct) if letter not in wanted))
    return x, "".join(letter for letter in distinct if letter in wanted)


def _grouped(term: Term, groups: Sequence[Sequence[str]], sizes: dict[str, Dim]) -> Value:
    """The term with one axis for each group of letters."""
    x, letters = term
    order = [letter for group in groups for letter in group]
    x = ops.expand(ops.transpose(x, map(letters.index, order)), [sizes[c] for c in order])
    return ops.reshape(x, (product(sizes[letter] for letter in group) for group in groups))


def _contract(a: Term, b: Term, wanted: str) -> Term:
    a, b = _keep_only(a, wanted + b[1]), _keep_only(b, wanted + a[1])
    sizes = dict(zip(a[1], a[0].shape, strict=True))
    sizes |= {c: n for c, n in zip(b[1], b[0].shape, strict=True) if sizes.get(c, 1) == 1}
    batch = [c for c in a[1] if c in b[1] and c in wanted]
    summed = [c for c in a[1] if c not in wanted]
    rows, columns = [c for c in a[1] if c not in b[1]], [c for c in b[1] if c not in a[1]]
    left, right = (
        _grouped(a, (batch, rows, summed), sizes),
        _grouped(b, (batch, summed, columns), sizes),
    )
    letters = "".join(batch + rows + columns)
    return ops.reshape(ops.matmul(left, right), (sizes[c] for c in letters)), letters


@lowers("Einsum")
def einsum(node: Node) -> Value:
    left, arrow, right = node.attr("equation").replace(" ", "").partition("->")
    pairs = zip(node.operands, left.split(","), strict=True)
    result, *rest = terms = [(x, _spelt_out(letters, x.rank)) for x, letters in pairs]
    counts = Counter("".join(letters for _, letters in terms))
    if not arrow:
        right = "..." + "".join(sorted(c for c, n in counts.items() if n == 1 and c.isalpha()))
    right = right.replace("...", "".join(sorted(filter(str.isdigit, counts), reverse=True)))
    for index, term in enumerate(rest):
        result = _contract(result, term, right + "".join(t[1] for t in rest[index + 1 :]))
    x, letters = _keep_only(result, right)
    return ops.transpose(x, map(letters.index, right))


@lowers("Det", wide=True)
def determinant(node: Node) -> Value:
    x, n = node[0], int(node[0].shape[-1])
    if n > _MAX_DETERMINANT:
        raise Unsupported(f"the matrix has {n} rows, and the limit is {_MAX_DETERMINANT}")
    orders = np.array(list(itertools.permutations(range(n))))
    factors = ops.gather(ops.reshape(x, (-1, n * n)), constant(orders + n * np.arange(n)), 1)
    signs = np.linalg.det(np.eye(n)[orders])[:, None]
    terms = compute("{0} * {1}", ops.product(factors, 2), signs)
    return ops.reshape(ops.reduce("sum", terms, [1, 2]), x.shape[:-2])


def _fourier(x: Value, length: int, one_sided: bool, inverse: bool = False) -> Value:
    """Of x as [..., samples, 1 or 2], cut or padded to `length`. Gives [..., frequencies, 2]."""
    if length > _MAX_FOURIER:
        raise Unsupported(f"the transform has {length} points, and the limit is {_MAX_FOURIER}")
    if inverse and one_sided:
        raise Unsupported("a one-sided inverse transform")
    samples, parts = min(length, int(x.shape[-2])), int(x.shape[-1])
    turns = np.outer(np.arange(samples), np.arange(length // 2 + 1 if one_sided else length))
    roots = np.exp((2j if inverse else -2j) * np.pi * turns / length) / (length if inverse else 1)
    by_part = np.stack([roots, 1j * roots][:parts], 1)
    matrix = np.stack([by_part.real, by_part.imag], -1).reshape(samples * parts, -1)
    rows = ops.reshape(ops.part(x, -2, 0, samples), (-1, samples * parts))
    return ops.reshape(ops.matmul(rows, constant(matrix)), (*x.shape[:-2], matrix.shape[1] // 2, 2))


@lowers("DFT", constants=[1, 2], wide=True)
def dft(node: Node) -> Value:
    axis = int(np.ravel(node.setting("axis", 2, 1 if node.opset < 20 else -2))[0])
    length = int(node.array(1).item() if node.optional(1) else node[0].shape[axis])
    flags = bool(node.attr("onesided")), bool(node.attr("inverse"))
    return ops.move_axis(_fourier(ops.move_axis(node[0], axis, -2), length, *flags), -2, axis)


@lowers("STFT", constants=[1, 3], wide=True)
def stft(node: Node) -> Value:
    x, window = ops.along(node[0], 0, 3), node.optional(2)
    length = int(
        node.array(3).item() if node.optional(3) else window.size if window else x.shape[1]
    )
    step = int(node.array(1).item())
    starts = ops.unsqueeze(ops.arange((x.shape[1] - length) // step + 1), 1)
    frames = ops.gather(x, compute("{0} * {1} + {2}", starts, step, np.arange(length)), 1)
    if window:
        frames = compute("{0} * {1}", frames, ops.unsqueeze(window, 1))
    return _fourier(frames, length, bool(node.attr("onesided", 1)))
