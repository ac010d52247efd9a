"""Turns an ONNX model into an op-spec.

files.py reads the model, and inputs.py and convert.py walk it. Each node is folded (fold.py) or
lowered (lower/) to the ops of ops.py, or else counted in refusals.py. patterns.py replaces what
exporters spell out, and writer.py writes the result, with the outputs that expect.py finds.
"""
