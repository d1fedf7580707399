"""Each body, with all that its verdict may rest on: the networks' beliefs, its neighbours and its colour."""

from typing import NamedTuple

import cv2
import numpy as np

from guard1.recognition.bodies import SWARM_PEERS, DistinctBodies, distinct_bodies, without_arms
from guard1.recognition.examiner import TRAITS
from guard1.recognition.lookout import CLOSE_UP_PX, Lookout
from guard1.recognition.second_opinion import imagenet_beliefs
from guard1.vision.arrays import Boxes, Colour, Floats
from guard1.vision.boxes import lengths, middles
from guard1.vision.pyramid import Pyramid

TERMINALS = (
    # The examiner's log odds.
    "belief",
    # What ImageNet adds to them.
    "second_opinion",
    "length_px",
    # The likely bodies of about its size in the frame, beyond the few that are no swarm yet.
    "swarm",
    # The regions in the frame. The more there are, the likelier that one looks like a jelly by chance.
    "regions",
    "contrast_grey",
    "redness_grey",
    # Its own strongest detail, and the usual detail around it against that. A knob on a reef is no jelly.
    "detail_grey",
    "clutter",
)

_DETAIL_PX = 24
_CLUTTERED = 0.25
# ImageNet sees nothing but blur in a shorter body.
_SHORTEST_ASKED_PX = 30
# It is asked only where it could change the verdict: between these beliefs, or above the first for a close-up.
_HOPELESS_CLOSE_UP, _DOUBTFUL = -2.0, (-0.75, 2.0)
_MOST_ASKED = 40
# Its log odds count for a body above the first of these, and against it below the second. Between them lie the
# ctenophores and small medusae that it was never taught.
_PRAISE_ABOVE, _DENIAL_BELOW = -3.5, -4.5
_PRAISE_WEIGHT, _STRONGEST_PRAISE, _DENIAL_WEIGHT = 0.6, 2.5, 0.8
# Its opinion where it finds a jellyfish likelier than not.
_RECOGNISED = -_PRAISE_WEIGHT * _PRAISE_ABOVE
_HUGE_PX = 190


class Sightings(NamedTuple):
    """One entry for each body. Boxes are in pixels of the view."""

    bodies: Boxes
    terminals: Floats
    # The examiner's last layer.
    traits: Floats
    # There was more to look at when the work on the frame reached its bound.
    unfinished: bool


def sight(lookout: Lookout, pyramid: Pyramid, regions: Boxes) -> Sightings:
    if not (search := lookout.search(pyramid, regions)):
        return Sightings(np.empty((0, 4)), np.empty((0, len(TERMINALS))), np.empty((0, TRAITS)), unfinished=False)
    bodies = distinct_bodies(search.looks)
    boxes = bodies.boxes
    contrast, redness, detail, clutter = np.array([_against_water(pyramid, box) for box in boxes]).T
    opinions = _second_opinions(bodies, clutter > _CLUTTERED, lookout.imagenet, pyramid)
    swarm = np.maximum(bodies.peers() - SWARM_PEERS + 1, 0)
    terminals = [bodies.beliefs, opinions, lengths(boxes), swarm, np.full(len(boxes), len(regions))]
    terminals += [contrast, redness, detail, clutter]
    # The jellyfish that ImageNet knows are those with long arms. Whatever fills much of the frame has lobes, at least.
    is_known = (lengths(boxes) >= CLOSE_UP_PX) & (opinions > _RECOGNISED)
    kept = without_arms(bodies, (is_known | (lengths(boxes) >= _HUGE_PX)) & (bodies.beliefs + opinions > 0))
    return Sightings(boxes[kept], np.column_stack(terminals)[kept], bodies.looks.traits[kept], search.unfinished)


def _second_opinions(bodies: DistinctBodies, in_clutter: Floats, imagenet: bytes, pyramid: Pyramid) -> Floats:
    """ImageNet knows little of small plankton, so its no counts only for what is large or lies among other things."""
    beliefs, own_px = bodies.beliefs, lengths(bodies.boxes)
    is_close_up = own_px >= CLOSE_UP_PX
    may_deny = is_close_up | in_clutter
    has_hope = beliefs > np.where(is_close_up, _HOPELESS_CLOSE_UP, _DOUBTFUL[0])
    asked = np.flatnonzero(has_hope & (own_px >= _SHORTEST_ASKED_PX) & (may_deny | (beliefs < _DOUBTFUL[1])))
    asked, opinions = asked[:_MOST_ASKED], np.zeros(len(beliefs))
    own = imagenet_beliefs(imagenet, pyramid, bodies.boxes[asked])
    opinions[asked] = (_PRAISE_WEIGHT * (own - _PRAISE_ABOVE)).clip(0, _STRONGEST_PRAISE)
    opinions[asked] -= np.where(may_deny[asked], _DENIAL_WEIGHT * (_DENIAL_BELOW - own).clip(min=0), 0)
    return opinions


def _against_water(pyramid: Pyramid, body: Boxes) -> tuple[float, float, float, float]:
    """How much brighter and how much redder its middle is than its surroundings, its detail, and their clutter."""

    def window(scale: float) -> Colour:
        middle, reach = middles(body).clip(0, pyramid.size_px), body[2:] * scale / 2
        left, top = np.clip(middle - reach, 0, np.subtract(pyramid.size_px, 2)).astype(int) // 2
        right, bottom = (middle + reach).astype(int) // 2 + 1
        return pyramid.pixels(2)[top:bottom, left:right]

    def detail(pixels: Colour, share: float) -> float:
        small = cv2.resize(pixels, (_DETAIL_PX, _DETAIL_PX), interpolation=cv2.INTER_AREA)
        steps = np.sort(np.maximum.reduce(cv2.split(cv2.absdiff(small, cv2.blur(small, (5, 5))))), axis=None)
        return float(steps[int(share * len(steps))]) + 1

    blue, green, red = np.subtract(cv2.mean(window(0.7)), cv2.mean(window(2)))[:3]
    own = detail(window(1.5), 0.9)
    return (blue + green + red) / 3, red - (blue + green) / 2, own, detail(window(5), 0.5) / own
