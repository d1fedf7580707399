"""Taxa, sizes and ranges for the animals of the statistical sea, with their true abundance and biovolume."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from guard1.config.site import Calibration, View

FIELD_OF_VIEW_DEG, WIDTH_PX, ASPECT = 60, 1280, 0.75
_WIDTH_PER_M = 2 * np.tan(np.radians(FIELD_OF_VIEW_DEG / 2))


@dataclass(frozen=True)
class Kind:
    name: str
    share: float
    median_mm: float
    # In natural logs: among its animals, and from the start of the deployment to the end.
    length_sd: float = 0.3
    growth: float = 0.0
    roundness: float = 0.7
    # In logits: how much more common it is by night, and how much more often it is counted.
    by_night: float = 0.0
    conspicuous: float = 0.0


@dataclass(frozen=True)
class Community:
    kinds: tuple[Kind, ...] = (
        Kind("hydromedusa", 0.45, 22, roundness=0.85),
        Kind("salp", 0.3, 45, growth=0.3, roundness=0.45, by_night=0.8),
        Kind("ctenophore", 0.17, 35, conspicuous=-0.7),
        Kind("siphonophore", 0.08, 70, roundness=0.25),
    )
    # Each taxon waxes and wanes by this much, in natural logs, over about this many days.
    turnover_sd: float = 0.7
    turnover_days: int = 6
    near_m: float = 0.25
    # The logits by which an animal that looks e times as long is more often counted.
    size_slope: float = 0.8
    measuring_sd: float = 0.06
    # The calibration states this doubt of far_m, as a share of it, and is wrong by about as much.
    range_doubt: float = 0.0


class Drawn(NamedTuple):
    # For each animal.
    names: np.ndarray
    length_px: np.ndarray
    width_px: np.ndarray
    # What it adds to the logit of being counted.
    ease: np.ndarray


class Population:
    """`swings` has a row of slow noise for each kind, with a column for each frame."""

    def __init__(self, community, swings, lamp, volumes_m3, rng):
        self.community, self._lamp, self._rng = community, lamp, rng
        kinds = community.kinds
        levels = np.array([np.log(kind.share) + kind.by_night * (lamp - 0.5) for kind in kinds])
        # These three are kinds by frames.
        self.shares = softmax(levels + community.turnover_sd * swings, axis=0)
        self.median_mm = np.array(
            [it.median_mm * np.exp(it.growth * np.linspace(-0.5, 0.5, len(lamp))) for it in kinds]
        )
        cubes = np.array([kind.roundness**2 * np.exp(4.5 * kind.length_sd**2) for kind in kinds])
        self.mean_ml = np.pi / 6000 * self.median_mm**3 * cubes[:, None]
        # By day and by lamp.
        self._far_m = (3 * np.array(volumes_m3) / (ASPECT * _WIDTH_PER_M**2) + community.near_m**3) ** (1 / 3)

    def calibration(self):
        errors = np.sqrt(0.5) * (self._rng.standard_normal() + self._rng.standard_normal(2))
        doubt = self.community.range_doubt
        stated_m = (self._far_m * np.exp(doubt * errors)).round(3).tolist()
        daylight, lamp = (
            View(near_m=self.community.near_m, far_m=it, far_sd_m=round(doubt * it, 3) or None) for it in stated_m
        )
        return Calibration(field_of_view_in_water_deg=FIELD_OF_VIEW_DEG, daylight=daylight, lamp=lamp)

    def sightings(self, arrivals, departures, lost):
        """In the order of frames. An animal keeps its kind, its size and its place in the view while it stays."""
        rng, community = self._rng, self.community
        kind = (rng.random(len(arrivals)) > self.shares.cumsum(axis=0)[:-1, arrivals]).sum(axis=0)

        def of_kind(name):
            return np.array([getattr(each, name) for each in community.kinds])[kind]

        length_mm = self.median_mm[kind, arrivals] * np.exp(of_kind("length_sd") * rng.standard_normal(len(kind)))
        stays = departures - arrivals
        animal = np.repeat(np.arange(len(stays)), stays)
        frame = arrivals[animal] + np.arange(len(animal)) - np.repeat(stays.cumsum() - stays, stays)
        order = np.argsort(frame, kind="stable")
        order = order[~lost[frame[order]]]
        animal, far_m = animal[order], self._far_m[self._lamp[frame[order]].astype(int)]
        range_m = (community.near_m**3 + rng.random(len(kind))[animal] * (far_m**3 - community.near_m**3)) ** (1 / 3)
        length_px = length_mm[animal] / 1000 / (_WIDTH_PER_M * range_m) * WIDTH_PX
        errors = np.exp(community.measuring_sd * rng.standard_normal((2, len(animal))))
        ease = of_kind("conspicuous")[animal] + community.size_slope * np.log(length_px / 40)
        return Drawn(of_kind("name")[animal], *(errors * [length_px, length_px * of_kind("roundness")[animal]]), ease)
