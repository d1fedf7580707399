"""From a frame's regions to a close look at each body that may be a jelly.

A glance dismisses most regions. The examiner looks at the rest, and finds bodies in and around them. It then looks at
each of those, which may show it further bodies: so it works its way through a swarm that no outline could part.
"""

from typing import NamedTuple

import numpy as np
from msgspec import Struct

from guard1.recognition.examiner import Looks, any_jelly, look_at, look_both_ways, one_jelly
from guard1.recognition.network import classify
from guard1.recognition.selection import unhidden
from guard1.vision.arrays import Boxes, Floats
from guard1.vision.boxes import centred_in, lengths, middles_in, overlaps
from guard1.vision.fisheye import fisheye_crops
from guard1.vision.pyramid import Pyramid

GLANCE_PX = 32

# A region this long may be a close-up that only ImageNet knows, so it is dismissed less readily.
CLOSE_UP_PX = 96
_CLOSE_UP_ALLOWANCE = 1.0
# A look at a body leads to others only if it is believed above the first of these, and they above the second.
# Following every faint hint would be a search for whatever fools the network best.
_PROMISING, _FURTHER_FLOOR = -0.75, -0.25
# Two boxes that share this much of their union would get the same look.
_SAME_LOOK = 0.5
# No network can judge a shorter body.
_SHORTEST_PX = 8
# These bound the work on one frame.
_MOST_REGIONS, _MOST_BODIES = 100, 200


class Search(NamedTuple):
    # One body may have had several.
    looks: Looks
    unfinished: bool


class Lookout(Struct, frozen=True, kw_only=True):
    """The three networks. ImageNet's is asked only after the search."""

    glance: bytes
    examiner: bytes
    imagenet: bytes
    # The log odds at which a region passes the glance, and at which a body is worth a look of its own.
    glance_floor: float
    body_floor: float

    def search(self, pyramid: Pyramid, regions: Boxes) -> Search | None:
        """None if every region is dismissed."""
        margins = self._glance_margins(pyramid, regions)
        passed = np.argsort(-margins, kind="stable")[: np.count_nonzero(margins > 0)]
        seen = np.empty((0, 4))
        if not len(regions := _unseen(regions[passed].astype(float), seen, pyramid.size_px)):
            return None
        waiting = self._first_bodies(look_at(self.examiner, pyramid, regions[:_MOST_REGIONS]))
        rounds: list[Looks] = []
        while len(waiting := _unseen(waiting, seen, pyramid.size_px)) and len(seen) < _MOST_BODIES:
            rounds.append(looks := look_both_ways(self.examiner, pyramid, waiting[: _MOST_BODIES - len(seen)]))
            promising = looks.only(any_jelly(looks.logits) > _PROMISING)
            seen, waiting = np.vstack([seen, looks.boxes]), promising.bodies(_FURTHER_FLOOR).boxes
        if not rounds:
            return None
        all_looks = Looks(*map(np.concatenate, zip(*rounds, strict=True)))
        return Search(all_looks, unfinished=len(regions) > _MOST_REGIONS or len(seen) == _MOST_BODIES)

    def _glance_margins(self, pyramid: Pyramid, regions: Boxes) -> Floats:
        """By how much each region passes the glance."""
        if not len(regions):
            return np.empty(0)
        (logits,) = classify(self.glance, fisheye_crops(pyramid, regions, GLANCE_PX))
        return np.asarray(any_jelly(logits) + _allowances(regions) - self.glance_floor)

    def _first_bodies(self, looks: Looks) -> Boxes:
        """Those that were found, and then each likely region in which none was."""
        bodies = looks.bodies(self.body_floor).boxes
        beliefs = one_jelly(looks.logits) + _allowances(looks.boxes)
        order = np.argsort(-beliefs, kind="stable")[: np.count_nonzero(beliefs > self.body_floor)]
        likely = looks.boxes[order]
        return np.vstack([bodies, likely[~middles_in(bodies, likely).any(axis=0)]])


def _unseen(boxes: Boxes, seen: Boxes, frame_px: tuple[int, int]) -> Boxes:
    """Those that would show something new. Of two alike, the first is kept."""
    in_frame = centred_in(boxes, np.array([(0, 0, *frame_px)])) & (lengths(boxes) >= _SHORTEST_PX)
    boxes = boxes[in_frame & ~(overlaps(boxes, seen) > _SAME_LOOK).any(axis=1)]
    return boxes[unhidden(np.arange(len(boxes)), overlaps(boxes, boxes) > _SAME_LOOK)]


def _allowances(regions: Boxes) -> Floats:
    return np.where(lengths(regions) >= CLOSE_UP_PX, _CLOSE_UP_ALLOWANCE, 0)
