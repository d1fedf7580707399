"""A deployment folder as the ecologist needs it: one table of frames, with what was added after recovery."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from pathlib import Path
from sqlite3 import Cursor
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from guard1.config.recognition import unmasked_share
from guard1.config.stored import stored_config
from guard1.errors import InputError
from guard1.logbook import queries, shore_queries
from guard1.logbook.label_set import LabelSet, read_labels
from guard1.logbook.reader import deployment_config
from guard1.logbook.rows import Row
from guard1.logbook.schema import Log
from guard1.logbook.shore_queries import PENDING, Query
from guard1.records import NOT_AT_SEA, UNSPACED_TIMES, iso_time
from guard1.shore.clock import Clock
from guard1.shore.found_sound import read_sound_generations
from guard1.shore.labelled_scene import Found, LabelledScene, Scene, Training
from guard1.shore.optics import LIGHT_OF, LIGHTS, optics
from guard1.shore.recovery import overlaid, read_recovery
from guard1.shore.run_labels import RunLabels
from guard1.shore.track import Track, read_track

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

_TEXT = ("time_source", "lighting", "taxa", "flags")
_CHUNK_ROWS = 50_000
_FRAMES_PER_LOG = 1 << 40
_MAX_INFERRED_WEIGHT = 60
# A depth range wider than this is a profile, not a mooring's tide and knock-down.
_PROFILE_M = 20


class Run(NamedTuple):
    time_s: float
    version: str
    config: dict[str, Any]
    model_sha256: str
    model_card: dict[str, Any]


class Deployment:
    """`frames` has a row for each frame taken in the water, in order of corrected time."""

    def __init__(self, folder: Path, logs: list[Log], recovery_file: Path | None, labels_file: Path | None) -> None:
        self.folder = folder
        self.recovery = recovery = read_recovery(folder, recovery_file)
        stored_labels = read_labels(folder, labels_file, logs)
        self.additions = [Path(path) for path in (recovery_file, labels_file, recovery.track, *recovery.ctd) if path]
        self.logs = logs
        self.generations: list[str] = [queries.generation(log) for log in logs]
        config = deployment_config(folder, logs)
        self.calibration = overlaid(config.calibration, recovery.calibration)
        self.metadata = overlaid(config.metadata, recovery.metadata)
        self.runs = [
            Run(
                run["time_s"],
                run["version"],
                _public(run["config"]),
                run["model_sha256"],
                json.loads(run["model_card"]),
            )
            for log in logs
            for run in queries.runs(log)
        ]
        recorded = self.query(shore_queries.frames)
        # What a damaged log had not yet analysed went on to the next one.
        if len(logs) > 1:
            recorded = recorded[(recorded["flags"] != PENDING) | (recorded["log"] == len(logs) - 1)]
        if recorded.empty:
            raise InputError(f"{folder} holds no frames yet.")
        self._clock = Clock(recovery.clock_checks, recorded)
        recorded = self._clock.with_times_judged(recorded)
        if not recorded["time_s"].is_monotonic_increasing:
            recorded = recorded.sort_values("time_s", kind="stable")
        self.track = read_track(Path(recovery.track), recovery.track_columns) if recovery.track else self._host_track()
        self.frames = self._described(self._in_water(recorded))
        self.frames_out_of_water = len(recorded) - len(self.frames)
        self._rows = pd.Index(_keys(self.frames["log"], self.frames["frame_id"]))
        self.training = _training(self.runs)
        self.labels = self._laid_over(stored_labels)
        if labels_file and not self.labels.scenes:
            _warn_of_foreign_labels(stored_labels, labels_file, folder)

    def query(self, select: Query, *arguments: object) -> pd.DataFrame:
        """The rows from every generation of the log. The column `log` says from which."""
        parts = [_table(select(log, *arguments)).assign(log=index) for index, log in enumerate(self.logs)]
        return pd.concat(parts, ignore_index=True) if len(parts) > 1 else parts[0]

    def timed(self, select: Query, *arguments: object) -> pd.DataFrame:
        """As `query`, with `time_s` corrected and in order."""
        table = self.query(select, *arguments)
        table["time_s"] = self._clock.actual_s(table["time_s"].to_numpy(float))
        return table.sort_values("time_s", kind="stable", ignore_index=True)

    def of_usable_frames(self, select: Query, *arguments: object) -> pd.DataFrame:
        """As `query`, for rows with a `frame_id`. The column `row` is that frame's row in `frames`."""
        table = self.query(select, *arguments)
        table["row"] = self.usable_rows(table["log"], table["frame_id"])
        return table[table["row"] >= 0].sort_values("row", kind="stable", ignore_index=True)

    def usable_rows(self, log: Any, frame_id: Any) -> Indices:
        """Rows of `frames`, with -1 for a frame that is unusable, or was not taken in the water."""
        rows = self._rows.get_indexer(_keys(log, frame_id))
        return np.where(self.frames["usable"].to_numpy()[rows], rows, -1)

    def usable_row(self, generation: str, frame_id: int) -> int | None:
        if generation not in self.generations:
            return None
        row = int(self.usable_rows([self.generations.index(generation)], [frame_id])[0])
        return row if row >= 0 else None

    def lookup(self, row: int, select: Query, *arguments: object) -> list[Row]:
        """A query about one frame, whose id is its first argument."""
        log, frame_id = self._place(row)
        return list(map(dict, select(self.logs[log], frame_id, *arguments)))

    def rows_showing(self, sha256: str) -> list[int]:
        """The usable frames with this content."""
        found = [(index, id_) for index, log in enumerate(self.logs) for id_ in queries.frame_ids(log, sha256)]
        return [row for row in self.usable_rows(*zip(*found, strict=True)).tolist() if row >= 0] if found else []

    def scene(self, row: int) -> Scene:
        index, frame_id = self._place(row)
        (frame,) = self.lookup(row, shore_queries.frame)
        objects = [
            Found(it["number"], queries.box_of(it), it["verdict"], it["score"], it["label"], it["weight"], it["crop"])
            for it in shore_queries.rois(self.logs[index], frame_id)
        ]
        return Scene(row, frame["sha256"], queries.model_of(self.logs[index], frame_id), objects)

    def frame_column(self, name: str) -> NDArray[np.object_]:
        """A column of the log's table of frames that is too bulky to keep in `frames`, in the same order."""
        table = self.query(shore_queries.frame_column, name).astype({name: object})
        return np.asarray(table[name].set_axis(_keys(table["log"], table["id"])).reindex(self._rows), object)

    def readings(self, name: str) -> pd.DataFrame:
        """The times and values of one quantity, while the instrument was in the water."""
        readings = self.timed(shore_queries.readings, name)
        return readings[self._is_in_water(readings["time_s"])]

    def uncalibrated(self) -> list[str]:
        """The keys that would give every usable frame a volume."""
        lights = self.frames["light"][self.frames["usable"] & self.frames["volume_m3"].isna()]
        return [f"calibration.{LIGHTS[light]}" for light in sorted(lights.unique())]

    @cached_property
    def taxa(self) -> list[str]:
        """The labels that were counted, or could have been."""
        counted = (label for taxa in self.frames["taxa"].cat.categories for label in json.loads(taxa))
        return sorted({*counted, *(label for run in self.runs for label in run.model_card.get("targets", ()))})

    def models(self) -> str:
        """The name and the hash of each model that counted."""
        named = (f"{run.model_card.get('name', 'model')} (sha256 {run.model_sha256[:12]})" for run in self.runs)
        return ", ".join(dict.fromkeys(named))

    def unexplained_names(self) -> list[str]:
        """Those that the reviewer added without saying whether they are gelatinous, as labels of format 1 could not."""
        return sorted(self.labels.animals() - {*self.taxa, *self.labels.gelatinous})

    def counts(self, taxon: str | None) -> Floats:
        """Each frame's count of one taxon, or of all. It is 0 in unusable frames, which callers must leave out."""
        if taxon is None:
            return np.asarray(self.frames["count"].fillna(0), float)
        taxa = self.frames["taxa"].cat
        numbers = np.array([json.loads(text).get(taxon, 0) for text in taxa.categories], float)
        return np.where(self.frames["usable"], numbers[taxa.codes], 0)

    @cached_property
    def is_profiling(self) -> bool:
        depth_m = self.frames["depth_m"]
        return bool(depth_m.quantile(0.98) - depth_m.quantile(0.02) > _PROFILE_M)

    def position(self, time_s: Floats) -> tuple[Floats, Floats]:
        """Latitudes and longitudes, which are NaN where neither a track nor the metadata gives them."""
        if self.track:
            return self.track.at(time_s)
        fixed = np.array([self.metadata.latitude_deg, self.metadata.longitude_deg], float)
        return np.full(len(time_s), fixed[0]), np.full(len(time_s), fixed[1])

    def _place(self, row: int) -> tuple[int, int]:
        """The index of a frame's log, and its id there."""
        return divmod(int(self._rows[row]), _FRAMES_PER_LOG)

    def _laid_over(self, labels: LabelSet) -> RunLabels:
        scenes = {}
        for row in (row for sha256 in labels.pictures() for row in self.rows_showing(sha256)):
            log, frame_id = self._place(row)
            scenes[self.generations[log], frame_id] = LabelledScene(self.scene(row), labels, self.training)
        return RunLabels(labels, scenes)

    def _host_track(self) -> Track | None:
        """The fixes that a float or a glider gave, unless a position was added after recovery."""
        latitudes, longitudes = (self.timed(shore_queries.readings, name) for name in ("latitude_deg", "longitude_deg"))
        if latitudes.empty or longitudes.empty or self.recovery.metadata.latitude_deg is not None:
            return None
        fixes = pd.merge_asof(latitudes, longitudes, on="time_s", direction="nearest")
        return Track(*fixes[["time_s", "value_x", "value_y"]].to_numpy(float).T)

    def _is_in_water(self, time_s: pd.Series) -> pd.Series:
        return time_s.between(self.recovery.in_water_s or -np.inf, self.recovery.out_of_water_s or np.inf)

    def _in_water(self, frames: pd.DataFrame) -> pd.DataFrame:
        time_s = frames["time_s"]
        span = f"The frames run from {iso_time(time_s.iloc[0])} to {iso_time(time_s.iloc[-1])}."
        wet = self._is_in_water(time_s)
        if not wet.any():
            raise InputError(f"No frame lies between in_water and out_of_water. {span} Correct them in recovery.yaml.")
        left_out = NOT_AT_SEA.difference(self.recovery.include)
        wet &= ~frames["flags"].isin([text for text in frames["flags"].unique() if left_out.intersection(text.split())])
        if not wet.any():
            raise InputError(
                "Every frame was taken in air, or before the deployment. "
                "To use them all the same, write include: [in-air, earlier] in recovery.yaml."
            )
        given = self.track if self.recovery.track else None
        if given and not (
            time_s.iloc[0] - 30 * 86400 < given.time_s[-1] and given.time_s[0] < time_s.iloc[-1] + 30 * 86400
        ):
            raise InputError(f"{self.recovery.track} has no fix within a month of the deployment. {span}")
        if not frames["dated"][wet].any():
            raise InputError(f"No frame with a usable time lies between in_water and out_of_water. {span}")
        return (frames if wet.all() else frames[wet]).reset_index(drop=True)

    def _described(self, frames: pd.DataFrame) -> pd.DataFrame:
        numbers = frames.columns.difference([*_TEXT, "log", "frame_id", "has_image", "time_trusted", "dated"])
        frames = frames.astype(dict.fromkeys(_TEXT, "category") | dict.fromkeys(numbers, float) | {"has_image": bool})
        # Those of the frames that were left out must not be listed.
        frames = frames.assign(**{name: frames[name].cat.remove_unused_categories() for name in ("taxa", "flags")})
        frames["usable"] = frames["count"].notna()
        frames["doubtful"] = frames["usable"] & (frames["flags"] != "")
        frames["light"] = (
            frames["lighting"].map({kind: LIGHTS.index(name) for kind, name in LIGHT_OF.items()}).astype(int)
        )
        frames["weight_s"] = _weights_s(frames)
        if self.metadata.depth_m is not None and frames["depth_m"].isna().all():
            frames["depth_m"] = self.metadata.depth_m
        measures = np.full((len(frames), 2), np.nan)
        # A row that was restored from counts.csv has no size.
        views = frames[["light", "width_px", "height_px"]].ffill().bfill()
        for (light, *size_px), rows in views.groupby(list(views), dropna=False).indices.items():
            measures[rows] = optics(self.calibration, LIGHTS[int(light)], *size_px)
        frames[["volume_m3", "mm_per_px"]] = measures
        frames["volume_m3"] *= self._unmasked_shares(frames)
        return frames

    def _unmasked_shares(self, frames: pd.DataFrame) -> pd.Series:
        """By the masks that were in force when each frame was counted. Nothing is seen in the water behind them."""
        shares = pd.Series(np.nan, frames.index)
        for index, log in enumerate(self.logs):
            for run in queries.runs(log):
                counted = (frames["log"] == index) & (frames["run_id"] == run["id"])
                shares[counted] = unmasked_share(stored_config(run["config"]).recognition.masks)
        # A damaged log may have lost its runs.
        return shares.ffill().bfill().fillna(1)


def _table(cursor: Cursor) -> pd.DataFrame:
    """Rows go straight into arrays, in half the time and memory that pandas would take. An empty number is NaN."""
    cursor.row_factory = None
    kinds = [(name, shore_queries.COLUMN_KINDS.get(name, float)) for name, *_ in cursor.description]
    parts: list[dict[str, Any]] = []
    while not parts or len(parts[-1][kinds[0][0]]) == _CHUNK_ROWS:
        rows = np.fromiter(islice(cursor, _CHUNK_ROWS), kinds)
        parts.append({name: rows[name].copy() for name, _ in kinds})
    columns = {
        name: pd.Series(np.concatenate([part.pop(name) for part in parts]), dtype="category" if name in _TEXT else kind)
        for name, kind in kinds
    }
    return pd.DataFrame(columns, copy=False)


def _training(runs: list[Run]) -> Training:
    cards = [(run.time_s, run.model_card) for run in runs]
    unlisted_s = [
        time_s
        for time_s, card in cards
        if "trained_on" not in card and any("(reviewed deployment)" in source for source in card.get("sources", ()))
    ]
    ids = frozenset(id_ for _, card in cards for id_ in card.get("trained_on", ()))
    return Training(ids, min(unlisted_s, default=-np.inf))


def _warn_of_foreign_labels(labels: LabelSet, path: Path, folder: Path) -> None:
    """One file may serve several deployments, so this is no error."""
    if labels.pictures():
        print(f"No label in {path} is of a usable frame of {folder}.", file=sys.stderr)
    elif labels.old:
        mend = "Open the folder that they were made in once, with guard1 review and this --labels."
        print(f"The labels in {path} are from an earlier release, and of another run. {mend}", file=sys.stderr)


def _public(config_json: str) -> dict[str, Any]:
    """A run's settings, without those that tell how to reach the owner's server or telephone."""
    config: dict[str, Any] = json.loads(config_json)
    for key in ("url", "number", "apn"):
        (config.get("modem") or {}).pop(key, None)
    return config


def _keys(log: Any, frame_id: Any) -> NDArray[np.int64]:
    return np.asarray(log, np.int64) * _FRAMES_PER_LOG + np.asarray(frame_id, np.int64)


def _weights_s(frames: pd.DataFrame) -> Floats:
    """The time that each frame stands for: its logged interval, or else the usual spacing of the frames around it."""
    weight_s = frames["interval_s"].where(frames["interval_s"] > 0)
    # A file's own time is often that of a copy, and says nothing about the spacing.
    spaced = weight_s.isna() & ~frames["time_source"].isin(UNSPACED_TIMES)
    times_s, which, repeats = np.unique(frames["time_s"][spaced], return_inverse=True, return_counts=True)
    if len(times_s) > 1:
        # The median keeps a gap, or the pause between two bursts, from being credited to the frame before it.
        steps_s = pd.Series([*np.diff(times_s), np.nan]).rolling(5, center=True, min_periods=1)
        inferred_s = (steps_s.quantile(0.5, interpolation="lower").to_numpy() / repeats)[which]
        # A few stray frames, months apart, must not outweigh the series.
        weight_s[spaced] = inferred_s.clip(max=_MAX_INFERRED_WEIGHT * np.median(inferred_s))
    return np.asarray(weight_s.fillna(weight_s.median() if weight_s.notna().any() else 1.0), float)


@contextmanager
def open_deployment(
    folder: Path | str, *, recovery: Path | str | None = None, labels: Path | str | None = None
) -> Iterator[Deployment]:
    """Read a deployment folder, without changing it. By default its own recovery.yaml and labels.jsonl apply."""
    folder = Path(folder)
    with read_sound_generations(folder) as logs:
        yield Deployment(folder, logs, Path(recovery) if recovery else None, Path(labels) if labels else None)
