"""Control flow. What the import can decide it does; the rest becomes the spec's `if` and `loop`."""

import copy
from collections.abc import Callable, Sequence

import numpy as np

from clfuse.importer import ledger, ops, patterns, schedule, sizes
from clfuse.importer.errors import Unsupported
from clfuse.importer.node import Node, lowers
from clfuse.importer.schedule import Body
from clfuse.importer.sizes import Dim, Size
from clfuse.importer.values import BOOL, INT, Shape, Value, constant

_MOST_UNROLLED = 1024
_CHEAP_OPS = "", "map", "reshape", "transpose", "slice", "concat", "gather", "reduce", "pad"

# Takes the number of the turn and the state. Gives whether to go on, the next state, and items.
Turn = Callable[[Value, list[Value]], list[Value]]


def _body(lower: Callable[[], list[Value]], start: Value) -> Body:
    with ledger.current().inner_block() as block:
        return Body(start, lower(), list(block.guards))


def _step(
    name: str,
    inputs: list[Value],
    bodies: list[Body],
    kinds: list[tuple[Shape, int]],
    counts: list[Size],
) -> list[Value]:
    read = dict.fromkeys(x for body in bodies for x in schedule.captured(body))
    attrs = {"branches": bodies} if name == "if" else {"body": bodies[0]}
    results = ops.several(name, [*inputs, *read], kinds, **attrs)
    ledger.current().sources |= dict.fromkeys(map(str, counts), results[0].inputs[0])
    return results


def _joined_shape(a: Value, b: Value, counts: dict[tuple[Dim, Dim], Size]) -> Shape:
    """Each pair of sizes that differ gets a count."""
    book = ledger.current()
    for pair in zip(a.shape, b.shape, strict=True):
        if pair[0] != pair[1] and pair not in counts:
            counts[pair] = book.new_count(max(map(book.example, pair)))
    return tuple(counts.get(pair, pair[0]) for pair in zip(a.shape, b.shape, strict=True))


def _is_cheap(body: Body) -> bool:
    own = (x for x in schedule.reachable(body.results) if x.order > body.start.order)
    return not body.guards and all(x.op in _CHEAP_OPS and x.is_fixed for x in own)


@lowers("If")
def branch(node: Node) -> list[Value]:
    graphs, book = (node.attr("then_branch"), node.attr("else_branch")), ledger.current()
    known = ops.scalars(node[0])[0]

    def decided(condition: Dim) -> list[Value]:
        return node.lower_graph(graphs[0] if book.decide(condition) else graphs[1], [])

    if not isinstance(known, Value) and sizes.names_in(known) <= book.chosen:
        return decided(known)
    before = copy.copy(book.examples), copy.copy(book.conditions)
    start = Value((), BOOL)
    bodies = [_body(lambda graph=graph: node.lower_graph(graph, []), start) for graph in graphs]  # type: ignore[misc]
    pairs = list(zip(*(body.results for body in bodies), strict=True))
    if any(a.rank != b.rank for a, b in pairs):
        if isinstance(known, Value):
            raise Unsupported("the ranks of its results depend on the condition")
        book.examples, book.conditions = book.examples | before[0], before[1]
        return decided(known)
    condition = ops.reshape(node[0], ())
    if all(a.shape == b.shape for a, b in pairs) and all(map(_is_cheap, bodies)):
        return [ops.compute(patterns.WHERE, condition, a, b, dtype=a.dtype) for a, b in pairs]
    counts: dict[tuple[Dim, Dim], Size] = {}
    kinds = [(_joined_shape(a, b, counts), a.dtype) for a, b in pairs]
    return _step("if", [condition], bodies, kinds, list(counts.values()))


def _unrolled(turn: Turn, limit: int, going: Value, state: list[Value]) -> list[Value] | None:
    """None if the number of turns is not known at import, or is none or too many."""
    turns: list[list[Value]] = []
    while len(turns) < limit and going.number != 0:
        if going.number is None or len(turns) == _MOST_UNROLLED:
            return None
        going, *results = turn(constant(np.int64(len(turns))), state)
        state = results[: len(state)]
        turns.append(results[len(state) :])
    return state + [ops.stack(parts, 0) for parts in zip(*turns, strict=True)] if turns else None


def _run_time_loop(turn: Turn, limit: Value, going: Value, state: list[Value]) -> list[Value]:
    book, one = ledger.current(), "{0} && {1} < {2}"
    firsts = [ops.compute(one, ops.reshape(going, ()), 0, limit), constant(np.int64(0)), *state]
    shapes: list[list[Dim]] = [list(x.shape) for x in firsts]
    counts: list[Size] = []
    while True:  # Until each size that a turn changes is a count.
        start = Value((), BOOL)
        states = [Value(tuple(n), x.dtype, "state") for n, x in zip(shapes, firsts, strict=True)]

        def lower(states: list[Value] = states) -> list[Value]:
            book.turns.append(states[1])
            try:
                more, *results = turn(states[1], states[2:])
            finally:
                book.turns.pop()
            number = ops.compute("{0} + 1", states[1])
            return [ops.compute(one, ops.reshape(more, ()), number, limit), number, *results]

        body, known = _body(lower, start), len(counts)
        for shape, x in zip(shapes, body.results, strict=False):
            if x.rank != len(shape):
                raise Unsupported("a turn changes the rank of its state")
            for axis, n in enumerate(shape):
                if n != x.shape[axis] and n not in counts:
                    counts.append(book.new_count(max(book.example(n), 1)))
                    shape[axis] = counts[-1]
        if len(counts) == known:
            break
    body.states = states
    outer = set(book.sources) - {n for n, x in book.sources.items() if x.order > start.order}
    turns = book.new_count()
    counts.append(turns)
    kinds = [(x.shape, x.dtype) for x in states]
    for item in body.results[len(states) :]:
        dims: list[Dim] = [turns]
        for n in item.shape:
            if any(map(sizes.is_count, sizes.names_in(n) - outer)):
                counts.append(n := book.new_count(book.example(n)))
            dims.append(n)
        kinds.append((tuple(dims), item.dtype))
    return _step("loop", firsts, [body], kinds, counts)[2:]


def _repeated(turn: Turn, limit: Value, going: Value, state: list[Value]) -> list[Value]:
    unrolled = None if limit.number is None else _unrolled(turn, int(limit.number), going, state)
    return unrolled or _run_time_loop(turn, ops.reshape(limit, ()), going, state)


@lowers("Loop", constants=[0, 1])
def loop(node: Node) -> list[Value]:
    def turn(number: Value, state: list[Value]) -> list[Value]:
        going, *results = node.lower_graph(node.attr("body"), [number, constant(True), *state])
        return [going if node.optional(1) else constant(True), *results]

    if not node.optional(0) and not node.optional(1):
        raise Unsupported("it has no count and no condition, so it never ends")
    limit = node.optional(0) or constant(np.iinfo(np.int64).max, INT)
    state = [node[index] for index in range(2, len(node.inputs))]
    return _repeated(turn, limit, node.optional(1) or constant(True), state)


def _scan(node: Node, operands: Sequence[Value]) -> list[Value]:
    count, body = node.attr("num_scan_inputs"), node.attr("body")
    state, zeros = list(operands[:-count]), [0] * (len(body.input) + len(body.output))
    axes, backward = node.attr("scan_input_axes", zeros), node.attr("scan_input_directions", zeros)
    inputs = list(zip(operands[-count:], axes, backward, strict=False))
    length = inputs[0][0].shape[axes[0]]

    def item(x: Value, axis: int, back: bool, number: Value) -> Value:
        if number.number is not None:
            return ops.pick(
                x, axis, length - 1 - int(number.number) if back else int(number.number)
            )
        return ops.gather(x, ops.compute("-1 - {0}", number) if back else number, axis)

    def turn(number: Value, state: list[Value]) -> list[Value]:
        items = [item(x, axis, back, number) for x, axis, back in inputs]
        return [constant(True), *node.lower_graph(body, state + items)]

    results = _repeated(turn, ops.as_value(length), constant(True), state)
    axes, backward = (
        node.attr("scan_output_axes", zeros),
        node.attr("scan_output_directions", zeros),
    )
    stacks = [ops.reshape(x, (length, *x.shape[1:])) for x in results[len(state) :]]
    return results[: len(state)] + [
        ops.move_axis(ops.flip(x, 0) if back else x, 0, axis)
        for x, axis, back in zip(stacks, axes, backward, strict=False)
    ]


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
