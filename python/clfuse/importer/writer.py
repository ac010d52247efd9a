"""Writes a graph of values as model.json, with its weights beside it."""

import hashlib
import json
import math
import re
from collections import ChainMap
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from clfuse.importer import ledger, schedule, sizes, weights
from clfuse.importer.errors import BadModel, Unsupported
from clfuse.importer.sizes import Size
from clfuse.importer.values import HALVES, MAX_RANK, Array, Value, storage

Json = dict[str, Any]

SPEC, WEIGHTS, BLOCKS = "model.json", "model.safetensors", "model.gguf"
_LEAST_SHARED = 1024  # Equal constants of so many elements are kept once.


def _json(item: Any) -> Any:
    if isinstance(item, list | tuple):
        return [*map(_json, item)]
    is_text = isinstance(item, Size) or (isinstance(item, float) and not math.isfinite(item))
    return str(item) if is_text else item


def _literal(x: Value) -> str:
    if x.array is None or x.array.dtype.kind not in "iu":
        text = f"{x.number:.9g}"
    elif (number := x.array.item()) >= 2**63:
        raise BadModel(f"the constant {number} is beyond the range of i64")
    else:
        text = f"{number + 1} - 1" if number == -(2**63) else str(number)
    return f"({text})" if text.startswith("-") else text


def _identity(x: Value) -> Hashable:
    """The same for tensors that one entry can stand for."""
    if "fill" in x.attrs:
        return x.shape, x.dtype, x.attrs["fill"]
    contents = x.attrs.get("blocks", x.array)
    if contents is None or contents.size < _LEAST_SHARED:
        return x
    return x.shape, x.dtype, contents.dtype.str, hashlib.sha256(contents.tobytes()).digest()


def _requirements(guards: Iterable[Size]) -> list[Json]:
    texts = (str(sizes.plainly(guard)) for guard in guards)
    return [{"op": "require", "that": re.sub(r"^\(([^()]*)\)$", r"\1", text)} for text in texts]


class _Writer:
    def __init__(self) -> None:
        self.names: dict[Value, str] = {}
        self.taken: dict[str, int] = {}
        self.written: ChainMap[Value, str] = ChainMap()  # Results, in the blocks that are open.
        self.shared: dict[Hashable, str] = {}
        self.tensors: dict[str, Json] = {}
        self.arrays: dict[str, Array] = {}
        self.matrices: dict[str, Value] = {}
        self.sizes: set[str] = set()
        self.has_halves = False

    def new_name(self, value: Value) -> str:
        """As close to the model's as the op-spec allows."""
        stem = re.sub(r"[^A-Za-z0-9_]", "_", value.name or value.op or "constant")
        name = stem = f"_{stem}" if stem[0].isdigit() else stem
        while name in self.taken:
            self.taken[stem] += 1
            name = f"{stem}_{self.taken[stem]}"
        self.taken[name] = 1
        return name

    def formulas(self, item: Any) -> Any:
        self.sizes |= sizes.names_in(*item if isinstance(item, list | tuple) else [item])
        return _json(item)

    def _tensor(self, value: Value, name: str) -> Json:
        if value.rank > MAX_RANK:
            raise Unsupported(f"it has rank {value.rank}, and the limit is {MAX_RANK}")
        tensor: Json = {"shape": self.formulas(value.shape), "dtype": storage(value.dtype)}
        if "fill" in value.attrs:
            return tensor | {"fill": self.formulas(value.attrs["fill"])}
        if "blocks" in value.attrs:
            key = f"blocks_{len(self.matrices)}"  # GGUF's names are short.
            self.matrices[key] = value
            return tensor | {
                "dtype": value.attrs["format"],
                "const": True,
                "file": BLOCKS,
                "key": key,
            }
        if value.array is not None:
            tensor["const"] = True
        contents = value.sample if value.array is None else value.array
        if contents is not None and contents.size:
            self.arrays[name] = weights.stored(value, contents)
            return tensor | {"file": WEIGHTS, "key": name}
        return tensor if value.is_float else tensor | {"fill": 0}  # Zero is a valid index.

    def declare(self, value: Value) -> None:
        if (identity := _identity(value)) not in self.shared:
            name = self.shared[identity] = self.new_name(value)
            try:
                self.tensors[name] = self._tensor(value, name)
            except Unsupported as error:
                raise BadModel(f"the tensor '{value.name or name}': {error}") from error
        self.written.maps[-1][value] = self.shared[identity]

    def define(self, value: Value) -> str:
        self.written[value] = self.names.get(value) or self.new_name(value)
        return self.written[value]

    def _joined(self, values: Iterable[Value], **sources: Iterable[str]) -> Json:
        return {
            self.written[x]: {"shape": self.formulas(x.shape)}
            | dict(zip(sources, names, strict=True))
            for x, *names in zip(values, *sources.values(), strict=True)
        }

    def _body(self, body: schedule.Body) -> tuple[list[Json], list[str]]:
        self.written = self.written.new_child()
        self.formulas(body.guards)
        ops = _requirements(body.guards) + self.ops(body.results)
        names = [self.written[x] for x in body.results]
        self.written = self.written.parents
        return ops, names

    def _branch(self, value: Value) -> Json:
        (then, firsts), (otherwise, seconds) = map(self._body, value.attrs["branches"])
        for x in value.results:
            self.define(x)
        out = self._joined(value.results, **{"then": firsts, "else": seconds})
        condition = self.written[value.inputs[0]]
        return {"op": "if", "in": [condition], "then": then, "else": otherwise, "out": out}

    def _loop(self, value: Value) -> Json:
        body = value.attrs["body"]
        count = len(body.states)
        for state, last in zip(body.states, value.results, strict=False):
            self.written[state] = self.define(last)
        for x in value.results[count:]:
            self.define(x)
        ops, names = self._body(body)
        firsts = [self.written[x] for x in value.inputs[:count]]
        return {
            "op": "loop",
            "while": self.written[body.states[0]],
            "state": self._joined(body.states, first=firsts, next=names[:count]),
            "ops": ops,
            "stack": self._joined(value.results[count:], of=names[count:]),
        }

    def _op(self, value: Value) -> Json:
        operands = schedule.operands(value)
        op: Json = {"op": value.op, "in": [self.written[x] for x in operands]}
        attrs = {key: self.formulas(item) for key, item in value.attrs.items()}
        if value.op == "count":
            self.sizes.add(attrs["out"])
            self.written[value] = ""
            return op | attrs
        if value.results:
            self.written[value] = ""
            return op | {"out": [*map(self.define, value.results)]} | attrs
        if (rank := value.rank) > MAX_RANK:
            raise BadModel(f"'{value.name}' has rank {rank}; an output's limit is {MAX_RANK}")
        op |= {"out": self.define(value)} | attrs
        if value.op == "map":
            del op["in"]
            words = [
                _literal(x) if schedule.is_literal(x, value) else self.written.get(x)
                for x in value.inputs
            ]
            op["expr"] = value.attrs["expr"].format(*words)
        types = {storage(x.dtype) for x in operands}
        is_implied = value.is_float and types == {storage(value.dtype)}
        return op if is_implied else op | {"dtype": storage(value.dtype)}

    def ops(self, roots: list[Value]) -> list[Json]:
        entries = []
        for value in schedule.ordered(roots, self.written):
            self.has_halves |= value.dtype in HALVES
            if value in self.written:
                continue
            if not value.op:
                self.declare(value)
            elif value.op in ("if", "loop"):
                self.written[value] = ""
                entries.append(self._branch(value) if value.op == "if" else self._loop(value))
            else:
                entries.append(self._op(value))
        return entries


def _as_outputs(outputs: Sequence[tuple[str, Value]]) -> list[Value]:
    """Each output must be the result of an op of its own."""
    results: list[Value] = []
    # Its readers may need more than the 16 bits that the caller gets.
    values = schedule.reachable(x for _, x in outputs)
    read = {y for x in values for y in x.inputs if y.dtype in HALVES}
    for name, x in outputs:
        if x.op and x in read:
            x = Value(x.shape, x.dtype, "map", (x,), {"expr": "{0}"})
        elif not x.op or x in results:
            x = Value(x.shape, x.dtype, "reshape", (x,), {"shape": list(x.shape)})
        x.name = name
        results.append(x)
    return results


def _entry_text(entry: Json, indent: str) -> str:
    """One line, but that each op of a branch or a loop has its own."""
    texts = {key: json.dumps(item) for key, item in entry.items()}
    for key in {"then", "else", "ops"} & set(entry):
        lines = [f"\n{indent}  {_entry_text(op, indent + '  ')}" for op in entry[key]]
        texts[key] = f"[{','.join(lines)}\n{indent}]"
    return "{" + ", ".join(f'"{key}": {text}' for key, text in texts.items()) + "}"


def _spec_text(spec: Json) -> str:
    """JSON with a line for each tensor and op."""
    tensors = [f"{json.dumps(name)}: {json.dumps(t)}" for name, t in spec["tensors"].items()]
    ops = [_entry_text(op, "    ") for op in spec["ops"]]
    texts = {key: json.dumps(value) for key, value in spec.items()}
    for key, opening, lines, closing in ("tensors", "{", tensors, "}"), ("ops", "[", ops, "]"):
        texts[key] = f"{opening}\n    " + ",\n    ".join(lines) + f"\n  {closing}"
    return "{\n" + ",\n".join(f'  "{key}": {text}' for key, text in texts.items()) + "\n}\n"


def _replace(path: Path, chunks: Iterable[bytes]) -> None:
    draft = path.with_name(path.name + ".part")
    with draft.open("wb") as file:
        file.writelines(chunks)
    draft.replace(path)


def write(
    folder: Path, title: str, inputs: Sequence[Value], outputs: Sequence[tuple[str, Value]]
) -> Json:
    """Returns the spec. Its tensors start with `inputs`, which a program can set."""
    writer, book, results = _Writer(), ledger.current(), _as_outputs(outputs)
    for value in inputs:
        writer.declare(value)
    writer.names = {value: writer.new_name(value) for value in results}
    writer.formulas(guards := book.requirements())
    ops = _requirements(guards) + writer.ops(results)
    examples = {name: n for name, n in book.examples.items() if name in writer.sizes}
    counts = {name: n for name, n in examples.items() if sizes.is_count(name)}
    optional = {
        "mixed_precision": writer.has_halves,
        "sizes": {name: n for name, n in examples.items() if name not in counts},
        "counts": counts,
    }
    spec = {
        "version": 1,
        "name": title,
        **{key: item for key, item in optional.items() if item},
        "tensors": writer.tensors,
        "ops": ops,
        "outputs": [writer.written[value] for value in results],
    }
    folder.mkdir(parents=True, exist_ok=True)
    _replace(folder / WEIGHTS, weights.safetensors(writer.arrays))
    if writer.matrices:
        _replace(folder / BLOCKS, weights.gguf(writer.matrices))
    _replace(folder / SPEC, [_spec_text(spec).encode()])
    return spec


def add_expectations(folder: Path, arrays: Sequence[Array], nmse: float | None = None) -> None:
    """Makes `replay` check the spec in `folder` against these outputs."""
    spec = json.loads((folder / SPEC).read_text())
    has_steps = any(op["op"] in schedule.STEPS for op in spec["ops"])
    spec["expect"] = {}
    for index, (name, array) in enumerate(zip(spec["outputs"], arrays, strict=True)):
        is_integer = array.dtype.kind in "biu"
        np.save(
            folder / f"expected_{index}.npy",
            array if array.dtype.kind in "biuf" else array.astype(np.float32),
        )
        limits = {"nmse": nmse} if nmse and not is_integer else {}
        shape = {"shape": array.shape} if has_steps else {}
        spec["expect"][name] = {"file": f"expected_{index}.npy"} | shape | limits
    (folder / SPEC).write_text(_spec_text(spec))
