"""Times a step in each way that PyTorch can run it."""

import statistics
import time
from collections.abc import Callable

import torch
from torch import Tensor

from peer.trace import Step

_BATCHES = 9


def synchronize(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.synchronize()


def median_us(run: Callable[[], object], device: torch.device, seconds: float) -> float:
    return queued_us(run, lambda: synchronize(device), seconds)


def queued_us(run: Callable[[], object], finish: Callable[[], None], seconds: float) -> float:
    """Wall time a step: steps are queued back to back, from the first enqueue to the finish."""

    def batch(steps: int) -> float:
        finish()
        start = time.perf_counter()
        for _ in range(steps):
            run()
        finish()
        return (time.perf_counter() - start) / steps

    run()
    share, steps = seconds / _BATCHES, 1
    while (each := batch(steps)) * steps < share / 4:
        steps *= 4
    batches = _BATCHES if each < share else 3
    return 1e6 * statistics.median(batch(max(1, round(share / each))) for _ in range(batches))


def captured(step: Callable[..., object], arguments: list[Tensor]) -> Callable[[], object]:
    """The replay of one step as a CUDA graph."""
    # Not torch.cuda.graph(), which spends a tenth of a second collecting garbage.
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        step(*arguments)  # Libraries set up their workspace for this stream.
        torch.cuda.synchronize()
        graph.capture_begin()
        try:
            step(*arguments)
        finally:
            graph.capture_end()
    torch.cuda.synchronize()
    return graph.replay


def compiled(step: Step, arguments: list[Tensor], mode: str) -> Step:
    torch.compiler.reset()
    result: Step = torch.compile(step, fullgraph=True, dynamic=False, mode=mode)
    result(*arguments)
    return result
