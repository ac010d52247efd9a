"""Control flow. A spec has none, so branches are chosen or both computed, and loops unrolled."""

from collections.abc import Sequence

import numpy as np

from onnx_import import ops, patterns
from onnx_import.node import Node, NotConstant, lowers
from onnx_import.values import Unsupported, Value, constant

_MAX_TURNS = 1024


@lowers("If")
def branch(node: Node) -> list[Value]:
    graphs = node.attr("then_branch"), node.attr("else_branch")
    if node[0].number is not None:
        return node.lower_graph(graphs[0] if node[0].number else graphs[1], [])
    pairs = list(zip(*(node.lower_graph(graph, []) for graph in graphs), strict=True))
    if any(a.shape != b.shape for a, b in pairs):
        raise Unsupported("the shapes of its results depend on the condition")
    condition = ops.reshape(node[0], ())
    return [ops.compute(patterns.WHERE, condition, a, b, dtype=a.dtype) for a, b in pairs]


def _check_turns(turns: int) -> None:
    if not 0 < turns <= _MAX_TURNS:
        raise Unsupported(f"only loops of 1 to {_MAX_TURNS} turns are unrolled")


@lowers("Loop", constants=[0, 1])
def loop(node: Node) -> list[Value]:
    limit = node.array(0).item() if node.optional(0) else _MAX_TURNS + 1
    going = constant(node.array(1) if node.optional(1) else True)
    state = [node[index] for index in range(2, len(node.inputs))]
    turns: list[list[Value]] = []
    while len(turns) < min(limit, _MAX_TURNS + 1) and going.number:
        results = node.lower_graph(
            node.attr("body"), [constant(np.int64(len(turns))), going, *state]
        )
        going = results[0] if node.optional(1) else going
        if going.number is None:
            raise NotConstant("the number of its turns depends on values computed at run time")
        state = results[1 : 1 + len(state)]
        turns.append(results[1 + len(state) :])
    _check_turns(len(turns))
    return state + [ops.stack(parts, 0) for parts in zip(*turns, strict=True)]


def _scan(node: Node, operands: Sequence[Value]) -> list[Value]:
    count, body = node.attr("num_scan_inputs"), node.attr("body")
    state, zeros = list(operands[:-count]), [0] * (len(body.input) + len(body.output))
    axes, backward = node.attr("scan_input_axes", zeros), node.attr("scan_input_directions", zeros)
    inputs = list(zip(operands[-count:], axes, backward, strict=False))
    _check_turns(length := inputs[0][0].shape[axes[0]])
    turns = []
    for turn in range(length):
        items = [ops.pick(x, axis, length - 1 - turn if back else turn) for x, axis, back in inputs]
        results = node.lower_graph(body, state + items)
        state = results[: len(state)]
        turns.append(results[len(state) :])
    axes, backward = (
        node.attr("scan_output_axes", zeros),
        node.attr("scan_output_directions", zeros),
    )
    outputs = zip(zip(*turns, strict=True), axes, backward, strict=False)
    return state + [ops.stack(parts[:: -1 if back else 1], axis) for parts, axis, back in outputs]


@lowers("Scan")
def scan(node: Node) -> list[Value]:
    if node.opset >= 9:
        return _scan(node, node.operands)
    if node.optional(0):
        raise Unsupported("sequence_lens")
    # In opset 8 every operand has a batch axis first.
    runs = [
        _scan(node, [ops.pick(x, 0, i) for x in node.operands]) for i in range(node[1].shape[0])
    ]
    return [ops.stack(parts, 0) for parts in zip(*runs, strict=True)]
