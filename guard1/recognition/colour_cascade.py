"""The default model: three networks find bodies and gather evidence, and evolved formulas give the verdict."""

from itertools import compress

import numpy as np

from guard1.recognition.card import Card
from guard1.recognition.classifiers import Ensemble
from guard1.recognition.lookout import Lookout
from guard1.recognition.runtime import softmax
from guard1.recognition.scorer import Findings, Scorer, Scores, rois_of, scores_of
from guard1.recognition.selection import distinct, same_body
from guard1.recognition.sightings import TERMINALS, Sightings, sight
from guard1.recognition.site import SiteHead, gather_evidence
from guard1.records import Roi
from guard1.vision.arrays import Boxes, Floats
from guard1.vision.boxes import centred_in, intersections, nesting
from guard1.vision.candidates import find_candidates
from guard1.vision.pyramid import Pyramid
from guard1.vision.view import View

# A frame is crowded when this many of its animals, and this share of them, all but touch another.
_CROWD_ANIMALS, _CROWD_SHARE = 8, 0.4
# A patch that shares this much with a counted body is a piece of it.
_PIECE = 0.1
# A real swarm hides and overexposes its members more than the drawn ones did on which the formulas were evolved. So
# each member beyond a small swarm adds this to the log odds. Above the limit, plain clutter would be counted too.
_SMALL_SWARM, _SWARM_CREDIT, _MOST_SWARM_CREDIT = 3, 0.3, 2.2


class ColourCascade(Scorer, frozen=True, kw_only=True, tag="colour-cascade"):
    lookout: Lookout
    ensemble: Ensemble
    # The log odds of a jelly on which the formulas are unanimous.
    unanimous_belief: float
    # What a review has taught it about one site.
    site: SiteHead | None = None

    def check(self, card: Card) -> None:
        if not card.vision.standard_area_px or not set(self.ensemble.inputs) <= set(TERMINALS):
            raise ValueError("a colour cascade needs a standard view, and formulas of its own terminals")

    def find(self, view: View, card: Card, masks: Boxes | None) -> Findings:
        candidates = find_candidates(view.pyramid, card.vision, masks)
        sightings = sight(self.lookout, view.pyramid, candidates.boxes)
        votes = self.votes(sightings)
        boxes, logits = self._judge(view.pyramid, sightings, self.beliefs(sightings, votes))
        scores = scores_of(softmax(logits), card, votes)
        is_counted, is_body = scores.target > card.threshold, np.arange(len(boxes)) < len(votes)
        kept = is_body | ~(nesting(boxes, boxes[is_counted & is_body]) > _PIECE).any(axis=1)
        if masks is not None:
            # A region that is not masked may hold a body that is.
            kept &= ~centred_in(boxes, masks)
        dismissed = _dismissed(view, card, candidates.boxes[~same_body(boxes, candidates.boxes).any(axis=0)])
        crowded = candidates.crowded or sightings.unfinished or _is_packed(boxes[is_counted & kept])
        return Findings(
            [*compress(rois_of(view, card, boxes, scores), kept), *dismissed], crowded, candidates.particles
        )

    def votes(self, sightings: Sightings) -> Floats:
        """The share of the formulas that take each body for a jelly."""
        terminals = sightings.terminals[:, [TERMINALS.index(name) for name in self.ensemble.inputs]]
        return self.ensemble.score(terminals) if len(terminals) else np.empty(0)

    def beliefs(self, sightings: Sightings, votes: Floats) -> Floats:
        """The log odds that each body is a jelly."""
        members = sightings.terminals[:, TERMINALS.index("swarm")]
        credit = (_SWARM_CREDIT * (members - _SMALL_SWARM)).clip(0, _MOST_SWARM_CREDIT)
        return np.asarray((2 * votes - 1) * self.unanimous_belief + credit)

    def _judge(self, pyramid: Pyramid, sightings: Sightings, beliefs: Floats) -> tuple[Boxes, Floats]:
        """The bodies and then any patches, and their logits for each label."""
        if not self.site:
            return sightings.bodies, np.column_stack([np.zeros_like(beliefs), beliefs])
        if not (evidence := gather_evidence(pyramid, self.site.scenery, sightings, beliefs)):
            return sightings.bodies, np.empty((0, len(self.site.weights)))
        return evidence.boxes, self.site.logits(evidence)


def _is_packed(animals: Boxes) -> bool:
    """Where many are seen that close together, others are hidden behind them."""
    grown = np.hstack([animals[:, :2] - animals[:, 2:] / 4, animals[:, 2:] * 1.5])
    touching = np.count_nonzero((intersections(grown, animals) > 0).sum(axis=1) > 1)
    return bool(touching >= max(_CROWD_ANIMALS, _CROWD_SHARE * len(animals)))


def _dismissed(view: View, card: Card, regions: Boxes) -> list[Roi]:
    """The regions in which no body was found. The log keeps them, so that a review can tell how many were wrong."""
    regions = regions[distinct(regions, np.zeros(len(regions)), card.threshold)]
    return rois_of(view, card, regions, Scores(np.zeros(len(regions)), np.zeros(len(regions), int), None))
