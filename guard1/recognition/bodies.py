"""One animal, one body: chooses among the looks at it, and sets aside its arms and lobes."""

from typing import NamedTuple

import numpy as np

from guard1.recognition.examiner import Looks, one_jelly
from guard1.recognition.selection import same_body, unhidden
from guard1.vision.arrays import Boxes, Floats
from guard1.vision.boxes import areas, lengths, middles, nesting, overlaps

# A look whose box shares less than this with the body that it found is trusted less, by this much for the shortfall.
_GOOD_FIT, _MISFIT_COST = 0.7, 4.0
# Between a whole animal and a piece of it that are believed alike, the whole wins: the gain for e times the area.
_SIZE_BONUS = 1.0
# The log odds above which a body is taken for a part of the animal that claims it.
_CLAIMED = -0.5
# The arms and lobes of a large jellyfish can pass for animals, up to this many of its lengths from its middle.
_REACH = 2.5
# They are believed this much less than its bell, or are this many times shorter, or share this much with it.
_ARM_LAG, _DWARFS, _TOUCH = 1.5, 2.5, 0.1
_LIKELY, _SURE = 0.5, 4.5
# In a swarm, an animal's neighbours are other animals. Its members are this many, and about this alike in length.
SWARM_PEERS, _PEER_RATIO = 3, 1.8


class DistinctBodies(NamedTuple):
    """One entry for each."""

    boxes: Boxes
    # Log odds: the mean of the body's own peak and the verdict on its look.
    beliefs: Floats
    looks: Looks

    def only(self, rows: Floats) -> "DistinctBodies":
        return DistinctBodies(self.boxes[rows], self.beliefs[rows], self.looks.only(rows))

    def peers(self) -> Floats:
        """For each, the number of other likely bodies of about its size."""
        own_px = lengths(self.boxes)
        alike = np.maximum.outer(own_px, own_px) < _PEER_RATIO * np.minimum.outer(own_px, own_px)
        np.fill_diagonal(alike, False)
        return np.asarray(alike[self.beliefs > _LIKELY].sum(axis=0))


def distinct_bodies(looks: Looks) -> DistinctBodies:
    boxes, peaks = looks.own_bodies()
    misfits = np.maximum(_GOOD_FIT - overlaps(boxes, looks.boxes).diagonal(), 0)
    bodies = DistinctBodies(boxes, (one_jelly(looks.logits) + peaks) / 2 - _MISFIT_COST * misfits, looks)
    order = np.argsort(-bodies.beliefs - _SIZE_BONUS * np.log(areas(boxes)), kind="stable")
    return bodies.only(np.array(unhidden(order, same_body(boxes, boxes) | (looks.claims(middles(boxes)) > _CLAIMED))))


def without_arms(bodies: DistinctBodies, large_jellyfish: Floats) -> list[int]:
    """The positions of those that are no parts of the bodies marked in `large_jellyfish`."""
    boxes, beliefs = bodies.boxes, bodies.beliefs
    own_px, places = lengths(boxes), middles(boxes)
    has_arms = large_jellyfish & (bodies.peers() < SWARM_PEERS)
    in_reach = np.linalg.norm(places[:, None] - places, axis=2) < _REACH * own_px[:, None]
    dwarfed = own_px[:, None] > _DWARFS * own_px
    weaker = (dwarfed | (beliefs[:, None] - beliefs > _ARM_LAG)) & (beliefs < _SURE - _ARM_LAG)
    attached = (nesting(boxes, boxes) > _TOUCH) & (dwarfed | (beliefs < _SURE))
    return unhidden(np.arange(len(boxes)), has_arms[:, None] & ((in_reach & weaker) | attached))
