"""Turns a spec into a PyTorch function that runs one step."""

import ast
import functools
import operator
from collections import Counter
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from peer import expression, ops, sources
from peer.spec import INTEGERS, Json
from peer.trace import Call, Step, Trace, Value


def _reads(op: Json) -> list[str]:
    return expression.names(expression.parse(op["expr"])) if op["op"] == "map" else op["in"]


def _is_dense(x: Tensor) -> bool:
    return x.is_contiguous() or x.is_contiguous(memory_format=torch.channels_last)


class _Builder:
    def __init__(self, spec: Json, device: torch.device, precision: torch.dtype | None) -> None:
        self.spec, self.device, self.precision = spec, device, precision
        self.trace = Trace()
        self.values: dict[str, Value] = {}
        self.uses = Counter(name for op in spec["ops"] for name in _reads(op))
        self.uses.update([*spec["outputs"], *spec.get("updates", {}).values()])
        self.waiting: dict[str, Json] = {}  # Matmuls whose only reader may add a bias.

    def lookup(self, name: str) -> Value:
        if name in self.waiting:
            self._call(self.waiting.pop(name), ops.matmul)
        return self.values[name]

    def add(self, op: Json) -> None:
        if op["op"] == "map":
            self._map(op)
        elif op["op"] not in ops.BUILDERS:
            raise ValueError(f"PyTorch cannot run the op {op['op']}")
        elif op["op"] == "matmul" and self.uses[op["out"]] == 1 and "dtype" not in op:
            self.waiting[op["out"]] = op
        else:
            self._call(op, ops.BUILDERS[op["op"]])

    def _types(self, op: Json, operands: Sequence[Value]) -> tuple[torch.dtype, torch.dtype]:
        """The type to compute in, and the type of the result."""
        floats = {x.tensor.dtype for x in operands if x.tensor.is_floating_point()}
        common = self.precision or (floats.pop() if len(floats) == 1 else torch.float32)
        if op["op"] in ops.MOVERS and not any(x.tensor.is_floating_point() for x in operands):
            common = functools.reduce(torch.promote_types, (x.tensor.dtype for x in operands))
        if op.get("kind") == "argmax" or op.get("dtype") in INTEGERS:
            return common, sources.DTYPES[op["dtype"] if op.get("dtype") in INTEGERS else "i32"]
        result = self.precision or sources.DTYPES[op["dtype"]] if "dtype" in op else common
        return torch.promote_types(common, result), result

    def _call(self, op: Json, build: Callable[..., Call]) -> None:
        operands = [self.lookup(name) for name in op["in"]]
        compute, dtype = self._types(op, operands)
        numbers = 1 if op["op"] == "gather" else len(operands)
        numbers -= op["op"] == "attention" and operands[-1].tensor.dtype == torch.bool
        operands[:numbers] = [self.trace.cast(x, compute) for x in operands[:numbers]]
        result = self.trace.call(build(op, *(x.tensor for x in operands)), *operands)
        if not isinstance(result.tensor, tuple):
            self.values[op["out"]] = self.trace.cast(result, dtype)
            return
        for index, name in enumerate(op["out"]):
            part = self.trace.call(operator.itemgetter(index), result)
            self.values[name] = self.trace.cast(part, dtype)

    def _take_bias(self, product: ast.expr, bias: ast.expr) -> bool:
        """Runs `product + bias` as one linear layer, if that is what it is."""
        if not (isinstance(product, ast.Name) and isinstance(bias, ast.Name)):
            return False
        if product.id not in self.waiting or bias.id in self.waiting:
            return False
        op = self.waiting[product.id]
        b = self.lookup(op["in"][1]).tensor
        columns = b.shape[-2 if op.get("trans_b") else -1]
        if b.dim() != 2 or self.lookup(bias.id).tensor.shape != (columns,):
            return False
        self._call(self.waiting.pop(product.id) | {"in": [*op["in"], bias.id]}, ops.linear)
        return True

    def _map(self, op: Json) -> None:
        take_bias = self._take_bias

        class DropBiases(ast.NodeTransformer):
            def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
                for product, bias in (node.left, node.right), (node.right, node.left):
                    if isinstance(node.op, ast.Add) and take_bias(product, bias):
                        return product
                return self.generic_visit(node)

        tree = DropBiases().visit(expression.parse(op["expr"]))
        compute, dtype = self._types(op, [self.lookup(name) for name in expression.names(tree)])
        result = expression.Evaluator(self.trace, self.lookup, compute, self.device).tensor(tree)
        if "shape" in op:
            shape = torch.broadcast_shapes(result.tensor.shape, tuple(op["shape"]))
            result = self.trace.call(lambda x: x.expand(shape), result)
        self.values[op["out"]] = self.trace.cast(result, dtype)

    def finish(self) -> tuple[Step, list[Tensor]]:
        updates: dict[str, str] = self.spec.get("updates", {})
        changing = {self.values[name].tensor.untyped_storage().data_ptr() for name in updates}

        def take(name: str) -> Value:
            x = self.lookup(name)
            if x.tensor.untyped_storage().data_ptr() in changing:
                x = self.trace.call(torch.clone, x)
            return x if _is_dense(x.tensor) else self.trace.call(Tensor.contiguous, x)

        def rounded(target: str, source: str) -> Value:
            dtype = sources.DTYPES[self.spec["tensors"][target]["dtype"]]
            return self.trace.cast(take(source), dtype)

        return self.trace.finish(
            [take(name) for name in self.spec["outputs"]],
            [(self.values[target], rounded(target, source)) for target, source in updates.items()],
        )


def build(
    spec: Json,
    tensors: dict[str, Tensor],
    layout: str,
    device: torch.device,
    precision: torch.dtype | None = None,
) -> tuple[Step, list[Tensor]]:
    """A function that returns a step's outputs and makes its updates, and its arguments.

    With `precision`, all arithmetic and all results have that type.
    """
    torch.backends.cuda.matmul.allow_tf32 = spec["math"] == "tf32"
    torch.backends.cudnn.allow_tf32 = spec["math"] == "tf32"
    builder = _Builder(spec, device, precision)
    for name, tensor in tensors.items():
        widened = tensor.to(precision) if precision and tensor.is_floating_point() else tensor
        const = spec["tensors"][name].get("const", False)
        builder.values[name] = builder.trace.value(sources.in_layout(widened, layout), const)
    for op in spec["ops"]:
        builder.add(op)
    return builder.finish()
