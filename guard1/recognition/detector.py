"""A frozen YOLOv3 detector, run by OpenCV: from a whole frame to named boxes."""

import math
from functools import lru_cache
from typing import Annotated, NamedTuple

import cv2
import numpy as np
from msgspec import Meta

from guard1.errors import ModelError
from guard1.recognition.card import Card
from guard1.recognition.runtime import run_onnx
from guard1.recognition.scorer import Findings, Scorer, verdict_of
from guard1.records import Box, Roi, Verdict
from guard1.vision.arrays import Boxes, Floats, Grey
from guard1.vision.boxes import centred_in, nesting, overlaps
from guard1.vision.candidates import count_particles
from guard1.vision.rim import water_grey
from guard1.vision.view import View

# The sides of a network's input are multiples of its coarsest stride.
COARSEST_PX = 32
ANCHORS_PER_SCALE = 3
# The difference from the water that a network sees as 1.
UNIT_GREY = 64
_LOWEST_SCORE = 0.02
# Boxes that overlap by more than this are one animal, whatever they call it.
_SAME_ANIMAL = 0.45
# Bounds the time that suppression takes.
_MOST_PROPOSALS = 10_000

_Length = Annotated[float, Meta(gt=0)]
# Widths and heights in pixels of the input, smallest first.
Anchors = tuple[tuple[_Length, _Length], ...]


class Detections(NamedTuple):
    """The surest first. Boxes are in pixels of the original image."""

    boxes: Boxes
    scores: Floats
    # Positions among the model's targets.
    taxa: Floats


class Detector(Scorer, frozen=True, kw_only=True, tag="detector"):
    """Takes 1 × 1 × rows × columns differences from the water, and gives what `decoded` takes."""

    onnx: bytes
    anchors: Anchors
    # The side of the scenes that it was trained on. Smaller inputs are padded to it.
    size_px: Annotated[int, Meta(ge=COARSEST_PX, le=4096)]
    # An image is scaled by `zoom`, or by less if that would make it longer than `longest_px`.
    zoom: _Length
    longest_px: Annotated[int, Meta(ge=COARSEST_PX, le=4096)]

    def __post_init__(self) -> None:
        if len(self.anchors) not in (2 * ANCHORS_PER_SCALE, 3 * ANCHORS_PER_SCALE):
            raise ValueError("a detector has six or nine anchors")

    def find(self, view: View, card: Card, masks: Boxes | None) -> Findings:
        boxes, scores, taxa = self.detect(view.pyramid[1], int(view.scale[0]), len(card.targets))
        boxes = view.from_original(boxes)
        kept = np.arange(len(boxes)) if masks is None else np.flatnonzero(~centred_in(boxes, masks))
        limit, rois = card.vision.max_regions, []
        ranked = boxes[kept[:limit]]
        # Row i shares half of the smaller box with a surer one. If it is not counted, it is no new unknown either.
        repeats = np.tril(nesting(ranked, ranked) > 0.5, -1)
        for index, box, surer in zip(kept[:limit], view.to_original(ranked).tolist(), repeats, strict=True):
            verdict = verdict_of(scores[index], card.threshold, boxes[index, 2:].max())
            if verdict is Verdict.UNKNOWN and surer.any():
                verdict = Verdict.REJECTED
            label = card.targets[taxa[index]] if verdict is Verdict.COUNTED else card.labels[0]
            rois.append(Roi(box=Box(*box), label=label, verdict=verdict, score=round(float(scores[index]), 4)))
        crowded = bool((scores[kept[limit:]] > card.threshold).any())
        return Findings(rois, crowded, count_particles(view.pyramid, card.vision))

    def detect(self, grey: Grey, shrink: int, taxa: int) -> Detections:
        """`grey` is the original image reduced by `shrink`, with bright animals."""
        small = scaled(grey, min(self.zoom * shrink, self.longest_px / max(grey.shape)))
        rows, columns = (max(self.size_px, math.ceil(side / COARSEST_PX) * COARSEST_PX) for side in small.shape)
        canvas, corner = centred(small, rows, columns, water := water_grey(grey))
        (raw,) = run_onnx(self.onnx, (canvas[None, None].astype(np.float32) - water) / UNIT_GREY)
        places = slots(self.anchors, rows, columns)
        if raw.size != len(places) * (5 + taxa):
            raise ModelError("The model's network does not match its labels. Train it again.")
        centres, sizes, logits = (part[0] for part in decoded(raw, places))
        starts = (centres - sizes / 2 - corner).clip(0, small.shape[::-1])
        ends = (centres + sizes / 2 - corner).clip(0, small.shape[::-1])
        to_original = np.divide(grey.shape, small.shape)[[1, 0, 1, 0]] * shrink
        return _one_box_each(np.hstack([starts, ends - starts]) * to_original, logits)


def scaled(grey: Grey, zoom: float) -> Grey:
    size = [max(1, round(side * zoom)) for side in grey.shape[::-1]]
    return cv2.resize(grey, size, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR)


def centred(grey: Grey, rows: int, columns: int, water: int) -> tuple[Grey, Floats]:
    """`grey` in the middle of more water, and the x and y of its corner."""
    top, left = (rows - grey.shape[0]) // 2, (columns - grey.shape[1]) // 2
    canvas = np.full((rows, columns), water, np.uint8)
    canvas[top : top + grey.shape[0], left : left + grey.shape[1]] = grey
    return canvas, np.array([left, top])


@lru_cache(maxsize=8)
def slots(anchors: Anchors, rows: int, columns: int) -> Floats:
    """For each box that a network predicts: its cell's middle (x, y), the cell's side, and its anchor's size."""
    scales = len(anchors) // ANCHORS_PER_SCALE
    parts = []
    for number in range(ANCHORS_PER_SCALE):
        for scale in range(scales):
            stride = COARSEST_PX >> (scales - 1 - scale)
            y, x = (np.indices((rows // stride, columns // stride)).reshape(2, -1) + 0.5) * stride
            rest = np.tile([stride, *anchors[scale * ANCHORS_PER_SCALE + number]], (len(x), 1))
            parts.append(np.column_stack([x, y, rest]))
    return np.concatenate(parts).astype(np.float32)


def decoded(raw: Floats, places: Floats) -> tuple[Floats, Floats, Floats]:
    """Each slot's centre, size, and logits: of an animal, then of each taxon. Torch tensors work too.

    `raw` is n × (anchors × values) × cells, with the cells of the finest scale first.
    """
    count, _, cells = raw.shape
    values = raw.reshape(count, ANCHORS_PER_SCALE, -1, cells).swapaxes(2, 3).reshape(count, len(places), -1)
    centres = places[:, :2] + (2 * _sigmoid(values[..., :2]) - 1) * places[:, 2:3]
    return centres, places[:, 3:] * math.e ** values[..., 2:4].clip(-8, 8), values[..., 4:]


def _sigmoid(logits: Floats) -> Floats:
    shares: Floats = 1 / (1 + math.e ** -logits.clip(-30, 30))
    return shares


def _one_box_each(boxes: Boxes, logits: Floats) -> Detections:
    """Non-maximum suppression, in which the suppressed boxes vote on the survivor's place and name."""
    presence = _sigmoid(logits[:, 0])
    likely = np.flatnonzero((presence > _LOWEST_SCORE) & (boxes[:, 2:].min(axis=1) >= 1))
    likely = likely[np.argsort(-presence[likely], kind="stable")[:_MOST_PROPOSALS]]
    boxes, presence, names = boxes[likely], presence[likely], _sigmoid(logits[likely, 1:])
    found = []
    while len(boxes):
        same = overlaps(boxes[:1], boxes)[0] > _SAME_ANIMAL
        votes = presence[same] ** 2 / (presence[same] ** 2).sum()
        shares = votes @ names[same]
        found.append((*votes @ boxes[same], presence[0] * shares.max(), shares.argmax()))
        boxes, presence, names = boxes[~same], presence[~same], names[~same]
    table = np.array(sorted(found, key=lambda row: -row[4])).reshape(-1, 6)
    return Detections(table[:, :4], table[:, 4].clip(0, 1), table[:, 5].astype(int))
