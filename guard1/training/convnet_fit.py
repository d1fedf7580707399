"""Fitting the convolutional classifier. Nothing in a step waits for the device, so a GPU stays busy."""

import math
from typing import NamedTuple, cast

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from tqdm import tqdm

from guard1.training.convnet import ConvNet
from guard1.vision.arrays import Crops, Floats
from guard1.vision.crops import normalised

# Resampling blurs a crop, and at sea none is blurred so. This share is only flipped and turned by right angles.
_SHARP_SHARE = 0.3


class Schedule(NamedTuple):
    epochs: int = 30
    batch_size: int = 128
    # The peak of one cycle.
    learning_rate: float = 5e-3
    weight_decay: float = 0.05
    label_smoothing: float = 0.02
    # 0 draws classes as often as they occur, and 1 draws them all equally often.
    balance: float = 1.0
    # The largest shift, as a share of the crop's side, and the largest zoom in or out.
    shift: float = 0.05
    zoom: float = 1.15
    seed: int = 0


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def fit_network(
    net: ConvNet, crops: Crops, labels: Floats, schedule: Schedule, weights: Floats | None = None
) -> ConvNet:
    """Train `net` in place, on a GPU if there is one, and return it on the CPU.

    `labels` are positions among the classes. An example is drawn in proportion to its weight.
    """
    device = best_device()
    on_gpu = device.type == "cuda"
    torch.backends.cudnn.benchmark = on_gpu
    random = torch.Generator(device).manual_seed(schedule.seed)
    images = torch.as_tensor(crops, device=device)
    classes = torch.as_tensor(labels, dtype=torch.long, device=device)
    shares = torch.as_tensor(_draw_shares(labels, weights, schedule.balance), device=device)
    batch_size = min(schedule.batch_size, len(crops))
    steps = len(crops) // batch_size

    net.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(net.parameters(), weight_decay=schedule.weight_decay, fused=True)
    cycle = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, schedule.learning_rate, schedule.epochs * steps + 1, pct_start=0.2
    )
    with tqdm(total=schedule.epochs * steps, desc="Training the network", unit="batch", disable=None) as progress:
        for _ in range(schedule.epochs):
            total_loss = torch.zeros((), device=device)
            for batch in _drawn(shares, steps * batch_size, random).view(steps, batch_size):
                inputs = cast(Tensor, normalised(cast(Floats, augmented(images[batch], schedule, random))))
                with torch.autocast(device.type, torch.bfloat16, enabled=on_gpu):
                    loss = functional.cross_entropy(
                        net(inputs), classes[batch], label_smoothing=schedule.label_smoothing
                    )
                optimiser.zero_grad()
                loss.backward()  # type: ignore[no-untyped-call]
                optimiser.step()
                cycle.step()
                total_loss += loss.detach()
                progress.update()
            progress.set_postfix(loss=f"{total_loss.item() / steps:.4f}")
    return net.cpu().eval()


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


def augmented(crops: Tensor, schedule: Schedule, random: torch.Generator) -> Tensor:
    """From n × side × side bytes to n × 1 × side × side floats, each flipped, turned, shifted and zoomed at random."""
    turn, flip, zoom, across, down, kind = torch.rand((6, len(crops)), generator=random, device=crops.device) * 2 - 1
    free = kind > 2 * _SHARP_SHARE - 1
    angle = torch.where(free, turn * 2, (turn * 2).floor()) * (math.pi / 2)
    scale = (zoom * free * math.log(schedule.zoom)).exp()
    cos, sin, mirror, reach = angle.cos() * scale, angle.sin() * scale, (flip > 0) * 2 - 1, free * 2 * schedule.shift
    matrices = torch.stack([cos * mirror, -sin, across * reach, sin * mirror, cos, down * reach], dim=1).view(-1, 2, 3)
    floats = crops[:, None].float()
    grid = functional.affine_grid(matrices, list(floats.shape), align_corners=False)
    return functional.grid_sample(floats, grid, padding_mode="border", align_corners=False)
