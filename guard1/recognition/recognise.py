"""One frame to scored RoIs. It keeps no state, so frames can be done in any order, anywhere."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from guard1.config.recognition import MaskedRegion
from guard1.recognition.model import Model
from guard1.recognition.scorer import Findings
from guard1.records import Roi, Verdict
from guard1.vision.arrays import Boxes
from guard1.vision.crops import crop_jpeg
from guard1.vision.decode import Picture
from guard1.vision.measures import measures_of
from guard1.vision.view import View, view_of


def recognise(model: Model, picture: Picture, masks: Sequence[MaskedRegion] = ()) -> Findings:
    view = view_of(picture, model.card.vision)
    findings = model.scorer.find(view, model.card, _mask_boxes(masks, picture, view))
    return findings._replace(rois=[_described(roi, picture) for roi in findings.rois])


def _described(roi: Roi, picture: Picture) -> Roi:
    """With its crop and its measures. Those by which the model judged it are kept as they are."""
    if roi.verdict is Verdict.REJECTED:
        return roi
    box = [side // picture.shrink for side in roi.box]
    return replace(roi, crop_jpeg=crop_jpeg(picture.pixels, box), measures=measures_of(picture, box, roi.measures))


def _mask_boxes(masks: Sequence[MaskedRegion], picture: Picture, view: View) -> Boxes | None:
    if not masks:
        return None
    shares = np.array([(mask.left, mask.top, mask.right - mask.left, mask.bottom - mask.top) for mask in masks])
    return view.from_original(shares * (picture.grey.shape[::-1] * 2) * picture.shrink)
