"""The bins of time or depth into which frames, and readings of the water, are gathered."""

from typing import Literal, NamedTuple, get_args

import numpy as np
import pandas as pd

from guard1.errors import InputError
from guard1.records import TimeSource
from guard1.shore.deployment import Deployment, Floats, Indices
from guard1.shore.sun import has_position, is_day

Grouping = Literal["hour", "day", "depth", "hour-of-day", "day-night", "deployment"]

BIN_S = {"hour": 3600, "day": 86400}
# A longer gap, such as a clock that restarts in 1970 leaves, is listed by its first and last bins alone.
MAX_LISTED_GAP = 2000


class Bins(NamedTuple):
    by: Grouping
    depth_bin_m: float
    # In order, as `_keys` numbers them. The empty ones between the others are listed too.
    keys: Floats
    # Each frame's bin, which is -1 without a depth or a date.
    of_frames: Indices

    def table(self) -> pd.DataFrame:
        """The columns that say which bin a row is."""
        match self.by:
            case "deployment":
                return pd.DataFrame(index=[0])
            case "hour-of-day":
                return pd.DataFrame({"hour": range(24)})
            case "day-night":
                return pd.DataFrame({"sun": ["day", "night"]})
            case "depth":
                edges = {"top_m": self.keys * self.depth_bin_m, "bottom_m": (self.keys + 1) * self.depth_bin_m}
                return pd.DataFrame(edges)
        return pd.DataFrame({"time_s": self.keys * BIN_S[self.by]})

    def of(self, deployment: Deployment, time_s: Floats, depth_m: Floats) -> Indices:
        """The bin of each reading, or -1."""
        return _places(self.keys, _keys(deployment, self.by, self.depth_bin_m, time_s, depth_m))


def bin_frames(deployment: Deployment, by: Grouping, depth_bin_m: float = 10) -> Bins:
    frames = deployment.frames
    _refuse_impossible(deployment, by, depth_bin_m)
    time_s = frames["time_s"].where(frames["dated"])
    of_known_hour_s = time_s.where(frames["time_source"] != TimeSource.DATE_ONLY)
    # Without any, the report still has its plots, and says what they show.
    if by != "day" and of_known_hour_s.notna().any():
        time_s = of_known_hour_s
    keys = _keys(deployment, by, depth_bin_m, time_s.to_numpy(), frames["depth_m"].to_numpy())
    if number := {"deployment": 1, "day-night": 2, "hour-of-day": 24}.get(by):
        listed = np.arange(number, dtype=float)
    else:
        filled = np.unique(keys[~np.isnan(keys)])
        stretches = np.split(filled, np.flatnonzero(np.diff(filled) > MAX_LISTED_GAP) + 1)
        listed = np.concatenate([np.arange(stretch[0] - 1, stretch[-1] + 2) for stretch in stretches])[1:-1]
    return Bins(by, depth_bin_m, listed, _places(listed, keys))


def _refuse_impossible(deployment: Deployment, by: Grouping, depth_bin_m: float) -> None:
    frames = deployment.frames
    if by not in get_args(Grouping):
        raise InputError(f"Cannot group by '{by}'. Use one of: {', '.join(get_args(Grouping))}.")
    if by == "depth" and not 0.01 <= depth_bin_m <= 11000:
        raise InputError(f"A depth bin of {depth_bin_m} m is not allowed. Give 0.01 to 11000 m.")
    if by == "depth" and frames["depth_m"].isna().all():
        raise InputError("No frame has a depth. Group by hour or by day, or give metadata.depth_m.")
    if by == "day-night" and not has_position(deployment):
        raise InputError("Day and night need the position. Give metadata.latitude and longitude, or a track.")


def _keys(deployment: Deployment, by: Grouping, depth_bin_m: float, time_s: Floats, depth_m: Floats) -> Floats:
    match by:
        case "deployment":
            return np.zeros(len(time_s))
        case "hour-of-day":
            return np.floor(time_s / 3600) % 24
        case "day-night":
            return 1 - is_day(deployment, time_s)
        case "depth":
            # At the surface a pressure sensor can read a little below zero.
            return np.asarray(np.floor(depth_m.clip(min=0) / depth_bin_m))
    return np.floor(time_s / BIN_S[by])


def _places(listed: Floats, keys: Floats) -> Indices:
    places = np.searchsorted(listed, keys).clip(max=len(listed) - 1)
    return np.where(listed[places] == keys, places, -1)
