"""Builds small ONNX models, and compares what clfuse makes of them with ONNX Runtime."""

from collections.abc import Callable, Mapping
from typing import Any

from support.scripts import BENCH, ScriptTest

import numpy as np
import onnx
from onnx import helper, numpy_helper

from clfuse.importer import model, writer
from clfuse.importer.values import Array


class Graph:
    """g.Add(a, b) adds a node and returns its result, or with `outputs=N` a list of them.

    An operand that is no name is a constant.
    """

    def __init__(self, opset: int = 17, seed: int = 7) -> None:
        self.opset, self.random = opset, np.random.default_rng(seed)
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []
        self.feeds: dict[str, Array] = {}
        self.open: dict[str, tuple[tuple[int | str, ...], Callable[..., Array]]] = {}

    def normal(self, *shape: int, scale: float = 1, dtype: Any = np.float32) -> Array:
        return (self.random.standard_normal(shape) * scale).astype(dtype)

    def input(self, array: Any) -> str:
        self.feeds[name := f"x{len(self.feeds)}"] = np.asarray(array)
        return name

    def sized(self, *shape: int | str, make: Callable[..., Array] | None = None) -> str:
        """An input with named sizes, whose contents `make` gives for a shape."""
        make = make or self.normal
        name = self.input(make(*(1 if isinstance(n, str) else n for n in shape)))
        self.open[name] = shape, make
        return name

    def feeds_at(self, sizes: Mapping[str, int]) -> dict[str, Array]:
        return self.feeds | {
            name: make(*(sizes[n] if isinstance(n, str) else n for n in shape))
            for name, (shape, make) in self.open.items()
        }

    def cast(self, x: Any, dtype: Any) -> str:
        return self.Cast(x, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def _name(self, x: Any) -> str:
        if isinstance(x, str):
            return x
        array = np.asarray(x, np.float32 if type(x) is float else None)
        self.weights.append(numpy_helper.from_array(array, f"c{len(self.weights)}"))
        return self.weights[-1].name

    def __getattr__(self, op: str) -> Callable[..., Any]:
        def add(*operands: Any, outputs: int = 0, **attributes: Any) -> str | list[str]:
            name = f"{op.lower()}{len(self.nodes)}"
            names = [f"{name}_{index}" for index in range(outputs)] or [name]
            self.nodes.append(
                helper.make_node(op, [*map(self._name, operands)], names, **attributes)
            )
            return names if outputs else name

        return add

    def model(self, *outputs: str) -> onnx.ModelProto:
        inputs = [
            helper.make_tensor_value_info(
                name, helper.np_dtype_to_tensor_dtype(x.dtype), self.open.get(name, [x.shape])[0]
            )
            for name, x in self.feeds.items()
        ]
        results = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self.nodes, "case", inputs, results, self.weights)
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)


class AgainstRuntime(ScriptTest):
    def assert_agrees(self, g: Graph, *outputs: str, flags: str = "") -> writer.Json:
        """To `replay`'s own limits, which for integers demand equality."""
        source = g.model(*outputs)
        spec = model.import_model(source, self.folder, g.feeds, {}, expects=True).spec
        try:
            self.command(BENCH, "replay", self.folder / writer.SPEC, *flags.split())
        except AssertionError as error:
            raise AssertionError(f"{error}\n{(self.folder / writer.SPEC).read_text()}") from None
        return spec
