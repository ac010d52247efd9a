"""Collects one JSON line a job from a program that may crash or hang on any of them."""

import json
import queue
import subprocess
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from typing import Any

Json = dict[str, Any]


def _lines(command: Sequence[str], timeout: float) -> Generator[Json, None, None]:
    """The program's JSON lines. Raises OSError when no more come."""
    lines: queue.Queue[str] = queue.Queue()
    process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, errors="replace")

    def read() -> None:
        assert process.stdout
        with process.stdout:
            for line in process.stdout:
                if line.startswith("{") and line.rstrip().endswith("}"):
                    lines.put(line)
        lines.put("")

    threading.Thread(target=read, daemon=True).start()
    try:
        while line := lines.get(timeout=timeout):
            yield json.loads(line)
        raise ChildProcessError(f"no result, exit status {process.wait()}")
    except queue.Empty:
        process.kill()
        raise TimeoutError(f"no result in {timeout:g} s") from None
    finally:
        try:
            process.wait(timeout=5)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def results(count: int, command: Callable[[int], Sequence[str]], timeout: float) -> Iterator[Json]:
    """One result for each of `count` jobs, in order.

    command(first) runs the jobs from `first` on. A job that ends or stalls the program is reported
    as failed, and the program starts again after it.
    """
    done = 0
    while done < count:
        with closing(_lines(command(done), timeout)) as lines:
            try:
                while done < count:
                    yield next(lines)
                    done += 1
            except (ChildProcessError, TimeoutError) as error:
                yield {"ok": False, "error": str(error)}
                done += 1
