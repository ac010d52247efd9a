"""The values of a spec's tensors."""

import math

import numpy as np
import torch
from torch import Tensor

from peer.spec import INTEGERS, Json

DTYPES = {
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "f64": torch.float64,
    "i32": torch.int32,
    "i64": torch.int64,
    "i8": torch.int8,
    "u8": torch.uint8,
    "bool": torch.bool,
}


def _signed(value: int) -> int:
    """The int64 with the same low 64 bits: PyTorch has no unsigned 64-bit arithmetic."""
    return (value + 2**63) % 2**64 - 2**63


def _fnv1a64(text: str) -> int:
    value = 0xCBF29CE484222325
    for byte in text.encode():
        value = (value ^ byte) * 0x100000001B3 % 2**64
    return value


def _shift_right(z: Tensor, bits: int) -> Tensor:
    return (z >> bits) & ((1 << (64 - bits)) - 1)


def _random(name: str, count: int, settings: Json, device: torch.device) -> Tensor:
    z = torch.arange(1, count + 1, dtype=torch.int64, device=device)
    z = z * _signed(0x9E3779B97F4A7C15) + _signed(_fnv1a64(name) + int(settings.get("seed", 0)))
    z = (z ^ _shift_right(z, 30)) * _signed(0xBF58476D1CE4E5B9)
    z = (z ^ _shift_right(z, 27)) * _signed(0x94D049BB133111EB)
    z = z ^ _shift_right(z, 31)
    low, high = float(settings.get("low", -1)), float(settings.get("high", 1))
    return (low + (high - low) * (_shift_right(z, 40).double() / 2**24)).float()


def _read(tensor: Json) -> Tensor:
    if tensor["file"].endswith(".safetensors"):
        from safetensors import safe_open

        with safe_open(tensor["file"], framework="pt") as file:
            return file.get_tensor(tensor["key"])
    return torch.from_numpy(np.load(tensor["file"]).astype(np.float64, order="C"))


def make(name: str, tensor: Json, device: torch.device) -> Tensor:
    """The tensor in logical order, rounded to its type."""
    shape = [int(size) for size in tensor.get("shape", [])]
    if "file" in tensor:
        values = _read(tensor)
        shape = shape if "shape" in tensor else list(values.shape)
    elif "data" in tensor:
        values = torch.tensor([float(number) for number in tensor["data"]], dtype=torch.float64)
    elif "fill" in tensor:
        values = torch.full(shape, float(tensor["fill"]), dtype=torch.float64, device=device)
    else:
        unsigned = {"low": 0} if tensor["dtype"] in ("u8", "bool") else {}
        values = _random(name, math.prod(shape), unsigned | tensor.get("random", {}), device)
    if tensor["dtype"] in INTEGERS and values.is_floating_point():
        values = values.round()
    return values.to(device).to(DTYPES[tensor["dtype"]]).reshape(shape)


def in_layout(values: Tensor, layout: str) -> Tensor:
    """A copy, so that updates leave the original alone."""
    channels_last = layout == "nhwc" and values.dim() == 4
    return values.clone(
        memory_format=torch.channels_last if channels_last else torch.contiguous_format
    )
