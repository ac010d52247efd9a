"""ONNX models, with the interface of ONNX Runtime."""

import os
import secrets
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import MappingProxyType, SimpleNamespace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from clfuse.context import Context, Progress, default_context
from clfuse.importer.errors import BadModel, Needs
from clfuse.imports import Entry, Request, Source
from clfuse.library import InvalidError
from clfuse.model import Model
from clfuse.tensor import Array, Tensor, layout_in_place, numpy_type

Feed = dict[str, Array | Tensor]
_Result = TypeVar("_Result")

_MOST_IMPORTS = 4  # Each has its own copy of the weights.
_UNMET = "the model requires "  # How the library starts to say that sizes break a `require`.


@dataclass
class NodeArg:
    name: str
    type: str  # Such as "tensor(float)".
    shape: list[int | str | None]


def _dtype(name: str) -> np.dtype[Any]:
    if name == "bfloat16":
        import ml_dtypes  # It comes with ONNX.

        return np.dtype(ml_dtypes.bfloat16)
    return np.dtype(name)


def _checked(argument: Mapping[str, Any], given: Any) -> Array | Tensor:
    name, wanted, declared = argument["name"], _dtype(argument["dtype"]), argument["shape"]
    x = given if isinstance(given, Tensor) else np.asarray(given)
    held = numpy_type(x.dtype) if isinstance(x, Tensor) else x.dtype
    if held != wanted and (
        held.kind not in "biuf" or (held.kind == "f" and wanted.kind in "biu" and all(x.shape))
    ):
        raise InvalidError(f"the input '{name}' holds {held}, but must be {argument['type']}")
    if declared is not None and (
        len(declared) != len(x.shape)
        or any(isinstance(n, int) and n != size for n, size in zip(declared, x.shape, strict=True))
    ):
        raise InvalidError(f"the input '{name}' has shape {list(x.shape)}, but must be {declared}")
    return x


class _Unfit(Exception):
    """An import is not for such inputs. The message may say why."""


@dataclass
class _Import:
    entry: Entry
    constants: Mapping[str, Array]
    model: Model

    def _sizes(self, feed: Feed) -> dict[str, int] | None:
        inputs, names = self.entry.interface["inputs"], self.entry.interface["sizes"]
        if set(feed) != {*inputs, *self.constants}:
            return None
        if not all(np.array_equal(feed[name], x) for name, x in self.constants.items()):
            return None
        sizes: dict[str, int] = {}
        for name, (_, shape) in inputs.items():
            if len(shape) != len(feed[name].shape):
                return None
            for n, size in zip(shape, feed[name].shape, strict=True):
                wanted = sizes.setdefault(n, size) if n in names else n
                if isinstance(wanted, int) and wanted != size:  # A formula waits for the resize.
                    return None
        return sizes

    def _in_place(self, feed: Feed, outputs: Mapping[str, Array]) -> dict[str, Array]:
        """By our names: those outputs, and if there are any, the inputs that need no copy."""
        interface = self.entry.interface
        arrays = {interface["outputs"][name]: y for name, y in outputs.items()}
        if len(arrays.keys() - self.model.inputs.keys()) < len(outputs):
            raise InvalidError("one of these outputs is just an input or another output; use run")
        for name, (ours, _) in interface["inputs"].items() if outputs else ():
            x = feed[name]
            if isinstance(x, np.ndarray) and layout_in_place(x, self.model.inputs[ours]):
                arrays.setdefault(ours, x)
        return arrays

    def run(self, feed: Feed, seed: int, outputs: Mapping[str, Array]) -> None:
        interface, sizes = self.entry.interface, self._sizes(feed)
        if sizes is None:
            raise _Unfit
        try:
            self.model.resize(sizes)
            in_place = self._in_place(feed, outputs)
            for name, (ours, shape) in interface["inputs"].items():
                has_formulas = any(isinstance(n, str) and n not in sizes for n in shape)
                if has_formulas and self.model.shape(ours) != feed[name].shape:
                    raise _Unfit
            with self.model.in_place(in_place):
                for name, (ours, _) in interface["inputs"].items():
                    if ours not in in_place:
                        self.model.set(ours, feed[name])
                if interface["seed"]:
                    self.model.set(interface["seed"], np.int64(seed))
                self.model.run()
        except InvalidError as error:
            if str(error).startswith(_UNMET):
                raise _Unfit(f"{error}. ") from None
            raise


class InferenceSession:
    """An ONNX model, from a file or its bytes. Threads may share one, and take turns.

    `device` is a context, or an index or a part of a name for one. `dtype`, such as "f16", is what
    the floats are computed in; inputs and outputs keep the model's types. `seed` makes the random
    numbers of its runs repeatable. A `cache_dir` of "" keeps nothing on disk. `max_memory`
    bounds its bytes on the device. With `quick_start`, general programs run until the fast ones are
    built. `progress` is as for a context. The options and providers of ONNX Runtime are taken, and
    mean nothing here.
    """

    def __init__(
        self,
        path_or_bytes: str | os.PathLike[str] | bytes,
        sess_options: Any = None,
        providers: Any = None,
        provider_options: Any = None,
        *,
        device: Context | int | str | None = None,
        dtype: str | DTypeLike | None = None,
        math: str | None = None,
        seed: int | None = None,
        cache_dir: str | os.PathLike[str] | None = None,
        max_memory: int | None = None,
        quick_start: bool = False,
        progress: Progress | None = None,
    ) -> None:
        if isinstance(device, Context):
            if progress:
                raise InvalidError("progress is the context's, so give it to that")
            self.context = device
        elif device is None and cache_dir is None and progress is None:
            self.context = default_context()
        else:
            self.context = Context(device, cache_dir=cache_dir, progress=progress)
        model = (
            path_or_bytes if isinstance(path_or_bytes, bytes) else Path(path_or_bytes).absolute()
        )
        self._title = "the model" if isinstance(model, bytes) else str(path_or_bytes)
        self._source, self._is_capped = Source(model, cache_dir), max_memory is not None
        self._load = partial(
            Model,
            context=self.context,
            dtype=dtype,
            math=math,
            max_memory=max_memory,
            quick_start=quick_start,
        )
        self._seed = secrets.randbits(32) if seed is None else seed
        self._lock, self._needs = threading.Lock(), Needs()
        self._imports: list[_Import] = []
        self.notes: list[str] = []  # What the import did that a user may not expect.
        try:
            self._signature = self._add(Request()).entry.interface["signature"]
        except BadModel as error:
            if not error.needs:
                raise InvalidError(f"{self._title}: {error}") from None
            from clfuse.importer import interface

            self._signature = interface.signature(self._source.load(), {})
        known = self._signature["inputs"] + self._signature["overridable"]
        self._arguments = {argument["name"]: argument for argument in known}
        self._output_names = dict.fromkeys(y["name"] for y in self._signature["outputs"])

    def _add(self, request: Request) -> _Import:
        entry = self._source.imported(request)
        model = self._load(entry.folder / "model.json")
        self._imports[0 if self._is_capped else _MOST_IMPORTS - 1 :] = []
        self._imports.insert(0, _Import(entry, request.constants, model))
        self.notes = list(dict.fromkeys(self.notes + entry.interface["notes"]))
        return self._imports[0]

    def _run_one(self, feed: Feed, outputs: Mapping[str, Array]) -> _Import:
        reason = ""
        for one in self._imports:
            try:
                one.run(feed, self._seed, outputs)
                return one
            except _Unfit as unfit:
                reason = reason or str(unfit)
        try:
            (one := self._import_for(feed)).run(feed, self._seed, outputs)
        except (BadModel, _Unfit) as error:
            raise InvalidError(f"{self._title}: {reason}With these inputs, {error}") from None
        return one

    def _import_for(self, feed: Feed) -> _Import:
        """With no more fixed than the importer asks for."""
        shapes = {name: x.shape for name, x in feed.items()}
        while True:
            constants = {name: np.array(feed[name]) for name in self._needs.inputs & set(feed)}
            try:
                return self._add(Request(shapes, self._needs.sizes, constants))
            except BadModel as error:
                if not error.needs or self._needs | error.needs == self._needs:
                    raise
                self._needs |= error.needs

    def _feed(self, given: Mapping[str, Any]) -> Feed:
        if unknown := [name for name in given if name not in self._arguments]:
            raise InvalidError(
                f"the model has no input '{unknown[0]}', only {', '.join(self._arguments)}"
            )
        if missing := [x["name"] for x in self._signature["inputs"] if x["name"] not in given]:
            raise InvalidError(f"these inputs are missing: {', '.join(missing)}")
        return {name: _checked(self._arguments[name], x) for name, x in given.items()}

    def _run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        fetch: Callable[[Model, str, np.dtype[Any]], _Result],
        into: Mapping[str, Array] = MappingProxyType({}),
    ) -> list[_Result]:
        names = list(output_names or (y["name"] for y in self._signature["outputs"]))
        if unknown := [name for name in names if name not in self._output_names]:
            raise InvalidError(
                f"the model has no output '{unknown[0]}', only {', '.join(self._output_names)}"
            )
        feed = self._feed(input_feed)
        with self._lock:
            self._seed = (self._seed + 1) % 2**32
            ran = self._run_one(feed, into)
            self._imports.sort(key=lambda one: one is not ran)
            interface = ran.entry.interface
            types = {y["name"]: y["dtype"] for y in interface["signature"]["outputs"]}
            results = {
                name: fetch(ran.model, interface["outputs"][name], _dtype(types[name]))
                for name in dict.fromkeys(names)
            }
        return [results[name] for name in names]

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: Any = None,
    ) -> list[Array]:
        """The outputs of these names, or all. An input is an array, or a tensor of this context."""
        return self._run(output_names, input_feed, Model.get)

    def run_on_device(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any]
    ) -> list[Tensor]:
        """As `run`, but the outputs stay on the device, where later runs can take them."""
        return self._run(output_names, input_feed, lambda model, name, _: model.take(name))

    def run_into(self, outputs: Mapping[str, Array], input_feed: Mapping[str, Any]) -> None:
        """Streams these outputs to their arrays, and the inputs from theirs, such as memmaps."""
        if not outputs:
            raise InvalidError("no output is given an array")
        self._run(list(outputs), input_feed, lambda *_: None, outputs)

    def _listed(self, role: str) -> list[NodeArg]:
        return [
            NodeArg(x["name"], x["type"], list(x["shape"] or ())) for x in self._signature[role]
        ]

    def get_inputs(self) -> list[NodeArg]:
        return self._listed("inputs")

    def get_outputs(self) -> list[NodeArg]:
        return self._listed("outputs")

    def get_overridable_initializers(self) -> list[NodeArg]:
        return self._listed("overridable")

    def get_modelmeta(self) -> SimpleNamespace:
        return SimpleNamespace(custom_metadata_map=dict(self._signature["metadata"]))

    @property
    def models(self) -> list[Model]:
        """One for each import that is loaded, the last used first. Most models need only one."""
        return [one.model for one in self._imports]
