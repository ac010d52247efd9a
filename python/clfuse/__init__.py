"""Fused neural-network kernels for any OpenCL device.

    session = clfuse.InferenceSession("model.onnx")
    outputs = session.run(None, {"x": x})

The library is loaded at its first use, and ONNX when a model must be imported.
"""

from clfuse.calls import call, conv, map, matmul, template
from clfuse.context import Context, Device, default_context, devices
from clfuse.library import DeviceError, Error, InvalidError, OutOfMemoryError, version
from clfuse.model import Model
from clfuse.session import InferenceSession, NodeArg
from clfuse.tensor import Tensor

__all__ = [
    "Context",
    "Device",
    "DeviceError",
    "Error",
    "InferenceSession",
    "InvalidError",
    "Model",
    "NodeArg",
    "OutOfMemoryError",
    "Tensor",
    "call",
    "conv",
    "default_context",
    "devices",
    "map",
    "matmul",
    "template",
    "version",
]
