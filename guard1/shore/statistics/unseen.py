"""The animals that the model never outlined whole, estimated from the frames that a reviewer searched."""

import numpy as np
import pandas as pd
from scipy.special import gammaincinv

from guard1.logbook.labels import OTHER, UNSURE
from guard1.shore.deployment import Floats
from guard1.shore.statistics.evidence import Evidence

# The gamma distribution of the marks that a search may have lacked by chance. Its 97.5% point is 2.5 marks, as with
# Jeffreys' prior, but most of it lies near none. So it lifts the upper end of an interval, and hardly the estimate.
_LACKING_SHAPE, _LACKING_SCALE = 0.1, 2.6
# A few marks cannot show how patchy the misses are. So this variance, over Poisson's, weighs as much as so many marks.
_USUAL_DISPERSION, _USUAL_DISPERSION_MARKS = 1.5, 4
# The searched frames of a light are taken to hold this many more animals that were outlined. So where the model finds
# none at all, the missed ones are spread evenly over the frames.
_EVEN_ANIMALS = 1.0


def unseen_animals(evidence: Evidence) -> pd.DataFrame:
    """For the searched frames that may validate the model: each animal's row, label and number of `animals` to add.

    An animal on an object adds none, since the sample of objects allows for it. One on a sampled reject adds less than
    none, which makes up for the marks whose rejects the log did not keep.
    """
    objects = evidence.objects
    outlined = objects[objects["is_settled"] & (objects["weight"] > 1) & ~objects["label"].isin([OTHER, UNSURE])]
    parts = evidence.marks.assign(animals=1.0), outlined[["row", "label"]].assign(animals=1 - outlined["weight"])
    unseen = pd.concat(parts, ignore_index=True)
    return unseen[unseen["row"].isin([row for row, validates in evidence.searched.items() if validates])]


def unseen_rates(unseen: Floats, usual: Floats, lights: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Draws of the animals that are missed for each one outlined, and of those missed in each frame besides.

    For each searched frame of one light, `unseen` is what was missed, and `usual` has draws of what is outlined in the
    frames around it. A frame's own count would add the noise of that count.
    """
    even = _EVEN_ANIMALS / len(unseen)
    exposure, total = usual + even, max(unseen.sum(), 0)
    expected = total * exposure.mean(axis=1) / exposure.mean(axis=1).sum()
    # Misses that come several to a frame tell less than their number suggests.
    scatter = ((unseen - expected) ** 2).sum() + _USUAL_DISPERSION * _USUAL_DISPERSION_MARKS
    dispersion = max(scatter / (total + _USUAL_DISPERSION_MARKS), 1)
    draws = usual.shape[1]
    marks = rng.gamma(total / dispersion, dispersion, draws)
    # Random draws would seldom reach its long tail, so they are evenly spaced. The lights share it, or each would add
    # animals that nobody saw.
    levels = (rng.permutation(draws) + 0.5) / draws
    marks += _LACKING_SCALE * dispersion * gammaincinv(_LACKING_SHAPE / lights, levels)
    ratio = marks / exposure.sum(axis=0)
    return ratio, ratio * even
