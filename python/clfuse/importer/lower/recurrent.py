"""RNN, GRU and LSTM. The usual cells are one op; others are unrolled over the sequence."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from clfuse.importer import ops, sizes
from clfuse.importer.errors import Unsupported
from clfuse.importer.lower.elementwise import UNARY
from clfuse.importer.node import Node, lowers
from clfuse.importer.ops import compute
from clfuse.importer.sizes import Dim
from clfuse.importer.values import Value, constant

_ACTIVATIONS = {"RNN": ["Tanh"], "GRU": ["Sigmoid", "Tanh"], "LSTM": ["Sigmoid", "Tanh", "Tanh"]}
_MAX_HIDDEN = 2048
_WIDE = 512  # One work-group runs a sequence, so a wider layer is faster a step at a time.


def _zeros(node: Node, *shape: Dim) -> Value:
    if sizes.names_in(*shape):
        return ops.full(shape, 0, node[0].dtype)
    return constant(np.zeros(shape), node[0].dtype)


@dataclass
class Cell:
    """One direction. A step gives the next state from the input's share of the gates."""

    node: Node
    direction: int
    activations: list[str]

    def operand(self, index: int, *shape: Dim) -> Value:
        given = self.node.optional(index)
        return ops.pick(given, 0, self.direction) if given else _zeros(self.node, *shape)

    def __post_init__(self) -> None:
        self.weights, self.recurrent = self.operand(1), self.operand(2)
        self.size, width = self.recurrent.shape[1], self.recurrent.shape[0]
        biases = ops.reshape(self.operand(3, 2 * width), (2, width))
        self.bias, self.recurrent_bias = ops.pick(biases, 0, 0), ops.pick(biases, 0, 1)

    def gate(self, x: Value, index: int, axis: int = -1) -> Value:
        return ops.part(x, axis, index * self.size, self.size)

    def activate(self, which: int, formula: str, *operands: Value) -> Value:
        if clip := self.node.attr("clip"):
            formula = f"clamp({formula}, {-clip}, {clip})"
        return compute(self.activations[which], compute(formula, *operands))

    def from_state(self, h: Value) -> Value:
        return compute(
            "{0} + {1}", ops.matmul(h, self.recurrent, trans_b=True), self.recurrent_bias
        )

    def rnn(self, x: Value, state: list[Value]) -> list[Value]:
        return [self.activate(0, "{0} + {1}", x, self.from_state(state[0]))]

    def gru(self, x: Value, state: list[Value]) -> list[Value]:
        h, past = state[0], self.from_state(state[0])
        keep, reset = (
            self.activate(0, "{0} + {1}", self.gate(x, i), self.gate(past, i)) for i in (0, 1)
        )
        if self.node.attr("linear_before_reset"):
            new = self.activate(1, "{0} + {1} * {2}", self.gate(x, 2), reset, self.gate(past, 2))
        else:
            weights = self.gate(self.recurrent, 2, axis=0)
            past = ops.matmul(compute("{0} * {1}", reset, h), weights, trans_b=True)
            new = self.activate(
                1, "{0} + {1} + {2}", self.gate(x, 2), past, self.gate(self.recurrent_bias, 2)
            )
        return [compute("(1 - {0}) * {1} + {0} * {2}", keep, new, h)]

    def lstm(self, x: Value, state: list[Value]) -> list[Value]:
        gates = compute("{0} + {1}", x, self.from_state(state[0]))

        def opening(index: int, c: Value) -> Value:
            if not self.node.optional(7):
                return self.activate(0, "{0}", self.gate(gates, index))
            peephole = self.gate(self.operand(7), index)
            return self.activate(0, "{0} + {1} * {2}", self.gate(gates, index), peephole, c)

        let_in = opening(0, state[1])
        keep = (
            compute("1 - {0}", let_in) if self.node.attr("input_forget") else opening(2, state[1])
        )
        new = self.activate(1, "{0}", self.gate(gates, 3))
        c = compute("{0} * {1} + {2} * {3}", keep, state[1], let_in, new)
        return [compute("{0} * {1}", opening(1, c), compute(self.activations[2], c)), c]


def _activations(node: Node, kind: str, direction: int) -> list[str]:
    defaults = _ACTIVATIONS[kind]
    names = [name.decode() for name in node.attr("activations", [])] or defaults * 2
    for name in names:
        if name not in UNARY or UNARY[name][1]:
            raise Unsupported(f"the activation {name}")
    return [UNARY[name][0] for name in names[direction * len(defaults) :][: len(defaults)]]


def _unroll(
    cell: Cell,
    step: Callable[[Value, list[Value]], list[Value]],
    state: list[Value],
    backward: bool,
) -> list[Value]:
    """The output of every step, and the last state."""
    x = cell.node[0]
    shares = compute("{0} + {1}", ops.matmul(x, cell.weights, trans_b=True), cell.bias)
    outputs = {}
    for time in range(x.shape[0])[:: -1 if backward else 1]:
        new = step(ops.pick(shares, 0, time), state)
        outputs[time] = new[0]
        if lengths := cell.node.optional(4):
            limit, formula = ops.unsqueeze(lengths, 1), "where({2} < {3}, {0}, {1})"
            outputs[time] = compute(formula, new[0], 0, time, limit)
            new = [compute(formula, a, b, time, limit) for a, b in zip(new, state, strict=True)]
        state = new
    return [ops.stack([outputs[time] for time in sorted(outputs)], 0), *state]


def _library_cell(node: Node, kind: str) -> str | None:
    names = {
        tuple(_activations(node, kind, direction)) for direction in range(int(node[1].shape[0]))
    }
    usual = names == {tuple(UNARY[name][0] for name in _ACTIVATIONS[kind])}
    hidden = int(node[2].shape[2])
    if node.attr("clip") or hidden > (_WIDE if isinstance(node[0].shape[0], int) else _MAX_HIDDEN):
        return None
    if kind == "RNN":
        return "tanh" if usual else "relu" if names == {(UNARY["Relu"][0],)} else None
    if kind == "GRU":
        return "gru" if usual and node.attr("linear_before_reset") else None
    return "lstm" if usual and not node.optional(7) and not node.attr("input_forget") else None


def _layer(node: Node, cell: str, order: str, states: tuple[int, ...]) -> list[Value]:
    x, (ways, width, hidden), (time, batch, _) = node[0], node[2].shape, node[0].shape
    biases = node.optional(3) or _zeros(node, ways, 2 * width)
    shares = ops.matmul(x, ops.merged(node[1], ([0, 1], [2])), trans_b=True)
    shares = compute(
        "{0} + {1}", shares, ops.reshape(ops.part(biases, 1, 0, width), [ways * width])
    )
    shares = ops.move_axis(ops.reshape(shares, (time, batch, ways, width)), 2, 1)
    firsts = [node.optional(index) or _zeros(node, ways, batch, hidden) for index in states]
    first = ops.stack([ops.reshape(state, (ways, batch, hidden)) for state in firsts], 0)
    operands = [shares, node[2], first, ops.part(biases, 1, width, width)]
    y, last = ops.several(
        "recurrent",
        operands + [lengths for lengths in [node.optional(4)] if lengths],
        [((time, ways, batch, hidden), x.dtype), (first.shape, x.dtype)],
        cell=cell,
        direction="both" if order == "bidirectional" else order,
    )
    return [y, *(ops.pick(last, 0, index) for index in range(len(states)))]


@lowers(*_ACTIVATIONS)
def recurrent(node: Node, kind: str = "") -> list[Value]:
    node.attr("hidden_size"), node.attr("output_sequence")
    kind, order = (
        kind or node.op_type,
        node.choice("direction", "forward", "reverse", "bidirectional"),
    )
    batch_first, states = node.attr("layout"), (5, 6) if kind == "LSTM" else (5,)
    for index in (0, *states) if batch_first else ():
        if node.optional(index):
            node.inputs[index] = ops.move_axis(node[index], 0, 1)
    if name := _library_cell(node, kind):
        results = _layer(node, name, order, states)
    else:
        runs = []
        for direction in range(2 if order == "bidirectional" else 1):
            cell = Cell(node, direction, _activations(node, kind, direction))
            first = [cell.operand(index, node[0].shape[1], cell.size) for index in states]
            backward = direction == 1 or order == "reverse"
            runs.append(_unroll(cell, getattr(cell, kind.lower()), first, backward))
        results = [ops.stack(parts, -3) for parts in zip(*runs, strict=True)]
    return [ops.move_axis(y, -2, 0) for y in results] if batch_first else results
