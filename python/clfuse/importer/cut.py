"""Cuts a model at named tensors."""

from collections.abc import Sequence

import onnx
from onnx import ModelProto, helper

from clfuse.importer import convert
from clfuse.importer.errors import BadModel


def cut(model: ModelProto, starts: Sequence[str], ends: Sequence[str]) -> ModelProto:
    """A copy with `starts` as inputs, and `ends`, if there are any, as its only outputs."""
    model = onnx.shape_inference.infer_shapes(model, data_prop=True)
    graph = model.graph
    infos = {info.name: info for info in (*graph.value_info, *graph.output)}
    results = {name for node in graph.node for name in node.output}
    for name in *starts, *ends:
        if name not in results:
            raise BadModel(f"no node of the model gives a tensor '{name}'")
    for name in starts:
        if name not in infos:
            raise BadModel(f"ONNX cannot tell the type of '{name}', so it cannot be an input")
        graph.input.append(infos[name])
    if ends:
        outputs = [infos.get(n) or helper.make_empty_tensor_value_info(n) for n in ends]
        count = len(graph.output)
        graph.output.extend(outputs)
        del graph.output[:count]
    for node in graph.node:
        node.output[:] = [f"{name} (cut off)" if name in starts else name for name in node.output]
    nodes, readers = convert.live_nodes(graph)
    inputs = [info for info in graph.input if readers[info.name]]
    weights = [tensor for tensor in graph.initializer if readers[tensor.name]]
    kept = [info for info in graph.value_info if readers[info.name] and info.name not in starts]
    graph.CopyFrom(
        helper.make_graph(nodes, graph.name, inputs, graph.output, weights, value_info=kept)
    )
    return model
