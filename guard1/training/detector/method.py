"""`--method yolov3-dense`, `yolov3` and `yolov3-tiny`."""

import hashlib
import math
from collections.abc import Sequence

import numpy as np
import torch
from msgspec.structs import replace

from guard1.config.vision import OPEN_WATER, VisionSettings
from guard1.errors import InputError
from guard1.recognition.card import Card
from guard1.recognition.detector import ANCHORS_PER_SCALE, COARSEST_PX, Detector
from guard1.recognition.model import Model
from guard1.training.convnet_fit import best_device
from guard1.training.data.dataset import Specimen, note
from guard1.training.detector.export import to_onnx
from guard1.training.detector.fit import Checkpoint, fit_detector
from guard1.training.detector.loss import cluster_anchors
from guard1.training.detector.networks import build
from guard1.training.detector.pieces import Pieces, load_pieces
from guard1.training.detector.precision import judge_images, pooled, taxon_numbers, usable
from guard1.training.detector.scenes import Scenes
from guard1.training.pictures import Pictured, map_pictures, spread_sample
from guard1.training.task import Task, best_threshold
from guard1.vision.arrays import Floats

# The defaults take ten to twenty minutes on a large set, without a GPU.
_WIDTH = 0.1875
_SPECIMEN_SIZE_PX, _FRAME_SIZE_PX = 192, 320
_EPOCHS = 100
_FEWEST_STEPS = 300
_MOST_PIXELS = 1.36e9
_BATCH_SIZE = 16
# A detector of specimens sees a frame at the specimens' own scale, up to this length.
_LONGEST_PX = 2048
_MOST_ZOOM = 2.0
_SURVEYED = 300
_ENOUGH_FRAMES = 2000


def fit(task: Task, method: str) -> Model:
    options, items = task.options, usable(task.dataset)
    are_specimens = isinstance(items[0], Specimen)
    size_px = options.size or (_SPECIMEN_SIZE_PX if are_specimens else _FRAME_SIZE_PX)
    if size_px % COARSEST_PX:
        raise InputError(f"--size {size_px} is no multiple of {COARSEST_PX}. Give one, such as 192, 320 or 416.")
    if options.jobs:
        torch.set_num_threads(options.jobs)
    longest_px = max(size_px, _LONGEST_PX) if are_specimens else size_px
    # Segmentation only counts the particles that show turbid water.
    vision = VisionSettings(
        polarity=task.vision.polarity, working_px=max(longest_px, OPEN_WATER.working_px), scales=OPEN_WATER.scales[:1]
    )
    card = replace(task.card(method), vision=vision)
    sample = spread_sample(items, _SURVEYED)
    zoom = _specimen_zoom(sample, size_px) if are_specimens else _MOST_ZOOM
    pieces = load_pieces(items, taxon_numbers(task.targets, card), vision, size_px, zoom, options.jobs)
    if not (pieces.taxa >= 0).any():
        raise InputError(f"{task.dataset.source} has no marked animal to learn from. Label more.")

    if not are_specimens and len(items) < _ENOUGH_FRAMES:
        note(
            f"A detector starts from nothing, and on {len(items)} frames of a cluttered scene it will miss most "
            "animals. It needs thousands of frames and a GPU for that, or crops of single specimens on a plain ground. "
            "To count jellies with fewer labels, use --start cascade in place of this method."
        )
    torch.manual_seed(options.seed)
    net = build(method, len(card.targets), width := options.width or _WIDTH)
    anchors = cluster_anchors(_box_sizes(pieces), ANCHORS_PER_SCALE * len(net.heads))
    scenes = Scenes(pieces, _BATCH_SIZE, options.seed, best_device())
    steps = math.ceil((options.epochs or _EPOCHS) * len(items) / scenes.pieces_per_batch)
    if not options.epochs:
        steps = max(_FEWEST_STEPS, min(steps, round(_MOST_PIXELS / _BATCH_SIZE / size_px**2)))
    checkpoint = None
    if options.checkpoint:
        run = hashlib.sha256(repr((method, width, steps, options.seed, card.targets)).encode())
        for array in pieces[:4]:
            run.update(np.ascontiguousarray(array).data)
        checkpoint = Checkpoint(options.checkpoint, run.hexdigest())
    onnx = to_onnx(fit_detector(net, anchors, scenes, steps, checkpoint))

    detector = Detector(onnx=onnx, anchors=anchors, size_px=size_px, zoom=zoom, longest_px=longest_px)
    return Model(card=replace(card, threshold=_threshold(detector, card, sample, task)), scorer=detector)


def _specimen_zoom(sample: Sequence[Pictured], size_px: int) -> float:
    """Nearly all specimens fit into a scene, unless that would leave the usual one too small to name."""
    lengths = map_pictures(lambda _, picture: max(picture.width_px, picture.height_px), sample, _LONGEST_PX, jobs=1)
    usual_px, long_px = np.percentile([*lengths], (50, 95)).tolist()
    return float(min(_MOST_ZOOM, max(0.8 * size_px / long_px, 0.25 * size_px / usual_px)))


def _box_sizes(pieces: Pieces) -> Floats:
    """Of every animal, at every angle that it is shown at."""
    reaches = pieces.reaches[pieces.taxa >= 0]
    directions = reaches.shape[1]
    spans = reaches + np.roll(reaches, directions // 2, axis=1)
    sizes = np.stack([spans, np.roll(spans, -directions // 4, axis=1)], axis=2)
    return sizes[:, : directions // 2 if pieces.are_specimens else 1].reshape(-1, 2)


def _threshold(detector: Detector, card: Card, sample: Sequence[Pictured], task: Task) -> float:
    """The best F1 score on training images. An animal that no box finds is a miss at any threshold."""
    scores, _, hits, truths, _ = pooled(judge_images(detector, card, sample, task.targets, task.options.jobs))
    weights = np.append(np.ones(len(scores)), len(truths) - hits.sum())
    return best_threshold(np.append(scores, 0), np.append(hits, True), weights) if hits.any() else card.threshold
