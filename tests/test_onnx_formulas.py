"""The importer's arithmetic on sizes, against the same arithmetic on numbers."""

import operator
import random
import unittest
from collections.abc import Callable

from support.scripts import require

require("numpy", "onnx")

from clfuse.importer import ledger, sizes
from clfuse.importer.errors import NotConstant
from clfuse.importer.sizes import Dim

A, B = sizes.named("a"), sizes.named("b")
Formula = Callable[[Dim, Dim], Dim]
BINARY: list[Formula] = [operator.add, operator.sub, operator.mul, sizes.minimum, sizes.maximum]
BINARY += [sizes.at_least, sizes.equal, lambda x, y: sizes.choose(sizes.at_least(x, 3), x, y)]
BY_NUMBERS: list[Formula] = [operator.floordiv, operator.mod, sizes.divide]


def drawn(draw: random.Random, depth: int) -> Formula:
    if not depth:
        number = draw.randint(-4, 9)
        return draw.choice([lambda a, b: a, lambda a, b: b, lambda a, b: number])
    left, right = drawn(draw, depth - 1), drawn(draw, draw.randrange(depth))
    if draw.random() < 0.4:
        divide, divisor = draw.choice(BY_NUMBERS), draw.choice([2, 3, 4, 6, -2])
        return lambda a, b: divide(left(a, b), divisor)
    combine = draw.choice(BINARY)
    return lambda a, b: combine(left(a, b), right(a, b))


def truncated(a: int, b: int) -> int:
    return int(a / b)


class Formulas(unittest.TestCase):
    def test_texts_and_bounds_hold_at_any_sizes(self) -> None:
        draw = random.Random(5)
        functions = {"div": truncated, "mod": operator.mod, "where": lambda c, x, y: x if c else y}
        for _ in range(1500):
            formula = drawn(draw, 4)
            size = formula(A, B)
            for a, b in (
                (0, 0),
                (1, 0),
                (draw.randrange(9), 1),
                (draw.randrange(99), draw.randrange(99)),
            ):
                want, known = formula(a, b), {"a": a, "b": b}
                self.assertEqual(sizes.substitute(size, known), want, (size, known))
                self.assertEqual(eval(str(size), functions | known), want, (size, known))
                self.assertTrue(
                    sizes.lowest(size) <= int(want) <= sizes.highest(size), (size, known)
                )

    def test_equal_sizes_get_one_form(self) -> None:
        self.assertEqual((A * (A + B) * 384) // (A * 12), 32 * (A + B))
        self.assertEqual(((A + 1) // 2 + 1) // 2, (A + 3) // 4)
        self.assertEqual(sizes.minimum(A, A // 2), A // 2)
        self.assertEqual(str(sizes.plainly(sizes.equal(sizes.minimum(A, 512), A))), "(512 >= a)")  # type: ignore[arg-type]

    def test_what_is_not_certain_is_not_guessed(self) -> None:
        self.assertTrue(A + 1 > 0)
        for question in (lambda: A > 1), (lambda: bool(A)), (lambda: int(A)):
            self.assertRaisesRegex(NotConstant, "--dim a=N", question)

    def test_examples_move_to_keep_every_condition(self) -> None:
        with ledger.opened() as book:
            book.examples = {"a": 64, "b": 64}
            self.assertTrue(book.assume(sizes.at_least(B, A)))
            self.assertTrue(ledger.same((A + 1) // 2, 1500))
            self.assertEqual(book.examples["a"], 3000)
            self.assertGreaterEqual(book.examples["b"], 3000)
            self.assertFalse(book.assume(sizes.at_least(100, B)))


if __name__ == "__main__":
    unittest.main()
