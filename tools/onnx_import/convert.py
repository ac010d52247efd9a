"""Walks a model's nodes, and folds or lowers each."""

import contextlib
import traceback
from collections import ChainMap, Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import onnx
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper, numpy_helper

from onnx_import import fold, lower, ops, patterns
from onnx_import.node import LOWERINGS, Node, NotConstant
from onnx_import.refusals import Refusals
from onnx_import.values import FLOAT, BadModel, Malformed, Unsupported, Value, constant, narrowed

__all__ = ["convert", "lower", "needed_as_constants"]  # Importing `lower` fills LOWERINGS.

_MOST_ATTRIBUTE_NUMBERS = 64  # A larger constant is no shape or list of axes.

# None stands for the result of a refused node, where not even its shape is known.
Scope = ChainMap[str, Value | None]


def _operator(node: NodeProto) -> str:
    return node.op_type if node.domain in ("", "ai.onnx") else f"{node.domain}.{node.op_type}"


def _subgraphs(node: NodeProto) -> list[GraphProto]:
    return [attribute.g for attribute in node.attribute if attribute.HasField("g")]


def _reads(node: NodeProto) -> Iterator[str]:
    yield from filter(None, node.input)
    for graph in _subgraphs(node):
        yield from (output.name for output in graph.output)
        yield from (name for inner in graph.node for name in _reads(inner))


def needed_as_constants(graph: GraphProto) -> set[str]:
    """The names whose contents decide a shape, an axis or another attribute of an op."""
    needed: set[str] = set()
    for node in reversed(graph.node):
        feeds_one = node.op_type not in ("Shape", "Size") and not needed.isdisjoint(node.output)
        if feeds_one or node.op_type in fold.ONLY_FOLDED:
            needed.update(_reads(node))
        elif lowering := LOWERINGS.get(_operator(node)):
            needed.update(
                name for i, name in enumerate(node.input) if name and i in lowering.constants
            )
        for subgraph in _subgraphs(node):
            needed |= needed_as_constants(subgraph)
    return needed


def _live_nodes(graph: GraphProto) -> tuple[list[NodeProto], Counter[str]]:
    """The nodes that the outputs depend on, and how often each name is read."""
    live, readers = [], Counter(output.name for output in graph.output)
    for node in reversed(graph.node):
        if any(readers[name] for name in node.output):
            live.append(node)
            readers.update(_reads(node))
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
    lowering = LOWERINGS[_operator(node.proto)]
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


class _AfterRefusal(Exception):
    """A subgraph has no result because one of its nodes was refused."""


class _Converter:
    def __init__(self, model: ModelProto) -> None:
        self.model = model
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
        nodes, readers = _live_nodes(graph)
        for node in nodes:
            for name, value in zip(node.output, self._node(node, scope, readers), strict=False):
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
        self, proto: NodeProto, scope: Scope, readers: Counter[str]
    ) -> Sequence[Value | None]:
        doubtful = not self.doubtful.isdisjoint(proto.input)
        if doubtful:
            self.doubtful.update(filter(None, proto.output))
        try:
            if _operator(proto) not in LOWERINGS and _operator(proto) not in fold.ONLY_FOLDED:
                raise Unsupported("the operator is not supported")
            if missing := [name for name in proto.input if name and name not in scope]:
                raise Malformed(f"its input '{missing[0]}' is not defined before it")
            if all(scope[name] for name in proto.input if name):
                inputs = [scope[name] if name else None for name in proto.input]
                opset = self.opsets.get(proto.domain or "ai.onnx", 1)
                return _lower(Node(proto, opset, inputs, readers, partial(self.graph, scope)))
        except _AfterRefusal:
            pass
        except Unsupported as error:
            if not (doubtful and isinstance(error, NotConstant)):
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

    def _refuse(self, node: NodeProto, reason: str) -> None:
        self.refusals.add(_operator(node), node.name or node.output[0], reason)

    def _infer(self, node: NodeProto, scope: Scope) -> dict[str, onnx.TypeProto]:
        """ONNX's own check of the node, and the types that it finds for the results."""
        operands = {name: x for name in node.input if (x := scope.get(name))}
        known = {n: helper.make_tensor_type_proto(x.dtype, x.shape) for n, x in operands.items()}
        small = {
            n: numpy_helper.from_array(x.array)
            for n, x in operands.items()
            if x.array is not None and x.size <= _MOST_ATTRIBUTE_NUMBERS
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
            stand_ins.append(Value(shape, narrowed(tensor.elem_type)) if has_shape else None)
        return stand_ins


def convert(model: ModelProto, inputs: dict[str, Value | None]) -> list[Value]:
    """The model's outputs. Raises BadModel with every operator that cannot be lowered."""
    converter = _Converter(model)
    try:
        outputs = converter.graph(ChainMap(inputs), model.graph, [])
    except _AfterRefusal:
        outputs = []
    if converter.refusals:
        raise BadModel(str(converter.refusals))
    return outputs
