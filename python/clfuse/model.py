"""Running an op-spec."""

import contextlib
import ctypes
import os
from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from clfuse import calls, library, structs
from clfuse.context import Context, default_context
from clfuse.library import Handle, InvalidError
from clfuse.recycling import Recycler
from clfuse.tensor import (
    Array,
    Tensor,
    dtype_names,
    for_upload,
    host_data,
    layout_in_place,
    tensor_params,
)


class Model:
    """An op-spec on a device, for one thread at a time. `dtype` and `math` override the spec's.

    `max_memory` and `quick_start` are those of clf_plan_params.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        context: Context | None = None,
        dtype: str | DTypeLike | None = None,
        math: str | None = None,
        max_memory: int | None = None,
        quick_start: bool = False,
    ) -> None:
        self.context = context or default_context()
        floats = dtype if dtype is None or isinstance(dtype, str) else np.dtype(dtype).name
        words = {"path": path, "dtype": floats, "math": math}
        params = structs.clf_spec_params(**{key: library.text(x) for key, x in words.items()})
        spec = Handle.made("spec", "clf_spec_load", params)
        if max_memory is not None and not 0 < max_memory < 2**64:
            raise InvalidError(f"max_memory is {max_memory}, but must be a count of bytes above 0")
        plan = structs.clf_plan_params(max_memory=int(max_memory or 0), quick_start=quick_start)
        self.handle = Handle.made(
            "model", "clf_model_create", self.context.handle, spec, plan, at_exit=quick_start
        )
        library.call("clf_spec_describe", spec, info := structs.clf_spec_info())

        self._values: dict[str, int] = {}
        self._is_capped = max_memory is not None

        def listed(function: str, count: int) -> dict[str, str]:
            types = {}
            for index in range(count):
                library.call(function, spec, ctypes.c_size_t(index), x := structs.clf_spec_value())
                types[x.name.decode()] = dtype_names()[x.dtype - 1]
                self._values[x.name.decode()] = x.value
            return types

        self.inputs = listed("clf_spec_input", info.input_count)  # The type of each, by name.
        self.outputs = listed("clf_spec_output", info.output_count)
        self._recyclers = {name: Recycler() for name in self.outputs}
        self._sizes: dict[str, int] = {}
        self._own: dict[str, Tensor] = {}  # For host data, once a caller's tensor was bound.
        self._bound: dict[str, Tensor] = {}
        self._lent: set[str] = set()  # The inputs that have had any tensor but the plan's own.

    def resize(self, sizes: Mapping[str, int]) -> None:
        """Changes named sizes. Inputs whose shapes change must be set again."""
        if changed := {name: n for name, n in sizes.items() if self._sizes.get(name) != n}:
            listed = [structs.clf_size(library.text(name), n) for name, n in changed.items()]
            count = ctypes.c_size_t(len(listed))
            library.call(
                "clf_model_resize", self.handle, library.array(structs.clf_size, listed), count
            )
            self._sizes |= changed
            self._bound.clear()

    def _bind(self, name: str, tensor: Tensor) -> None:
        if self._bound.get(name) is not tensor:
            library.call("clf_model_bind", self.handle, library.text(name), tensor.handle)
            self._bound[name] = tensor

    def _plan(self) -> ctypes.c_void_p:
        """NULL with control flow."""
        return ctypes.c_void_p(library.loaded().clf_model_plan(self.handle))

    def _unbind(self, name: str) -> None:
        library.call("clf_plan_unbind", self._plan(), self._values[name])
        self._bound.pop(name, None)
        self._lent.discard(name)

    def _provided_shape(self, name: str) -> tuple[int, ...] | None:
        """Of the plan's own tensor, which it may keep on the host. None with control flow."""
        if not (plan := self._plan()):
            return None
        handle = ctypes.c_void_p()
        library.call("clf_plan_tensor", plan, self._values[name], ctypes.byref(handle))
        return Tensor(self.context, handle).shape

    def set(self, name: str, data: Tensor | ArrayLike) -> None:
        """A tensor of the input's type is read where it is. Anything else is copied."""
        if name not in self.inputs:
            raise InvalidError(f'"{name}" is not one of the spec\'s "tensors"')
        dtype = self.inputs[name]
        if isinstance(data, Tensor):
            self._bind(name, data if data.dtype == dtype else calls.map("x", x=data, dtype=dtype))
            self._lent.add(name)
            return
        array = for_upload(data)
        if name in self._lent and self._is_capped:  # Only the plan knows where there is room.
            self._unbind(name)
        if name in self._lent or self._provided_shape(name) != array.shape:
            if name not in self._own or self._own[name].shape != array.shape:
                self._own[name] = Tensor.empty(array.shape, dtype, context=self.context)
            self._bind(name, self._own[name])
            self._lent.add(name)
        library.call("clf_model_set", self.handle, library.text(name), *host_data(array))

    def _on_host(self, name: str, array: Array) -> Handle:
        if name not in self._values:
            raise InvalidError(f'the spec has no input or output "{name}"')
        dtype = (self.inputs | self.outputs)[name]
        if not (layout := layout_in_place(array, dtype)):
            raise InvalidError(f"the array for '{name}' must be dense, and hold {dtype}")
        if name in self.outputs and not array.flags.writeable:
            raise InvalidError(f"the array for '{name}' is read-only")
        params = tensor_params(
            array.shape,
            dtype,
            layout=library.choice("layout", layout, ("nchw", "nhwc")),
            host=array.ctypes.data,
        )
        return Handle.made("tensor", "clf_tensor_create", self.context.handle, params)

    @contextlib.contextmanager
    def in_place(self, arrays: Mapping[str, Array]) -> Iterator[None]:
        """Meanwhile runs stream these inputs and outputs from and to the arrays, such as memmaps.

        Afterwards the inputs must be set again.
        """
        if arrays and not self._plan():
            raise InvalidError("a spec with count, if or loop cannot use arrays in place")
        with contextlib.ExitStack() as stack:
            for name, array in arrays.items():
                tensor = self._on_host(name, array)
                stack.callback(self._unbind, name)
                if name in self.inputs:
                    library.call("clf_model_bind", self.handle, library.text(name), tensor)
                else:
                    library.call("clf_plan_bind", self._plan(), self._values[name], tensor)
            yield

    def _part(self, index: int) -> ctypes.c_void_p:
        return ctypes.c_void_p(library.loaded().clf_model_part(self.handle, ctypes.c_size_t(index)))

    def run(self) -> None:
        """Enqueues a step."""
        running = self.context.running
        running.plan, running.raised = self._part(0), None
        try:
            library.call("clf_model_run", self.handle, None)
        finally:
            running.plan = None
            if running.raised:
                raise running.raised from None

    def regions(self) -> dict[str, int]:
        """The fields of clf_region_info."""
        library.call("clf_plan_describe_regions", self._part(0), info := structs.clf_region_info())
        return {field[0]: getattr(info, field[0]) for field in info._fields_}

    def _borrowed(self, name: str) -> Tensor:
        handle = ctypes.c_void_p()
        library.call("clf_model_tensor", self.handle, library.text(name), ctypes.byref(handle))
        return Tensor(self.context, handle)

    def shape(self, name: str) -> tuple[int, ...]:
        """Of an input, or of an output of the last run."""
        return self._borrowed(name).shape

    def get(self, name: str, dtype: DTypeLike | None = None) -> Array:
        """Waits, and reads an output."""
        return self._borrowed(name).numpy(dtype, self._recyclers.get(name))

    def take(self, name: str) -> Tensor:
        """An output, left on the device. No later run writes it."""
        if name not in self.outputs:
            raise InvalidError(f'"{name}" is not one of the spec\'s "outputs"')
        place = ctypes.c_size_t(list(self.outputs).index(name))
        return Tensor(self.context, Handle.made("tensor", "clf_model_take", self.handle, place))

    def launch_count(self) -> int:
        """Of a step, with each part of a branch or a loop that has run counted once."""
        total, index = 0, 0
        while plan := self._part(index):
            library.call("clf_plan_launch_count", plan, ctypes.byref(count := ctypes.c_size_t()))
            for launch in range(count.value):
                library.call(
                    "clf_plan_launch",
                    plan,
                    ctypes.c_size_t(launch),
                    info := structs.clf_launch_info(),
                )
                total += not info.once
            index += 1
        return total
