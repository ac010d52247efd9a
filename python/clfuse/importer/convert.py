"""Walks a model's nodes, and folds or lowers each."""

import contextlib
import traceback
from collections import ChainMap, Counter
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from pathlib import Path

import onnx
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper, numpy_helper

from clfuse.importer import fold, ledger, lower, ops, patterns
from clfuse.importer.constants import reads, subgraphs
from clfuse.importer.errors import BadModel, Malformed, Needs, NotConstant, Unsupported
from clfuse.importer.node import LOWERINGS, Node, operator, without_counts
from clfuse.importer.refusals import Refusals
from clfuse.importer.shape_arithmetic import MOST_ELEMENTS
from clfuse.importer.values import FLOAT, Value, constant, narrowed

__all__ = ["Progress", "convert", "live_nodes", "lower"]  # Importing `lower` fills LOWERINGS.

Progress = Callable[[int, int], None]  # Takes the nodes that are done, and how many there are.
# None stands for the result of a refused node, where not even its shape is known.
Scope = ChainMap[str, Value | None]


def live_nodes(graph: GraphProto) -> tuple[list[NodeProto], Counter[str]]:
    """The nodes that the outputs depend on, and how often each name is read."""
    live, readers = [], Counter(output.name for output in graph.output)
    for node in reversed(graph.node):
        if any(readers[name] for name in node.output):
            live.append(node)
            readers.update(reads(node))
    return live[::-1], readers


def _initializer(tensor: TensorProto) -> Value:
    try:
        value = constant(numpy_helper.to_array(tensor))
    except (ValueError, LookupError, TypeError) as error:
        raise BadModel(
            f"the data of '{tensor.name}' does not fit its type and its shape, {list(tensor.dims)}"
        ) from error
    value.name = tensor.name
    return value


def _lower(node: Node) -> Sequence[Value | None]:
    if folded := fold.fold(node):
        return folded
    lowering = LOWERINGS[operator(node.proto)]
    dtype = node[0].dtype if lowering.wide and node[0].is_float else None
    if dtype:
        node.inputs = [ops.cast(x, FLOAT) if x and x.dtype == dtype else x for x in node.inputs]
    result = lowering.function(node)
    node.check_all_read()
    results = [result] if isinstance(result, Value) else list(result)
    results += [None] * (len(node.proto.output) - len(results))
    for index, x in enumerate(results):
        if not x and node.wants(index):
            raise Unsupported(f"its output '{node.proto.output[index]}' is not supported")
    if dtype:
        results = [ops.cast(x, dtype) if x and x.dtype == FLOAT else x for x in results]
    return [x and patterns.recognise(x) for x in results]


def _identity(x: Value | None) -> Hashable:
    if x and x.array is not None and x.array.size <= MOST_ELEMENTS:
        return x.dtype, x.shape, x.array.dtype.str, x.array.tobytes()
    if x and x.elements is not None and all(n is not None for n in x.elements.flat):
        return x.dtype, x.shape, *x.elements.flat
    return x


def _work(node: Node) -> Hashable:
    """The same for nodes that must give the same results. Their counts are then one size."""
    proto = node.proto
    if subgraphs(proto) or not proto.input or proto.op_type.startswith("Random"):
        return object()
    attributes = tuple(attribute.SerializeToString() for attribute in proto.attribute)
    wanted = tuple(map(node.wants, range(len(proto.output))))
    return operator(proto), attributes, wanted, *map(_identity, node.inputs)


def _node_count(graph: GraphProto) -> int:
    return sum(1 + sum(map(_node_count, subgraphs(node))) for node in graph.node)


class _AfterRefusal(Exception):
    """A subgraph has no result because one of its nodes was refused."""


class _Converter:
    def __init__(self, model: ModelProto, progress: Progress | None) -> None:
        self.model, self.progress = model, progress
        self.done, self.total = 0, _node_count(model.graph)
        self.opsets = {entry.domain or "ai.onnx": entry.version for entry in model.opset_import}
        self.types = {info.name: info.type for info in model.graph.value_info}
        self.refusals = Refusals()
        self.doubtful: set[str] = set()  # Names that follow from a refused node.

    def graph(self, outer: Scope, graph: GraphProto, arguments: Sequence[Value]) -> list[Value]:
        scope = outer.new_child({})
        for tensor in graph.initializer:
            if tensor.name not in outer or graph is not self.model.graph:
                scope[tensor.name] = _initializer(tensor)
        scope.update(zip((info.name for info in graph.input), arguments, strict=False))
        nodes, readers = live_nodes(graph)
        made: dict[Hashable, Sequence[Value | None]] = {}
        for node in nodes:
            self.done = min(self.done + 1, self.total)  # A loop meets its nodes again.
            if self.progress:
                self.progress(self.done, self.total)
            results = self._node(node, scope, readers, made)
            for name, value in zip(node.output, results, strict=False):
                scope[name] = value
                if value and not value.name:
                    value.name = name
        if missing := [info.name for info in graph.output if info.name not in scope]:
            raise BadModel(f"nothing computes the output '{missing[0]}'")
        outputs = [value for info in graph.output if (value := scope[info.name])]
        if len(outputs) < len(graph.output):
            raise _AfterRefusal
        return outputs

    def _node(
        self,
        proto: NodeProto,
        scope: Scope,
        readers: Counter[str],
        made: dict[Hashable, Sequence[Value | None]],
    ) -> Sequence[Value | None]:
        doubtful = not self.doubtful.isdisjoint(proto.input)
        if doubtful:
            self.doubtful.update(filter(None, proto.output))
        try:
            if operator(proto) not in LOWERINGS and operator(proto) not in fold.ONLY_FOLDED:
                raise Unsupported("the operator is not supported")
            if missing := [name for name in proto.input if name and name not in scope]:
                raise Malformed(f"its input '{missing[0]}' is not defined before it")
            if all(scope[name] for name in proto.input if name):
                inputs = [scope[name] if name else None for name in proto.input]
                opset = self.opsets.get(proto.domain or "ai.onnx", 1)
                node = Node(proto, opset, inputs, readers, partial(self.graph, scope))
                if (work := _work(node)) not in made:
                    made[work] = _lower(node)
                return made[work]
        except _AfterRefusal:
            pass
        except NotConstant as error:
            if not doubtful:
                self._refuse(proto, str(error), without_counts(error.needs))
        except Unsupported as error:
            self._refuse(proto, str(error))
        except Malformed as error:
            if not doubtful:
                self._refuse(proto, f"it is malformed: {error}")
        except (BadModel, MemoryError):
            raise
        except Exception as error:
            if not doubtful:
                self._refuse(proto, self._blame(proto, scope, error))
        self.doubtful.update(filter(None, proto.output))
        return self._stand_ins(proto, scope)

    def _refuse(self, node: NodeProto, reason: str, needs: Needs | None = None) -> None:
        self.refusals.add(operator(node), node.name or node.output[0], reason, needs)

    def _infer(self, node: NodeProto, scope: Scope) -> dict[str, onnx.TypeProto]:
        """ONNX's own check of the node, and the types that it finds for the results."""
        operands = {name: x for name in node.input if (x := scope.get(name))}
        example = ledger.current().example
        known = {
            n: helper.make_tensor_type_proto(x.dtype, [*map(example, x.shape)])
            for n, x in operands.items()
        }
        small = {
            n: numpy_helper.from_array(x.array)
            for n, x in operands.items()
            if x.array is not None and x.size <= MOST_ELEMENTS
        }
        schema = onnx.defs.get_schema(node.op_type, self.opsets.get("ai.onnx", 1), node.domain)
        return onnx.shape_inference.infer_node_outputs(schema, node, known, small)

    def _blame(self, node: NodeProto, scope: Scope, error: Exception) -> str:
        """An exception of Python's is the model's fault only if ONNX finds one too."""
        try:
            self._infer(node, scope)
        except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as objection:
            return f"ONNX finds it malformed: {str(objection).splitlines()[0]}"
        except Exception:  # ONNX cannot tell.
            pass
        place = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{Path(place.filename).name}, line {place.lineno}"
        return f"the importer fails on this form of it, which is a bug of clfuse's ({where})"

    def _stand_ins(self, node: NodeProto, scope: Scope) -> list[Value | None]:
        """Results for a refused node, so that the nodes after it can still be judged."""
        types = dict.fromkeys(node.output, onnx.TypeProto()) | {
            n: self.types[n] for n in node.output if n in self.types
        }
        with contextlib.suppress(
            Exception
        ):  # ONNX does not know the operator either, or cannot tell.
            types |= self._infer(node, scope)
        stand_ins: list[Value | None] = []
        for name in node.output:
            tensor = types[name].tensor_type
            shape = tuple(dim.dim_value for dim in tensor.shape.dim)
            has_shape = tensor.HasField("shape") and all(shape)
            has_shape &= all(x.is_fixed for n in node.input if (x := scope.get(n)))
            stand_ins.append(Value(shape, narrowed(tensor.elem_type)) if has_shape else None)
        return stand_ins


def convert(
    model: ModelProto, inputs: dict[str, Value | None], progress: Progress | None
) -> list[Value]:
    """The model's outputs. Raises BadModel with every operator that cannot be lowered."""
    converter = _Converter(model, progress)
    try:
        outputs = converter.graph(ChainMap(inputs), model.graph, [])
    except _AfterRefusal:
        outputs = []
    if converter.refusals:
        raise BadModel(str(converter.refusals), converter.refusals.needs)
    return outputs
