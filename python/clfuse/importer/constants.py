"""Finds the inputs that an import can go on with only if it knows their contents."""

from collections.abc import Iterator

from onnx import GraphProto, NodeProto

from clfuse.importer import fold
from clfuse.importer.node import LOWERINGS, operator

_KEEP_CONSTANTS = """Cast CastLike Compress Dropout Flatten Gather GatherElements GatherND Identity
    If Loop Reshape Scan Slice Split Squeeze Transpose Unsqueeze"""
_COMPUTABLE = fold.FOLDED | set(_KEEP_CONSTANTS.split())
_READ_SHAPES = "Shape", "Size", "EyeLike"


def subgraphs(node: NodeProto) -> list[GraphProto]:
    return [attribute.g for attribute in node.attribute if attribute.HasField("g")]


def reads(node: NodeProto) -> Iterator[str]:
    yield from filter(None, node.input)
    for graph in subgraphs(node):
        yield from (output.name for output in graph.output)
        yield from (name for inner in graph.node for name in reads(inner))


def _on_device(graph: GraphProto, names: set[str]) -> set[str]:
    """Adds the names that no import computes, whatever inputs it is given."""
    for node in graph.node:
        for subgraph in subgraphs(node):
            _on_device(subgraph, names)
        computable = node.op_type in _COMPUTABLE and names.isdisjoint(reads(node))
        if not computable and node.op_type not in _READ_SHAPES:
            names.update(node.output)
    return names


def needed(graph: GraphProto, on_device: set[str] | None = None) -> set[str]:
    """The names whose contents decide a shape, an axis or another attribute of an op."""
    on_device = _on_device(graph, set()) if on_device is None else on_device
    names: set[str] = set()
    for node in reversed(graph.node):
        feeds_one = node.op_type not in _READ_SHAPES and not names.isdisjoint(node.output)
        if feeds_one or node.op_type in fold.ONLY_FOLDED:
            names.update(set(reads(node)) - on_device)
        elif lowering := LOWERINGS.get(operator(node)):
            wanted = (name for i, name in enumerate(node.input) if i in lowering.constants)
            names.update(name for name in wanted if name and name not in on_device)
        for subgraph in subgraphs(node):
            names |= needed(subgraph, on_device)
    return names
