"""RNN, GRU and LSTM, unrolled over the length of the sequence."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from onnx_import import ops
from onnx_import.lower.elementwise import UNARY
from onnx_import.node import Node, lowers
from onnx_import.ops import compute
from onnx_import.values import Unsupported, Value, constant

_ACTIVATIONS = {"RNN": ["Tanh"], "GRU": ["Sigmoid", "Tanh"], "LSTM": ["Sigmoid", "Tanh", "Tanh"]}


@dataclass
class Cell:
    """One direction. A step gives the next state from the input's share of the gates."""

    node: Node
    direction: int
    activations: list[str]

    def operand(self, index: int, *shape: int) -> Value:
        given = self.node.optional(index)
        zeros = constant(np.zeros(shape), self.node[0].dtype)
        return ops.pick(given, 0, self.direction) if given else zeros

    def __post_init__(self) -> None:
        self.weights, self.recurrent = self.operand(1), self.operand(2)
        self.size, width = self.recurrent.shape[1], self.recurrent.shape[0]
        biases = ops.reshape(self.operand(3, 2 * width), (2, width))
        self.bias, self.recurrent_bias = ops.pick(biases, 0, 0), ops.pick(biases, 0, 1)

    def gate(self, x: Value, index: int, axis: int = -1) -> Value:
        return ops.part(x, axis, range(index * self.size, (index + 1) * self.size))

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


def _activations(node: Node, direction: int) -> list[str]:
    defaults = _ACTIVATIONS[node.op_type]
    names = [name.decode() for name in node.attr("activations", [])] or defaults * 2
    for name in names:
        if name not in UNARY or UNARY[name][1]:
            raise Unsupported(f"the activation {name}")
    return [UNARY[name][0] for name in names[direction * len(defaults) :]]


def _unroll(cell: Cell, x: Value, state: list[Value], backward: bool) -> list[Value]:
    """The output of every step, and the last state."""
    step: Callable[[Value, list[Value]], list[Value]] = getattr(cell, cell.node.op_type.lower())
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


@lowers(*_ACTIVATIONS)
def recurrent(node: Node) -> list[Value]:
    node.attr("hidden_size"), node.attr("output_sequence")
    order = node.choice("direction", "forward", "reverse", "bidirectional")
    batch_first, states = node.attr("layout"), (5, 6) if node.op_type == "LSTM" else (5,)
    for index in (0, *states) if batch_first else ():
        if node.optional(index):
            node.inputs[index] = ops.move_axis(node[index], 0, 1)
    runs = []
    for direction in range(2 if order == "bidirectional" else 1):
        cell = Cell(node, direction, _activations(node, direction))
        first = [cell.operand(index, node[0].shape[1], cell.size) for index in states]
        runs.append(_unroll(cell, node[0], first, backward=direction == 1 or order == "reverse"))
    results = [ops.stack(parts, -3) for parts in zip(*runs, strict=True)]
    return [ops.move_axis(y, -2, 0) for y in results] if batch_first else results
