"""Imports of ONNX models, kept in the cache. An entry is a folder: a spec, and its interface."""

import contextlib
import functools
import hashlib
import json
import os
import shutil
import tempfile
import time
import weakref
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from clfuse.importer.errors import BadModel
from clfuse.tensor import Array

VERSION = 1
_INTERFACE = "interface.json"
_MOST_BYTES, _SAFE_SECONDS = 8 << 30, 3600  # What was used so lately may be loading now.


@dataclass
class Request:
    """What an import is for. With no shapes, it is for the model as it is declared."""

    shapes: Mapping[str, tuple[int, ...]] | None = None
    fixed: frozenset[str] = frozenset()  # Sizes.
    constants: Mapping[str, Array] = field(default_factory=dict)

    def digest(self) -> str:
        constants = [(name, x.dtype.str, x.tobytes().hex()) for name, x in self.constants.items()]
        return json.dumps([self.shapes, sorted(self.fixed), sorted(constants)], sort_keys=True)


@dataclass
class Entry:
    folder: Path
    interface: dict[str, Any]


def cache_folder() -> Path:
    """Beside the library's programs."""
    home = (
        os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or Path.home() / ".cache"
    )
    return Path(os.environ.get("CLFUSE_CACHE_DIR") or Path(home) / "clfuse")


def _digest(chunks: Iterable[bytes]) -> str:
    hashed = hashlib.sha256()
    for chunk in chunks:
        hashed.update(chunk)
    return hashed.hexdigest()


@functools.cache
def _importer_digest() -> str:
    return _digest(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))


def _stamps(paths: Iterable[str]) -> dict[str, list[int]]:
    found = {path: Path(path).stat() for path in paths}
    return {path: [s.st_size, s.st_mtime_ns, s.st_ctime_ns] for path, s in found.items()}


def _trim(folder: Path) -> None:
    total = 0
    for entry in sorted(folder.iterdir(), key=lambda entry: -entry.stat().st_mtime):
        total += sum(path.stat().st_size for path in entry.iterdir())
        if total > _MOST_BYTES and entry.stat().st_mtime < time.time() - _SAFE_SECONDS:
            shutil.rmtree(entry, ignore_errors=True)


class Source:
    """A model's file or bytes."""

    def __init__(self, model: Path | bytes, cache_dir: str | os.PathLike[str] | None) -> None:
        self.model = model
        self.cache = None if cache_dir == "" else Path(cache_dir or cache_folder()) / "imports"
        self.digest = self._digest()
        self.data_files: list[str] = []

    def _digest(self) -> str:
        if isinstance(self.model, bytes):
            return _digest([self.model])
        with self.model.open("rb") as file:
            return _digest(iter(lambda: file.read(1 << 20), b""))

    def load(self) -> Any:
        from clfuse.importer import files

        if isinstance(self.model, bytes):
            return files.parse_model(self.model)
        if self._digest() != self.digest:
            raise BadModel("the file has changed since the session was opened")
        self.data_files = []
        return files.load_model(self.model, self.data_files)

    def _beside(self) -> str | None:
        """The folder that external data is read from."""
        return str(self.model.parent.resolve()) if isinstance(self.model, Path) else None

    def _is_fresh(self, entry: Entry) -> bool:
        """External data is too large to hash, so it must be the same files, unchanged."""
        interface = entry.interface
        whole = all(
            (entry.folder / n).stat().st_size == size for n, size in interface["files"].items()
        )
        same_data = not interface["data"] or (interface["beside"], interface["data"]) == (
            self._beside(),
            _stamps(interface["data"]),
        )
        return interface["version"] == VERSION and whole and same_data

    def _write(self, request: Request, folder: Path) -> dict[str, Any]:
        from clfuse.importer import interface

        made = interface.write(
            self.load(), folder, request.shapes, request.fixed, request.constants
        )
        made |= {
            "version": VERSION,
            "files": {path.name: path.stat().st_size for path in folder.iterdir()},
            "beside": self._beside(),
            "data": _stamps(self.data_files),
        }
        (folder / _INTERFACE).write_text(json.dumps(made))
        return made

    def _draft(self) -> Path:
        if self.cache:
            with contextlib.suppress(OSError):
                self.cache.mkdir(mode=0o700, parents=True, exist_ok=True)
                return Path(tempfile.mkdtemp(dir=self.cache))
        return Path(tempfile.mkdtemp())

    def imported(self, request: Request) -> Entry:
        """Raises BadModel."""
        name = _digest(
            text.encode() for text in (self.digest, _importer_digest(), request.digest())
        )
        folder = self.cache / name[:32] if self.cache else None
        if folder and os.path.isdir(folder):  # noqa: PTH112 (Path's own raises if it may not look.)
            with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
                entry = Entry(folder, json.loads((folder / _INTERFACE).read_text()))
                if self._is_fresh(entry):
                    with contextlib.suppress(OSError):
                        os.utime(folder)
                    return entry
            shutil.rmtree(folder, ignore_errors=True)
        entry = Entry(self._draft(), {})
        remove = weakref.finalize(entry, shutil.rmtree, entry.folder, ignore_errors=True)
        try:
            entry.interface = self._write(request, entry.folder)
        except BaseException:
            remove()
            raise
        if folder:
            with contextlib.suppress(OSError):  # Another process may have been first.
                entry.folder = entry.folder.rename(folder)
                _trim(folder.parent)
        return entry
