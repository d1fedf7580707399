"""Fitting the convolutional classifier. Nothing in a step waits for the device, so a GPU stays busy."""

import math
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from torch import Tensor
from torch.nn import Parameter, functional
from tqdm import tqdm

from guard1.files import replacing
from guard1.training.convnet import ConvNet
from guard1.training.cores import on_free_cores
from guard1.vision.arrays import Crops, Floats
from guard1.vision.crops import normalised

_MOMENTUM = 0.85
# Each round of this polynomial moves a matrix's singular values towards 1. The coefficients are those of Muon.
_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
_ROUNDS = 3


class Regimen(NamedTuple):
    """How long and how fast a network learns, and how its crops are varied."""

    epochs: int = 30
    batch_size: int = 128
    # The peak of one cycle.
    learning_rate: float = 5e-3
    # The last layer learns this many times faster.
    head_boost: float = 1.0
    # Above 0, the convolutions take orthogonalised steps of this size instead, and learn in about half the epochs.
    # It needs batch normalisation.
    orthogonal_rate: float = 0.0
    weight_decay: float = 0.05
    label_smoothing: float = 0.02
    # 0 draws classes as often as they occur, and 1 draws them all equally often.
    balance: float = 1.0
    # This share of crops is turned by any angle, shifted and zoomed. That blurs them, so the rest only take flips and
    # right angles.
    resampled_share: float = 0.7
    # The largest shift, as a share of the crop's side, and the largest zoom in or out.
    shift: float = 0.05
    zoom: float = 1.15
    seed: int = 0


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def fast_arithmetic(device: torch.device) -> torch.autocast:
    """16-bit floats where the hardware has them. They train two or three times as fast."""
    native = device.type == "cuda" or bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.autocast(device.type, torch.bfloat16, enabled=native)


def epochs_left(epochs: int, checkpoint: Path | None, *parts: Any) -> Iterator[int]:
    """The epochs' numbers. After each, `parts` are saved in `checkpoint`, from which a later run goes on."""
    done = 0
    if checkpoint and checkpoint.exists():
        done, states = torch.load(checkpoint, best_device())
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)
    for epoch in range(done, epochs):
        yield epoch
        if checkpoint:
            with replacing(checkpoint) as partial:
                torch.save((epoch + 1, [part.state_dict() for part in parts]), partial)


def fit_network(
    net: ConvNet,
    crops: Crops,
    labels: Floats,
    regimen: Regimen,
    weights: Floats | None = None,
    checkpoint: Path | None = None,
) -> ConvNet:
    """Train `net` in place, on a GPU if there is one, and return it on the CPU.

    `labels` are positions among the classes. An example is drawn in proportion to its weight.
    """
    device = best_device()
    torch.backends.cudnn.benchmark = True
    random = torch.Generator(device).manual_seed(regimen.seed)
    images = torch.as_tensor(crops, device=device)
    classes = torch.as_tensor(labels, dtype=torch.long, device=device)
    shares = torch.as_tensor(_draw_shares(labels, weights, regimen.balance), device=device)
    batch_size = min(regimen.batch_size, len(crops))
    steps = len(crops) // batch_size

    net.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    momenta = {each: torch.zeros_like(each) for each in net.parameters() if regimen.orthogonal_rate and each.ndim == 4}
    body = [each for each in net.body.parameters() if each not in momenta]
    groups = [{"params": body}, {"params": list(net.head.parameters())}]
    peaks = [regimen.learning_rate, regimen.learning_rate * regimen.head_boost]
    optimiser = torch.optim.AdamW(groups, weight_decay=regimen.weight_decay, fused=True)
    cycle = torch.optim.lr_scheduler.OneCycleLR(optimiser, peaks, regimen.epochs * steps + 1, pct_start=0.2)

    def batches() -> Iterator[Tensor]:
        for _ in epochs_left(regimen.epochs, checkpoint, net, optimiser, cycle):
            yield from _drawn(shares, steps * batch_size, random).view(steps, batch_size)

    total = regimen.epochs * steps
    for batch in tqdm(on_free_cores(batches()), "Training the network", total, unit="batch", disable=None):
        inputs = cast(Tensor, normalised(cast(Floats, _augmented(images[batch], regimen, random))))
        with fast_arithmetic(device):
            loss = functional.cross_entropy(net(inputs), classes[batch], label_smoothing=regimen.label_smoothing)
        net.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        optimiser.step()
        orthogonal_step(momenta, regimen.orthogonal_rate * optimiser.param_groups[0]["lr"] / regimen.learning_rate)
        cycle.step()
    return net.cpu().eval()


@torch.no_grad()
def orthogonal_step(momenta: dict[Parameter, Tensor], rate: float) -> None:
    # Layers of one shape go together, since a deep network's many small products cost more to launch than to do.
    alike = defaultdict(list)
    for filters in momenta:
        alike[filters.shape].append(filters)
    for shape, layers in alike.items():
        gradients, own = [cast(Tensor, filters.grad) for filters in layers], [momenta[filters] for filters in layers]
        for momentum, gradient in zip(own, gradients, strict=True):
            torch.add(gradient, momentum, alpha=_MOMENTUM, out=momentum)
        step = orthogonalised(torch.stack(gradients).add_(torch.stack(own), alpha=_MOMENTUM).flatten(2))
        # Batch normalisation undoes the filters' scale, so holding it fixed keeps `rate` a relative change.
        weights = torch.stack([*layers]).flatten(2)
        weights = weights * (shape[0] ** 0.5 / weights.norm(dim=(1, 2), keepdim=True)) - rate * step
        for filters, changed in zip(layers, weights.reshape(-1, *shape), strict=True):
            filters.copy_(changed)


def orthogonalised(matrices: Tensor) -> Tensor:
    """Each of a stack of matrices, with its singular values moved near 1."""
    linear, cubic, quintic = _NEWTON_SCHULZ
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(_ROUNDS):
        gram = matrices @ matrices.mT
        matrices = matrices.baddbmm(gram.baddbmm(gram, gram, beta=cubic, alpha=quintic), matrices, beta=linear)
    return matrices


def _draw_shares(labels: Floats, weights: Floats | None, balance: float) -> Floats:
    """The running total of each example's chance to be drawn."""
    classes = labels.astype(np.intp)
    weights = np.ones(len(labels)) if weights is None else weights.astype(float)
    chances = weights / np.maximum(np.bincount(classes, weights), 1e-12)[classes] ** balance
    shares: Floats = chances.cumsum() / chances.sum()
    return shares


def _drawn(shares: Tensor, count: int, random: torch.Generator) -> Tensor:
    """Evenly spaced draws, shuffled: an epoch then leaves out and repeats as few examples as the chances allow."""
    offset = torch.rand((), generator=random, device=shares.device, dtype=shares.dtype)
    points = (torch.randperm(count, generator=random, device=shares.device).double() + offset) / count
    return torch.searchsorted(shares, points).clamp(max=len(shares) - 1)


def _augmented(crops: Tensor, regimen: Regimen, random: torch.Generator) -> Tensor:
    """From crops to n × channels × side × side floats. A crop's place in the batch picks its change."""
    crops = crops.reshape(*crops.shape[:3], -1).permute(0, 3, 1, 2)
    count = round(regimen.resampled_share * len(crops))
    parts = [
        (part.mT if number < 4 else part).rot90(number, (2, 3)).float()
        for number, part in enumerate(crops[count:].tensor_split(8))
    ]
    if count:
        parts.insert(0, _resampled(crops[:count].float(), regimen, random))
    return torch.cat(parts)


def _resampled(crops: Tensor, regimen: Regimen, random: torch.Generator) -> Tensor:
    turn, flip, zoom, across, down = torch.rand((5, len(crops)), generator=random, device=crops.device) * 2 - 1
    scale = (zoom * math.log(regimen.zoom)).exp()
    cos, sin = (turn * math.pi).cos() * scale, (turn * math.pi).sin() * scale
    mirror, reach = (flip > 0) * 2 - 1, 2 * regimen.shift
    matrices = torch.stack([cos * mirror, -sin, across * reach, sin * mirror, cos, down * reach], dim=1).view(-1, 2, 3)
    grid = functional.affine_grid(matrices, list(crops.shape), align_corners=False)
    return functional.grid_sample(crops, grid, padding_mode="border", align_corners=False)
