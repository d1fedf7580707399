"""Which animals a training scene draws on: real ones from three kinds of camera, and drawn ones."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from guard1.sim.sea.bystanders import BYSTANDERS, fish, shrimp
from guard1.sim.sea.jellies import JELLIES, beroid, lobate, siphonophore
from guard1.vision.compositing import Sprite
from scripts.models.cutouts import shadowgraph_sprite
from scripts.models.drawings import LARGE_JELLIES, LOOKALIKES, lump, milky
from scripts.models.material import Material, is_microscopic

# The shares of each source among (jellies, others), in a wide view and in a close-up.
_SHARES = {
    "shadowgraph": ((40, 24), (14, 10)),
    "dark field": ((20, 38), (12, 11)),
    "cut-out": ((5, 13), (6, 27)),
    "plankton drawing": ((22, 23), (36, 22)),
    "large drawing": ((13, 5), (31, 18)),
    "blob": ((1, 2), (1, 10)),
}
# The chance that an animal from each source hides the water behind it, for (jellies, others).
_SOLID_SHARES = {
    "cut-out": (0.55, 0.65),
    "large drawing": (0.45, 0.5),
    "blob": (0, 0.7),
    "plankton drawing": (0.1, 0.4),
}
_SHADOW_SHARE = 0.3
# Long animals are the hardest to tell from fish and rope.
_PLANKTON = (*JELLIES, siphonophore, siphonophore, siphonophore, beroid, beroid, lobate)
# Drawing takes longer than pasting, so each drawn individual is used several times, bent anew each time.
_DRAWN_KEPT = 10
_REDRAW_CHANCE = 0.2


class Species(NamedTuple):
    is_jelly: bool
    individual: Callable[[], Sprite]
    solid_share: float
    shadow_share: float


class Animals:
    def __init__(self, material: Material, rng: np.random.Generator) -> None:
        self._material, self._rng = material, rng
        self._drawn = defaultdict(list)

    def species(self, is_jelly: bool, close_up: bool) -> Species:
        stock = self._material.jellies if is_jelly else self._material.others
        column = 0 if is_jelly else 1
        shares = {source: share[close_up][column] for source, share in _SHARES.items()}
        if not stock.cut_outs:
            del shares["cut-out"]
        match source := self._weighted(shares):
            case "shadowgraph":
                individual = partial(self._shadowgraph, self._of_one_class(stock.shadowgraphs))
            case "dark field":
                individual = partial(self._any, self._of_one_class(stock.dark_field))
            case "cut-out":
                individual = partial(self._any, stock.cut_outs)
            case "plankton drawing":
                individual = partial(self._drawing, self._any(_PLANKTON if is_jelly else BYSTANDERS))
            case "large drawing":
                individual = partial(self._drawing, self._any(LARGE_JELLIES if is_jelly else LOOKALIKES))
            case _:
                individual = partial(self._drawing, milky) if is_jelly else self._lump
        # A dark egg with nothing inside is more likely a fish.
        shadow_share = 0 if is_jelly and source == "blob" else _SHADOW_SHARE
        return Species(is_jelly, individual, _SOLID_SHARES.get(source, (0.1, 0.1))[column], shadow_share)

    def in_turbid_water(self, is_jelly: bool) -> Species:
        """Blurred and faint, a larva would look just like a jelly. So the others are those that keep their outline."""
        if is_jelly and self._rng.random() < 0.4:
            return self.species(is_jelly, close_up=False)
        if not is_jelly and self._material.others.cut_outs and self._rng.random() < 0.4:
            return Species(is_jelly, partial(self._any, self._material.others.cut_outs), 0, 0)
        return Species(is_jelly, partial(self._drawing, milky if is_jelly else self._any((fish, shrimp))), 0, 0)

    def _of_one_class(self, by_class: dict[str, list]) -> list:
        # The root keeps common classes from crowding out rare body plans.
        shares = {
            name: len(members) ** 0.5 * (0.15 if is_microscopic(name) else 1) for name, members in by_class.items()
        }
        return by_class[self._weighted(shares)]

    def _shadowgraph(self, images: list[np.ndarray]) -> Sprite:
        return shadowgraph_sprite(self._any(images), self._rng)

    def _drawing(self, draw: Callable) -> Sprite:
        kept = self._drawn[draw]
        if not kept or self._rng.random() < _REDRAW_CHANCE:
            kept.append(draw(self._rng))
            del kept[:-_DRAWN_KEPT]
        return self._any(kept)

    def _lump(self) -> Sprite:
        return lump(self._rng, self._any(self._any(list(self._material.waters.values()))))

    def _any(self, choices):
        return choices[self._rng.integers(len(choices))]

    def _weighted(self, shares: dict[str, float]) -> str:
        return list(shares)[self._rng.choice(len(shares), p=np.divide(list(shares.values()), sum(shares.values())))]
