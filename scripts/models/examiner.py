"""The examiner as torch trains it: ImageNet's backbone, with layers that judge a box and find the bodies around it."""

import torch
from torch import nn
from torch.nn import functional

from guard1.recognition.examiner import MAPS, MIDDLE, TRAITS
from scripts.models.backbone import WIDTHS, Backbone


def _convolution(inputs: int, outputs: int, side: int, padding: int = 0) -> nn.Sequential:
    layer = nn.Conv2d(inputs, outputs, side, padding=padding, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Examiner(nn.Module):
    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        torch.manual_seed(0)
        self.backbone = backbone
        _, fine, coarse, coarsest = WIDTHS
        # The coarsest map has 3 × 3 cells, so this knows the middle of a crop from its rim.
        self.to_traits = nn.Sequential(_convolution(coarsest, 64, 1), _convolution(64, TRAITS, 3), nn.Flatten())
        self.to_logits = nn.Linear(TRAITS, 3)
        self.from_coarsest = _convolution(coarsest, 48, 1)
        self.from_coarse = nn.Sequential(_convolution(coarse + 48, 64, 1), _convolution(64, 48, 3, padding=1))
        self.to_maps = nn.Sequential(
            _convolution(fine + 48, 40, 1), _convolution(40, 32, 3, padding=1), nn.Conv2d(32, MAPS, 1)
        )
        nn.init.constant_(self.to_maps[-1].bias[MIDDLE], -4)

    def forward(self, crops: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """The logits, the traits and the maps."""
        _, fine, coarse, coarsest = self.backbone(crops)
        traits = self.to_traits(coarsest)
        maps = functional.interpolate(self.from_coarsest(coarsest), scale_factor=2.0)
        maps = functional.interpolate(self.from_coarse(torch.cat([coarse, maps], 1)), scale_factor=2.0)
        return self.to_logits(traits), traits, self.to_maps(torch.cat([fine, maps], 1))
