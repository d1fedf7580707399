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
from guard1.recognition.site import SiteHead
from guard1.records import Roi
from guard1.vision.arrays import Boxes, Floats
from guard1.vision.boxes import centred_in, intersections
from guard1.vision.candidates import find_candidates
from guard1.vision.pyramid import Pyramid
from guard1.vision.view import View

# A frame is crowded when this many of its animals, and this share of them, all but touch another.
_CROWD_ANIMALS, _CROWD_SHARE = 8, 0.4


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
        regions, crowded, rois = candidates.boxes, candidates.crowded, []
        if sightings := sight(self.lookout, view.pyramid, regions):
            bodies, scores = sightings.bodies, self._score(view.pyramid, sightings, card)
            rois = rois_of(view, card, bodies, scores)
            if masks is not None:
                # A region that is not masked may hold a body that is.
                rois = list(compress(rois, ~centred_in(bodies, masks)))
            regions = regions[~same_body(bodies, regions).any(axis=0)]
            crowded = crowded or sightings.unfinished or _is_packed(bodies[scores.target > card.threshold])
        return Findings(rois + _dismissed(view, card, regions), crowded, candidates.particles)

    def votes(self, sightings: Sightings) -> Floats:
        """The share of the formulas that take each body for a jelly."""
        return self.ensemble.score(sightings.terminals[:, [TERMINALS.index(name) for name in self.ensemble.inputs]])

    def beliefs(self, votes: Floats) -> Floats:
        return np.asarray((2 * votes - 1) * self.unanimous_belief)

    def _score(self, pyramid: Pyramid, sightings: Sightings, card: Card) -> Scores:
        beliefs = self.beliefs(votes := self.votes(sightings))
        if self.site:
            return scores_of(softmax(self.site.logits(pyramid, sightings, beliefs)), card, votes)
        return scores_of(softmax(np.column_stack([np.zeros_like(beliefs), beliefs])), card, votes)


def _is_packed(animals: Boxes) -> bool:
    """Where many are seen that close together, others are hidden behind them."""
    grown = np.hstack([animals[:, :2] - animals[:, 2:] / 4, animals[:, 2:] * 1.5])
    touching = np.count_nonzero((intersections(grown, animals) > 0).sum(axis=1) > 1)
    return bool(touching >= max(_CROWD_ANIMALS, _CROWD_SHARE * len(animals)))


def _dismissed(view: View, card: Card, regions: Boxes) -> list[Roi]:
    """The regions in which no body was found. The log keeps them, so that a review can tell how many were wrong."""
    regions = regions[distinct(regions, np.zeros(len(regions)), card.threshold)]
    return rois_of(view, card, regions, Scores(np.zeros(len(regions)), np.zeros(len(regions), int), None))
