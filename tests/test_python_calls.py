"""The binding: its structs, tensors, one-call forms, and PyOpenCL's queues and buffers."""

import ctypes
import gc
import os
import threading
import unittest

from support.scripts import LIBRARY, ROOT, ScriptTest, require

require("numpy", "pyopencl", files=(LIBRARY,))

import numpy as np
import pyopencl as cl
import pyopencl.array
from numpy import float32

import clfuse
from clfuse import Tensor, structs

X = np.random.default_rng(3).standard_normal((4, 6), float32)
W = np.random.default_rng(4).standard_normal((6, 5), float32)


def assert_close(got: np.typing.ArrayLike, want: np.typing.ArrayLike) -> None:
    np.testing.assert_allclose(np.asarray(got), np.asarray(want), atol=1e-5, strict=True)


class Structs(ScriptTest):
    def test_fields_lie_where_the_compiler_puts_them(self) -> None:
        lines = ["#include <clfuse/clfuse.h>"]
        for name, struct in vars(structs).items():
            if name.startswith("clf_"):
                lines.append(f'_Static_assert(sizeof({name}) == {ctypes.sizeof(struct)}, "");')
                for field, kind in struct._fields_:
                    place, size = getattr(struct, field).offset, ctypes.sizeof(kind)
                    lines.append(f'_Static_assert(offsetof({name}, {field}) == {place}, "");')
                    lines.append(f'_Static_assert(sizeof((({name} *)0)->{field}) == {size}, "");')
        self.assertGreater(len(lines), 200)
        (self.folder / "layout.c").write_text("\n".join(lines))
        compiler = os.environ.get("CC", "cc")
        self.command(compiler, "-fsyntax-only", f"-I{ROOT}/include", self.folder / "layout.c")


class Arrays(unittest.TestCase):
    def test_tensors_take_arrays_as_people_have_them(self) -> None:
        for array in X.T, X[::2, ::-1], X.astype(">f4"), X.astype(float), X[:0], X[0, 0]:
            assert_close(Tensor.of(array), np.asarray(array, float32))
        large = np.array([2**62 + 1, -3])
        np.testing.assert_array_equal(Tensor.of(large).numpy(), large, strict=True)
        self.assertEqual(
            Tensor.of(X, "f16", storage="image").numpy().tolist(), X.astype(np.float16).tolist()
        )

    def test_memory_goes_with_the_last_reference(self) -> None:
        context = clfuse.Context()
        tensor = Tensor.empty([1024], context=context)
        self.assertGreaterEqual(context.stats()["live_bytes"], 4096)
        del tensor
        gc.collect()
        self.assertEqual(context.stats()["live_bytes"], 0)

    def test_an_epilogue_with_arrays_and_numbers(self) -> None:
        y = clfuse.matmul(X, W, epilogue="relu(acc + bias) * a", operands={"bias": W[0], "a": 2})
        assert_close(y, np.maximum(X @ W + W[0], 0) * 2)
        assert_close(
            clfuse.map("a * x + exp(y) * 1e-1", y=X[0], x=X, a=3.0), 3 * X + np.exp(X[0]) / 10
        )

    def test_results_stay_on_the_device_if_an_operand_is_there(self) -> None:
        y = clfuse.conv(Tensor.of(X[None]), np.ones((1, 4, 1), float32), stride=2)
        self.assertIsInstance(y, Tensor)
        assert_close(y, X.sum(0)[None, None, ::2])
        values, indices = clfuse.call("top_k", X, k=2)
        assert_close(values, -np.sort(-X)[:, :2])
        self.assertEqual(indices.tolist(), np.argsort(-X)[:, :2].tolist())

    def test_a_template_with_an_epilogue(self) -> None:
        source = (ROOT / "docs/examples/distance.cl").read_text()
        y = clfuse.template(source, X, X[0], shape=[4], reads="[i0, *], [*]", epilogue="sqrt(acc)")
        assert_close(y, np.linalg.norm(X - X[0], axis=1))

    def test_errors_carry_the_librarys_message(self) -> None:
        self.assertRaisesRegex(clfuse.InvalidError, r"\[4, 6\]", clfuse.matmul, X, X)
        self.assertRaisesRegex(ValueError, "strde", clfuse.conv, X[None], X[None], strde=2)
        self.assertRaisesRegex(clfuse.InvalidError, "names b", clfuse.map, "a + b", a=X)
        self.assertRaisesRegex(clfuse.Error, "no such card", clfuse.Context, "no such card")
        self.assertRaisesRegex(clfuse.InvalidError, "300", Tensor.of, [300], "u8")
        self.assertRaisesRegex(clfuse.InvalidError, "complex", Tensor.of, [1j])


class PyOpenCL(unittest.TestCase):
    def setUp(self) -> None:
        self.queue = cl.CommandQueue(cl.create_some_context(interactive=False))

    def test_arrays_and_their_views_are_shared(self) -> None:
        x, w = (pyopencl.array.to_device(self.queue, array) for array in (X, W))
        y = clfuse.matmul(x[1:], w, epilogue="-acc")
        assert_close((y + 1).get(), 1 - X[1:] @ W)
        self.assertIs(clfuse.map("x * 2", x=x, out=x), x)
        assert_close(clfuse.matmul(x.T, x).get() / 4, X.T @ X)

    def test_a_plain_buffer(self) -> None:
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
        buffer, got = cl.Buffer(self.queue.context, flags, hostbuf=X), np.empty_like(X)
        tensor = Tensor.wrap(buffer, X.shape, context=clfuse.Context(queue=self.queue))
        clfuse.map("abs(x)", x=tensor, out=tensor)
        cl.enqueue_copy(self.queue, got, buffer)
        assert_close(got, np.abs(X))

    def test_other_threads_run_while_one_waits(self) -> None:
        """With the GIL held, the read would wait for ever for the event that this thread sets."""
        tensor, results = Tensor.of(X, context=clfuse.Context(queue=self.queue)), []
        gate = cl.UserEvent(self.queue.context)
        cl.enqueue_barrier(self.queue, [gate])
        reader = threading.Thread(target=lambda: results.append(tensor.numpy()))
        reader.start()
        reader.join(0.2)
        self.assertEqual(results, [])
        gate.set_status(cl.command_execution_status.COMPLETE)
        reader.join()
        assert_close(results[0], X)


if __name__ == "__main__":
    unittest.main()
