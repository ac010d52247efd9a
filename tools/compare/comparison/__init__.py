"""Runs opencl-bench beside PyTorch, and reports the ratios."""
