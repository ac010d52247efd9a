#!/usr/bin/env python3
"""Converts an ONNX model to an op-spec: DIR/model.json and DIR/model.safetensors.

  onnx2spec.py resnet18.onnx -o resnet18 --dim batch=1
  onnx2spec.py encoder.onnx -o encoder --input input_ids=ids.npy
  opencl-bench replay encoder/model.json --save results

The exit status is 2 if the model cannot be imported; the message counts the refusals by operator.
"""

import argparse
import sys
from pathlib import Path

from onnx_import import files, model
from onnx_import.values import Array, BadModel


def named_array(text: str) -> tuple[str, Array]:
    name, equals, path = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"'{text}' is not NAME=FILE.npy")
    try:
        return name, files.load_array(Path(path))
    except (BadModel, OSError, ValueError, EOFError) as error:
        raise argparse.ArgumentTypeError(f"cannot read {path}: {error}") from error


def named_size(text: str) -> tuple[str, int]:
    name, _, size = text.rpartition("=")
    if not name or not size.isdecimal():
        raise argparse.ArgumentTypeError(f"'{text}' is not NAME=N with a whole number N")
    return name, int(size)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", type=Path, metavar="MODEL.onnx")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
    parser.add_argument(
        "--input",
        type=named_array,
        action="append",
        default=[],
        metavar="NAME=FILE.npy",
        help="an input's first contents; it is a constant if an op needs it as a shape or axes",
    )
    parser.add_argument(
        "--dim",
        type=named_size,
        action="append",
        default=[],
        metavar="NAME=N",
        help="a size that the model leaves open, such as batch=1",
    )
    parser.add_argument(
        "--expect",
        action="store_true",
        help="store ONNX's own outputs in the spec, so that `replay` checks the import too",
    )
    options = parser.parse_args()
    try:
        loaded = files.load_model(options.model)
        imported = model.import_model(
            loaded, options.output, dict(options.input), dict(options.dim), options.expect
        )
    except (BadModel, OSError) as error:
        print(f"{options.model}: {error}", file=sys.stderr)
        return 2
    except MemoryError:
        print(f"{options.model}: the importer ran out of memory", file=sys.stderr)
        return 2
    for note in imported.notes:
        print(f"note: {note}", file=sys.stderr)
    spec = imported.spec
    inputs = [
        f"{n} {t['dtype']}{t['shape']}" for n, t in spec["tensors"].items() if "const" not in t
    ]
    print(f"{options.output / 'model.json'}: {len(spec['ops'])} ops")
    print(f"inputs: {', '.join(inputs)}\noutputs: {', '.join(spec['outputs'])}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
