"""Networks of torchvision and transformers, with random weights, and inputs for them."""

import importlib.util
import io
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


class _UNet(torch.nn.Module):  # type: ignore[misc]
    """Three levels of two convs each, with pools down, and transposed convs and skips up."""

    def __init__(self, width: int) -> None:
        super().__init__()
        widths = [width, 2 * width, 4 * width]
        self.down = torch.nn.ModuleList(map(self._convs, [3, *widths], widths))
        self.middle = self._convs(4 * width, 8 * width)
        self.grow = torch.nn.ModuleList(torch.nn.ConvTranspose2d(2 * n, n, 2, 2) for n in widths)
        self.up = torch.nn.ModuleList(self._convs(2 * n, n) for n in widths)
        self.head = torch.nn.Conv2d(width, 2, 1)

    @staticmethod
    def _convs(channels: int, filters: int) -> torch.nn.Module:
        first, second = (torch.nn.Conv2d(n, filters, 3, padding=1) for n in (channels, filters))
        return torch.nn.Sequential(first, torch.nn.ReLU(), second, torch.nn.ReLU())

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for convs in self.down:
            skips.append(convs(x))
            x = torch.nn.functional.max_pool2d(skips[-1], 2)
        x = self.middle(x)
        for grow, convs, skip in reversed(list(zip(self.grow, self.up, skips, strict=True))):
            x = convs(torch.cat([skip, grow(x)], 1))
        return self.head(x)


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
SMALL_NETWORKS: dict[str, Callable[[], Made]] = {
    "mobilenetv2": partial(_vision, "mobilenet_v2", 1),
    "resnet18": partial(_vision, "resnet18", 1),
    "unet": lambda: (_UNet(16), [torch.randn(1, 3, 256, 256)]),
}


def made(name: str) -> Made:
    torch.manual_seed(0)
    model, inputs = (NETWORKS | SMALL_NETWORKS)[name]()
    return model.eval(), inputs


def exported(model: torch.nn.Module, inputs: list[Tensor]) -> bytes:
    if importlib.util.find_spec("onnxscript"):  # PyTorch's present exporter needs it.
        program = torch.onnx.export(model, tuple(inputs), opset_version=18, verbose=False)
        return program.model_proto.SerializeToString()
    torch.onnx.export(model, tuple(inputs), file := io.BytesIO(), opset_version=18, dynamo=False)
    return file.getvalue()
