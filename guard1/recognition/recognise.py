"""One frame to scored RoIs. It keeps no state, so frames can be done in any order, anywhere."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from guard1.config.recognition import MaskedRegion
from guard1.recognition.detector import Detector
from guard1.recognition.model import Card, Model
from guard1.recognition.scoring import score_regions
from guard1.recognition.selection import distinct
from guard1.records import Box, Roi, Verdict
from guard1.vision.arrays import Boxes
from guard1.vision.boxes import areas, centred_in, intersections
from guard1.vision.candidates import find_candidates
from guard1.vision.crops import crop_jpeg, cut_crops
from guard1.vision.decode import Picture
from guard1.vision.pyramid import Pyramid

# A rejected object is kept as an unknown if it is this long, and its score is this share of the threshold.
_UNKNOWN_LENGTH_PX = 32
_UNKNOWN_SCORE_SHARE = 0.25


class Findings(NamedTuple):
    rois: list[Roi]
    crowded: bool
    particles: int


def recognise(model: Model, picture: Picture, pyramid: Pyramid, masks: Sequence[MaskedRegion] = ()) -> Findings:
    card = model.card
    if isinstance(model.scorer, Detector):
        return _detected(model.scorer, card, picture, pyramid, _mask_boxes(masks, picture))
    boxes, features, crowded, particles = find_candidates(pyramid, card.vision, _mask_boxes(masks, picture))
    if not len(boxes):
        return Findings([], crowded, particles)
    scores = score_regions(model, features, lambda chosen, side_px: cut_crops(pyramid, boxes[chosen], side_px))
    # The regions of a single scale never share a pixel.
    kept = distinct(boxes, scores.target, card.threshold) if len(card.vision.scales) > 1 else range(len(boxes))

    votes = np.full(len(boxes), None) if scores.ensemble is None else scores.ensemble
    columns = (boxes, boxes * picture.shrink, scores.label, scores.target.round(4), votes, features)
    rows = list(zip(*(column.tolist() for column in columns), strict=True))
    rois = []
    for index in kept:
        box, original_box, label, score, vote, measures = rows[index]
        verdict = _verdict(scores.target[index], card.threshold, max(box[2:]))
        rois.append(
            Roi(
                box=Box(*original_box),
                label=card.labels[label],
                verdict=verdict,
                score=score,
                ensemble_score=vote,
                features=tuple(measures),
                crop_jpeg=None if verdict is Verdict.REJECTED else crop_jpeg(picture.grey, box),
            )
        )
    return Findings(rois, crowded, particles)


def _detected(detector: Detector, card: Card, picture: Picture, pyramid: Pyramid, masks: Boxes | None) -> Findings:
    boxes, scores, taxa = detector.detect(pyramid[1], picture.shrink, len(card.targets))
    kept = np.arange(len(boxes)) if masks is None else np.flatnonzero(~centred_in(boxes / picture.shrink, masks))
    limit, rois = card.vision.max_regions, []
    ranked = boxes[kept[:limit]]
    # Row i shares half of the smaller box with a surer one. If it is not counted, it is no new unknown either.
    repeats = np.tril(2 * intersections(ranked, ranked) > np.minimum.outer(areas(ranked), areas(ranked)), -1)
    for index, surer in zip(kept[:limit], repeats, strict=True):
        start, end = boxes[index, :2].round(), (boxes[index, :2] + boxes[index, 2:]).round()
        box = Box(*np.append(start, np.maximum(end - start, 1)).astype(int).tolist())
        working_box = [side // picture.shrink for side in box]
        verdict = _verdict(scores[index], card.threshold, max(working_box[2:]))
        if verdict is Verdict.UNKNOWN and surer.any():
            verdict = Verdict.REJECTED
        rois.append(
            Roi(
                box=box,
                label=card.targets[taxa[index]] if verdict is Verdict.COUNTED else card.labels[0],
                verdict=verdict,
                score=round(float(scores[index]), 4),
                crop_jpeg=None if verdict is Verdict.REJECTED else crop_jpeg(picture.grey, working_box),
            )
        )
    # Segmentation still counts the particles, by which turbid water is known.
    particles = find_candidates(pyramid, replace(card.vision, scales=card.vision.scales[:1], max_regions=1)).particles
    return Findings(rois, bool((scores[kept[limit:]] > card.threshold).any()), particles)


def _verdict(score: float, threshold: float, length_px: int) -> Verdict:
    if score > threshold:
        return Verdict.COUNTED
    unsure = score >= _UNKNOWN_SCORE_SHARE * threshold and length_px >= _UNKNOWN_LENGTH_PX
    return Verdict.UNKNOWN if unsure else Verdict.REJECTED


def _mask_boxes(masks: Sequence[MaskedRegion], picture: Picture) -> Boxes | None:
    if not masks:
        return None
    shares = np.array([(mask.left, mask.top, mask.right - mask.left, mask.bottom - mask.top) for mask in masks])
    boxes: Boxes = shares * (picture.grey.shape[::-1] * 2)
    return boxes
