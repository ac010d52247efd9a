"""Writes PyTorch's outputs, with a copy of the spec that expects them."""

import copy
import json
import os
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from peer.spec import Json


def write(spec: Json, outputs: tuple[Tensor, ...], path: Path, nmse: float | None) -> None:
    """Writes the spec to `path`, and each output beside it as STEM.NAME.npy."""
    path.parent.mkdir(parents=True, exist_ok=True)
    spec = copy.deepcopy(spec)
    for tensor in spec["tensors"].values():
        if "file" in tensor:
            tensor["file"] = os.path.relpath(tensor["file"], path.parent.resolve())
    old, spec["expect"] = spec.get("expect", {}), {}
    for name, output in zip(spec["outputs"], outputs, strict=True):
        file = f"{path.stem}.{name}.npy"
        storable = output.float() if output.dtype == torch.bfloat16 else output
        np.save(path.parent / file, storable.contiguous().cpu().numpy())
        limits = {k: v for k, v in old.get(name, {}).items() if k in ("nmse", "max_abs")}
        spec["expect"][name] = {"file": file} | limits | ({} if nmse is None else {"nmse": nmse})
    path.write_text(json.dumps(spec, indent=1) + "\n")
