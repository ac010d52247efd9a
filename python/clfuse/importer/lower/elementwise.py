"""Operators that become `map`."""

import functools
import math

from clfuse.importer import ops, patterns
from clfuse.importer.node import Node, lowers
from clfuse.importer.ops import compute, wrapping
from clfuse.importer.values import BOOL, FLOAT, INT, Value, narrowed

_SIGN = "(({0} > 0) - ({0} < 0))"
_COSH = "(exp({0} - 0.693147181) + exp(-{0} - 0.693147181))"
ROUND_TO_EVEN = (
    "floor({0}) + where({0} - floor({0}) == 0.5, floor({0}) - 2 * floor(floor({0}) / 2),"
    " {0} - floor({0}) > 0.5)"
)

# The formula of each, and its attributes with their defaults. They are {1}, {2}...
_SAME_NAME = "Abs Ceil Cos Erf Exp Floor HardSwish Log Mish Relu Sigmoid Sin Softplus Sqrt Tanh"
UNARY: dict[str, tuple[str, dict[str, float]]] = {
    **{name: (name.lower() + "({0})", {}) for name in _SAME_NAME.split()},
    "Neg": ("-{0}", {}),
    "BitwiseNot": ("~{0}", {}),
    "Reciprocal": ("1 / {0}", {}),
    "Sign": ("where({0} == {0}, " + _SIGN + ", {0})", {}),
    "Round": (ROUND_TO_EVEN, {}),
    "Softsign": ("{0} / (1 + abs({0}))", {}),
    "Tan": ("sin({0}) / cos({0})", {}),
    "Cosh": (_COSH, {}),
    "Sinh": ("tanh({0}) * " + _COSH, {}),
    "Acosh": ("log({0} + sqrt({0} - 1) * sqrt({0} + 1))", {}),
    # Near zero the logarithms lose their digits, and a series takes over.
    "Asinh": (
        "where(abs({0}) < 0.1, {0} * (1 - {0} * {0} * (1 / 6 - 0.075 * {0} * {0})), "
        + _SIGN
        + " * log(abs({0}) + where(abs({0}) < 1e9, sqrt({0} * {0} + 1), abs({0}))))",
        {},
    ),
    "Atanh": (
        "where(abs({0}) < 0.1, {0} * (1 + {0} * {0} * (1 / 3 + 0.2 * {0} * {0})),"
        " log((1 + {0}) / (1 - {0})) / 2)",
        {},
    ),
    "LeakyRelu": ("leaky_relu({0}, {1})", {"alpha": 0.01}),
    "ThresholdedRelu": ("where({0} > {1}, {0}, 0)", {"alpha": 1}),
    "Elu": ("where({0} < 0, {1} * elu({0}), {0})", {"alpha": 1}),
    "Celu": ("where({0} < 0, {1} * elu({0} / {1}), {0})", {"alpha": 1}),
    "Selu": (
        "{2} * where({0} < 0, {1} * elu({0}), {0})",
        {"alpha": 1.67326319, "gamma": 1.05070102},
    ),
    "HardSigmoid": ("clamp({1} * {0} + {2}, 0, 1)", {"alpha": 0.2, "beta": 0.5}),
    "Swish": ("{0} * sigmoid({1} * {0})", {"alpha": 1}),
    "Shrink": ("where(abs({0}) > {2}, {0} - {1} * " + _SIGN + ", 0)", {"bias": 0, "lambd": 0.5}),
}
_ARITHMETIC = {"Add": patterns.ADD, "Sub": patterns.SUB, "Mul": patterns.MUL}
_BITS = {"BitwiseAnd": "{0} & {1}", "BitwiseOr": "{0} | {1}", "BitwiseXor": "{0} ^ {1}"}
_TESTS = {
    "Equal": "{0} == {1}",
    "Greater": "{0} > {1}",
    "GreaterOrEqual": "{0} >= {1}",
    "Less": "{0} < {1}",
    "LessOrEqual": "{0} <= {1}",
    "And": "{0} && {1}",
    "Or": "{0} || {1}",
    "Xor": "{0} != {1}",
}
_CHAINS = {
    "Sum": patterns.ADD,
    "Mean": patterns.ADD,
    "Max": "max({0}, {1})",
    "Min": "min({0}, {1})",
}


@lowers(*UNARY)
def unary(node: Node) -> Value:
    formula, defaults = UNARY[node.op_type]
    make = wrapping if node.op_type in ("Abs", "Neg", "BitwiseNot") else compute
    return make(formula, node[0], *(node.attr(name, value) for name, value in defaults.items()))


def _angle(sine: Value, cosine: Value) -> Value:
    """The angle within a quarter turn of zero: a guess, and two steps that each cube its error."""
    angle = compute("{0} * {2} / (abs({0}) + {1})", sine, cosine, math.pi / 2)
    for _ in range(2):
        angle = compute("{0} + ({1} * cos({0}) - {2} * sin({0}))", angle, sine, cosine)
    return angle


@lowers("Asin", wide=True)
def asin(node: Node) -> Value:
    return _angle(node[0], compute("sqrt((1 - {0}) * (1 + {0}))", node[0]))


@lowers("Acos", wide=True)
def acos(node: Node) -> Value:
    halves = compute("sqrt((1 - {0}) / 2)", node[0]), compute("sqrt((1 + {0}) / 2)", node[0])
    return compute("2 * {0}", _angle(*halves))


@lowers("Atan", wide=True)
def atan(node: Node) -> Value:
    x = compute("clamp({0}, -1e18, 1e18)", node[0])
    cosine = compute("rsqrt(1 + {0} * {0})", x)
    return _angle(compute("{0} * {1}", x, cosine), cosine)


@lowers("Gelu")
def gelu(node: Node) -> Value:
    exact = node.choice("approximate", "none", "tanh") == "none"
    return compute("gelu({0})" if exact else "gelu_tanh({0})", node[0])


def _pair(node: Node) -> tuple[Value, Value]:
    """Before opset 7, an attribute says where the second operand lines up with the first."""
    broadcast, axis = node.attr("broadcast"), node.attr("axis")
    if broadcast and axis is not None:
        return node[0], ops.along(node[1], node[0].axis(axis), node[0].rank)
    return node[0], node[1]


@lowers(*_ARITHMETIC)
def arithmetic(node: Node) -> Value:
    return wrapping(_ARITHMETIC[node.op_type], *_pair(node))


@lowers(*_BITS)
def bitwise(node: Node) -> Value:
    return compute(_BITS[node.op_type], node[0], node[1])


@lowers("BitShift")
def shift(node: Node) -> Value:
    if node.choice("direction", "LEFT", "RIGHT") == "LEFT":
        return wrapping("{0} << {1}", node[0], node[1])
    return compute("{0} >> {1}", node[0], node[1])


@lowers("Div")
def divide(node: Node) -> Value:
    return compute(patterns.DIV if node[0].is_float else "div({0}, {1})", *_pair(node))


@lowers("Mod")
def modulo(node: Node) -> Value:
    return compute("{0} % {1}" if node.attr("fmod") else "mod({0}, {1})", node[0], node[1])


@lowers("Pow")
def power(node: Node) -> Value:
    base, exponent = _pair(node)
    if exponent.number == 2 and exponent.rank <= base.rank:
        return wrapping(patterns.SQUARE, base)
    if base.is_float:
        return compute(patterns.POW, base, exponent)
    whole = exponent.number is not None and exponent.number >= 0 and exponent.number.is_integer()
    dtype = FLOAT if exponent.is_float and not whole else INT
    return ops.cast(compute(patterns.POW, base, ops.cast(exponent, dtype), dtype=dtype), base.dtype)


@lowers(*_TESTS)
def test(node: Node) -> Value:
    return compute(_TESTS[node.op_type], *_pair(node), dtype=BOOL)


@lowers("Not")
def negate(node: Node) -> Value:
    return compute("!{0}", node[0])


@lowers("IsNaN")
def is_nan(node: Node) -> Value:
    return compute("{0} != {0}", node[0], dtype=BOOL)


@lowers("IsInf")
def is_inf(node: Node) -> Value:
    signs = node.attr("detect_positive", 1), node.attr("detect_negative", 1)
    formula = "({0} - {0} != 0) * ({1} * ({0} > 0) + {2} * ({0} < 0))"
    return compute(formula, node[0], *signs, dtype=BOOL)


@lowers(*_CHAINS)
def chain(node: Node) -> Value:
    total = functools.reduce(functools.partial(compute, _CHAINS[node.op_type]), node.operands)
    return compute(patterns.DIV, total, len(node.operands)) if node.op_type == "Mean" else total


@lowers("Where")
def where(node: Node) -> Value:
    return compute(patterns.WHERE, node[0], node[1], node[2], dtype=node[1].dtype)


@lowers("Clip")
def clip(node: Node) -> Value:
    x = node[0]
    for index, name, formula in (1, "min", "max({0}, {1})"), (2, "max", "min({0}, {1})"):
        if (bound := node.optional(index) or node.attr(name)) is not None:
            x = compute(formula, x, bound)
    return x


@lowers("PRelu")
def prelu(node: Node) -> Value:
    x, slope = node[0], node[1]
    if node.opset < 7 and slope.rank == 1 and x.rank > 1:
        slope = ops.along(slope, 1, x.rank)
    return wrapping("leaky_relu({0}, {1})", x, slope)


@lowers("Cast")
def cast(node: Node) -> Value:
    return ops.cast(node[0], narrowed(int(node.attr("to"))))


@lowers("CastLike")
def cast_like(node: Node) -> Value:
    return ops.cast(node[0], node[1].dtype)
