"""When the instrument was meant to be counting and was not, and why."""

import json
from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd

from guard1.config.schema import Config
from guard1.config.stored import stored_config
from guard1.logbook import shore_queries
from guard1.mission.faults import Fault
from guard1.mission.schedule.slots import Schedule, windows_s
from guard1.records import Flag
from guard1.shore.deployment import Deployment
from guard1.shore.wording import counted, when

# A pause of this many intervals is a gap.
GAP_INTERVALS = 3
# What the log says further than this from every frame rests on a clock that had gone wrong.
_FARTHEST_S = 400 * 86400
# A loss is logged when the instrument next wakes or collects.
_LOGGED_WITHIN_S = 120

_DANGERS = {"leak": "A leak stopped the shooting", "low-battery": "A low battery stopped the shooting"}
_ORDERS = {"paused-by-command": "Paused by a command", "paused-by-host": "Paused by the host"}
_OUT_OF_RANGE = {"depth-range-left": "Outside the range of depths"}
_STOPPING_FAULTS = {
    f"{part}-fault": f"A fault of the {name}"
    for part, name in {
        Fault.CAMERA: "camera",
        Fault.CAMERA_SWITCH: "camera's switch",
        Fault.SHOOTING: "camera",
        Fault.INTERVALOMETER: "intervalometer",
        Fault.STORAGE: "storage",
        Fault.ANALYSIS: "analysis",
        Fault.TIMER: "timer",
        Fault.BATCH: "batch",
        Fault.WAKE: "wake",
    }.items()
}
_MISHAPS = {
    "wake-cut-short": "A crash or a power cut",
    "started": "The instrument started afresh",
    "images-lost": "Images were lost",
    "log-set-aside": "The log was damaged",
    "camera-script-failed": "The camera's script failed",
}


class Span(NamedTuple):
    start_s: float
    end_s: float


class Gap(NamedTuple):
    start_s: float
    end_s: float
    cause: str
    is_planned: bool


class Outages:
    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment
        frames = deployment.frames
        self._frames = frames.loc[frames["dated"], ["time_s", "weight_s", "usable", "flags"]].reset_index(drop=True)
        self._unusable = self._frames[~self._frames["usable"]]
        self.first_s, self.last_s = self._frames["time_s"].iloc[[0, -1]]
        self.events = events = deployment.timed(shore_queries.events)
        self._mishaps = events[events["kind"].isin([*_MISHAPS, "missed-slots"])]
        self._configs = [(run.time_s, stored_config(json.dumps(run.config))) for run in deployment.runs]
        pauses = [*_DANGERS, *_ORDERS]
        self._spells = pd.concat(
            [
                self.spells(pauses, "resumed"),
                self.spells([*_OUT_OF_RANGE], "depth-range-entered"),
                *(self.spells([kind], kind.replace("-fault", "-mended")) for kind in _STOPPING_FAULTS),
            ]
        )
        start_s, last_sign_s, self.end_s = self._bounds()
        self.gaps = self._find_gaps(start_s)
        last = self.gaps[-1] if self.gaps else None
        # The gap from which the instrument never came back.
        self.stop = last if last and last.end_s > self.last_s and not last.is_planned else None
        # A card may simply have been read early, so the plots go on only where something is known to have stopped it.
        is_stopped = self._spells[self._spells["end_s"] == np.inf]["kind"].isin(_DANGERS).any()
        end_s = self.end_s if is_stopped or deployment.recovery.out_of_water_s else min(last_sign_s, self.end_s)
        end_s = max(end_s - 1, self.last_s) if self.stop else self.last_s
        # Whole hours.
        start_s = min([self.first_s, *(gap.start_s for gap in self.gaps if not gap.is_planned)])
        self.span = Span(start_s // 3600 * 3600, end_s // 3600 * 3600 + 3600)

    def spells(self, beginnings: list[str], ending: str) -> pd.DataFrame:
        """The events of those kinds, each with the `end_s` at which the next of them, or the ending, came."""
        events = self.events[self.events["kind"].isin([*beginnings, ending])]
        return events.assign(end_s=events["time_s"].shift(-1, fill_value=np.inf))[events["kind"] != ending]

    def _config_at(self, time_s: float) -> Config:
        configs = [config for from_s, config in self._configs if from_s <= time_s]
        return configs[-1] if configs else self._configs[0][1] if self._configs else Config()

    def _bounds(self) -> tuple[float, float, float]:
        """When counting should have begun, the last sign of life, and when counting should have ended."""
        deployment, recovery = self._deployment, self._deployment.recovery
        signs_s = pd.concat([self.events["time_s"], deployment.timed(shore_queries.outer_readings)["time_s"]])
        signs_s = signs_s[signs_s.between(self.first_s - _FARTHEST_S, self.last_s + _FARTHEST_S)]
        # A folder of images has no plan, whatever configuration it was counted with.
        mission = self._config_at(np.inf).mission if len(signs_s) else Config().mission
        last_sign_s = max(self.last_s, signs_s.max())
        in_air_s = pd.Series([], dtype=float)
        if deployment.frames_out_of_water:
            in_air_s = deployment.timed(shore_queries.flagged_times, Flag.IN_AIR)["time_s"]
        starts_s = [time_s for time_s in (recovery.in_water_s, mission.start_s) if time_s]
        start_s = max([*starts_s, *in_air_s[in_air_s < self.first_s], signs_s.min()]) if starts_s else self.first_s
        ends_s = [time_s for time_s in (recovery.out_of_water_s, mission.end_s) if time_s] or [last_sign_s]
        ended_s = self.events["time_s"][self.events["kind"] == "mission-ended"]
        end_s = min([*ends_s, *in_air_s[in_air_s > self.last_s], *ended_s[ended_s > self.last_s]])
        return max(min(start_s, self.first_s), self.first_s - _FARTHEST_S), last_sign_s, max(end_s, self.last_s)

    def _find_gaps(self, start_s: float) -> list[Gap]:
        frames = self._frames
        usable = frames[frames["usable"]]
        times_s = np.array([start_s, *usable["time_s"].tolist(), self.end_s])
        weights_s = np.concatenate([frames["weight_s"][:1], usable["weight_s"], frames["weight_s"][-1:]])
        usual_s = np.maximum(weights_s[:-1], weights_s[1:])
        places = np.flatnonzero(np.diff(times_s) > np.maximum(GAP_INTERVALS * usual_s, 60))
        return [self._explained(times_s[place], times_s[place + 1], usual_s[place]) for place in places]

    def _explained(self, start_s: float, end_s: float, interval_s: float) -> Gap:
        config = self._config_at(start_s)
        if config.shooting.windows:
            # The windows are kept by the instrument's own clock.
            events = self.events
            fast_s = np.interp(start_s, events["time_s"], events["shown_s"] - events["time_s"]) if len(events) else 0
            schedule = Schedule(interval_s, windows_s=windows_s(config.shooting.windows))
            if schedule.count_slots(start_s + fast_s + interval_s / 2, end_s + fast_s) <= GAP_INTERVALS:
                return Gap(start_s, end_s, "Outside the daily windows", True)

        spells = self._spells
        covered_s = np.minimum(spells["end_s"].to_numpy(), end_s) - np.maximum(spells["time_s"].to_numpy(), start_s)
        kinds, details = spells["kind"].to_numpy()[covered_s > 0], spells["detail"].to_numpy()[covered_s > 0]
        planned = _ORDERS | _OUT_OF_RANGE
        orders = [planned[kind] for kind in kinds if kind in planned]
        unplanned_s = end_s - start_s - covered_s[covered_s > 0][[kind in planned for kind in kinds]].sum()
        dangers = [_DANGERS[kind] for kind in kinds if kind in _DANGERS]
        if orders and not dangers and unplanned_s <= (GAP_INTERVALS + 1) * interval_s:
            return Gap(start_s, end_s, orders[0], True)

        faults = {_STOPPING_FAULTS[it]: why for it, why in zip(kinds, details, strict=True) if it in _STOPPING_FAULTS}
        causes = [*self._unusable_within(start_s, end_s), *dangers, *(f"{it}: {why}" for it, why in faults.items())]
        causes = causes or self._mishaps_within(start_s, end_s)
        if not causes and (config.shooting.depth or config.host):
            return Gap(start_s, end_s, "Waiting for a depth, or for the host", True)
        if not causes and end_s > self.last_s:
            causes = [f"The log ends on {when(self._last_entry_s())}, and gives no cause"]
        text = ". ".join(cause.rstrip(". :") for cause in dict.fromkeys([*causes, *orders]))
        return Gap(start_s, end_s, text or "There are no frames, and the log gives no cause", False)

    def _last_entry_s(self) -> float:
        return float(max([self.last_s, *self.events["time_s"][self.events["time_s"] <= self.end_s]]))

    def _unusable_within(self, start_s: float, end_s: float) -> list[str]:
        first, last = self._unusable["time_s"].searchsorted([start_s, end_s + 0.001])
        flags = Counter(self._unusable["flags"].iloc[first:last]) if last > first else Counter()
        return [f"{counted(frames, 'frame')} flagged {flag}" for flag, frames in flags.most_common()]

    def _mishaps_within(self, start_s: float, end_s: float) -> list[str]:
        first, last = self._mishaps["time_s"].searchsorted([start_s + 0.001, end_s + _LOGGED_WITHIN_S])
        if first == last:
            return []
        events = self._mishaps.iloc[first:last]
        named = [_MISHAPS[kind] for kind in events["kind"] if kind in _MISHAPS]
        return named or [f"Shots were missed: {events['detail'].iloc[0].rpartition(': ')[2]}"]
