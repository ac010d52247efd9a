"""Random small ONNX graphs, against ONNX Runtime. CLFUSE_TEST_SEED and _ROUNDS draw others."""

import os
import unittest
from collections.abc import Callable
from typing import Any

from support.scripts import BENCH, require

require("numpy", "onnx", "onnxruntime", files=(BENCH,))

from support.onnx_graphs import AgainstRuntime, Graph

import numpy as np

SEED = int(os.environ.get("CLFUSE_TEST_SEED", "1"))
ROUNDS = int(os.environ.get("CLFUSE_TEST_ROUNDS", "1"))
STEPS = 6

# Each takes two earlier values, and gives one of their shape and type.
Step = Callable[[str, str], str]


class RandomGraph(Graph):
    def __init__(self, seed: int, dtype: Any) -> None:
        super().__init__(18, seed)
        self.dtype = dtype
        self.shape = tuple(int(n) for n in self.random.integers(2, (4, 9, 20)))

    def numbers(self, *shape: int) -> Any:
        """Floats near 1, or integers from the whole range."""
        if np.issubdtype(self.dtype, np.floating):
            return self.normal(*shape, dtype=self.dtype)
        limits = np.iinfo(self.dtype)
        return self.random.integers(limits.min, limits.max, shape, self.dtype, endpoint=True)

    def axis(self) -> int:
        return int(self.random.integers(3))

    def moves(self) -> list[Step]:
        def rolled(a: str, b: str) -> str:
            axis = self.axis()
            return self.Slice(self.Concat(a, b, axis=axis), [1], [1 + self.shape[axis]], [axis])

        def shuffled(a: str, _: str) -> str:
            size = self.shape[axis := self.axis()]
            return self.Gather(a, self.input(self.random.integers(-size, size, size)), axis=axis)

        def chosen(a: str, b: str) -> str:
            # Inputs are compared, since a rounded value could fall on either side.
            test = self.Greater(self.input(self.numbers(*self.shape[1:])), self.numbers(1))
            return self.Where(test, a, b)

        return [
            rolled,
            shuffled,
            chosen,
            lambda a, _: self.Reshape(
                self.Transpose(a, perm=self.random.permutation(3)), self.shape
            ),
            lambda a, b: self.Max(a, b),
            lambda a, b: self.Add(a, b),
            lambda a, _: self.Sub(a, self.numbers(self.shape[1], 1)),
            lambda a, b: self.Mul(a, b),
        ]

    def float_steps(self) -> list[Step]:
        _, rows, columns = self.shape

        def normalised(a: str, _: str) -> str:
            large = self.Mul(self.Tanh(a), self.dtype(600))
            mean = self.ReduceMean(self.Mul(large, large), [self.axis()])
            return self.Div(large, self.Sqrt(self.Add(mean, self.dtype(1))))

        def attended(a: str, b: str) -> str:
            scores = self.MatMul(self.Tanh(a), self.Transpose(self.Tanh(b), perm=[0, 2, 1]))
            masked = self.Where(np.tri(rows, dtype=bool), scores, self.dtype(-np.inf))
            return self.MatMul(self.Softmax(masked), b)

        return [
            normalised,
            attended,
            lambda a, _: getattr(self, self.random.choice(["Relu", "Sigmoid", "Erf", "Abs"]))(a),
            lambda a, _: self.MatMul(a, self.numbers(columns, columns) / self.dtype(columns**0.5)),
            lambda a, _: self.Conv(a, self.numbers(rows, rows, 3) / self.dtype(rows), pads=[1, 1]),
            lambda a, _: self.MaxPool(a, kernel_shape=[3], pads=[1, 1]),
            lambda a, _: self.Softmax(self.Tanh(a), axis=self.axis()),
            lambda a, b: self.Add(a, self.ReduceSum(b, [self.axis()])),
        ]

    def integer_steps(self) -> list[Step]:
        def divisors() -> str:
            sizes = self.random.integers(2, 100, self.shape)
            signs = self.random.choice([1, -1 if np.iinfo(self.dtype).min else 1], self.shape)
            return self.input((sizes * signs).astype(self.dtype))

        def summed(a: str, b: str) -> str:
            # ONNX Runtime's own sums pass through doubles.
            small = self.cast(self.cast(b, np.int32), np.int64)
            return self.Add(a, self.cast(self.ReduceSum(small, [self.axis()]), self.dtype))

        def multiplied(a: str, _: str) -> str:
            weights = self.numbers(self.shape[2], self.shape[2]).astype(np.int64)
            return self.cast(self.MatMul(self.cast(a, np.int64), weights), self.dtype)

        return [
            summed,
            multiplied,
            lambda a, _: self.Div(a, divisors()),
            lambda a, _: self.Mod(a, divisors()),
            lambda a, b: getattr(self, self.random.choice(["BitwiseAnd", "BitwiseXor"]))(a, b),
            lambda a, b: self.BitwiseOr(self.BitwiseNot(a), b),
            lambda a, b: self.Add(
                a, self.cast(self.Xor(self.Less(a, b), self.Equal(a, a)), self.dtype)
            ),
            lambda a, b: self.Sub(
                a, self.cast(self.ArgMax(self.cast(b, np.int32), axis=self.axis()), self.dtype)
            ),
        ]

    def grow(self) -> list[str]:
        """Returns the outputs: the last value, and one from the middle."""
        values = [self.input(self.numbers(*self.shape)) for _ in range(2)]
        is_float = np.issubdtype(self.dtype, np.floating)
        steps = self.moves() + (self.float_steps() if is_float else self.integer_steps())
        for index in self.random.integers(len(steps), size=STEPS):
            values.append(steps[index](values[-1], values[self.random.integers(len(values) - 1)]))
        return [values[-1], values[-STEPS // 2]]


class RandomGraphs(AgainstRuntime):
    def assert_all_agree(self, dtype: Any, count: int, flags: str = "") -> None:
        for case in range(count * ROUNDS):
            seed = hash((SEED, case, np.dtype(dtype).num, len(flags))) % 2**32
            with self.subTest(seed=SEED, case=case):
                g = RandomGraph(seed, dtype)
                self.assert_agrees(g, *g.grow(), flags=flags)

    def test_f32(self) -> None:
        self.assert_all_agree(np.float32, 6)

    def test_f16(self) -> None:
        self.assert_all_agree(np.float16, 6)

    def test_f32_run_as_f16(self) -> None:
        self.assert_all_agree(np.float32, 4, "--dtype f16")

    def test_integers(self) -> None:
        for dtype in np.int64, np.int32, np.uint8:
            self.assert_all_agree(dtype, 4)


if __name__ == "__main__":
    unittest.main()
