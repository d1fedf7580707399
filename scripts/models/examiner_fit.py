"""Trains the examiner on shards of labelled crops, a few shards at a time."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from guard1.recognition.examiner import MIDDLE, SAME_ANIMAL, SIZE, STEP
from guard1.training.convnet_fit import epochs_left, fast_arithmetic, orthogonalised
from guard1.vision.crops import normalised
from scripts.models.examiner import Examiner
from scripts.models.examples import read_shards, shard_numbers
from scripts.models.truth import MIDDLE_WEIGHT, SAME_ANIMAL_WEIGHT, UNCLEAR

_BATCH = 128
_SHARDS_AT_ONCE = 16
# The largest step of a filter, as a share of its size. ImageNet's filters move slowly, and so keep what they know.
_PRETRAINED_RATE, _NEW_RATE = 0.003, 0.012
# The largest step of every other weight.
_BIAS_RATE = 0.002
_MOMENTUM = 0.9
_WARM_UP_SHARE = 0.03
# Of the verdict, the middles, the boxes and the map of one animal.
_LOSS_WEIGHTS = torch.tensor([1, 0.1, 0.15, 0.015])
_GREY_SHARE, _COLOUR_SPREAD = 0.08, 0.12


def fit_examiner(net: Examiner, shards: Path, epochs: int, checkpoint: Path) -> None:
    """Train in place. `checkpoint` is saved after each group of shards, and an interrupted run goes on from it."""
    _prepare(net)
    filters = [each for each in net.parameters() if each.requires_grad and each.ndim == 4]
    pretrained = set(net.backbone.parameters())
    rates = [_PRETRAINED_RATE if each in pretrained else _NEW_RATE for each in filters]
    momenta = [torch.zeros(len(each), each[0].numel()) for each in filters]
    sizes = [each.detach().flatten(1).norm(dim=1, keepdim=True) for each in filters]
    others = [each for each in net.parameters() if each.requires_grad and each.ndim < 4]
    optimiser = torch.optim.AdamW(others, betas=(0.9, 0.99), weight_decay=0, fused=True)

    rng, numbers = np.random.default_rng(0), shard_numbers(shards)
    groups = [
        group
        for _ in range(epochs)
        for group in np.array_split(rng.permutation(numbers), len(numbers) // _SHARDS_AT_ONCE)
    ]
    for number in epochs_left(len(groups), checkpoint, net, optimiser):
        torch.manual_seed(number)
        losses = []
        for done, crops, labels, targets in _batches(shards, groups[number]):
            with fast_arithmetic(torch.device("cpu")):
                logits, _, maps = net(crops)
            loss = _losses(logits.float(), maps.float(), labels, targets)
            net.zero_grad()
            (loss @ _LOSS_WEIGHTS).backward()
            progress = (number + done) / len(groups)
            pace = min(progress / _WARM_UP_SHARE, 1 - progress)
            optimiser.param_groups[0]["lr"] = pace * _BIAS_RATE
            optimiser.step()
            for each, momentum, size, rate in zip(filters, momenta, sizes, rates, strict=True):
                _step(each, momentum, size, pace * rate)
            losses.append(loss.detach())
        print(f"{number + 1} of {len(groups)}:", torch.stack(losses).mean(dim=0).numpy().round(4), flush=True)


def _prepare(net: Examiner) -> None:
    net.requires_grad_(True).to(memory_format=torch.channels_last).train()
    # These layers cost the most to train on a CPU, and gain the least from it.
    net.backbone.stem.requires_grad_(False)
    net.backbone.stages[0].requires_grad_(False)
    for layer in net.backbone.modules():
        if isinstance(layer, nn.Conv2d) and layer.groups > 1:
            layer.requires_grad_(False)
            if layer.stride == (2, 2):
                # Torch passes a gradient through a strided depthwise layer thirty times more slowly than through this.
                layer.stride = (1, 1)
                layer.register_forward_hook(lambda _layer, _inputs, maps: functional.avg_pool2d(maps, 1, stride=2))


@torch.no_grad()
def _step(filters: nn.Parameter, momentum: torch.Tensor, sizes: torch.Tensor, rate: float) -> None:
    """Folded filters differ widely in size, so each moves in proportion to its own."""
    gradient = filters.grad.flatten(1) * sizes
    momentum.mul_(_MOMENTUM).add_(gradient)
    step = gradient.add_(momentum, alpha=_MOMENTUM).bfloat16()[None]
    rows, columns = momentum.shape
    step = orthogonalised(step) if rows <= columns else orthogonalised(step.mT).mT * (rows / columns) ** 0.5
    filters.sub_((step[0] * sizes).view(filters.shape), alpha=rate)


def _batches(shards: Path, numbers: np.ndarray) -> Iterator[tuple]:
    """The share of the batches that is done, and the crops, the labels and the maps of the next."""
    crops, labels, maps = map(torch.as_tensor, read_shards(shards, numbers, "crops", "labels", "maps"))
    steps = len(crops) // _BATCH
    for step, batch in enumerate(torch.randperm(len(crops))[: steps * _BATCH].view(steps, _BATCH)):
        pictures, targets = _turned(crops[batch].permute(0, 3, 1, 2), maps[batch].float(), step)
        pictures = normalised(_recoloured(pictures.contiguous().float()))
        yield step / steps, pictures.contiguous(memory_format=torch.channels_last), labels[batch], targets


def _recoloured(pictures: torch.Tensor) -> torch.Tensor:
    mixing = torch.eye(3) + _COLOUR_SPREAD * torch.randn(len(pictures), 3, 3)
    mixing[torch.rand(len(pictures)) < _GREY_SHARE] = 1 / 3
    return (mixing @ pictures.flatten(2)).view(pictures.shape)


def _turned(pictures: torch.Tensor, targets: torch.Tensor, turn: int) -> tuple[torch.Tensor, torch.Tensor]:
    """One of the eight flips and right-angle turns."""
    if turn & 4:
        pictures, targets = pictures.mT, targets.mT
        targets[:, STEP], targets[:, SIZE] = targets[:, STEP].flip(1), targets[:, SIZE].flip(1)
    for bit, axis, step in ((1, 3, STEP.start), (2, 2, STEP.start + 1)):
        if turn & bit:
            pictures, targets = pictures.flip(axis), targets.flip(axis)
            targets[:, step] *= -1
    return pictures, targets


def _losses(logits: torch.Tensor, maps: torch.Tensor, labels: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    def surprise(channel: int, weights: int) -> torch.Tensor:
        values = maps[:, channel], targets[:, channel], targets[:, weights]
        return functional.binary_cross_entropy_with_logits(*values, reduction="sum")

    verdict = functional.cross_entropy(logits, labels, ignore_index=UNCLEAR, reduction="sum")
    errors = (maps - targets[:, : maps.shape[1]])[:, STEP.start : SIZE.stop].abs().sum(dim=1)
    boxes = (errors * targets[:, MIDDLE] * targets[:, MIDDLE_WEIGHT]).sum()
    parts = verdict, surprise(MIDDLE, MIDDLE_WEIGHT), boxes, surprise(SAME_ANIMAL, SAME_ANIMAL_WEIGHT)
    return torch.stack(parts) / len(labels)
