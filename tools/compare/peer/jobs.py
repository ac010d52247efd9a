"""The three things that the peer does with a spec: time it, compile it, write expectations."""

import os
import time
from argparse import Namespace
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import torch
from torch import Tensor

from peer import expect, program, sources, spec, timing
from peer.spec import Json, Overrides


@dataclass(frozen=True)
class Job:
    path: Path
    mode: str | None
    overrides: Overrides


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def device_name() -> str:
    return str(torch.cuda.get_device_name()) if device().type == "cuda" else "CPU"


def _load(job: Job) -> tuple[Json, dict[str, Tensor]]:
    loaded = spec.load(job.path, job.overrides)
    return loaded, {n: sources.make(n, t, device()) for n, t in loaded["tensors"].items()}


def _layouts(job: Job, loaded: Json) -> list[str]:
    if job.overrides.layout:
        return [job.overrides.layout]
    # A tensor from a file may leave its shape out.
    pictures = any("shape" not in t or len(t["shape"]) == 4 for t in loaded["tensors"].values())
    return ["nchw", "nhwc"] if pictures else ["nchw"]


def _compiles(loaded: Json, options: Namespace) -> bool:
    return bool(options.compile and len(loaded["ops"]) >= options.compile_min_ops)


@torch.no_grad()
def measure(job: Job, options: Namespace) -> Json:
    torch.backends.cudnn.benchmark = True
    loaded, tensors = _load(job)
    times: dict[str, float] = {}
    failures: dict[str, str] = {}
    clock = partial(timing.median_us, device=device(), seconds=options.seconds)
    for layout in _layouts(job, loaded):
        step, arguments = program.build(loaded, tensors, layout, device())
        for way in ["eager", "compile"] if _compiles(loaded, options) else ["eager"]:
            try:
                if way == "compile":
                    step = timing.compiled(step, arguments, options.compile_mode)
                times[f"{layout} {way}"] = clock(partial(step, *arguments))
                if device().type == "cuda":
                    times[f"{layout} {way} graph"] = clock(timing.captured(step, arguments))
            except Exception as error:  # The other variants still count.
                failures[f"{layout} {way}"] = f"{type(error).__name__}: {error}"[:400]
    if not times:
        raise RuntimeError(str(failures))
    best = min(times, key=times.__getitem__)
    eager = [us for variant, us in times.items() if variant.endswith("eager")]
    return {
        "median_us": round(times[best], 2),
        "best": best,
        "eager_us": round(min(eager), 2) if eager else None,
        "variants": {variant: round(us, 2) for variant, us in times.items()},
        "failed_variants": failures,
    }


@torch.no_grad()
def write_expectation(job: Job, options: Namespace) -> Json:
    loaded, tensors = _load(job)
    for name, tensor in tensors.items():
        if job.overrides.layout and tensor.dim() == 4:
            loaded["tensors"][name]["layout"] = job.overrides.layout
    precision = sources.DTYPES[options.compute] if options.compute else None
    step, arguments = program.build(loaded, tensors, "nchw", device(), precision)
    for _ in range(options.steps - 1):
        step(*arguments)
    path = options.expect / (job.mode or "") / job.path.name
    if path.resolve() == job.path.resolve():
        raise ValueError("the copy would replace the spec: name another folder")
    expect.write(loaded, step(*arguments), path, options.nmse)
    return {"written": str(path)}


@torch.no_grad()
def _compile(job: Job, compile_mode: str) -> None:
    loaded, tensors = _load(job)
    layout = job.overrides.layout or "nchw"
    timing.compiled(*program.build(loaded, tensors, layout, device()), compile_mode)


def warm(jobs: list[Job], options: Namespace) -> list[tuple[Job, BaseException | None]]:
    """Fills inductor's cache from several processes. Returns how each compilation ended."""
    pieces = []
    for job in jobs:
        loaded = spec.load(job.path, job.overrides)
        for layout in _layouts(job, loaded) if _compiles(loaded, options) else []:
            piece = replace(job, overrides=replace(job.overrides, layout=layout))
            pieces.append((len(loaded["ops"]), piece))
    longest_first = [piece for _, piece in sorted(pieces, key=lambda pair: -pair[0])]
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "4")
    start = time.time()
    with ProcessPoolExecutor(options.jobs, get_context("spawn")) as pool:
        futures = [pool.submit(_compile, piece, options.compile_mode) for piece in longest_first]
    _forget_tuning(since=start)
    return [(job, future.exception()) for job, future in zip(longest_first, futures, strict=True)]


def _forget_tuning(since: float) -> None:
    """Block sizes that were timed on a shared GPU may be poor: the timed run picks them again."""
    from torch._inductor.runtime.runtime_utils import cache_dir

    for choice in Path(cache_dir()).rglob("*.best_config"):
        if choice.stat().st_mtime >= since:
            choice.unlink()
