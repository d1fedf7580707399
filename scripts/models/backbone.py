"""MobileNetV4's small convolutional network, with its ImageNet weights."""

import numpy as np
import torch
from torch import nn

NAME = "timm/mobilenetv4_conv_small.e2400_r224_in1k"
# The channels of the maps that `Backbone` returns, at 4, 8, 16 and 32 pixels a cell.
WIDTHS = (32, 64, 96, 128)

_EMBEDDING, _JELLYFISH_CLASS = 1280, 107
_BLOCKS_IN_STAGE = (2, 2, 6, 6)
_MEAN_RGB, _SPREAD_RGB = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def pretrained_weights() -> dict[str, torch.Tensor]:
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    return load_file(hf_hub_download(NAME, "model.safetensors"))


class Backbone(nn.Module):
    """Takes pictures of about unit contrast, blue first. The sizes of the layers are read from the weights."""

    def __init__(self, weights: dict[str, torch.Tensor]) -> None:
        super().__init__()
        self.stem = _layer(weights, "conv_stem", "bn1", stride=2)
        self.stem[0].weight.data = self.stem[0].weight.flip(1)
        self.stages = nn.ModuleList(
            nn.Sequential(*(_block(weights, f"blocks.{stage}.{number}", 1 if number else 2) for number in range(count)))
            for stage, count in enumerate(_BLOCKS_IN_STAGE)
        )

    def forward(self, pictures: torch.Tensor) -> list[torch.Tensor]:
        """The maps, finest first."""
        maps = [self.stem(pictures)]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        return maps[1:]


class ImageNet(nn.Module):
    """The whole network, with the jellyfish as its first class. Takes n × 3 × side × side grey levels, blue first."""

    def __init__(self, weights: dict[str, torch.Tensor]) -> None:
        super().__init__()
        for name, rgb in (("mean", _MEAN_RGB), ("spread", _SPREAD_RGB)):
            self.register_buffer(name, 255 * torch.tensor(rgb[::-1]).view(1, 3, 1, 1))
        self.backbone = Backbone(weights)
        self.embed = nn.Sequential(
            _block(weights, "blocks.4.0", 1), nn.AdaptiveAvgPool2d(1), _layer(weights, "conv_head", "norm_head")
        )
        self.classifier = nn.Linear(_EMBEDDING, 1000)
        order = np.roll(np.arange(1000), -_JELLYFISH_CLASS)
        self.classifier.load_state_dict({name: weights[f"classifier.{name}"][order] for name in ("weight", "bias")})

    def forward(self, pictures: torch.Tensor) -> torch.Tensor:
        return self.classifier(self.embed(self.backbone((pictures - self.mean) / self.spread)[-1]).flatten(1))


class _Residual(nn.Sequential):
    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        return maps + super().forward(maps)


def _block(weights: dict[str, torch.Tensor], name: str, stride: int) -> nn.Module:
    if f"{name}.conv.weight" in weights:
        return _layer(weights, f"{name}.conv", f"{name}.bn1", stride)
    # An inverted bottleneck. Either of its two depthwise layers may be absent.
    parts = (("dw_start", 1, False), ("pw_exp", 1, True), ("dw_mid", stride, True), ("pw_proj", 1, False))
    layers = [
        _layer(weights, f"{name}.{part}.conv", f"{name}.{part}.bn", step, relu)
        for part, step, relu in parts
        if f"{name}.{part}.conv.weight" in weights
    ]
    return _Residual(*layers) if stride == 1 else nn.Sequential(*layers)


def _layer(weights: dict[str, torch.Tensor], conv: str, norm: str, stride: int = 1, relu: bool = True) -> nn.Sequential:
    """A convolution with its batch normalisation folded in."""
    filters = weights[f"{conv}.weight"]
    outputs, inputs, side, _ = filters.shape
    groups = outputs if inputs == 1 else 1
    layer = nn.Conv2d(inputs * groups, outputs, side, stride, side // 2, groups=groups)
    mean, variance, gain, bias = (
        weights[f"{norm}.{part}"] for part in ("running_mean", "running_var", "weight", "bias")
    )
    layer.weight, layer.bias = nn.utils.fuse_conv_bn_weights(filters, None, mean, variance, 1e-5, gain, bias)
    return nn.Sequential(layer, nn.ReLU(inplace=True)) if relu else nn.Sequential(layer)
