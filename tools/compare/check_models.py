#!/usr/bin/env python3
"""Fetches two pretrained models from Hugging Face, and checks them against ONNX Runtime.

ResNet-18 and all-MiniLM-L6-v2 must match to an NMSE of 1e-8 in f32. ResNet-18 must also pick the
same top five classes on tiled images, and in f16. Both are then timed beside ONNX Runtime on the
CPU. The exit status is 1 if a check fails.
"""

import argparse
import shlex
import statistics
import sys
import tempfile
import time
import warnings
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import onnxruntime
import timm
import torch
from huggingface_hub import hf_hub_download
from matplotlib import cbook
from PIL import Image

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "python"))  # For the importer.

from clfuse.importer import files, model, writer
from clfuse.importer.values import Array
from comparison import process
from comparison.workloads import add_bench_option

F32_LIMIT, F16_LIMIT = 1e-8, 1e-4


@dataclass
class Pretrained:
    name: str
    path: Path
    inputs: dict[str, Array]
    classifies: bool = False
    variants: list[str] = field(default_factory=list)  # Flags to check besides plain f32.


def resnet(folder: Path) -> Pretrained:
    network = timm.create_model("hf_hub:timm/resnet18.a1_in1k", pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    with Image.open(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)) as photograph:
        picture = transform(photograph)[None]
    path = folder / "resnet18.onnx"
    # Unfolded, so that the batch norms are left to the importer.
    names = {"input_names": ["picture"], "output_names": ["logits"]}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # The new exporter needs onnxscript.
        torch.onnx.export(
            network, (picture,), path, dynamo=False, do_constant_folding=False, **names
        )
    variants = ["--storage image --max-image 256", "--dtype f16"]
    return Pretrained("resnet18", path, {"picture": picture.numpy()}, True, variants)


def minilm() -> Pretrained:
    """With two sequences of random tokens, of which the second is padded."""
    path = Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    mask = (np.arange(128) < np.array([[128], [75]])).astype(np.int64)
    ids = np.random.default_rng(0).integers(1000, 30000, mask.shape) * mask
    inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
    return Pretrained("minilm", path, inputs)


def top_five(logits: Array) -> list[int]:
    return np.argsort(-logits[0])[:5].tolist()


def run_peer(pretrained: Pretrained) -> tuple[Array, float]:
    """ONNX Runtime's output, and its median time in microseconds."""
    session = onnxruntime.InferenceSession(pretrained.path, providers=["CPUExecutionProvider"])
    times = []
    for _ in range(31):
        start = time.perf_counter()
        (output,) = session.run(None, pretrained.inputs)
        times.append(time.perf_counter() - start)
    return output, 1e6 * statistics.median(times)


def check(pretrained: Pretrained, folder: Path, options: argparse.Namespace) -> bool:
    def opencl_bench(verb: str, *flags: str) -> process.Json:
        command = [options.bench, verb, "--json", *options.flags, *flags, str(folder / writer.SPEC)]
        (line,) = process.results(1, lambda _: command, timeout=3600)
        return line

    spec = model.import_model(files.load_model(pretrained.path), folder, pretrained.inputs, {}).spec
    want, peer_us = run_peer(pretrained)
    passed = True
    for flags in [*pretrained.variants, ""]:
        writer.add_expectations(folder, [want], F16_LIMIT if "f16" in flags else F32_LIMIT)
        saved = folder / "saved" / f"{spec['outputs'][0]}.npy"
        saved.unlink(missing_ok=True)
        line = opencl_bench("replay", "--save", str(saved.parent), *flags.split())
        ok, findings = line["ok"], [line["error"]] if "error" in line else []
        if saved.exists():
            got = np.load(saved).astype(np.float64)
            findings.append(f"NMSE {np.sum((got - want) ** 2) / np.sum(want**2):.1e}")
            if pretrained.classifies:
                ok = ok and top_five(got) == top_five(want)
                findings.append(f"top five {top_five(got)}, ONNX Runtime {top_five(want)}")
        verdict = "ok" if ok else "FAILED"
        print(f"{pretrained.name} {flags or 'f32'}: {verdict}, {', '.join(findings)}", flush=True)
        passed &= ok

    line = opencl_bench("bench")
    if line["ok"]:
        print(
            f"{pretrained.name} f32: {line['median_us'] / 1000:.1f} ms in"
            f" {line['launches']} launches on {line['device']},"
            f" ONNX Runtime {peer_us / 1000:.1f} ms on the CPU"
        )
    return passed and line["ok"]


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the specs here")
    parser.add_argument("--flags", type=shlex.split, default=[], help="for opencl-bench")
    add_bench_option(parser)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        work = options.keep or Path(scratch)
        work.mkdir(parents=True, exist_ok=True)
        passed = [check(each, work / each.name, options) for each in (resnet(work), minilm())]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
