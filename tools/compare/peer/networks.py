"""Networks of torchvision and transformers, with random weights, and inputs for them."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

Made = tuple[torch.nn.Module, list[Tensor]]


class _HiddenStates(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: torch.nn.Module, names: list[str]) -> None:
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.model(**dict(zip(self.names, inputs, strict=True))).last_hidden_state


def _vision(name: str, batch: int) -> Made:
    import torchvision

    model = torchvision.models.get_model(name)
    for weights in model.parameters():
        if weights.dim() > 1 and not weights.any():  # A head of zeros would hide any fault.
            torch.nn.init.normal_(weights, std=0.02)
    pictures = torch.randn(batch, 3, 224, 224)
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = None
    model.train()(torch.randn(2, 3, 224, 224))  # True statistics keep the values in f16's range.
    return model, [pictures]


def _text(kind: str, batch: int, length: int, masked: bool = False, **settings: Any) -> Made:
    import transformers

    config = transformers.AutoConfig.for_model(kind, use_cache=False, **settings)
    inputs = {"input_ids": torch.randint(config.vocab_size, (batch, length))}
    if masked:
        inputs["attention_mask"] = (torch.arange(length) < length - 5).long().repeat(batch, 1)
    return _HiddenStates(transformers.AutoModel.from_config(config), list(inputs)), list(
        inputs.values()
    )


def _whisper_encoder() -> Made:
    import transformers

    sizes = {
        "d_model": 512,
        "encoder_layers": 6,
        "encoder_attention_heads": 8,
        "encoder_ffn_dim": 2048,
    }
    config = transformers.WhisperConfig(decoder_attention_heads=8, **sizes)
    encoder = transformers.WhisperModel(config).encoder
    return _HiddenStates(encoder, ["input_features"]), [torch.randn(1, 80, 3000)]


_LLAMA_1B: dict[str, Any] = {
    "hidden_size": 2048,
    "intermediate_size": 8192,
    "num_key_value_heads": 8,
}
NETWORKS: dict[str, Callable[[], Made]] = {
    "densenet121-8": partial(_vision, "densenet121", 8),
    "convnext-t-32": partial(_vision, "convnext_tiny", 32),
    "vit-b16-32": partial(_vision, "vit_b_16", 32),
    "swin-t-8": partial(_vision, "swin_t", 8),
    "mobilenetv3-l-1": partial(_vision, "mobilenet_v3_large", 1),
    "resnet50-1": partial(_vision, "resnet50", 1),
    "resnet50-32": partial(_vision, "resnet50", 32),
    "efficientnet-b0-32": partial(_vision, "efficientnet_b0", 32),
    "shufflenetv2-8": partial(_vision, "shufflenet_v2_x1_0", 8),
    "squeezenet-8": partial(_vision, "squeezenet1_1", 8),
    "bert-1x128": partial(_text, "bert", 1, 128, masked=True),
    "bert-32x128": partial(_text, "bert", 32, 128, masked=True),
    "gpt2-1x512": partial(_text, "gpt2", 1, 512),
    "llama-1b-2-layers-1x1024": partial(_text, "llama", 1, 1024, num_hidden_layers=2, **_LLAMA_1B),
    "whisper-base-encoder": _whisper_encoder,
}


def made(name: str) -> Made:
    torch.manual_seed(0)
    model, inputs = NETWORKS[name]()
    return model.eval(), inputs
