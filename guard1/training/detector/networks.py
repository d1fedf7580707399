"""The three networks of Table 1, on grey images. `width` scales every layer's channels."""

import torch
from torch import Tensor, nn

from guard1.recognition.detector import ANCHORS_PER_SCALE

_DENSE_LAYERS = 4
# A new network gives about 1% for an animal in each box.
_RARE_LOGIT = -4.5


def _channels(full: int, width: float) -> int:
    """Processors work on eight at a time."""
    return max(8, round(full * width / 8) * 8)


def _unit(inputs: int, outputs: int, side: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, side, stride, side // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.LeakyReLU(0.1, inplace=True),
    )


def _dense_unit(inputs: int, outputs: int, side: int) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, side, padding=side // 2, bias=False)
    return nn.Sequential(nn.BatchNorm2d(inputs), nn.ReLU(inplace=True), convolution)


class _Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        last = _unit(channels // 2, channels, 3)
        # Each block starts near the identity, so that a deep network learns as soon as a shallow one.
        nn.init.constant_(last.get_parameter("1.weight"), 0.2)
        self.branch = nn.Sequential(_unit(channels, channels // 2, 1), last)

    def forward(self, maps: Tensor) -> Tensor:
        total: Tensor = maps + self.branch(maps)
        return total


class _DenseLayer(nn.Module):
    def __init__(self, inputs: int, growth: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(_dense_unit(inputs, 4 * growth, 1), _dense_unit(4 * growth, growth, 3))

    def forward(self, maps: Tensor) -> Tensor:
        return torch.cat([maps, self.branch(maps)], 1)


def _dense_halving(inputs: int, outputs: int) -> nn.Sequential:
    """Section 2.2.3: a transition layer and a dense block, in place of a strided convolution."""
    growth = (outputs - inputs) // _DENSE_LAYERS
    layers = (_DenseLayer(inputs + number * growth, growth) for number in range(_DENSE_LAYERS))
    return nn.Sequential(_dense_unit(inputs, inputs, 1), nn.AvgPool2d(2), *layers)


def _head(inputs: int, taxa: int) -> nn.Conv2d:
    head = nn.Conv2d(inputs, ANCHORS_PER_SCALE * (5 + taxa), 1)
    nn.init.normal_(head.weight, std=0.01)
    head.bias = nn.Parameter(torch.tensor([0, 0, 0, 0, _RARE_LOGIT, *[-2.0] * taxa] * ANCHORS_PER_SCALE))
    return head


class Yolo(nn.Module):
    """A backbone in stages, finest first, and for each stage a neck and a head. It gives what `decoded` takes."""

    def __init__(self, stages: list[nn.Module], necks: list[nn.Module], rises: list[nn.Module], heads: list[nn.Module]):
        super().__init__()
        self.stages, self.necks, self.rises, self.heads = map(nn.ModuleList, (stages, necks, rises, heads))

    def forward(self, maps: Tensor) -> Tensor:
        levels = [maps := stage(maps) for stage in self.stages]
        outputs: list[Tensor] = []
        for scale in reversed(range(len(levels))):
            if outputs:
                maps = torch.cat([self.rises[scale](maps), levels[scale]], 1)
            maps = self.necks[scale](maps)
            outputs.insert(0, self.heads[scale](maps).flatten(2))
        return torch.cat(outputs, 2)


def build(method: str, taxa: int, width: float) -> Yolo:
    return _tiny(taxa, width) if method == "yolov3-tiny" else _darknet(taxa, width, dense=method == "yolov3-dense")


def _rise(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(_unit(inputs, outputs, 1), nn.Upsample(scale_factor=2))


def _darknet(taxa: int, width: float, dense: bool) -> Yolo:
    channels = [_channels(32 << number, width) for number in range(6)]
    blocks: list[nn.Module] = [_unit(1, channels[0], 3)]
    for number, residuals in enumerate((1, 2, 8, 8, 4)):
        inputs, outputs = channels[number : number + 2]
        halving = _dense_halving(inputs, outputs) if dense and number >= 3 else _unit(inputs, outputs, 3, 2)
        blocks.append(nn.Sequential(halving, *(_Residual(outputs) for _ in range(residuals))))

    necks: list[nn.Module] = []
    for wide in channels[3:]:
        inputs = wide if len(necks) == 2 else wide + wide // 2
        pairs = (unit for _ in range(2) for unit in (_unit(wide // 2, wide, 3), _unit(wide, wide // 2, 1)))
        necks.append(nn.Sequential(_unit(inputs, wide // 2, 1), *pairs))
    return Yolo(
        [nn.Sequential(*blocks[:4]), *blocks[4:]],
        necks,
        [_rise(channels[scale + 1] // 2, channels[scale] // 2) for scale in (3, 4)],
        [nn.Sequential(_unit(wide // 2, wide, 3), _head(wide, taxa)) for wide in channels[3:]],
    )


def _tiny(taxa: int, width: float) -> Yolo:
    channels = [_channels(16 << number, width) for number in range(7)]
    layers: list[nn.Module] = [_unit(1, channels[0], 3)]
    for number in range(5):
        layers += [nn.MaxPool2d(2, 2), _unit(channels[number], channels[number + 1], 3)]
    layers += [nn.ZeroPad2d((0, 1, 0, 1)), nn.MaxPool2d(2, 1), _unit(channels[5], channels[6], 3)]
    narrow, middle, wide, widest = channels[3:]
    return Yolo(
        [nn.Sequential(*layers[:9]), nn.Sequential(*layers[9:])],
        [_unit(narrow + middle, middle, 3), _unit(widest, middle, 1)],
        [_rise(middle, narrow)],
        [_head(middle, taxa), nn.Sequential(_unit(middle, wide, 3), _head(wide, taxa))],
    )
