"""Loads the library and calls it. ctypes lets go of the GIL for each call."""

import ctypes
import functools
import os
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from clfuse.structs import clf_error


class Error(RuntimeError):
    """The text is the library's own message."""


class InvalidError(Error, ValueError):
    """The caller's input breaks a rule."""


class OutOfMemoryError(Error, MemoryError):
    """The host or the device is out of memory."""


class DeviceError(Error):
    """There is no such device, or its driver failed."""


_BY_STATUS = {1: InvalidError, 2: OutOfMemoryError, 3: DeviceError}


@functools.cache
def loaded() -> ctypes.CDLL:
    inside = Path(__file__).parent.glob("*clfuse.[sd][oly]*")
    path = os.environ.get("CLFUSE_LIBRARY") or next(inside, None)
    if not path:
        raise Error("the package has no library in it: install it with pip, or set CLFUSE_LIBRARY")
    try:
        library = ctypes.CDLL(str(path))
    except OSError as error:
        raise Error(f"the library cannot be loaded: {error}") from error
    library.clf_version.restype = library.clf_dtype_name.restype = ctypes.c_char_p
    library.clf_context_queue.restype = library.clf_model_part.restype = ctypes.c_void_p
    library.clf_model_plan.restype = ctypes.c_void_p
    return library


def version() -> str:
    return loaded().clf_version().decode()


def call(function: str, *arguments: Any) -> None:
    """Passes structs by address, adds the clf_error, and raises it."""
    error = clf_error()
    passed = (
        ctypes.byref(x) if isinstance(x, ctypes.Structure) else x for x in (*arguments, error)
    )
    if status := getattr(loaded(), function)(*passed):
        raise _BY_STATUS.get(status, Error)(error.message.decode(errors="replace"))


class Handle(ctypes.c_void_p):
    """A reference to an object of the library, which ends with the last one to this."""

    @classmethod
    def made(cls, kind: str, function: str, *arguments: Any, at_exit: bool = False) -> "Handle":
        call(function, *arguments, ctypes.byref(handle := cls()))
        release = getattr(loaded(), f"clf_{kind}_release")
        # At exit a driver may be gone already, so only what has a thread to end is released then.
        weakref.finalize(handle, release, ctypes.c_void_p(handle.value)).atexit = at_exit
        return handle


def text(words: str | os.PathLike[str] | None) -> bytes | None:
    if words is not None and "\0" in os.fspath(words):
        raise InvalidError(f"{os.fspath(words)!r} has a NUL in it")
    return None if words is None else os.fsencode(words)


def choice(what: str, word: str | None, words: Sequence[str]) -> int:
    """The value in an enum that starts with its default."""
    if word is not None and word not in words:
        raise InvalidError(f"{what} is {word!r}, but must be one of: {', '.join(words)}")
    return 0 if word is None else 1 + words.index(word)


def array(kind: Any, items: Sequence[Any]) -> Any:
    return (kind * len(items))(*items)
