"""Turns an ONNX model into an op-spec. It needs neither the library nor a device.

files.py reads the model, cut.py may take a part of it, and inputs.py and convert.py walk it. Each
node is folded (fold.py) or lowered (lower/) to the ops of ops/, or else counted in refusals.py.
Shapes are formulas (sizes.py), of which ledger.py keeps what is known. patterns.py replaces what
exporters spell out, and moves.py what would only move data.
schedule.py orders the ops, and writer.py writes them, with the outputs that
expect.py finds.
"""
