"""Writes a graph of values as model.json and model.safetensors."""

import json
import math
import re
import struct
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from onnx_import.values import HALVES, MAX_RANK, Array, BadModel, Unsupported, Value, storage

Json = dict[str, Any]

SPEC, WEIGHTS = "model.json", "model.safetensors"
_FLOAT_MAX = float(np.finfo(np.float32).max)
_FILE_TYPES = {"f32": "<f4", "bf16": "<f4", "f16": "<f2", "i32": "<i4", "i64": "<i8"}
_FILE_TYPES |= {"i8": "i1", "u8": "u1", "bool": "?"}


def _json_number(number: float) -> float | str:
    return number if math.isfinite(number) else str(number)


def _is_literal(x: Value, result: Value) -> bool:
    """Whether a map can hold x as a number in its expression, and still have its shape."""
    if result.op != "map" or x.number is None or not abs(x.number) <= _FLOAT_MAX:
        return False
    return any(y.number is None and y.rank >= x.rank for y in result.inputs)


def _operands(value: Value) -> list[Value]:
    return [x for x in value.inputs if not _is_literal(x, value)]


def _reachable(roots: Iterable[Value]) -> list[Value]:
    found, waiting = set(), list(roots)
    while waiting:
        if (value := waiting.pop()) not in found:
            found.add(value)
            waiting += _operands(value)
    return sorted(found, key=lambda value: value.order)


def _assign_names(values: Iterable[Value]) -> dict[Value, str]:
    """Names as close to the model's as the op-spec allows. Earlier values have the first pick."""
    names: dict[Value, str] = {}
    taken: dict[str, int] = {}
    for value in dict.fromkeys(values):
        stem = re.sub(r"[^A-Za-z0-9_]", "_", value.name or value.op or "constant")
        name = stem = f"_{stem}" if stem[0].isdigit() else stem
        while name in taken:
            taken[stem] += 1
            name = f"{stem}_{taken[stem]}"
        names[value], taken[name] = name, 1
    return names


def _stored(value: Value, contents: Array) -> Array:
    with np.errstate(over="ignore"):
        stored = contents.astype(_FILE_TYPES[storage(value.dtype)])
        if value.dtype in HALVES and not np.array_equal(stored, contents, equal_nan=True):
            stored = contents.astype("<f4")
    if contents.dtype == np.uint64 and (stored < 0).any():
        raise Unsupported(f"it holds {contents.max()}, which is beyond the range of i64")
    if contents.dtype == np.float64 and (np.isinf(stored) & np.isfinite(contents)).any():
        raise Unsupported("it holds numbers beyond the range of f32")
    return stored


def _tensor(value: Value, name: str, arrays: dict[str, Array]) -> Json:
    if value.rank > MAX_RANK:
        raise Unsupported(f"it has rank {value.rank}, and the limit is {MAX_RANK}")
    tensor: Json = {"shape": list(value.shape), "dtype": storage(value.dtype)}
    if value.array is not None:
        tensor["const"] = True
    contents = value.sample if value.array is None else value.array
    if contents is not None and value.size:
        arrays[name] = _stored(value, contents)
        return tensor | {"file": WEIGHTS, "key": name}
    return tensor if value.is_float else tensor | {"fill": 0}  # Zero is a valid index.


def _literal(x: Value) -> str:
    if x.array is None or x.array.dtype.kind not in "iu":
        text = f"{x.number:.9g}"
    elif (number := x.array.item()) >= 2**63:
        raise BadModel(f"the constant {number} is beyond the range of i64")
    else:
        text = f"{number + 1} - 1" if number == -(2**63) else str(number)
    return f"({text})" if text.startswith("-") else text


def _op(value: Value, names: dict[Value, str]) -> Json:
    attrs = {k: _json_number(v) if isinstance(v, float) else v for k, v in value.attrs.items()}
    op: Json = {
        "op": value.op,
        "in": [names[x] for x in _operands(value)],
        "out": names[value],
    } | attrs
    if value.op == "map":
        del op["in"]
        words = [_literal(x) if _is_literal(x, value) else names[x] for x in value.inputs]
        op["expr"] = value.attrs["expr"].format(*words)
    types = {storage(x.dtype) for x in _operands(value)}
    is_implied = value.is_float and types == {storage(value.dtype)}
    return op if is_implied else op | {"dtype": storage(value.dtype)}


def _as_outputs(outputs: Sequence[tuple[str, Value]]) -> list[Value]:
    """Each output must be the result of an op of its own."""
    results: list[Value] = []
    # Its readers may need more than the 16 bits that the caller gets.
    read = {y for x in _reachable(x for _, x in outputs) for y in x.inputs if y.dtype in HALVES}
    for name, x in outputs:
        if x.op and x in read:
            x = Value(x.shape, x.dtype, "map", (x,), {"expr": "{0}"})
        elif not x.op or x in results:
            x = Value(x.shape, x.dtype, "reshape", (x,), {"shape": list(x.shape)})
        x.name = name
        results.append(x)
    return results


def _spec_text(spec: Json) -> str:
    """JSON with a line for each tensor and op."""
    tensors = [f"{json.dumps(name)}: {json.dumps(t)}" for name, t in spec["tensors"].items()]
    blocks = {"tensors": ("{", tensors, "}"), "ops": ("[", list(map(json.dumps, spec["ops"])), "]")}
    texts = {key: json.dumps(value) for key, value in spec.items()}
    for key, (opening, lines, closing) in blocks.items():
        texts[key] = f"{opening}\n    " + ",\n    ".join(lines) + f"\n  {closing}"
    return "{\n" + ",\n".join(f'  "{key}": {text}' for key, text in texts.items()) + "\n}\n"


def _safetensors(arrays: dict[str, Array]) -> Iterable[bytes]:
    header, offset = {}, 0
    for name, array in arrays.items():
        dtype = "BOOL" if array.dtype == bool else f"{array.dtype.kind.upper()}{8 * array.itemsize}"
        span = [offset, offset := offset + array.nbytes]
        header[name] = {"dtype": dtype, "shape": array.shape, "data_offsets": span}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    yield struct.pack("<Q", len(text)) + text
    yield from (array.tobytes() for array in arrays.values())


def _replace(path: Path, chunks: Iterable[bytes]) -> None:
    draft = path.with_name(path.name + ".part")
    with draft.open("wb") as file:
        file.writelines(chunks)
    draft.replace(path)


def write(
    folder: Path, title: str, inputs: Sequence[Value], outputs: Sequence[tuple[str, Value]]
) -> Json:
    """Returns the spec. Its tensors start with the inputs that a program can set."""
    results = _as_outputs(outputs)
    settable = [x for x in inputs if x.array is None]
    names = _assign_names([*settable, *results, *(values := _reachable(results))])
    tensors: dict[str, Json] = {}
    arrays: dict[str, Array] = {}
    for value in (x for x in names if not x.op):
        try:
            tensors[names[value]] = _tensor(value, names[value], arrays)
        except Unsupported as error:
            raise BadModel(f"the tensor '{value.name or names[value]}': {error}") from error
    spec = {
        "version": 1,
        "name": title,
        **({"mixed_precision": True} if any(x.dtype in HALVES for x in values) else {}),
        "tensors": tensors,
        "ops": [_op(value, names) for value in values if value.op],
        "outputs": [names[value] for value in results],
    }
    folder.mkdir(parents=True, exist_ok=True)
    _replace(folder / WEIGHTS, _safetensors(arrays))
    _replace(folder / SPEC, [_spec_text(spec).encode()])
    return spec


def add_expectations(folder: Path, arrays: Sequence[Array], nmse: float | None = None) -> None:
    """Makes `replay` check the spec in `folder` against these outputs."""
    spec = json.loads((folder / SPEC).read_text())
    spec["expect"] = {}
    for index, (name, array) in enumerate(zip(spec["outputs"], arrays, strict=True)):
        is_integer = array.dtype.kind in "biu"
        np.save(
            folder / f"expected_{index}.npy",
            array if array.dtype.kind in "biuf" else array.astype(np.float32),
        )
        limits = {"nmse": nmse} if nmse and not is_integer else {}
        spec["expect"][name] = {"file": f"expected_{index}.npy"} | limits
    (folder / SPEC).write_text(_spec_text(spec))
