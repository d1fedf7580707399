"""CycleGAN (equations 1 and 2) between blurred sketches and real animals. One model serves every rare taxon."""

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from tqdm import tqdm

from guard1.training.convnet_fit import best_device
from guard1.training.cores import on_free_cores
from guard1.vision.arrays import Floats

SIDE_PX = 96
BATCH_SIZE = 4
_CHANNELS = 12
_TAXON_CHANNELS = 3
_CYCLE_WEIGHT = 10.0
_RATE = 1e-3
# Training sees patches, which is quicker. The networks see no further than this anyway.
_PATCH_PX = 40
# A sketch is a real image, blurred, with each point moved by about this share of its side.
_BEND = 0.025
_BLUR_PX = 1.2


def _unit(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, 2 + stride, stride, 1)
    nn.init.kaiming_normal_(convolution.weight, 0.2)
    return nn.Sequential(convolution, nn.LeakyReLU(0.2, inplace=True))


class _Told(nn.Module):
    """Layers that are told each image's taxon."""

    def __init__(self, taxa: int, *layers: nn.Module) -> None:
        super().__init__()
        self.codes = nn.Embedding(taxa, _TAXON_CHANNELS)
        nn.init.normal_(self.codes.weight, std=0.05)
        self.layers = nn.Sequential(_unit(1 + _TAXON_CHANNELS, _CHANNELS), *layers)

    def forward(self, images: Tensor, taxa: Tensor) -> Tensor:
        codes = self.codes(taxa)[:, :, None, None].expand(-1, -1, *images.shape[2:])
        maps: Tensor = self.layers(torch.cat([images, codes], 1))
        return maps


class Generator(nn.Module):
    """It adds its output to its input, so it starts from a likeness and not from noise."""

    def __init__(self, taxa: int) -> None:
        super().__init__()
        wide = 2 * _CHANNELS
        self.fine = _Told(taxa)
        self.down = _unit(_CHANNELS, wide, 2)
        self.blocks = nn.ModuleList(nn.Sequential(_unit(wide, wide), nn.Conv2d(wide, wide, 3, 1, 1)) for _ in range(2))
        self.up = nn.Sequential(_unit(wide, _CHANNELS), nn.Upsample(scale_factor=2))
        self.last = nn.Sequential(_unit(_CHANNELS, _CHANNELS), nn.Conv2d(_CHANNELS, 1, 1))
        nn.init.zeros_(self.last.get_parameter("1.weight"))
        nn.init.zeros_(self.last.get_parameter("1.bias"))

    def forward(self, images: Tensor, taxa: Tensor) -> Tensor:
        fine = self.fine(images, taxa)
        maps = self.down(fine)
        for block in self.blocks:
            maps = maps + block(maps)
        changed: Tensor = images + self.last(fine + self.up(maps))
        return changed


def _discriminator(taxa: int) -> _Told:
    """It judges patches: 1 for real, 0 for generated."""
    halvings = (_unit(_CHANNELS * inputs, _CHANNELS * outputs, 2) for inputs, outputs in ((1, 2), (2, 4), (4, 4)))
    return _Told(taxa, *halvings, nn.Conv2d(4 * _CHANNELS, 1, 3, 1, 1))


def fit_cyclegan(images: Floats, taxa: Floats, steps: int, seed: int) -> Generator:
    """The generator from sketches to animals. `images` is n × side × side, with 0 for water and 1 for 128 grey more."""
    device, random = best_device(), np.random.default_rng(seed)
    torch.manual_seed(seed)
    kinds = int(taxa.max()) + 1
    to_real, to_sketch = Generator(kinds), Generator(kinds)
    real_judge, sketch_judge = _discriminator(kinds), _discriminator(kinds)
    makers, judges = (
        nn.ModuleList([to_real, to_sketch]).to(device),
        nn.ModuleList([real_judge, sketch_judge]).to(device),
    )
    optimisers = [torch.optim.Adam(nets.parameters(), _RATE, (0.5, 0.999), foreach=True) for nets in (makers, judges)]
    members = [np.flatnonzero(taxa == kind) for kind in range(kinds)]

    for step in tqdm(on_free_cores(range(steps)), "Training CycleGAN", steps, unit="batch", disable=None):
        drawn = random.integers(kinds, size=BATCH_SIZE)
        # The two domains are unpaired: each sketch meets another animal of its taxon.
        first, second = (images[[random.choice(members[kind]) for kind in drawn]] for _ in range(2))
        sketch = _patches([sketched(image, random) for image in first], random, device)
        real, told = _patches([*second], random, device), torch.as_tensor(drawn).to(device, non_blocking=True)
        made_real, made_sketch = to_real(sketch, told), to_sketch(real, told)

        judges.requires_grad_(False)
        adversarial = _error(real_judge(made_real, told), 1) + _error(sketch_judge(made_sketch, told), 1)
        cycle = functional.l1_loss(to_sketch(made_real, told), sketch) + functional.l1_loss(
            to_real(made_sketch, told), real
        )
        losses = [adversarial + _CYCLE_WEIGHT * cycle]
        judges.requires_grad_(True)
        pairs = (real_judge, real, made_real), (sketch_judge, sketch, made_sketch)
        errors = [_error(judge(true, told), 1) + _error(judge(made.detach(), told), 0) for judge, true, made in pairs]
        losses.append((errors[0] + errors[1]) / 2)
        makers.zero_grad()
        judges.zero_grad()
        torch.autograd.backward(losses)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = _RATE * min(1, 2 - 2 * step / steps)
            optimiser.step()
    return to_real.cpu().eval()


def generated(generator: Generator, image: Floats, taxon: int, random: np.random.Generator) -> Floats:
    """A new animal, drawn from a fresh sketch of `image`."""
    with torch.no_grad():
        made: Tensor = generator(torch.as_tensor(sketched(image, random))[None, None], torch.tensor([taxon]))
    return made[0, 0].numpy()


def sketched(image: Floats, random: np.random.Generator) -> Floats:
    """Bent at random, with its fine detail taken out."""
    knots = random.normal(0, _BEND * len(image), (4, 4, 2)).astype(np.float32)
    places = np.indices(image.shape, np.float32)[::-1].transpose(1, 2, 0) + cv2.resize(
        knots, image.shape, interpolation=cv2.INTER_CUBIC
    )
    bent = cv2.remap(image, places[..., 0], places[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return cv2.GaussianBlur(bent, (0, 0), _BLUR_PX)


def _patches(images: list[Floats], random: np.random.Generator, device: torch.device) -> Tensor:
    corners = random.integers(max(1, len(images[0]) - _PATCH_PX + 1), size=(len(images), 2))
    patches = [image[y : y + _PATCH_PX, x : x + _PATCH_PX] for image, (x, y) in zip(images, corners, strict=True)]
    return torch.as_tensor(np.array(patches)[:, None]).to(device, non_blocking=True)


def _error(verdicts: Tensor, wanted: float) -> Tensor:
    """The least-squares form of the adversarial loss, as in CycleGAN itself."""
    return (verdicts - wanted).square().mean()
