"""Frames whose counts are known: real animals laid into SmartBay's water, all from what was kept out of training.

They are pasted plainly, and not by the code that makes the training scenes.
"""

from pathlib import Path

import cv2
import numpy as np

from guard1.sim.sea.sketch import log_uniform
from guard1.vision.compositing import Look, Pose, lay_in, posed
from scripts.models import water as waters
from scripts.models.cutouts import shadowgraph_sprite
from scripts.models.material import load_material

DAYS, FRAMES_A_DAY = 20, 48
SHAPE = (480, 640)
BLOOM_DAY, STORM_DAYS, CRUSTACEAN_DAYS = 6, (12, 13, 14), (17, 18)
_CRUSTACEANS = ("copepod", "euphausiid", "shrimp", "amphipod", "decapod")


def _members(by_class: dict[str, list], prefixes: tuple[str, ...] = ("",)) -> list:
    return [member for name, members in by_class.items() if name.startswith(prefixes) for member in members]


def _daylit(water: np.ndarray) -> np.ndarray:
    return (water.T * 0.5 + np.linspace(130, 60, SHAPE[0], dtype=np.float32)).T.copy()


class Composer:
    def __init__(self, train: Path) -> None:
        self._material = load_material(train, held_out=True)
        self._waters = self._material.waters["smartbay"]
        self._grey_waters = [cv2.cvtColor(water, cv2.COLOR_BGR2GRAY) for water in self._waters]

    def frame(self, seed, jellies: int, crustaceans: int = 0, flakes: int = 0, daylight: bool = False):
        """A grey picture of ISIIS shadowgraphs, and its true count. One seed gives the same animals in either light."""
        picture, boxes = self._boxed_frame(seed, jellies, crustaceans, flakes, daylight)
        return picture, len(boxes)

    def _boxed_frame(self, seed, jellies: int, crustaceans: int, flakes: int, daylight: bool):
        rng = np.random.default_rng(seed)
        water = waters.real_water(rng, self._grey_waters[rng.integers(len(self._waters))], SHAPE)
        water = _daylit(water) if daylight else water
        others = _members(self._material.others.shadowgraphs, _CRUSTACEANS)
        boxes = []
        for stock, number in ((others, crustaceans), (_members(self._material.jellies.shadowgraphs), jellies)):
            for _ in range(number):
                sprite = shadowgraph_sprite(stock[rng.integers(len(stock))], rng)
                length_px = max(cv2.boundingRect(sprite.body)[2:]) * log_uniform(rng, 0.8, 1.6)
                x, y = rng.uniform(0.05, 0.95, 2) * SHAPE[::-1]
                pose = Pose(x, y, np.clip(length_px, 20, 160), rng.uniform(0, 360))
                look = Look(rng.uniform(50, 160) * (0.5 if daylight else 1), 0, rng.uniform(0, 1))
                if (placed := lay_in(water, sprite, pose, look)) and stock is not others:
                    boxes.append((placed.body, placed.whole))
        waters.add_snow(rng, water, flakes, radius_px=2, gain_grey=180)
        return cv2.convertScaleAbs(water + rng.normal(0, 2, SHAPE).astype(np.float32)), boxes

    def series(self, seed: int):
        """Twenty days with a bloom, a snow storm and a swarm of crustaceans."""
        return ((picture, len(boxes)) for picture, boxes in self.boxed_series(seed))

    def boxed_series(self, seed: int):
        """The same, with two boxes for each jelly in place of their number: of its body, and of all of it."""
        rng = np.random.default_rng(seed)
        for day in range(DAYS):
            mean = 0.5 + 6 * np.exp(-(((day - BLOOM_DAY) / 1.8) ** 2))
            for number in range(FRAMES_A_DAY):
                crustaceans = rng.poisson(8 if day in CRUSTACEAN_DAYS else 0.3)
                flakes = 250 * (day in STORM_DAYS)
                yield self._boxed_frame([seed, day, number], rng.poisson(mean), crustaceans, flakes, daylight=False)

    def dark_field(self, seed, silhouettes: bool):
        """A colour picture of up to five dark-field jellies among six other things, and its true count."""
        rng = np.random.default_rng(seed)
        water = waters.real_water(rng, self._waters[rng.integers(len(self._waters))], SHAPE)
        water = _daylit(water) if silhouettes else water
        jellies, others = (_members(stock.dark_field) for stock in (self._material.jellies, self._material.others))
        truth = int(rng.integers(6))
        for stock, lengths_px in [(others, (15, 80))] * 6 + [(jellies, (35, 130))] * truth:
            x, y = rng.uniform(0.08, 0.92, 2) * SHAPE[::-1]
            pose = Pose(x, y, log_uniform(rng, *lengths_px), rng.uniform(0, 360))
            if laid := posed(stock[rng.integers(len(stock))], pose, rng.uniform(0, 1), SHAPE):
                glow = laid.glow * np.float32(rng.uniform(0.5, 1))
                if silhouettes:
                    water[laid.window] *= 1 - glow.max(axis=2, keepdims=True) / 255
                else:
                    water[laid.window] += glow
        return cv2.convertScaleAbs(water + rng.normal(0, 2, SHAPE).astype(np.float32)[..., None]), truth
