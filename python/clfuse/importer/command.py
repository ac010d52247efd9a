"""Converts an ONNX model to an op-spec: DIR/model.json, with its weights beside it.

  clfuse-import resnet18.onnx -o resnet18
  clfuse-import encoder.onnx -o encoder --input input_ids=ids.npy
  opencl-bench replay encoder/model.json --save results

The exit status is 2 if the model cannot be imported; the message counts the refusals by operator.
"""

import argparse
import sys
import time
from pathlib import Path

from clfuse.importer import cut, files, model
from clfuse.importer.errors import BadModel
from clfuse.importer.values import Array

_PATIENCE = 1.0  # Seconds before progress is shown, and between its lines.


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


class Progress:
    def __init__(self) -> None:
        self.shown = time.monotonic()

    def __call__(self, done: int, total: int) -> None:
        if time.monotonic() - self.shown >= _PATIENCE:
            self.shown = time.monotonic()
            print(
                f"node {done} of {total}",
                end="\r" if sys.stderr.isatty() else "\n",
                file=sys.stderr,
            )


def _parser() -> argparse.ArgumentParser:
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
    for flag, meaning in (
        ("--dim", "fixes a size that the model leaves open, such as batch=1"),
        ("--size", "the default of an open size, which a program can change"),
    ):
        parser.add_argument(
            flag, type=named_size, action="append", default=[], metavar="NAME=N", help=meaning
        )
    for flag, name, meaning in (
        ("--from", "starts", "makes a tensor within the model an input"),
        ("--to", "ends", "makes a tensor an output, in place of the model's own"),
    ):
        parser.add_argument(
            flag, dest=name, action="append", default=[], metavar="TENSOR", help=meaning
        )
    parser.add_argument(
        "--expect",
        action="store_true",
        help="store ONNX's own outputs in the spec, so that `replay` checks the import too",
    )
    return parser


def _describe(imported: model.Imported, folder: Path) -> None:
    spec = imported.spec
    print(f"{folder / 'model.json'}: {len(spec['ops'])} ops")
    if "sizes" in spec:
        print(f"sizes: {', '.join(f'{name}={n}' for name, n in spec['sizes'].items())}")
    tensors = {n: spec["tensors"][n] for n in (*imported.inputs.values(), imported.seed) if n}
    inputs = [f"{n} {t['dtype']}[{', '.join(map(str, t['shape']))}]" for n, t in tensors.items()]
    print(f"inputs: {', '.join(inputs)}\noutputs: {', '.join(spec['outputs'])}")


def main() -> int:
    options, progress = _parser().parse_args(), Progress()
    try:
        loaded = files.load_model(options.model)
        if options.starts or options.ends:
            loaded = cut.cut(loaded, options.starts, options.ends)
        imported = model.import_model(
            loaded,
            options.output,
            dict(options.input),
            dict(options.dim),
            options.expect,
            dict(options.size),
            progress,
        )
    except (BadModel, OSError) as error:
        print(f"{options.model}: {error}", file=sys.stderr)
        return 2
    except MemoryError:
        print(f"{options.model}: the importer ran out of memory", file=sys.stderr)
        return 2
    for note in imported.notes:
        print(f"note: {note}", file=sys.stderr)
    _describe(imported, options.output)
    return 0
