"""Equations 6 to 9 of the YOLOv3-dense paper, and the anchors. No step here waits for the device."""

from typing import cast

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from guard1.recognition.detector import Anchors, decoded
from guard1.training.detector.pieces import DOUBTFUL
from guard1.vision.arrays import Floats

_COORDINATES_WEIGHT = 2.0
_NO_OBJECT_WEIGHT = 0.5
# A slot answers for an animal whose centre is within this many cells of its own cell's middle...
_REACH_CELLS = 0.75
# ...if its anchor fits the animal best, or this well. Several slots for each animal shorten training.
_GOOD_FIT = 0.4
_CLUSTER_ROUNDS = 30


def cluster_anchors(sizes: Floats, count: int) -> Anchors:
    """k-means on widths and heights, with 1 − IoU as the distance."""
    boxes = torch.as_tensor(sizes[np.argsort(sizes.prod(axis=1), kind="stable")]).clamp(min=1)
    anchors = boxes[(torch.arange(count) * 2 + 1) * len(boxes) // (2 * count)]
    for _ in range(_CLUSTER_ROUNDS):
        nearest = _shape_overlap(boxes[:, None], anchors).argmax(dim=1)
        for number in set(nearest.tolist()):
            anchors[number] = boxes[nearest == number].log().mean(dim=0).exp()
    return tuple((round(width, 1), round(height, 1)) for width, height in anchors[anchors.prod(1).argsort()].tolist())


def yolo_loss(raw: Tensor, places: Tensor, marks: Tensor) -> Tensor:
    """`marks` is n × marks × (centre x, centre y, width, height, taxon), and `places` comes from `slots`."""
    centres, sizes, logits = cast(tuple[Tensor, ...], decoded(cast(Floats, raw), cast(Floats, places)))
    truth, shares, excused = _assigned(places, marks)
    answers = shares > 0
    true_centres, true_sizes = truth[..., :2], truth[..., 2:4].clamp(min=1)

    # Errors are relative to the animal's size, so that small ones matter as much as large ones.
    off_centre = (centres - true_centres) / torch.maximum(true_sizes, places[:, 2:3] / 2)
    coordinates = (2 * off_centre.square() + (sizes / true_sizes).log().square() / 2).sum(dim=2)
    with torch.no_grad():
        shared = ((sizes + true_sizes) / 2 - (centres - true_centres).abs()).minimum(sizes.minimum(true_sizes))
        shared = shared.clamp(min=0).prod(dim=2)
        confidence = answers * shared / (sizes.prod(dim=2) + true_sizes.prod(dim=2) - shared)
    # Like Darknet, pass equation 8's difference straight to the logit, which is what cross-entropy does.
    presence = cross_entropy(logits[..., 0], confidence, reduction="none")
    is_taxon = truth[..., 4:] == torch.arange(logits.shape[2] - 1, device=raw.device)
    naming = cross_entropy(logits[..., 1:], is_taxon.float(), reduction="none").sum(dim=2)

    animals = (shares * (_COORDINATES_WEIGHT * coordinates + naming)).sum() / shares.sum().clamp(min=1)
    presence = torch.where(answers, presence, _NO_OBJECT_WEIGHT * presence * ~excused)
    return animals + presence.sum() / answers.sum().clamp(min=len(raw))


def _assigned(places: Tensor, marks: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """For each slot: its mark, its share in answering for that mark, and whether it lies in a doubtful one."""
    x, y, width, height, taxa = marks[..., None].unbind(dim=2)
    across, down = (x - places[:, 0]).abs(), (y - places[:, 1]).abs()
    distance = across.maximum(down) / places[:, 2]
    # Where all animals are small, so are the coarse scales' anchors; but a cell cannot place what is smaller than it.
    fine_enough = places[:, 2] <= width.maximum(height).maximum(places[0, 2])
    fit = _shape_overlap(marks[:, :, None, 2:4], places[:, 3:]) * fine_enough
    suits = (fit > _GOOD_FIT) | (fit == fit.amax(dim=2, keepdim=True))
    claims, owners = torch.where(suits & (distance < _REACH_CELLS) & (taxa >= 0), 1 + fit - distance, 0).max(dim=1)
    excused = ((taxa == DOUBTFUL) & (2 * across < width) & (2 * down < height)).any(dim=1)
    # Small animals suit more anchors than large ones, and must not outweigh them.
    answers = (claims > 0).float()
    slots_of_mark = torch.zeros_like(marks[..., 0]).scatter_add(1, owners, answers).clamp(min=1)
    return marks.gather(1, owners[..., None].expand(-1, -1, 5)), answers / slots_of_mark.gather(1, owners), excused


def _shape_overlap(first: Tensor, second: Tensor) -> Tensor:
    """The IoU of boxes that share a centre."""
    shared = first[..., 0].minimum(second[..., 0]) * first[..., 1].minimum(second[..., 1])
    return shared / (first.prod(dim=-1) + second.prod(dim=-1) - shared)
