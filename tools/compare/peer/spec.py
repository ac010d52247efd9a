"""Reads an op-spec and applies the overrides of the command line."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]

_TYPE_ALIASES = {"float32": "f32", "float16": "f16", "bfloat16": "bf16", "int32": "i32"}
_TYPE_ALIASES |= {"int64": "i64", "int8": "i8", "uint8": "u8"}
INTEGERS = "i32", "i64", "i8", "u8", "bool"


@dataclass(frozen=True)
class Overrides:
    dtype: str | None = None
    layout: str | None = None
    math: str | None = None


def _type_name(text: str) -> str:
    return _TYPE_ALIASES.get(text.lower(), text.lower())


def load(path: Path, overrides: Overrides) -> Json:
    """The spec with `dtype` and `math` spelt out, and with absolute file names."""
    spec: Json = json.loads(path.read_text(encoding="utf-8-sig"))
    spec["math"] = overrides.math or spec.get("math", "exact").lower()
    for tensor in spec["tensors"].values():
        tensor["dtype"] = _type_name(tensor.get("dtype", "f32"))
        if overrides.dtype and tensor["dtype"] not in INTEGERS:
            tensor["dtype"] = overrides.dtype
        if "file" in tensor:
            tensor["file"] = str((path.parent / tensor["file"]).resolve())
    for op in spec["ops"]:
        if "dtype" in op:
            op["dtype"] = _type_name(op["dtype"])
    return spec
