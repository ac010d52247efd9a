"""Runs op-specs in PyTorch, to time it and to write expectations."""
