"""The cells in which counts are corrected, and the terms of their regression. docs/abundance.md gives the priors.

Frames are gathered into blocks of a few hours, of one light and quality. A cell is one kind of object in one block.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import logit

from guard1.shore.deployment import Deployment, Floats, Indices
from guard1.shore.optics import LIGHTS
from guard1.shore.statistics.bands import Band

# The kinds are the bands, and then the objects that were counted as another taxon.
OTHER_TAXON = len(Band)
KINDS = len(Band) + 1

_BLOCK_FRAMES = 48
_MAX_PERIODS = 2000
# Before any review, each kind that was not counted is thought to hold this many animals for each one that was.
_PRIOR_MISSED_SHARE = 0.03
# The knots along the deployment of each level of drift, and its standard deviation in logits.
_DRIFT_LEVELS = ((3, 0.5), (9, 0.4), (33, 0.4))


def blocks_of(deployment: Deployment, totals: Floats) -> tuple[Indices, pd.DataFrame]:
    """Each frame's block, and each block's light, quality, layer, place in the deployment and objects of each kind."""
    frames = deployment.frames
    period_frames = max(_BLOCK_FRAMES, len(frames) // _MAX_PERIODS)
    table = pd.DataFrame(totals).assign(
        frames=frames["usable"],
        light=frames["light"],
        doubtful=frames["doubtful"],
        layer=layers_of(deployment),
        period=frames.index // period_frames,
    )
    groups = table.groupby(["period", "light", "doubtful", "layer"])
    blocks = groups.sum().reset_index()
    blocks["day"] = frames["time_s"].to_numpy()[blocks["period"] * period_frames] // 86400
    blocks["place"] = (blocks["period"] + 0.5) / (blocks["period"].max() + 1)
    return groups.ngroup().to_numpy(), blocks


def design_of(blocks: pd.DataFrame, precision: float) -> tuple[NDArray[np.float32], Floats]:
    """The terms of each cell, each scaled by its prior's standard deviation, and the cell's logit that they add to.

    `precision` is about the share of the counted objects that are animals.
    """
    objects = blocks[list(range(KINDS))]
    in_light = objects.groupby(blocks["light"]).transform("sum").to_numpy()
    frames_in_light = blocks.groupby("light")["frames"].transform("sum").to_numpy().clip(min=1)

    def around(values: Floats) -> Floats:
        """Sums over five periods."""
        return np.asarray(np.convolve(np.bincount(blocks["period"], values), np.ones(5))[2:][blocks["period"]])

    def excess(bands: list[Band]) -> list[Floats]:
        """The log of how many more objects there are than is usual for the light: in each block, and around it."""
        found = objects[bands].sum(axis=1).to_numpy()
        usual = in_light[:, bands].sum(axis=1) * blocks["frames"].to_numpy() / frames_in_light
        pairs = (found, usual), (around(found), around(usual))
        return [np.log((some + 3) / (expected + 3)).clip(-2.5, 2.5) for some, expected in pairs]

    counted, counted_around = excess([Band.COUNTED])
    clutter, clutter_around = excess([Band.NEAR, Band.FAR])
    # More objects counted usually means more animals, unless there are more rejects as well.
    rise, rise_around = counted - clutter, counted_around - clutter_around
    light = np.eye(len(LIGHTS))[blocks["light"]]
    doubtful = blocks["doubtful"].to_numpy(float)
    drift = [sd * hats(blocks["place"].to_numpy(), knots) for knots, sd in _DRIFT_LEVELS]
    layer = 0.5 * np.eye(5)[blocks["layer"].astype(int)]
    shared = np.column_stack(
        [0.7 * rise, 0.5 * clutter, rise_around, 0.7 * rise_around**2, doubtful, 0.7 * rise * doubtful, layer, *drift]
    )
    own = np.column_stack([1.4 * light, 0.7 * doubtful, 0.5 * counted, 0.5 * clutter, drift[0]])

    design = np.zeros((len(blocks), KINDS, shared.shape[1] + KINDS * own.shape[1] + len(LIGHTS)), np.float32)
    design[:, :, : shared.shape[1]] = shared[:, None]
    for kind in range(KINDS):
        start = shared.shape[1] + kind * own.shape[1]
        design[:, kind, start : start + own.shape[1]] = own
    design[:, Band.COUNTED, -len(LIGHTS) :] = 1.4 * light

    prior = (_PRIOR_MISSED_SHARE * (precision * in_light[:, [Band.COUNTED]] + 1) / (in_light + 1)).clip(1e-4, 0.2)
    prior[:, Band.COUNTED] = precision
    offset = logit(prior) + (0.8 * rise + rise_around)[:, None]
    return design.reshape(len(blocks) * KINDS, -1), offset.ravel()


def hats(place: Floats, knots: int) -> Floats:
    """Overlapping triangles along the deployment, whose squares sum to 1 everywhere."""
    hats = (1 - np.abs(place[:, None] * (knots - 1) - np.arange(knots))).clip(min=0)
    return np.asarray(hats / np.linalg.norm(hats, axis=1, keepdims=True))


def layers_of(deployment: Deployment) -> pd.Series | int:
    """For a float, each frame's quarter of the depths, from 1 to 4. Otherwise 0."""
    return np.ceil(deployment.frames["depth_m"].rank(pct=True) * 4).fillna(0) if deployment.is_profiling else 0
