"""Counted objects, in cells of one shape, light, apparent length and period, and what the review says of each."""

import math

import numpy as np
import pandas as pd
from scipy.special import expit

from guard1.shore.deployment import Deployment, Floats, Indices
from guard1.shore.optics import LIGHTS
from guard1.shore.statistics import ranging
from guard1.shore.statistics.blocks import hats
from guard1.shore.statistics.estimate import Draws
from guard1.shore.statistics.logistic import logit_draws, posterior_draws
from guard1.shore.statistics.ranging import STEP

# Of width over length, between the classes of shape.
_ROUNDNESS_EDGES = (0.4, 0.55, 0.75)
# Steps of length start from here, so that they meet the edges of the size classes. The grid has room for some below.
_ORIGIN_MM = 10
_SPARE_STEPS = 6


class SizeCells:
    """`objects` are in order of time, and have lengths in mm."""

    def __init__(self, deployment: Deployment, objects: pd.DataFrame, periods: int) -> None:
        self.rows = rows = objects["row"].to_numpy()
        self.lights, light_of = np.unique(deployment.frames["light"].to_numpy()[rows], return_inverse=True)
        self.views = [getattr(deployment.calibration, LIGHTS[light]) for light in self.lights]
        log_mm = np.log(objects["length_mm"].to_numpy()) + np.array(list(map(ranging.far_shift, self.views)))[light_of]
        step_of = np.floor((log_mm - math.log(_ORIGIN_MM)) / STEP + 1e-9).astype(int)
        steps = np.arange(step_of.min() - _SPARE_STEPS, step_of.max() + 1)
        # The logarithm of the length in the middle of each step, and how far each object is from that of its own.
        self.middles = math.log(_ORIGIN_MM) + (steps + 0.5) * STEP
        self.off_middle = log_mm - self.middles[step_of - steps[0]]

        starts = np.unique(rows[np.arange(periods) * len(rows) // periods])
        self.period_of_frames = (np.searchsorted(starts, np.arange(len(deployment.frames)), "right") - 1).clip(min=0)
        shape_of = np.searchsorted(_ROUNDNESS_EDGES, objects["width_mm"] / objects["length_mm"])
        self.shape = len(_ROUNDNESS_EDGES) + 1, len(self.lights), len(steps), len(starts)
        places = shape_of, light_of, step_of - steps[0], self.period_of_frames[rows]
        # Only the cells that hold an object are kept, each with its place in `shape`.
        self.places, self.of_objects, self.objects = np.unique(
            np.ravel_multi_index(places, self.shape), return_inverse=True, return_counts=True
        )
        self._roundness, self.light, self.step, self.period = np.unravel_index(self.places, self.shape)
        self._size, self._size_sd = self.middles[self.step] - log_mm.mean(), max(log_mm.std(), 0.2)

    def chances(self, cells: Indices, is_animal: Floats, draws: int, rng: np.random.Generator) -> Draws:
        """That a counted object is an animal, from reviewed ones in those cells. Debris has other sizes and shapes."""
        size = (self._size / self._size_sd).clip(-3, 3)
        terms = [
            1.5 * np.eye(self.shape[1])[self.light],
            1.2 * np.eye(self.shape[0])[self._roundness],
            0.8 * hats((self.period + 0.5) / self.shape[3], 6),
            1.2 * size,
            0.4 * (size**2 - 1),
            0.6 * hats((size + 3) / 6, 7),
        ]
        return np.asarray(expit(logit_draws(np.column_stack(terms), 0, cells, is_animal, draws, rng)), np.float32)

    def missed(self, log_mm: Floats, is_missed: Floats, counted: Draws, rng: np.random.Generator) -> Draws:
        """How much more often than usual an animal of each cell is missed. It is mostly the small ones that are.

        The first two describe the sampled animals, and `counted` is what each of a cell's objects stands for.
        """
        # How the sample was drawn sets the first term, which is therefore of no use.
        design = np.column_stack([np.full(len(log_mm), 3), log_mm - log_mm.mean()])
        slopes = posterior_draws(design, np.zeros(len(design)), is_missed, np.ones(len(design)), counted.shape[1], rng)[
            1
        ]
        odds = np.exp(self._size.clip(-2, 2)[:, None] * slopes)
        return np.asarray(odds / np.average(odds, axis=0, weights=self.objects[:, None] * counted), np.float32)
