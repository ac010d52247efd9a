"""The expressions of `map`, as PyTorch calls."""

import ast
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F

from peer.trace import Call, Trace, Value

_TOKEN = re.compile(r"((?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)|([A-Za-z_]\w*)")

_ARITHMETIC: dict[type, Call] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
_COMPARISONS: dict[type, Call] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}
_IN_TORCH = "abs exp log sqrt rsqrt sin cos tanh erf floor ceil pow clamp sigmoid"
_IN_FUNCTIONAL = "relu relu6 elu silu gelu mish softplus hardsigmoid hardswish"
_FUNCTIONS: dict[str, Call] = {
    **{name: getattr(torch, name) for name in _IN_TORCH.split()},
    **{name: getattr(F, name) for name in _IN_FUNCTIONAL.split()},
    "min": torch.minimum,
    "max": torch.maximum,
    "leaky_relu": lambda x, slope: torch.where(x > 0, x, x * slope),
    "gelu_tanh": lambda x: F.gelu(x, approximate="tanh"),
    "relu_grad": lambda dy, x: torch.where(x > 0, dy, 0.0),
    "silu_grad": lambda dy, x: torch.ops.aten.silu_backward(*torch.broadcast_tensors(dy, x)),
    "gelu_grad": lambda dy, x: torch.ops.aten.gelu_backward(*torch.broadcast_tensors(dy, x)),
}
# The faster forms for when every argument but the first is a number.
_WITH_NUMBERS: dict[str, Call] = {
    "pow": torch.pow,
    "min": torch.clamp_max,
    "max": torch.clamp_min,
    "clamp": torch.clamp,
    "leaky_relu": F.leaky_relu,
}


def parse(text: str) -> ast.expr:
    """Python's parser reads the same grammar, once names cannot be taken for its keywords."""

    if found := re.search(r"[%&|^~]|<<|>>|!(?!=)", text):
        raise ValueError(f"the peer computes in floats, and lacks the operator {found[0]}")

    def respell(token: re.Match[str]) -> str:
        return f"_{token[2]}" if token[2] else repr(float(token[1])).replace("inf", "1e999")

    tree = ast.parse(" ".join(_TOKEN.sub(respell, text).split()), mode="eval").body
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = node.id[1:]
    return tree


def names(tree: ast.expr) -> list[str]:
    """The tensors read, once for each use."""
    functions = {node.func for node in ast.walk(tree) if isinstance(node, ast.Call)}
    return [n.id for n in ast.walk(tree) if isinstance(n, ast.Name) and n not in functions]


@dataclass
class Evaluator:
    trace: Trace
    lookup: Callable[[str], Value]
    dtype: torch.dtype
    device: torch.device

    def tensor(self, tree: ast.expr) -> Value:
        return self._as_tensor(self._evaluate(tree), self.dtype)

    def _as_tensor(self, x: Value | float, dtype: torch.dtype) -> Value:
        if isinstance(x, Value):
            return self.trace.cast(x, dtype)
        return self.trace.value(torch.tensor(x, dtype=dtype, device=self.device), const=True)

    def _apply(self, function: Call, *operands: Value | float) -> Value | float:
        if any(isinstance(x, Value) for x in operands):
            return self.trace.call(function, *operands)
        return float(function(*(torch.tensor(x, dtype=torch.float64) for x in operands)))

    def _condition(self, tree: ast.expr) -> Value | float:
        if not isinstance(tree, ast.Compare):
            return self._apply(operator.ne, self._evaluate(tree), 0.0)
        if len(tree.ops) > 1:
            raise ValueError("comparisons cannot be chained")
        left, right = self._evaluate(tree.left), self._evaluate(tree.comparators[0])
        return self._apply(_COMPARISONS[type(tree.ops[0])], left, right)

    def _function(self, name: str, arguments: list[ast.expr]) -> Value | float:
        if name == "where":
            condition = self._as_tensor(self._condition(arguments[0]), torch.bool)
            return self.trace.call(torch.where, condition, *map(self.tensor, arguments[1:]))
        if name not in _FUNCTIONS:
            raise ValueError(f"unknown function {name}")
        first, *rest = operands = [self._evaluate(argument) for argument in arguments]
        if not any(isinstance(x, Value) for x in rest):
            is_tensor = isinstance(first, Value)
            if not is_tensor or name in _WITH_NUMBERS:
                return self._apply((_WITH_NUMBERS if is_tensor else _FUNCTIONS)[name], *operands)
        tensors = [self._as_tensor(x, self.dtype) for x in operands]
        return self.trace.call(_FUNCTIONS[name], *tensors)

    def _evaluate(self, tree: ast.expr) -> Value | float:
        match tree:
            case ast.Constant(value=float(number)):
                return number
            case ast.Name(id=name):
                return self.trace.cast(self.lookup(name), self.dtype)
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return self._apply(operator.neg, self._evaluate(operand))
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _ARITHMETIC:
                operands = self._evaluate(left), self._evaluate(right)
                return self._apply(_ARITHMETIC[type(op)], *operands)
            case ast.Compare():
                truth = self._condition(tree)
                return self.trace.cast(truth, self.dtype) if isinstance(truth, Value) else truth
            case ast.Call(func=ast.Name(id=name), args=arguments):
                return self._function(name, arguments)
        raise ValueError(f"not part of an expression: {ast.unparse(tree)}")
