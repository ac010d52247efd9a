"""Computes nodes whose inputs are all constant, with ONNX's own evaluator."""

import numpy as np
from onnx import helper
from onnx.reference import ReferenceEvaluator

from onnx_import.node import Node
from onnx_import.values import Unsupported, Value, constant

# Operators that have no lowering: all that they read decides a shape.
ONLY_FOLDED = {"Constant", "ConstantOfShape", "Range", "MelWeightMatrix"}
ONLY_FOLDED |= {"BlackmanWindow", "HammingWindow", "HannWindow"}

# The evaluator knows only the newest meaning of some operators, so it gets those with just one.
# Reshapes, slices and the like of constants are folded as they are lowered.
_ALSO_LOWERED = """Abs Add And ArgMax ArgMin Cast Ceil Clip Concat Cos CumSum DequantizeLinear Div
    Einsum Equal Erf Exp Expand Floor Gemm Greater GreaterOrEqual IsInf IsNaN Less LessOrEqual Log
    MatMul Max Mean Min Mod Mul Neg Not OneHot Or Pow Reciprocal ReduceMax ReduceMean ReduceMin
    ReduceProd ReduceSum Relu Round ScatterElements ScatterND Sigmoid Sign Sin Sqrt Sub Sum Tanh
    Tile Trilu Where Xor"""
_FOLDED = ONLY_FOLDED | set(_ALSO_LOWERED.split())


def fold(node: Node) -> list[Value] | None:
    """The node's results, or None if it must be lowered."""
    foldable = node.op_type in _FOLDED and all(x.array is not None for x in node.operands)
    if node.op_type not in ONLY_FOLDED and (node.opset < 7 or not foldable):
        return None
    feeds = {name: node.array(index) for index, name in enumerate(node.proto.input) if name}
    inputs = [helper.make_empty_tensor_value_info(name) for name in feeds]
    outputs = [helper.make_empty_tensor_value_info(name) for name in node.proto.output]
    graph = helper.make_graph([node.proto], "fold", inputs, outputs)
    try:
        with np.errstate(all="ignore"):
            results = ReferenceEvaluator(graph, opsets={"": node.opset}).run(None, feeds)
    except Exception as error:  # The evaluator raises all kinds.
        if node.op_type in ONLY_FOLDED:
            raise Unsupported(f"it cannot be folded: {error}") from error
        return None
    return [constant(result) for result in results]
