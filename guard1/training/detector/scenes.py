"""Augmentation: each training scene is a frame, or several specimens, under random changes of pose and light."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from guard1.recognition.detector import UNIT_GREY
from guard1.training.detector.pieces import ABSENT, DOUBTFUL, Pieces
from guard1.vision.arrays import Floats

# With less of its box in the scene, an animal counts neither way.
_VISIBLE_SHARE = 0.6
_MOST_GAIN = 1.4
_MOST_NOISE_GREY = 6


class _Style(NamedTuple):
    # Where pieces go, and how far they stray, as shares of the scene's side from its middle.
    seats: tuple[tuple[float, float], ...]
    stray: float
    zoom: tuple[float, float]
    # Each scene draws from this range the chance that a seat is taken.
    taken: tuple[float, float]
    water_change_grey: float


_FRAMES = _Style(((0, 0),), 0.2, (0.7, 1.6), (1, 1), 20)
_SPECIMENS = _Style(
    ((-0.26, -0.26), (0.26, -0.26), (0, 0), (-0.26, 0.26), (0.26, 0.26)), 0.1, (0.8, 1.25), (0.3, 1.5), 3
)


class Scenes:
    """A batch depends only on the seed and its number, so a resumed run sees what an unbroken one would."""

    def __init__(self, pieces: Pieces, batch_size: int, seed: int, device: torch.device) -> None:
        self._pieces, self._seed, self._device = pieces, seed, device
        self._style = _SPECIMENS if pieces.are_specimens else _FRAMES
        self._shape = batch_size, len(self._style.seats)
        self._images = torch.as_tensor(pieces.images, device=device)
        self.size_px = pieces.images.shape[1]
        steps = (torch.arange(self.size_px, device=device) * 2 + 1) / self.size_px - 1
        across, down = torch.meshgrid(steps, steps, indexing="xy")
        self._points = torch.stack([across, down, torch.ones_like(down)]).flatten(1)
        self.pieces_per_batch = batch_size * len(self._style.seats)

    def batch(self, number: int) -> tuple[Tensor, Tensor]:
        """Inputs for a network, and marks for `yolo_loss`."""
        random = np.random.default_rng([self._seed, 0, number])
        style, shape, pieces = self._style, self._shape, self._pieces
        chosen = self._in_turn(number).reshape(shape)
        taken = random.random(shape) < random.uniform(*style.taken, (shape[0], 1))
        directions = pieces.reaches.shape[2]
        # A frame keeps its up and down.
        turns = random.integers(directions if pieces.are_specimens else 1, size=shape)
        mirrors = random.choice((-1, 1), shape)
        zooms = np.exp(random.uniform(np.log(style.zoom[0]), np.log(style.zoom[1]), shape))
        middles = style.seats + random.uniform(-style.stray, style.stray, (*shape, 2))

        facing = np.arange(4) * directions // 4 - turns[..., None]
        facing = np.where(mirrors[..., None] < 0, directions // 2 - facing, facing) % directions
        reaches = np.take_along_axis(pieces.reaches[chosen], facing[:, :, None], axis=3) * zooms[..., None, None]
        places = (middles[:, :, None] + 0.5) * self.size_px
        taxa = np.where(taken[..., None], pieces.taxa[chosen], ABSENT)
        marks = self._marks(places - reaches[..., 2:], places + reaches[..., :2], taxa)

        cos, sin = (part(turns * 2 * np.pi / directions) / zooms for part in (np.cos, np.sin))
        back = np.stack([cos * mirrors, sin * mirrors, -sin, cos], axis=-1).reshape(*shape, 2, 2)
        back = np.concatenate([back, back @ (-2 * middles[..., None])], axis=-1)
        gains = taken * _MOST_GAIN ** random.uniform(-1, 1, shape)
        return self._lit(self._laid(chosen, back, gains), random), self._sent(marks)

    def _in_turn(self, number: int) -> Floats:
        """Every piece comes once in each epoch."""
        count = len(self._images)
        epochs, positions = np.divmod(number * self.pieces_per_batch + np.arange(self.pieces_per_batch), count)
        orders = [np.random.default_rng([self._seed, 1, epoch]).permutation(count) for epoch in np.unique(epochs)]
        chosen: Floats = np.array(orders)[epochs - epochs[0], positions]
        return chosen

    def _marks(self, starts: Floats, ends: Floats, taxa: Floats) -> Floats:
        whole = (ends - starts).prod(axis=-1)
        starts, ends = starts.clip(0, self.size_px), ends.clip(0, self.size_px)
        cut = (ends - starts).prod(axis=-1) < _VISIBLE_SHARE * whole
        taxa = np.where(cut, np.minimum(taxa, DOUBTFUL), taxa)
        marks = np.concatenate([(starts + ends) / 2, ends - starts, taxa[..., None]], axis=-1).reshape(len(taxa), -1, 5)
        used = np.flatnonzero((marks[..., 4] != ABSENT).any(axis=0))
        return marks[:, : used.max(initial=0) + 1]

    def _laid(self, chosen: Floats, back: Floats, gains: Floats) -> Tensor:
        """`back` takes each point of a scene to the point of a piece that lands there. Differences from water add."""
        side = self.size_px
        images = self._images[self._sent(chosen.ravel()).long()] - self._sent(self._pieces.water[chosen]).view(-1, 1, 1)
        grid = (self._sent(back).view(-1, 3) @ self._points).view(-1, 2, side, side).permute(0, 2, 3, 1)
        layers = functional.grid_sample(images[:, None], grid, align_corners=False)
        return (self._sent(gains)[:, None] @ layers.view(*self._shape, -1)).view(-1, 1, side, side)

    def _lit(self, scenes: Tensor, random: np.random.Generator) -> Tensor:
        shape = len(scenes), 1, 1, 1
        generator = torch.Generator(self._device).manual_seed(int(random.integers(2**31)))
        noise = torch.randn(scenes.shape, generator=generator, device=self._device)
        noise *= self._sent(random.uniform(-_MOST_NOISE_GREY, _MOST_NOISE_GREY, shape).clip(0))
        return (scenes + noise + self._sent(random.uniform(-1, 1, shape) * self._style.water_change_grey)) / UNIT_GREY

    def _sent(self, array: Floats) -> Tensor:
        return torch.as_tensor(np.ascontiguousarray(array, np.float32)).to(self._device, non_blocking=True)
