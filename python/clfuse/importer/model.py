"""The importer from end to end."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import onnx
import onnx.inliner

from clfuse.importer import (
    constants,
    convert,
    expect,
    inputs,
    ledger,
    masks,
    moves,
    patterns,
    siblings,
    sizes,
    writer,
)
from clfuse.importer.errors import BadModel
from clfuse.importer.node import operator
from clfuse.importer.values import Array, Value

# These are replaced by ONNX's definitions of them in simpler operators.
EXPANDED = {"AffineGrid", "Attention", "RotaryEmbedding"}
_MOST_PASSES = 3


@dataclass
class Imported:
    spec: writer.Json
    notes: list[str]  # What the user may not expect.
    inputs: dict[str, str]  # The spec's name for each of the model's that a program can set.
    outputs: dict[str, int]  # The ONNX type of each.
    seed: str | None  # The spec's input that decides its random numbers.


def _with_functions_inlined(model: onnx.ModelProto) -> onnx.ModelProto:
    try:
        if model.functions:
            model = onnx.inliner.inline_local_functions(model)
        if used := [("", name) for name in EXPANDED & {*map(operator, model.graph.node)}]:
            typed = onnx.shape_inference.infer_shapes(model)  # The definitions depend on the types.
            model = onnx.inliner.inline_selected_functions(
                typed, used, inline_schema_functions=True
            )
    except (
        RuntimeError,
        onnx.checker.ValidationError,
        onnx.shape_inference.InferenceError,
    ) as error:
        raise BadModel(f"its functions cannot be inlined: {error}") from error
    return model


def _check_names(graph: onnx.GraphProto) -> None:
    if not graph.output:
        raise BadModel("the model has no outputs")
    names = [graph.name, *(x.name for x in (*graph.input, *graph.initializer, *graph.output))]
    names += [name for node in graph.node for name in node.output]
    names += [dim.dim_param for x in graph.input for dim in x.type.tensor_type.shape.dim]
    if not all(isinstance(name, str) for name in names):  # Protobuf hands over the bytes then.
        raise BadModel("a name in the model is not UTF-8")


def _is_settled(values: Mapping[str, Value]) -> bool:
    """Whether the inputs' shapes had in them all that the walk has learnt."""
    return all(ledger.current().simplified(n) == n for x in values.values() for n in x.shape)


def _prefer_one_at_a_time(values: Mapping[str, Value]) -> None:
    for x in values.values():
        if x.rank > 1 and (batch := sizes.as_atom(x.shape[0])) and not batch.function:
            ledger.current().move(batch.text, 1)


def import_model(
    model: onnx.ModelProto,
    folder: Path,
    arrays: Mapping[str, Array],
    dims: Mapping[str, int],
    expects: bool = False,
    examples: Mapping[str, int] | None = None,
    progress: convert.Progress | None = None,
) -> Imported:
    """Writes the spec and its weights into `folder`, or raises BadModel and writes nothing.

    `dims` fixes open sizes. The others become named sizes, whose defaults `examples` may give.
    """
    original, model = model, _with_functions_inlined(model)
    graph = model.graph
    _check_names(graph)
    frozen = constants.needed(graph)
    with ledger.opened() as book:
        for walk in range(1, _MOST_PASSES + 1):
            book.start_again(learns_names=walk < _MOST_PASSES)
            values = inputs.bind(graph, arrays, dims, examples or {}, frozen)
            results = convert.convert(model, dict(values), progress)
            if _is_settled(values):
                break
        _prefer_one_at_a_time(values)
        patterns.share_softmaxes(results)
        masks.simplify(results)
        moves.simplify(results)
        siblings.merge(results)
        outputs = [(info.name, value) for info, value in zip(graph.output, results, strict=True)]
        wanted = expect.outputs(original, expect.feeds_for(graph, values)) if expects else []
        settable = {name: x for name, x in values.items() if x.array is None}
        spec = writer.write(
            folder, graph.name, [*settable.values(), *filter(None, [book.seed])], outputs
        )
    if expects:
        writer.add_expectations(folder, wanted)

    notes = [
        f"'{name}' decides a shape or an attribute, so it is a constant"
        for name in arrays
        if name in frozen
    ]
    types = {info.type.tensor_type.elem_type for info in (*graph.input, *graph.output)}
    if onnx.TensorProto.DOUBLE in types:
        notes.append("doubles are stored and computed as f32")
    if expects:
        notes.append(f"the expected outputs are from {expect.SOURCE}")
    names = list(spec["tensors"])
    return Imported(
        spec,
        [*notes, *book.notes],
        dict(zip(settable, names, strict=False)),
        {
            info.name: info.type.tensor_type.elem_type or x.dtype
            for info, x in zip(graph.output, results, strict=True)
        },
        names[len(settable)] if book.seed else None,
    )
