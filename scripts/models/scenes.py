"""Training scenes. Jellies and everything else go through the same steps, so the pasting gives nothing away."""

from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np

from guard1.sim.sea.sketch import log_uniform
from guard1.vision.compositing import Pose, Posed, posed
from scripts.models import water as waters
from scripts.models.animals import Animals, Species
from scripts.models.camera import photographed, recoloured
from scripts.models.material import Material
from scripts.models.painting import Look, choose_look, paint, pale_look, varied

_WATER_SHARES = {
    "smartbay": 7, "obsea": 5, "brackish": 1, "brackish-animals": 3, "deepfish": 5, "mbari-snow": 1, "aquarium": 9,
}  # fmt: skip
# A knob on a reef is far more often seen than a small jelly in front of one, so few are put where there is clutter.
_CLUTTERED_GREY, _IN_CLUTTER_SHARE, _OUTSTANDING_PX = 3.0, 0.06, 110
_NARROWEST_PX = 10
_WIDE_SHAPES = ((480, 640), (480, 640), (416, 736), (360, 640), (360, 480))


class Animal(NamedTuple):
    """Boxes are (left, top, width, height)."""

    body: tuple[float, ...]
    whole: tuple[float, ...]
    is_jelly: bool
    # False for one that is too faint, or too far outside the frame, for anybody to be sure of.
    plain: bool
    # Not 0 where it shows, arms and all, within its box `whole`. None where that is not known.
    shape: np.ndarray | None = None


class Scene(NamedTuple):
    colour: np.ndarray
    animals: list[Animal]
    # A photograph with nothing pasted in.
    real: bool = False


@dataclass
class Stage:
    """A scene that is being made."""

    water: np.ndarray
    noise_grey: float
    close_up: bool
    # Animals are blurred this many times more than in clear water.
    softness: float = 1
    animals: list[Animal] = field(default_factory=list)
    poses: list[Pose] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.mean_bgr = np.array(cv2.mean(self.water)[:3])
        coarse = cv2.cvtColor(cv2.resize(self.water, None, fx=0.25, fy=0.25), cv2.COLOR_BGR2GRAY)
        self._clutter = cv2.absdiff(coarse, cv2.blur(coarse, (7, 7)))

    def clutter_grey(self, window: tuple[slice, slice]) -> float:
        return float(
            self._clutter[tuple(slice(max(side.start // 4 - 2, 0), side.stop // 4 + 2) for side in window)].mean()
        )


class Studio:
    def __init__(self, material: Material, seed) -> None:
        self.rng = np.random.default_rng(seed)
        self._material = material
        self._animals = Animals(material, self.rng)

    def scene(self) -> Scene:
        kinds = {self._close_up: 31, self._wide_view: 30, self._turbid: 8, self._swarm: 6}
        kinds |= {self._real_water_alone: 18, self._reef: 5}
        if self._material.tanks:
            kinds[self._tank] = 4
        return list(kinds)[self.rng.choice(len(kinds), p=np.divide(list(kinds.values()), sum(kinds.values())))]()

    def _close_up(self) -> Scene:
        rng = self.rng
        stage = self._stage(tuple(rng.integers(200, 380, 2).tolist()), close_up=True)
        jellies, others = [(1, 0), (1, 0), (1, 0), (1, 0), (1, 1), (2, 0), (3, 0), (0, 1), (0, 1), (0, 2)][
            rng.integers(10)
        ]
        longest_px = min(stage.water.shape[:2]) * 0.95 / max(jellies + others, 1) ** 0.7
        for is_jelly, count in ((False, others), (True, jellies)):
            species = self._animals.species(is_jelly, close_up=True)
            look = choose_look(rng, stage.mean_bgr, species.solid_share, species.shadow_share)
            for _ in range(count):
                self._add(
                    stage, species, look, log_uniform(rng, rng.choice([18, 45, 60]), longest_px), rng.uniform(0.25, 0.5)
                )
        return self._finished(stage)

    def _wide_view(self) -> Scene:
        rng = self.rng
        stage = self._stage(_WIDE_SHAPES[rng.integers(len(_WIDE_SHAPES))], close_up=False)
        lengths_px = rng.choice([14, 20, 20, 30]), rng.choice([45, 90, 180])
        jellies, others = rng.poisson((rng.choice([0, 4, 8, 11]), rng.choice([3, 8, 12])))
        for is_jelly in rng.permutation([True] * jellies + [False] * others):
            species = self._animals.species(is_jelly, close_up=False)
            look = choose_look(rng, stage.mean_bgr, species.solid_share, species.shadow_share)
            self._add(stage, species, look, log_uniform(rng, *lengths_px), spacing=0.5 if rng.random() < 0.7 else 0.25)
        return self._finished(stage)

    def _turbid(self) -> Scene:
        """Bright, veiled water, which leaves a jelly as a soft, pale patch."""
        rng = self.rng
        water = waters.real_water(rng, self._real_frame(), _WIDE_SHAPES[rng.integers(len(_WIDE_SHAPES))])
        stage = Stage(waters.turbid(rng, water), log_uniform(rng, 0.2, 1.2), close_up=False, softness=2)
        jellies, others = rng.poisson((5, 4))
        for is_jelly in rng.permutation([True] * jellies + [False] * others):
            species = self._animals.in_turbid_water(is_jelly)
            look = pale_look(rng, stage.mean_bgr)
            if not is_jelly and rng.random() < 0.5:
                look = choose_look(rng, stage.mean_bgr, solid_share=0.4, shadow_share=0.4)
            self._add(stage, species, look, log_uniform(rng, 13, rng.choice([30, 70])), spacing=0.7)
        specks = np.zeros(water.shape[:2], np.float32)
        if rng.random() < 0.3:
            waters.add_rope(rng, specks)
        waters.add_snow(rng, specks, rng.integers(60), rng.uniform(0.6, 2), log_uniform(rng, 15, 150), 0, rng.random())
        return Scene(
            photographed(rng, stage.water + specks[..., None], stage.noise_grey), _behind(stage.animals, specks)
        )

    def _swarm(self) -> Scene:
        """Many of one kind, which overlap. The far ones are smaller, fainter and softer."""
        rng = self.rng
        stage = self._stage(_WIDE_SHAPES[rng.integers(3, len(_WIDE_SHAPES))], close_up=False)
        species = self._animals.species(rng.random() < 0.75, close_up=True)
        look = choose_look(rng, stage.mean_bgr, species.solid_share, species.shadow_share)
        length_px = log_uniform(rng, 20, 110)
        count = int(np.clip(log_uniform(rng, 0.05, 1) * stage.water[..., 0].size / length_px**2, 4, 45))
        # A swarm may fill the frame, or gather in a part of it.
        reach = np.clip(np.sqrt(count * length_px**2 / stage.water[..., 0].size) * rng.uniform(0.9, 3), 0.3, 1)
        for nearness in np.sort(rng.uniform(0.55, 1.25, count)):
            dimmed = look._replace(strength=(0.25 + 0.75 * look.strength) * min(1, nearness))
            self._add(stage, species, dimmed, length_px * nearness, spacing=0.26, reach=reach)
        return self._finished(stage)

    def _add(
        self, stage: Stage, species: Species, look: Look, length_px: float, spacing: float, reach: float = 1
    ) -> None:
        rng, sprite = self.rng, species.individual()
        # A small original that is much enlarged shows nothing but blur.
        width, length = sorted(cv2.boundingRect(sprite.body)[2:])
        length_px = min(length_px, 4 * length + 12)
        if species.is_jelly:
            # Nobody could tell a narrower jelly from a worm or a fish.
            length_px = max(length_px, _NARROWEST_PX * min(length / max(width, 1), 4))
        reach = 0.6 if stage.close_up and rng.random() < 0.85 else reach
        in_the_clear = species.is_jelly and length_px < _OUTSTANDING_PX and rng.random() > _IN_CLUTTER_SHARE
        if not (pose := self._free_pose(stage, length_px, spacing, reach, in_the_clear)):
            return
        blur_px = min(length_px / 30, log_uniform(rng, 0.3, 3)) * stage.softness
        # Most of what cannot be made out in the sea is no jelly, so the others are more often blurred and faint.
        if rng.random() < (0.03 if species.is_jelly else 0.14):
            blur_px = length_px * rng.uniform(0.025, 0.05 if species.is_jelly else 0.1)
            look = look._replace(strength=look.strength * (1 if species.is_jelly else rng.uniform(0, 0.8)))
        if not (laid := posed(varied(rng, sprite, look), pose, blur_px, stage.water.shape)):
            return
        # A small animal has few pixels with which to rise above the noise.
        floor_grey = (1.5 + 0.7 * stage.noise_grey) * max(0.65, (30 / length_px) ** 0.6) + 1.5 * stage.clutter_grey(
            laid.window
        )
        change_grey = paint(rng, stage.water, laid, look, faintest_grey=(4 if species.is_jelly else 2.2) * floor_grey)
        body, whole, visible = laid.placed
        plain = visible > 0.55 and change_grey > 1.8 * floor_grey
        stage.animals.append(Animal(body, whole, species.is_jelly, plain, _shape(laid) if species.is_jelly else None))

    def _free_pose(
        self, stage: Stage, length_px: float, spacing: float, reach: float, in_the_clear: bool
    ) -> Pose | None:
        """At a `spacing` of a half, neighbours just touch. `reach` is the share of the frame in which it may lie."""
        rng = self.rng
        for _ in range(6):
            x, y = (0.5 + rng.uniform(-0.5, 0.5, 2) * reach) * stage.water.shape[1::-1]
            around = tuple(slice(int(middle - length_px), int(middle + length_px)) for middle in (y, x))
            if in_the_clear and stage.clutter_grey(around) > _CLUTTERED_GREY:
                continue
            if all(
                np.hypot(x - other.x_px, y - other.y_px)
                > max(spacing * (length_px + other.length_px), 0.45 * max(length_px, other.length_px))
                for other in stage.poses
            ):
                angle_deg = rng.normal(0, 35) if rng.random() < 0.3 else rng.uniform(0, 360)
                stage.poses.append(Pose(x, y, length_px, angle_deg, log_uniform(rng, 0.8, 1.25) * rng.choice([-1, 1])))
                return stage.poses[-1]
        return None

    def _stage(self, shape: tuple[int, int], close_up: bool) -> Stage:
        rng, choice = self.rng, self.rng.random()
        if choice < 0.5:
            water = waters.open_water(rng, shape)
        elif choice < 0.58:
            water = waters.seabed(rng, shape)
        else:
            water = recoloured(rng, waters.real_water(rng, self._real_frame(), shape), wildness=0.2)
            if rng.random() < 0.4:
                water = waters.veiled(rng, water)
        return Stage(water, log_uniform(rng, 0.3, 6), close_up)

    def _real_frame(self) -> np.ndarray:
        names = list(self._material.waters)
        shares = np.array([_WATER_SHARES[name] for name in names])
        frames = self._material.waters[names[self.rng.choice(len(names), p=shares / shares.sum())]]
        return frames[self.rng.integers(len(frames))]

    def _real_water_alone(self) -> Scene:
        """Real fish, snow and structure, at other sizes and in other tones than they were photographed."""
        rng, frame = self.rng, self._real_frame()
        rows, columns = (np.array(frame.shape[:2]) * (1 if rng.random() < 0.4 else rng.uniform(0.35, 1))).astype(int)
        top, left = rng.integers(frame.shape[0] - rows + 1), rng.integers(frame.shape[1] - columns + 1)
        zoom = min(1, 740 / max(rows, columns))
        window = cv2.resize(
            frame[top : top + rows, left : left + columns], None, fx=zoom * rng.uniform(0.8, 1), fy=zoom
        )
        tones = 255 * np.linspace(0, 1, 256, dtype=np.float32) ** log_uniform(rng, 0.7, 1.6) * rng.uniform(0.5, 1.4)
        water = recoloured(rng, cv2.LUT(window, tones), wildness=0.35)
        if rng.random() < 0.15:
            water = waters.veiled(rng, water)
        return Scene(photographed(rng, water, log_uniform(rng, 0.2, 2)), [], real=True)

    def _reef(self) -> Scene:
        """Polyps, suckers and spots are round, but lie on something."""
        water = waters.real_water(self.rng, self._real_frame(), (240, 320))
        water = recoloured(self.rng, waters.overgrown(self.rng, water), wildness=0.6)
        return Scene(photographed(self.rng, water, log_uniform(self.rng, 0.3, 4)), [], real=True)

    def _tank(self) -> Scene:
        """A real swarm. Its water has no red, so that channel is the animals alone, and can go into other water."""
        rng = self.rng
        photograph, bells = self._material.tanks[rng.integers(len(self._material.tanks))]
        if rng.random() < 0.5:
            photograph, bells = photograph.swapaxes(0, 1), bells[:, [1, 0, 3, 2]]
        zoom = rng.uniform(0.5, 1)
        photograph, bells = cv2.resize(photograph, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA), bells * zoom
        if rng.random() < 0.45:
            water = recoloured(rng, photograph, wildness=0.7) * np.float32(rng.uniform(0.4, 1.3))
        else:
            water, density = waters.open_water(rng, photograph.shape[:2]), (photograph[..., 2] / np.float32(200)) ** 0.8
            look = choose_look(rng, water.mean(axis=(0, 1)), solid_share=0.3, shadow_share=0.3)
            water *= np.exp(-waters.tinted(density, np.full(3, 0 if look.kind == "glowing" else rng.uniform(1, 4))))
            if look.kind != "shadow":
                water += waters.tinted(density, look.tints[1] * log_uniform(rng, 60, 260))
        wholes = bells + np.tile(bells[:, 2:], 2) * (-0.7, -0.7, 1.4, 1.4)
        animals = [Animal(bell, whole, True, True) for bell, whole in zip(bells, wholes, strict=True)]
        return Scene(photographed(rng, water, log_uniform(rng, 0.3, 3)), animals, real=True)

    def _finished(self, stage: Stage) -> Scene:
        rng, debris = self.rng, np.zeros(stage.water.shape[:2], np.float32)
        for _ in range(rng.choice([0, 0, 1, 1, 2])):
            radius_px = log_uniform(rng, 0.5, 2.5 if stage.close_up else 4.5)
            flakes = int(log_uniform(rng, 10, 450) * debris.size / 300_000)
            streak_px = log_uniform(rng, 2, 25) * (rng.random() < 0.2)
            waters.add_snow(rng, debris, flakes, radius_px, log_uniform(rng, 15, 250), streak_px, rng.uniform(0, 1.5))
        if rng.random() < 0.14:
            waters.add_bubbles(rng, debris, rng.integers(1, 40))
        if rng.random() < 0.1:
            waters.add_rope(rng, debris)
        for _ in range(rng.choice([0, 0, 0, 0, 0, 1, 3])):
            waters.add_hardware(rng, debris)
        if stage.mean_bgr.mean() > 50 and rng.random() < 0.25:
            stage.water *= np.exp(waters.tinted(debris, np.full(3, -rng.uniform(0.004, 0.015))))
        else:
            stage.water += waters.tinted(debris, waters.tint(rng, 1 + rng.uniform(0, 0.02) * stage.mean_bgr, 0.12))
        return Scene(photographed(rng, stage.water, stage.noise_grey), _behind(stage.animals, debris))


def _shape(laid: Posed) -> np.ndarray:
    left, top, width, height = laid.placed.whole
    left, top = left - laid.window[1].start, top - laid.window[0].start
    shows = laid.solid | (cv2.transform(laid.glow, np.full((1, 3), 1 / 3)) > 10)
    return shows[top : top + height, left : left + width]


def _behind(animals: list[Animal], debris: np.ndarray) -> list[Animal]:
    def is_hidden(left: int, top: int, width: int, height: int) -> bool:
        return (debris[top : top + height, left : left + width] > 15).mean() > 0.25

    return [animal._replace(plain=animal.plain and not is_hidden(*animal.body)) for animal in animals]
