"""clfuse as an `onnx.backend`, which ONNX's own test runner can drive."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend.base import Backend as Base
from onnx.backend.base import BackendRep, namedtupledict

from clfuse.session import InferenceSession


class Prepared(BackendRep):
    def __init__(self, session: InferenceSession) -> None:
        self.session = session

    def run(self, inputs: Any, **options: Any) -> tuple[Any, ...]:
        if not isinstance(inputs, Mapping):
            listed = [inputs] if isinstance(inputs, np.ndarray) else inputs
            inputs = dict(zip((x.name for x in self.session.get_inputs()), listed, strict=True))
        outputs = namedtupledict("Outputs", [y.name for y in self.session.get_outputs()])
        return outputs(*self.session.run(None, inputs))


class Backend(Base):
    """ONNX knows only "CPU" and "CUDA". The first stands for the default device, whatever it is."""

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device == "CPU"

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **options: Any) -> Prepared:
        known = {
            key: options[key] for key in ("dtype", "math", "seed", "cache_dir") if key in options
        }
        ours = None if device == "CPU" else device
        return Prepared(InferenceSession(model.SerializeToString(), device=ours, **known))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Any = None,
        **options: Any,
    ) -> tuple[Any, ...]:
        feed = dict(zip(filter(None, node.input), map(np.asarray, inputs), strict=True))
        infos = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in feed.items()
        ]
        outputs = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
        opset = helper.make_opsetid(
            "", options.get("opset_version", onnx.defs.onnx_opset_version())
        )
        model = helper.make_model(
            helper.make_graph([node], "node", infos, outputs), opset_imports=[opset]
        )
        return cls.prepare(model, device, **options).run(feed)


is_compatible, supports_device = Backend.is_compatible, Backend.supports_device
prepare, run_model, run_node = Backend.prepare, Backend.run_model, Backend.run_node
