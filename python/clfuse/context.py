"""Devices and contexts."""

import ctypes
import functools
import os
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from clfuse import library
from clfuse.library import Handle
from clfuse.structs import clf_context_params, clf_context_stats, clf_device_info


@dataclass(frozen=True)
class Device:
    name: str
    platform: str
    is_gpu: bool
    memory_bytes: int


def _described(function: str, argument: Any) -> Device:
    library.call(function, argument, info := clf_device_info())
    return Device(info.name.decode(), info.platform.decode(), info.is_gpu, info.memory_bytes)


def devices() -> list[Device]:
    library.call("clf_device_count", ctypes.byref(count := ctypes.c_size_t()))
    return [_described("clf_device_describe", ctypes.c_size_t(i)) for i in range(count.value)]


Progress = Callable[[str, int, int], object]
_CProgress = ctypes.CFUNCTYPE(
    None, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_int64, ctypes.c_int64
)


class Running(threading.local):
    """The plan that this thread runs, and what `progress` has raised meanwhile."""

    plan: ctypes.c_void_p | None = None
    raised: BaseException | None = None


def _reporter(progress: Progress, running: Running) -> Any:
    def report(_: object, task: bytes, done: int, total: int) -> None:
        try:
            progress(task.decode(), done, total)
        except BaseException as error:  # It cannot pass through C.
            running.raised = error
            library.loaded().clf_plan_cancel(running.plan)

    return _CProgress(report)


class Context:
    """A device with its queue and programs. Threads may share one.

    `device` is an index or a part of a name; the default is the best GPU, or else any device.
    `queue` is a PyOpenCL queue, in its place. `progress` gets a task ("compiling" or "regions"),
    how many of its parts are done, and their total. What it raises cancels a run of regions.
    """

    def __init__(
        self,
        device: int | str | None = None,
        *,
        queue: Any = None,
        math: str | None = None,
        core: str | None = None,
        cache_dir: str | os.PathLike[str] | None = None,
        progress: Progress | None = None,
    ) -> None:
        self.running = Running()
        self._reporter = _reporter(progress, self.running) if progress else _CProgress()
        params = clf_context_params(
            device=library.text(None if device is None else str(device)),
            queue=None if queue is None else queue.int_ptr,
            math=library.choice("math", math, ("exact", "tf32", "rounded")),
            core=library.choice("core", core, ("cpu", "portable", "mma", "wgmma", "dpas", "wmma")),
            cache_dir=library.text(cache_dir),
            progress=ctypes.cast(self._reporter, ctypes.c_void_p),
        )
        self.handle = Handle.made("context", "clf_context_create", params)

    @property
    def device(self) -> Device:
        return _described("clf_context_device", self.handle)

    @property
    def queue_pointer(self) -> int:
        """For pyopencl.CommandQueue.from_int_ptr."""
        return library.loaded().clf_context_queue(self.handle)

    def finish(self) -> None:
        library.call("clf_context_finish", self.handle)

    def stats(self) -> dict[str, int]:
        """The fields of clf_context_stats, such as `compiled` and `peak_bytes`."""
        library.call("clf_context_get_stats", self.handle, stats := clf_context_stats())
        return {field[0]: getattr(stats, field[0]) for field in stats._fields_}


@functools.cache
def default_context() -> Context:
    return Context()


@functools.lru_cache(maxsize=8)
def context_on(queue: Any) -> Context:
    return Context(queue=queue)
