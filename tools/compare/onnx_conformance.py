#!/usr/bin/env python3
"""Runs ONNX's conformance tests through the importer and `opencl-bench replay`.

Each test passes, is refused by the importer, is left out as disputed, or is a fault: a wrong
answer, or a spec that does not run.
 The exit status is 1 if there is a fault. The tests come with Debian's libonnx-testdata.
"""

import argparse
import re
import shlex
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "python"))  # For the importer.

from clfuse.importer import files, model, writer
from clfuse.importer.errors import BadModel
from clfuse.importer.values import Array
from comparison import process
from comparison.workloads import add_bench_option

NODE_TESTS = Path("/usr/share/libonnx-testdata/data/node")
_FLOATS = {TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.BFLOAT16, TensorProto.DOUBLE}
# These tests' own values are too rough for replay's usual limit, so they get 1e-8. The windows
# take pi as 3.1415, and the others are written with four decimals.
_ROUGH = re.compile(r"test_((blackman|hamming|hann)window|roialign|gridsample_bicubic)")
# These put the last corner between two elements. PyTorch and ONNX Runtime do not, and nor do we.
# The others expect the numbers of NumPy's generator, which ONNX does not ask for.
_DISPUTED = re.compile(
    r"test_resize_downsample_scales_(linear|cubic)_align_corners|test_bernoulli\w*_expanded"
)


@dataclass
class Test:
    name: str
    is_float: bool  # All of its outputs are floating-point tensors.
    outcome: str = "imported"
    detail: str = ""
    folded: bool = False  # Its results are constants, so the device only copies them.


def _tensors(folder: Path, role: str, infos: list[onnx.ValueInfoProto]) -> dict[str, Array]:
    arrays = {}
    for index, info in enumerate(infos):
        if not info.type.HasField("tensor_type"):
            raise BadModel(f"the {role} '{info.name}' is not a tensor")
        path = folder / "test_data_set_0" / f"{role}_{index}.pb"
        array = numpy_helper.to_array(onnx.load_tensor(path))
        if info.type.tensor_type.elem_type == TensorProto.BFLOAT16:  # Stored as its bits.
            array = (array.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
        arrays[info.name] = array
    return arrays


def prepare(source: Path, folder: Path) -> Test:
    loaded = files.load_model(source / "model.onnx")
    graph = loaded.graph
    test = Test(source.name, all(y.type.tensor_type.elem_type in _FLOATS for y in graph.output))
    if _DISPUTED.fullmatch(test.name):
        test.outcome = "disputed"
        return test
    weights = {tensor.name for tensor in graph.initializer}
    try:
        inputs = _tensors(source, "input", [x for x in graph.input if x.name not in weights])
        spec = model.import_model(loaded, folder, inputs, {}).spec
        outputs = list(_tensors(source, "output", list(graph.output)).values())
    except BadModel as error:
        test.outcome, test.detail = "refused", " ".join(str(error).split())
        return test
    test.folded = all("const" in tensor for tensor in spec["tensors"].values())
    writer.add_expectations(folder, outputs, 1e-8 if _ROUGH.match(test.name) else None)
    return test


def run(sources: list[Path], work: Path, replay: list[str]) -> list[Test]:
    tests = [prepare(source, work / source.name) for source in sources]
    imported = [test for test in tests if test.outcome == "imported"]
    specs = [str(work / test.name / writer.SPEC) for test in imported]
    lines = process.results(len(specs), lambda first: [*replay, "--json", *specs[first:]], 300)
    for index, (test, line) in enumerate(zip(imported, lines, strict=True), start=1):
        test.outcome, test.detail = "passed" if line["ok"] else "FAULT", line.get("error", "")
        if sys.stderr.isatty():
            print(f"{index} of {len(imported)}", end="\r", file=sys.stderr)
    return tests


def summary(kind: str, tests: list[Test]) -> str:
    counts = Counter(test.outcome for test in tests)
    folded = sum(test.folded for test in tests if test.outcome == "passed")
    return (
        f"{len(tests)} {kind} tests: {counts['passed']} passed ({folded} of them folded at import),"
        f" {counts['refused']} refused, {counts['disputed']} disputed, {counts['FAULT']} faults"
    )


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--tests", type=Path, default=NODE_TESTS, metavar="DIR", help=f"default: {NODE_TESTS}")
    add("--match", default="", metavar="REGEX", help="only the tests whose names hold this")
    add("--keep", type=Path, metavar="DIR", help="leave the specs here")
    add("--flags", type=shlex.split, default=[], metavar="TEXT", help="for opencl-bench replay")
    add("-v", "--verbose", action="store_true", help="say why each refused test is refused")
    add_bench_option(parser)
    options = parser.parse_args()
    sources = sorted(path.parent for path in options.tests.glob("*/model.onnx"))
    sources = [path for path in sources if re.search(options.match, path.name)]
    if not sources:
        parser.error(f"no tests found in {options.tests}")

    with tempfile.TemporaryDirectory() as scratch:
        tests = run(
            sources, options.keep or Path(scratch), [options.bench, "replay", *options.flags]
        )
    for test in tests:
        if test.outcome == "FAULT" or (options.verbose and test.outcome == "refused"):
            print(f"{test.outcome} {test.name}: {test.detail}")
    print(summary("float", [test for test in tests if test.is_float]))
    print(summary("other", [test for test in tests if not test.is_float]))
    return 1 if any(test.outcome == "FAULT" for test in tests) else 0


if __name__ == "__main__":
    sys.exit(main())
