"""Computes nodes whose inputs are all constant, with ONNX's own evaluator."""

import numpy as np
from onnx import helper
from onnx.reference import ReferenceEvaluator

from clfuse.importer.errors import Unsupported
from clfuse.importer.node import Node, operator
from clfuse.importer.values import HALVES, Array, Value, constant

# Operators that have no lowering: all that they read decides a shape.
ONLY_FOLDED = {"Constant", "MelWeightMatrix"}
ONLY_FOLDED |= {"BlackmanWindow", "HammingWindow", "HannWindow"}

# The evaluator knows only the newest meaning of some operators, so it gets those with just one.
# Reshapes, slices, casts and the like of constants are folded as they are lowered.
_ALSO_LOWERED = """Abs Add And ArgMax ArgMin Ceil Clip Concat ConstantOfShape Cos CumSum Div Einsum
    Equal Erf Exp Expand Floor Gemm Greater GreaterOrEqual IsInf IsNaN Less LessOrEqual Log MatMul
    Max Mean Min Mod Mul Neg Not OneHot Or Pow Range Reciprocal ReduceMax ReduceMean ReduceMin
    ReduceProd ReduceSum Relu Round ScatterElements ScatterND Sigmoid Sign Sin Sqrt Sub Sum Tanh
    Tile Trilu Where Xor"""
FOLDED = ONLY_FOLDED | set(_ALSO_LOWERED.split())


def _evaluate(node: Node, feeds: dict[str, Array]) -> list[Array]:
    inputs = [helper.make_empty_tensor_value_info(name) for name in feeds]
    outputs = [helper.make_empty_tensor_value_info(name) for name in node.proto.output]
    graph = helper.make_graph([node.proto], "fold", inputs, outputs)
    with np.errstate(all="ignore"):
        return list(
            map(np.asarray, ReferenceEvaluator(graph, opsets={"": node.opset}).run(None, feeds))
        )


def _results(node: Node) -> list[Value]:
    """Of 16-bit operands, the node's own types give the results' types, and f32 their values."""
    feeds = {name: node.array(index) for index, name in enumerate(node.proto.input) if name}
    types = {name: node[index].dtype for index, name in enumerate(node.proto.input) if name}
    halves = [name for name in feeds if types[name] in HALVES]
    with np.errstate(all="ignore"):
        typed = {n: feeds[n].astype(helper.tensor_dtype_to_np_dtype(types[n])) for n in halves}
    results = [constant(result) for result in _evaluate(node, feeds | typed)]
    if not halves:
        return results
    precise = _evaluate(node, feeds | {name: feeds[name].astype(np.float32) for name in halves})
    return [constant(array, x.dtype) for array, x in zip(precise, results, strict=True)]


def fold(node: Node) -> list[Value] | None:
    """The node's results, or None if it must be lowered."""
    foldable = operator(node.proto) in FOLDED and all(x.array is not None for x in node.operands)
    if node.op_type not in ONLY_FOLDED and (node.opset < 7 or not foldable):
        return None
    try:
        return _results(node)
    except Unsupported:
        raise
    except Exception as error:  # The evaluator raises all kinds.
        if node.op_type in ONLY_FOLDED:
            raise Unsupported(f"ONNX's evaluator cannot compute it: {error}") from error
        return None
