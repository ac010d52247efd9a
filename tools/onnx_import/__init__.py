"""Turns an ONNX model into an op-spec.

inputs.py and convert.py walk the model. Each node is folded (fold.py) or lowered (lower/) to the
ops of ops.py, patterns.py replaces what exporters spell out, and writer.py writes the result.
"""
