"""All that the report, the figures and the methods paragraph say of one deployment."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from guard1.logbook.labels import OTHER
from guard1.mission.status import standing_problems
from guard1.records import TimeSource, Verdict
from guard1.shore.abundance import Abundance
from guard1.shore.deployment import Deployment
from guard1.shore.objects import random_objects
from guard1.shore.optics import LIGHTS
from guard1.shore.outages import Outages
from guard1.shore.pictures import shown_jpeg, sighting_of
from guard1.shore.report import health
from guard1.shore.report.ecology import Ecology
from guard1.shore.report.plot import Figure, data_uri
from guard1.shore.statistics.bands import Band
from guard1.shore.wording import place, when

_GALLERY = {Verdict.COUNTED: 27, Verdict.UNKNOWN: 18}
# Where most pictures are gone, the search for some that are left ends here.
_GALLERY_TRIES = 200
_LISTED_RUNS = 20
_RATE_NAMES = {"tpr": "true positive rate", "fpr": "false positive rate", "auc": "area under the ROC curve"}
# The settings that are moments in time.
_INSTANTS = ("start", "end", "in_water", "out_of_water", "shown", "actual")


class Contents:
    def __init__(self, deployment: Deployment, depth_bin_m: float) -> None:
        self.deployment = deployment
        self.name = deployment.metadata.deployment_id or deployment.folder.resolve().name
        self.outages = Outages(deployment)
        self.abundance = Abundance(deployment)
        self.ecology = Ecology(self.abundance, self.outages.span, depth_bin_m)

    @cached_property
    def figures(self) -> dict[str, Figure]:
        instrument = [
            health.frame_quality(self.deployment, self.outages.span),
            *health.panels(self.deployment, self.outages),
        ]
        return self.ecology.figures() | {figure.name: figure for figure in instrument}

    def places(self) -> list[str]:
        """Where it began and ended, or nothing."""
        latitudes, longitudes = self.deployment.position(np.array([self.outages.first_s, self.outages.last_s]))
        return (
            list(dict.fromkeys(map(place, latitudes, longitudes))) if np.isfinite(latitudes + longitudes).all() else []
        )

    def depth(self) -> str:
        least_m, usual_m, most_m = self.deployment.frames["depth_m"].quantile([0, 0.5, 1]).clip(lower=0)
        if np.isnan(usual_m):
            return ""
        return f"{least_m:,.0f} to {most_m:,.0f} m" if self.deployment.is_profiling else f"{usual_m:,.0f} m"

    def has_volume_doubt(self) -> bool:
        """Whether the calibration states one, for every light in which there are usable frames."""
        frames, calibration = self.deployment.frames, self.deployment.calibration
        views = [getattr(calibration, LIGHTS[light]) for light in frames["light"][frames["usable"]].unique()]
        return bool(views) and all(view and (view.volume_sd_m3 if view.volume_m3 else view.far_sd_m) for view in views)

    def page(self) -> dict[str, Any]:
        deployment, frames, ecology = self.deployment, self.deployment.frames, self.ecology
        card = deployment.runs[-1].model_card if deployment.runs else {}
        return {
            "contents": self,
            "deployment": deployment,
            "metadata": deployment.metadata,
            "ecology": ecology,
            "outages": self.outages,
            "figures": self.figures,
            "review": self.abundance.review,
            "statuses": ecology.series["status"].value_counts().to_dict(),
            "unplotted": (~frames["dated"]).sum(),
            "date_only": (frames["time_source"] == TimeSource.DATE_ONLY).sum(),
            "file_times": (frames["time_source"] == TimeSource.FILE_TIME).sum(),
            "galleries": {verdict: _gallery(deployment, verdict) for verdict in _GALLERY},
            "lights": list(self._lights()),
            "lamp": health.lamp_failure(deployment, self.outages),
            "flags": health.flag_totals(deployment),
            "problems": standing_problems(deployment.folder, deployment.logs),
            "gaps": health.gap_tables(self.outages),
            "events": health.listed_events(self.outages),
            "model": card,
            "rates": {
                _RATE_NAMES.get(name, name.replace("_", " ")): rate for name, rate in card.get("rates", {}).items()
            },
            "runs": deployment.runs[-_LISTED_RUNS:],
            "settings": list(_flattened(deployment.runs[-1].config if deployment.runs else {})),
            "added": list(_flattened(msgspec.to_builtins(deployment.recovery))),
        }

    def _lights(self) -> Iterator[dict[str, Any]]:
        """The calibration and the review of each light in which there are usable frames."""
        frames, review = self.deployment.frames, self.abundance.review
        light_of = frames["light"].to_numpy()
        for light, lit in frames.loc[frames["usable"], ["light", "volume_m3", "static"]].groupby("light"):
            sample = review.sample[light_of[review.sample["row"]] == light]
            counted, animal = sample["band"] == Band.COUNTED, sample["label"] != OTHER
            unseen = review.unseen["animals"][light_of[review.unseen["row"].to_numpy(int)] == light]
            yield {
                "name": LIGHTS[light].replace("_", " ").capitalize(),
                "frames": len(lit),
                "volume_m3": lit["volume_m3"].mean(),
                "counted": ((counted & animal).sum(), counted.sum()),
                "not_counted": ((~counted & animal).sum(), (~counted).sum()),
                "searched": ((unseen > 0).sum(), (light_of[review.searched] == light).sum()),
                "static": lit["static"].sum(),
                "corrected": light in review.lights,
            }


def _gallery(deployment: Deployment, verdict: Verdict) -> list[tuple[str, Any]]:
    """A random few, so that the mistakes show too, with the highest score first."""
    shown = []
    for found in random_objects(deployment, verdict, _GALLERY_TRIES).itertuples():
        if jpeg := shown_jpeg(sighting_of(deployment, found.row, found.number)):
            shown.append((data_uri(jpeg, "jpeg"), found))
        if len(shown) == _GALLERY[verdict]:
            break
    return sorted(shown, key=lambda pair: -pair[1].score)


def _flattened(settings: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if isinstance(value, list | tuple):
            value = dict(enumerate(value, 1))
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        elif isinstance(value, float) and str(key).removesuffix("_s") in _INSTANTS:
            yield f"{prefix}{key.removesuffix('_s')}", f"{when(value)} UTC"
        elif value is not None:
            yield f"{prefix}{key}", value
