"""The ONNX importer: its command line, what it folds and recognises, and what it refuses."""

import io
import json
import unittest
from pathlib import Path
from typing import Any
from unittest import mock

from support.scripts import BENCH, ROOT, ScriptTest, require

require("numpy", "onnx", files=(BENCH,))

import numpy as np
import onnx
import onnx.parser
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator

from clfuse.importer import command, files, fold, model, writer
from clfuse.importer.errors import BadModel
from clfuse.importer.node import LOWERINGS, Lowering
from clfuse.importer.values import Array


def random(*shape: int) -> Array:
    return np.random.default_rng(shape).uniform(-1, 1, shape).astype(np.float32)


def parse(text: str, opset: int = 17, /, **weights: Any) -> onnx.ModelProto:
    parsed = onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["": {opset}, "x": 1]> g {text}'
    )
    for name, value in weights.items():
        array = np.asarray(value, np.float32 if isinstance(value, float) else None)
        parsed.graph.initializer.append(numpy_helper.from_array(array, name))
    return parsed


class Importer(ScriptTest):
    def spec(self, source: onnx.ModelProto, **inputs: Array) -> writer.Json:
        return model.import_model(source, self.folder, inputs, {}).spec

    def ops(self, source: onnx.ModelProto, **inputs: Array) -> list[str]:
        """Each op's name, or a map's expression, once the spec has matched ONNX's evaluator."""
        spec = self.spec(source, **inputs)
        wanted = ReferenceEvaluator(source).run(None, inputs)
        writer.add_expectations(self.folder, [*map(np.asarray, wanted)])
        self.command(BENCH, "replay", self.folder / writer.SPEC)
        return [op.get("expr", op["op"]) for op in spec["ops"]]

    def refusal(self, source: onnx.ModelProto, **inputs: Array) -> str:
        with self.assertRaises(BadModel) as caught:
            self.spec(source, **inputs)
        self.assertEqual(list(self.folder.iterdir()), [])
        return str(caught.exception)


class Folding(Importer):
    def test_shape_arithmetic_leaves_no_ops(self) -> None:
        source = parse(
            """(float[n, 3, 4] x) => (float[n, 12] y) {
                shape = Shape(x)  size = Gather(shape, first)  rows = Clip(size, least)
                sizes = Concat<axis = 0>(rows, rest)  y = Reshape(x, sizes) }""",
            first=[0],
            least=1,
            rest=[-1],
        )
        self.assertEqual(self.ops(source, x=random(2, 3, 4)), ["reshape"])

    def conv_and_norm(self, outputs: str) -> onnx.ModelProto:
        weights = {name: random(4) + 2 + i for i, name in enumerate(["b", "s", "t", "m", "v"])}
        text = f"""(float[1, 3, 5, 5] x) => ({outputs}) {{
            c = Conv<pads = [1, 0, 1, 0]>(x, w, b)  y = BatchNormalization(c, s, t, m, v) }}"""
        return parse(text, w=random(4, 3, 3, 3), **weights)

    def test_batch_norm_goes_into_the_conv(self) -> None:
        self.assertEqual(self.ops(self.conv_and_norm("float y"), x=random(1, 3, 5, 5)), ["conv"])

    def test_a_conv_with_another_reader_runs_once(self) -> None:
        ops = self.ops(self.conv_and_norm("float y, float c"), x=random(1, 3, 5, 5))
        self.assertEqual((ops[0], len(ops)), ("conv", 2))

    def test_a_constant_condition_picks_its_branch(self) -> None:
        source = parse(
            """(float[2] x) => (float[2] y) { y = If(no) <
                then_branch = a () => (float[2] r) { r = x.Unknown(x) },
                else_branch = b () => (float[2] r) { r = Relu(x) }> }""",
            no=False,
        )
        self.assertEqual([op["expr"] for op in self.spec(source)["ops"]], ["relu(x)"])


class Patterns(Importer):
    def test_layer_norm(self) -> None:
        text = """(float[2, 3, 8] x) => (float y) {
            m = ReduceMean<axes = [AXIS]>(x)  d = Sub(x, m)  p = Pow(d, two)
            v = ReduceMean<axes = [AXIS]>(p)  e = Add(v, eps)  r = Sqrt(e)  n = Div(d, r)
            s = Mul(gamma, n)  y = Add(s, beta) }"""
        weights = {"two": 2.0, "eps": 0.01, "gamma": random(8), "beta": random(8) + 1}
        last, middle = (parse(text.replace("AXIS", axis), **weights) for axis in ("-1", "1"))
        self.assertEqual(self.ops(last, x=random(2, 3, 8)), ["layer_norm"])
        self.assertNotIn("layer_norm", [op["op"] for op in self.spec(middle)["ops"]])

    def test_group_norm(self) -> None:
        text = """(float[2, 6, height, 5] x) => (float y) {
            grouped = Reshape(x, groups)  n = InstanceNormalization(grouped, ones, zeros)
            shape = Shape(x)  r = Reshape(n, shape)  s = Mul(r, gamma)  y = Add(s, beta) }"""
        plain = {"ones": np.ones(3, np.float32), "zeros": np.zeros(3, np.float32)}
        plain |= {"groups": np.array([0, 3, -1]), "gamma": random(6, 1, 1), "beta": random(6, 1, 1)}
        x = random(2, 6, 4, 5)
        self.assertEqual(self.ops(parse(text, **plain), x=x), ["group_norm"])
        self.assertEqual(len(self.ops(parse(text, **plain | {"beta": random(5)}), x=x)), 2)
        self.assertIn("reshape", self.ops(parse(text, **plain | {"zeros": random(3)}), x=x))
        across = {
            "groups": np.array([0, 5, -1]),
            "ones": np.ones(5, np.float32),
            "zeros": np.zeros(5, np.float32),
        }
        self.assertIn("reshape", self.ops(parse(text, **plain | across), x=x))

    def test_rms_norm(self) -> None:
        text = """(float[3, 8] x) => (float y) {
            p = Mul(x, x)  v = ReduceMean<axes = [1]>(p)  e = Add(v, eps)  r = Sqrt(e)
            i = Div(one, r)  n = Mul(x, i)  y = Mul(gamma, n) }"""
        source = parse(text, eps=0.01, one=1.0, gamma=random(8))
        self.assertEqual(self.ops(source, x=random(3, 8)), ["rms_norm"])

    def test_gelu_however_it_is_bracketed(self) -> None:
        text = "(float[8] x) => (float y) { a = Div(x, root)  e = Erf(a)  g = Add(e, one) %s }"
        for end in "h = Mul(x, g) y = Mul(h, half)", "h = Mul(half, x) y = Mul(g, h)":
            source = parse(text % end, root=2**0.5, one=1.0, half=0.5)
            self.assertEqual(self.ops(source, x=random(8)), ["gelu(x)"])
            near_miss = parse(text % end, root=1.41, one=1.0, half=0.5)
            self.assertNotIn("gelu", json.dumps(self.spec(near_miss)))

    def test_gelu_with_tanh(self) -> None:
        text = """(float[8] x) => (float y) {
            h = Mul(x, half)  c = Pow(x, three)  k = Mul(c, small)  s = Add(x, k)  u = Mul(s, slope)
            t = Tanh(u)  g = Add(t, one)  y = Mul(h, g) }"""
        source = parse(text, half=0.5, three=3.0, small=0.044715, slope=0.7978845608, one=1.0)
        self.assertEqual(self.ops(source, x=random(8)), ["gelu_tanh(x)"])

    def test_attention_with_a_causal_and_a_padding_mask(self) -> None:
        text = """(float[2, 2, 4, 8] q, float[2, 2, 8, 4] kt, float[2, 2, 4, 8] v,
                   float[2, 1, 1, 4] mask) => (float y) {
            s = MatMul(q, kt)  d = Div(s, root)  c = Where(causal, d, low)  m = Add(c, mask)
            p = Softmax(m)  y = MatMul(p, v) }"""
        source = parse(text, root=3.0, causal=np.tri(4, dtype=bool), low=-3e38)
        inputs = {"q": random(2, 2, 4, 8), "kt": random(2, 2, 8, 4), "mask": random(2, 1, 1, 4)}
        ops = self.ops(source, v=random(2, 2, 4, 8) ** 2, **inputs)
        self.assertEqual(ops[-1], "attention")
        self.assertFalse({"matmul", "softmax"} & set(ops))


class Meanings(Importer):
    """Cases that the conformance tests leave out."""

    def test_old_softmax_takes_all_later_axes_as_one(self) -> None:
        self.spec(
            parse("(float[2, 2, 2] x) => (float y) { y = Softmax(x) }", 11), x=np.ones((2, 2, 2))
        )
        writer.add_expectations(self.folder, [np.full((2, 2, 2), 0.25)])
        self.command(BENCH, "replay", self.folder / writer.SPEC)

    def test_only_matching_resizes_become_upsample(self) -> None:
        text = """(float[1, 1, 2, 3] x) => (float y) {
            y = Resize<coordinate_transformation_mode = "asymmetric",
                       nearest_mode = "%s">(x, "", s) }"""
        scales = np.array([1, 1, 1, 3], np.float32)
        for rounding, op in ("floor", "upsample"), ("round_prefer_floor", "gather"):
            self.assertEqual(self.ops(parse(text % rounding, s=scales), x=random(1, 1, 2, 3)), [op])

    def test_integer_division_rounds_toward_zero(self) -> None:
        source = parse("(int64[5] a, int64[5] b) => (int64 y) { y = Div(a, b) }")
        self.spec(source, a=np.array([7, -7, 21, 0, 16777215]), b=np.array([2, 2, -7, 3, 4096]))
        writer.add_expectations(self.folder, [np.array([3, -3, -3, 0, 4095])])
        self.command(BENCH, "replay", self.folder / writer.SPEC)

    def test_inverse_functions_keep_their_digits_near_zero(self) -> None:
        for name in "Asin", "Atanh", "Asinh":
            self.ops(parse(f"(float[8] x) => (float y) {{ y = {name}(x) }}"), x=random(8) * 1e-4)


class Interface(Importer):
    def test_inputs_stay_settable_and_outputs_keep_their_order(self) -> None:
        text = """(int64[3] ids, float[2] unused) => (float b, float a, int64 ids) {
            a = Gather(table, ids)  b = Identity(a) }"""
        spec = self.spec(parse(text, table=random(5, 2)))
        self.assertEqual(spec["outputs"], ["b", "a", "ids_2"])
        self.assertEqual(spec["tensors"]["ids"], {"shape": [3], "dtype": "i64", "fill": 0})
        self.assertNotIn("const", spec["tensors"]["unused"])
        self.assertTrue(spec["tensors"]["table"]["const"])

    def test_names_that_a_spec_cannot_hold_stay_distinct(self) -> None:
        source = parse("(float[2] a, float[2] b) => (float y) { y = Sub(a, b) }")
        for index, name in enumerate(["0/é", "0.é"]):
            source.graph.input[index].name = source.graph.node[0].input[index] = name
        self.assertEqual(self.spec(source)["ops"][0]["expr"], "_0__ - _0___2")

    def test_a_given_input_is_constant_only_where_it_is_a_shape(self) -> None:
        text = "(float[6] x, int64[2] s) => (float y) { t = Abs(s)  y = Reshape(x, t) }"
        self.assertIn("counts", self.spec(parse(text)))
        spec = self.spec(parse(text), x=random(6), s=np.array([-2, 3]))
        self.assertEqual((list(spec["tensors"]), spec["ops"][0]["shape"]), (["x"], [2, 3]))
        self.assertNotIn("const", spec["tensors"]["x"])

    def test_axes_must_be_constant(self) -> None:
        text = "(float[6] x, int64[1] s) => (float y) { t = Abs(s)  y = Unsqueeze(x, t) }"
        self.assertIn("'t' must be a constant", self.refusal(parse(text)))

    def test_an_integer_that_i64_cannot_hold_is_named(self) -> None:
        source = parse("(uint64[2] a) => (uint64 y) { y = Max(a, a) }")
        self.assertIn(str(2**63 + 1), self.refusal(source, a=np.array([1, 2**63 + 1], np.uint64)))

    def test_only_what_onnx_objects_to_is_blamed_on_the_model(self) -> None:
        bad = parse("(float[2] x) => (float y) { y = Concat<axis = 0>(x, m) }", m=random(2, 2))
        self.assertIn("malformed", self.refusal(bad))
        self.assertIn(
            "ONNX finds it", self.refusal(parse("(float[2] x) => (float y) { y = Gemm(x, x) }"))
        )
        broken = Lowering(lambda node: node.operands[5], (), False)
        with mock.patch.dict(LOWERINGS, Relu=broken):
            message = self.refusal(parse("(float[2] x) => (float y) { y = Relu(x) }"))
        self.assertIn("a bug of clfuse's", message)
        self.assertNotRegex(message, "malformed|out of range")

    def test_the_manual_lists_every_operator(self) -> None:
        section = (ROOT / "docs/onnx.md").read_text().split("## Operators")[1].split("##")[0]
        rows = [line.split("|") for line in section.splitlines() if line.startswith("|")][2:]
        listed = {
            "com.microsoft." * ("microsoft" in row[1]) + name.strip()
            for row in rows
            for name in row[2].split(",")
        }
        self.assertEqual(listed, {*LOWERINGS, *fold.ONLY_FOLDED, *model.EXPANDED})


class CommandLine(ScriptTest):
    def convert(self, text: str, *flags: str, status: int) -> str:
        onnx.save(parse(text), self.folder / "m.onnx")
        out = self.folder / "out"
        done = self.tool("onnx2spec.py", self.folder / "m.onnx", "-o", out, *flags, status=status)
        self.assertEqual(out.exists(), status == 0)
        return done.stderr

    def test_refusals_are_counted_by_operator(self) -> None:
        text = """(float[1, 1, 9] x) => (float y) {
            a = Bernoulli(x)  b = AveragePool<kernel_shape = [2], dilations = [2]>(a)
            c = x.Custom(x)  d = Relu(c)  e = StringNormalizer(d)  f = Relu<odd = 1>(x)
            g = x.Custom(f)  y = Sum(b, e, g) }"""
        named = [
            line.split(":")[0].strip() for line in self.convert(text, status=2).splitlines()[1:]
        ]
        wanted = [
            "Bernoulli, 1 node",
            "AveragePool, 1 node",
            "x.Custom, 2 nodes",
            "StringNormalizer, 1 node",
        ]
        self.assertEqual(named, [*wanted, "Relu, 1 node"])

    def test_expect_makes_replay_check_the_import(self) -> None:
        self.convert("(float[9] x) => (float y) { y = Neg(x) }", "--expect", status=0)
        spec = self.folder / "out/model.json"
        self.command(BENCH, "replay", spec)
        spec.write_text(spec.read_text().replace('"-x"', '"x"'))
        self.command(BENCH, "replay", spec, status=1)

    def test_sizes_come_from_dim_and_from_inputs(self) -> None:
        text = "(float[n, m] x, float[m] b) => (float y) { y = Add(x, b) }"
        np.save(self.folder / "b.npy", np.arange(3.0))
        given = f"--input=b={self.folder / 'b.npy'}"
        self.assertIn("only n, m", self.convert(text, "--dim=k=1", status=2))
        self.assertIn("[3], not [4]", self.convert(text, given, "--dim=m=4", status=2))
        self.assertIn("cannot read", self.convert(text, given + "x", status=2))
        self.convert(text, given, "--dim=n=2", status=0)
        spec = json.loads((self.folder / "out/model.json").read_text())
        self.assertEqual(spec["tensors"]["x"]["shape"], [2, 3])

    def test_open_sizes_become_named_sizes(self) -> None:
        text = "(float[n, m] x) => (float y) { y = Softmax(x) }"
        self.convert(text, "--size=m=5", "--expect", status=0)
        spec = self.folder / "out/model.json"
        self.assertEqual(json.loads(spec.read_text())["sizes"], {"n": 1, "m": 5})
        self.command(BENCH, "replay", spec)

    def test_an_operator_that_needs_a_fixed_size_names_it(self) -> None:
        text = "(float[n, m, m] x) => (float y) { y = Det(x) }"
        self.assertIn("give --dim m=N", self.convert(text, status=2))

    def test_a_cut_leaves_out_what_is_refused(self) -> None:
        text = """(float[n, 3] x) => (float y) {
            a = Bernoulli(x)  b = Neg(a)  c = Relu(b)  y = x.Custom(c) }"""
        self.assertIn(
            "no node of the model gives a tensor 'd'", self.convert(text, "--to=d", status=2)
        )
        self.convert(text, "--from=a", "--to=c", status=0)
        spec = json.loads((self.folder / "out/model.json").read_text())
        self.assertEqual((list(spec["tensors"]), spec["outputs"]), (["a"], ["c"]))
        self.assertEqual([op["expr"] for op in spec["ops"]], ["-a", "relu(b)"])

    def test_progress_comes_once_an_import_takes_long(self) -> None:
        with (
            mock.patch("time.monotonic", side_effect=[0, 0.5, 2, 2]),
            mock.patch("sys.stderr", io.StringIO()) as shown,
        ):
            progress = command.Progress()
            progress(1, 9)
            progress(7, 9)
        self.assertEqual(shown.getvalue(), "node 7 of 9\n")

    def test_a_file_that_is_no_model(self) -> None:
        whole = parse("(float[2] NAME) => (float y) { y = Relu(NAME) }").SerializeToString()
        for contents in b"", b"not a model", whole[:-9], whole.replace(b"NAME", b"N\xffME"):
            (self.folder / "m.onnx").write_bytes(contents)
            done = self.tool("onnx2spec.py", self.folder / "m.onnx", "-o", self.folder, status=2)
            self.assertIn("m.onnx: ", done.stderr)


class Files(ScriptTest):
    def snapshot(self, location: str = "m.data") -> Path:
        """A model as Hugging Face's cache has it: each file a link into blobs/."""
        source = parse("(float[300] x) => (float y) { y = Add(x, w) }", w=random(300))
        blobs, folder = self.folder / "blobs", self.folder / "snapshots/1/onnx"
        blobs.mkdir(exist_ok=True)
        folder.mkdir(parents=True, exist_ok=True)
        weight = source.graph.initializer[0]
        (blobs / "b").write_bytes(b"...." + weight.raw_data)
        onnx.external_data_helper.set_external_data(weight, location, 4, 1200)
        weight.ClearField("raw_data")
        (blobs / "a").write_bytes(source.SerializeToString())
        for name, blob in ("m.onnx", "a"), ("m.data", "b"):
            (folder / name).unlink(missing_ok=True)
            (folder / name).symlink_to(f"../../../blobs/{blob}")
        return folder / "m.onnx"

    def test_external_data_behind_links_into_blobs(self) -> None:
        weight = files.load_model(self.snapshot()).graph.initializer[0]
        np.testing.assert_array_equal(numpy_helper.to_array(weight), random(300))

    def test_a_location_outside_the_folder_is_refused(self) -> None:
        (self.folder / "other").write_bytes(bytes(2000))
        (self.snapshot().parent / "link").symlink_to(self.folder / "other")
        for location in "../../../blobs/b", str(self.folder / "other"), "link":
            with self.assertRaisesRegex(BadModel, "outside the model's folder"):
                files.load_model(self.snapshot(location))

    def test_files_that_are_not_the_data_are_named(self) -> None:
        path = self.snapshot()
        pointer = b"version https://git-lfs.github.com/spec/v1\n"
        for blob, contents, message in (
            ("b", b"1", "cut short"),
            ("b", pointer, "m.data is a Git LFS"),
            ("a", pointer, "m.onnx is a Git LFS"),
        ):
            (self.folder / "blobs" / blob).write_bytes(contents)
            with self.assertRaisesRegex(BadModel, message):
                files.load_model(path)
        np.savez(self.folder / "x.npz", random(2))
        with self.assertRaisesRegex(BadModel, "such as an .npz"):
            files.load_array(self.folder / "x.npz")


if __name__ == "__main__":
    unittest.main()
