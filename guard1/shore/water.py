"""What was measured of the water, by the instrument and by a CTD, averaged into the bins of the abundance."""

from pathlib import Path

import numpy as np
import pandas as pd

from guard1.config.sensors import QUANTITIES, DepthSensorSettings, Quantity
from guard1.logbook import shore_queries
from guard1.shore.bins import Bins
from guard1.shore.ctd import KNOWN, read_ctd
from guard1.shore.deployment import Deployment, Floats
from guard1.shore.sun import has_position, is_day

# By their names in the exports.
WATER: dict[str, Quantity] = {
    **{name: quantity for name, quantity in QUANTITIES.items() if quantity.cf_name},
    **{name: known.quantity for name, known in KNOWN.items() if known.quantity.cf_name},
}

# A table whose depths span more than this holds casts, of which only the part beside the camera is its water.
_CAST_M = 20
_BESIDE_M = 3
# The instrument reads its sensors at the next batch, so a reading may come this long after the last frame.
_SLACK_S = 3600


class Water:
    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment
        self.notes: list[str] = []
        frames = deployment.frames
        self._dated = frames.loc[frames["dated"], ["time_s", "depth_m"]]
        self._span_s = self._dated["time_s"].min(), self._dated["time_s"].max()
        # Each has `time_s`, `depth_m`, `is_beside` and some of WATER.
        self._sources = [*self._own(), *map(self._ctd, deployment.recovery.ctd)]

    def means(self, bins: Bins) -> pd.DataFrame:
        """A row for each bin, with a column for each quantity that was measured, and the share of daylight."""
        deployment = self._deployment
        parts = []
        for readings in self._sources:
            # A profile takes the whole of a cast.
            readings = readings if bins.by == "depth" else readings[readings["is_beside"]]
            places = bins.of(deployment, readings["time_s"].to_numpy(), readings["depth_m"].to_numpy())
            parts.append(readings.filter(WATER).set_axis(places))
        means = pd.concat(parts).groupby(level=0).mean() if parts else pd.DataFrame()
        means = means.reindex(range(len(bins.keys))).dropna(axis=1, how="all").filter(WATER)
        if has_position(deployment):
            frames = deployment.frames
            is_known = frames["usable"] & frames["dated"] & frames["time_trusted"]
            sunlit = pd.Series(is_day(deployment, frames["time_s"].to_numpy())).where(is_known)
            means["day_share"] = sunlit.groupby(bins.of_frames).mean()
        return means

    def _own(self) -> list[pd.DataFrame]:
        deployment = self._deployment
        depths = deployment.timed(shore_queries.readings, "depth_m").rename(columns={"value": "depth_m"})
        sources = []
        for name in QUANTITIES.keys() & WATER.keys():
            readings = deployment.readings(name).rename(columns={"value": name})
            readings = readings[readings["time_s"].between(self._span_s[0] - _SLACK_S, self._span_s[1] + _SLACK_S)]
            if readings.empty:
                continue
            if len(depths):
                readings = pd.merge_asof(readings, depths, on="time_s", direction="nearest", tolerance=60.0)
                if "in-air" not in deployment.recovery.include:
                    readings = readings[~(readings["depth_m"] <= self._in_air_within_m())]
            else:
                readings = readings.assign(depth_m=self._camera_depth_m(readings["time_s"]))
            sources.append(readings.assign(is_beside=self._is_beside(readings["depth_m"])))
        return sources

    def _in_air_within_m(self) -> float:
        usual_m = DepthSensorSettings(driver="ms5837").in_air_within_m
        runs = self._deployment.runs
        return float(((runs and runs[-1].config.get("depth_sensor")) or {}).get("in_air_within_m", usual_m))

    def _ctd(self, path: str) -> pd.DataFrame:
        recovery = self._deployment.recovery
        # The last frame stands for the time until the next would have been taken.
        last_s = self._span_s[1] + self._deployment.frames["weight_s"].iloc[-1]
        span_s = self._span_s[0], min(last_s, recovery.out_of_water_s or np.inf)
        readings, unread = read_ctd(Path(path), recovery.ctd_columns, span_s)
        if unread:
            self.notes.append(f"These columns of {Path(path).name} are not used: {', '.join(unread)}.")
        own = readings.filter(["ctd_depth_m", "ctd_pressure_dbar"]).dropna(axis=1, how="all")
        if own.empty:
            return readings.assign(depth_m=self._camera_depth_m(readings["time_s"]), is_beside=True)
        depth_m = own.iloc[:, 0]
        is_beside = self._is_beside(depth_m)
        if not is_beside.any():
            self.notes.append(
                f"{Path(path).name} holds casts, and none of it is known to be within {_BESIDE_M} m of the camera's "
                "depth. Check metadata.depth_m."
            )
        return readings.assign(depth_m=depth_m, is_beside=is_beside)

    def _is_beside(self, depth_m: pd.Series) -> pd.Series:
        """Whether each reading is of the water in which frames were taken. All those of a moored sensor are."""
        if not depth_m.quantile(0.98) - depth_m.quantile(0.02) > _CAST_M:
            return pd.Series(True, depth_m.index)
        return depth_m.between(self._dated["depth_m"].min() - _BESIDE_M, self._dated["depth_m"].max() + _BESIDE_M)

    def _camera_depth_m(self, time_s: pd.Series) -> Floats:
        known = self._dated.dropna()
        return np.interp(time_s, known["time_s"], known["depth_m"]) if len(known) else np.full(len(time_s), np.nan)
