"""One-call forms, on NumPy arrays, tensors and PyOpenCL arrays.

A result is a PyOpenCL array if an operand is one, else a tensor if an operand is, and else a NumPy
array. Only that last waits for the device.
"""

import builtins
import ctypes
import functools
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from clfuse import library, structs
from clfuse.context import Context, context_on, default_context
from clfuse.library import Handle, InvalidError
from clfuse.tensor import Tensor, dtype_names, dtype_number, is_pyopencl, numpy_type, tensor_params

Kind = tuple[tuple[int, ...], str]  # A shape and a type.
Attrs = tuple[tuple[str, str | tuple[float, ...]], ...]


def _hashable(attrs: Mapping[str, Any]) -> Attrs:
    given = ((name, x) for name, x in attrs.items() if x is not None)
    return tuple(
        (name, os.fspath(x) if isinstance(x, str | os.PathLike) else tuple(np.ravel(x).tolist()))
        for name, x in given
    )


def _attr_fields(attrs: Attrs) -> dict[str, Any]:
    made = []
    for name, x in attrs:
        if isinstance(x, str):
            made.append(structs.clf_attr(library.text(name), library.text(x)))
        elif len(x) <= structs.MAX_ATTR_NUMBERS:
            made.append(structs.clf_attr(library.text(name), None, len(x), x))
        else:
            raise InvalidError(f"{name} has more than {structs.MAX_ATTR_NUMBERS} numbers")
    return {"attrs": library.array(structs.clf_attr, made), "attr_count": len(made)}


@functools.lru_cache(maxsize=256)
def _result_kinds(
    op: str, operands: tuple[Kind | None, ...], attrs: Attrs, dtype: int
) -> list[Kind]:
    """As the library finds them, from a graph of the one op. None stands for a scalar."""
    graph = Handle.made("graph", "clf_graph_create")
    values = [ctypes.c_int32() for _ in operands]
    for kind, value in zip(operands, values, strict=True):
        if kind:
            library.call("clf_graph_input", graph, None, tensor_params(*kind), ctypes.byref(value))
        else:
            library.call("clf_graph_scalar", graph, None, ctypes.byref(value))
    inputs = {"inputs": library.array(ctypes.c_int32, values), "input_count": len(values)}
    params = structs.clf_op_params(
        op=library.text(op), dtype=dtype, **inputs, **_attr_fields(attrs)
    )
    library.call("clf_graph_op", graph, params, results := (ctypes.c_int32 * structs.MAX_RESULTS)())
    kinds = []
    for result in filter(None, results):
        library.call("clf_graph_describe", graph, result, found := structs.clf_tensor_params())
        kinds.append((tuple(found.shape[: found.rank]), dtype_names()[found.dtype - 1]))
    return kinds


class _Call:
    def __init__(self, operands: Sequence[Any], out: Any, context: Context | None) -> None:
        self.outs = [] if out is None else list(out) if isinstance(out, list | tuple) else [out]
        self.shared = [x for x in (*operands, *self.outs) if is_pyopencl(x)]
        self.resident = [x for x in (*operands, *self.outs) if isinstance(x, Tensor)]
        if self.resident and not context:
            context = self.resident[0].context
        self.context = context or (
            context_on(self.shared[0].queue) if self.shared else default_context()
        )
        self.kept: list[Tensor] = []

    def tensor(self, x: Any) -> Tensor:
        if not isinstance(x, Tensor):
            x = (Tensor.wrap if is_pyopencl(x) else Tensor.of)(x, context=self.context)
        self.kept.append(x)
        return x

    def expression(self, text: str, named: Mapping[str, Any]) -> Any:
        operands = [
            structs.clf_operand(library.text(name), None, x)
            if np.isscalar(x)
            else structs.clf_operand(library.text(name), self.tensor(x).handle)
            for name, x in named.items()
        ]
        listed = library.array(structs.clf_operand, operands)
        return ctypes.pointer(structs.clf_expr(library.text(text), listed, len(operands)))

    def results(self, kinds: list[Kind]) -> list[Tensor]:
        if self.outs and len(self.outs) != len(kinds):
            raise InvalidError(
                f"out has {len(self.outs)} tensors, but the op has {len(kinds)} results"
            )
        if not self.outs and self.shared:
            first = self.shared[0]
            self.outs = [
                type(first)(first.queue, shape, numpy_type(dtype)) for shape, dtype in kinds
            ]
        if not all(isinstance(x, Tensor) or is_pyopencl(x) for x in self.outs):
            raise InvalidError("out must be a tensor or a PyOpenCL array")
        made = [*builtins.map(self.tensor, self.outs)]
        return made or [Tensor.empty(*kind, context=self.context) for kind in kinds]

    def run(self, function: str, params: Any, results: list[Tensor]) -> Any:
        events, done = [event for x in self.shared for event in x.events], ctypes.c_void_p()
        written = [x for x in self.outs if is_pyopencl(x)]
        waits = library.array(ctypes.c_void_p, [event.int_ptr for event in events])
        sync = structs.clf_sync(
            len(events), waits if events else None, ctypes.pointer(done) if written else None
        )
        params.sync = ctypes.pointer(sync)
        library.call(function, self.context.handle, params)
        if written:
            import pyopencl

            event = pyopencl.Event.from_int_ptr(done.value, retain=False)
            for x in written:
                x.add_event(event)
        given = self.outs or (results if self.resident else [y.numpy() for y in results])
        return given[0] if len(given) == 1 else tuple(given)


def call(
    op: str,
    *inputs: Any,
    epilogue: str | None = None,
    operands: Mapping[str, Any] | None = None,
    out: Any = None,
    dtype: Any = None,
    context: Context | None = None,
    **attrs: Any,
) -> Any:
    """Any op of the op-spec, with its attributes.

    In `epilogue`, `acc` is the op's result, and other names are `operands`: arrays or numbers.
    """
    if operands and not epilogue:
        raise InvalidError("operands are for an epilogue, and there is none")
    one, listed = _Call([*inputs, *(operands or {}).values()], out, context), _hashable(attrs)
    tensors = [one.tensor(x) for x in inputs]
    kinds = tuple((x.shape, x.dtype) for x in tensors)
    results = one.results(_result_kinds(op, kinds, listed, dtype_number(dtype) if dtype else 0))
    params = structs.clf_call_params(
        op=library.text(op),
        inputs=library.array(ctypes.c_void_p, [x.handle for x in tensors]),
        input_count=len(tensors),
        results=tuple(y.handle for y in results),
        epilogue=one.expression(epilogue, operands or {}) if epilogue else None,
        **_attr_fields(listed),
    )
    return one.run("clf_call", params, results)


def matmul(a: Any, b: Any, **options: Any) -> Any:
    """Takes `trans_a`, `trans_b`, and the options of `call`."""
    return call("matmul", a, b, **options)


def conv(x: Any, w: Any, bias: Any = None, **options: Any) -> Any:
    """Takes `stride`, `pad`, `dilation`, `groups`, and the options of `call`."""
    return call("conv", x, w, *([] if bias is None else [bias]), **options)


def template(source: str, *inputs: Any, shape: Sequence[int], reads: str, **options: Any) -> Any:
    """Runs the text of a kernel of your own. It takes the options of `call`."""
    return call("template", *inputs, source=source, shape=shape, reads=reads, **options)


def map(
    expr: str,
    /,
    *,
    out: Any = None,
    dtype: Any = None,
    context: Context | None = None,
    **operands: Any,
) -> Any:
    """An elementwise expression of named arrays and numbers: map("relu(x) * a", x=x, a=2)."""
    one = _Call(list(operands.values()), out, context)
    named = {name: x if np.isscalar(x) else one.tensor(x) for name, x in operands.items()}
    words = dict.fromkeys(re.findall(r"(?<![\w.])[A-Za-z_]\w*\b(?!\s*\()", expr))
    if missing := [word for word in words if word not in named and word != "inf"]:
        raise InvalidError(f"the expression names {missing[0]}, which is not given")
    used = (named[word] for word in words if word in named)
    kinds = tuple((x.shape, x.dtype) if isinstance(x, Tensor) else None for x in used)
    results = one.results(
        _result_kinds("map", kinds, (("expr", expr),), dtype_number(dtype) if dtype else 0)
    )
    params = structs.clf_map_params(y=results[0].handle, expr=one.expression(expr, named))
    return one.run("clf_map", params, results)
