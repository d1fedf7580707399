"""Logs without images, from a statistical sea whose true abundance is known. The shore benchmarks and tests use it."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit, logit

from guard1.config.schema import Config
from guard1.config.site import Calibration, Metadata, View
from guard1.logbook.labels import LABELS_NAME, OTHER, AnimalName, Label, Search, append_labels
from guard1.logbook.rows import update_log_row
from guard1.logbook.totals import rebuild_totals
from guard1.logbook.writer import Logbook
from guard1.records import FEATURE_NAMES, Box, Verdict
from guard1.shore.deployment import open_deployment
from guard1.shore.statistics.sampling import Lottery
from tests.shore.simulated_taxa import Community, Population

START_S = 1_798_761_600.0  # 2027-01-01
DAY_M3, LAMP_M3 = 1.0, 0.5
METADATA = Metadata(
    deployment_id="simulated",
    title="A simulated mooring",
    summary="Counts from a statistical model of the sea. These are not observations.",
    institution="guard1 project",
    contact_name="guard1 project",
    contact_email="demo@example.org",
    license="CC0-1.0",
    latitude_deg=43.79,
    longitude_deg=9.16,
    depth_m=20,
)
CALIBRATION = Calibration(daylight=View(volume_m3=DAY_M3, mm_per_px=1.2), lamp=View(volume_m3=LAMP_M3, mm_per_px=0.9))


@dataclass(frozen=True)
class Sea:
    days: int = 20
    interval_s: int = 600
    per_m3: float = 0.4
    # Blooms last days, and are signal. Patches last about 20 minutes, and are noise. Both are in natural logs.
    bloom_sd: float = 0.8
    patch_sd: float = 0.6
    diel_swing: float = 0.3
    # The mean number of frames in which one animal is seen.
    linger_frames: float = 2.0
    clutter_per_frame: float = 6.0
    # The rates of the GUARD1 paper. They change by these many logits: over the deployment, by lamp, and at random.
    true_positive_rate: float = 0.846
    false_positive_rate: float = 0.135
    fouling: float = 0.6
    lamp_shift: float = 0.4
    wander_sd: float = 0.15
    # In a turbid spell there is twice the clutter, and both rates are worse.
    turbid_share: float = 0.1
    lost_share: float = 0.02
    # Further animals, which the model never outlines: so many for each one that it does.
    unoutlined: float = 0.0
    # Without one, every animal is a jelly, and all objects are alike in size.
    community: Community | None = None


class Truth(NamedTuple):
    time_s: np.ndarray
    per_m3: np.ndarray
    # For each frame: its objects up to this number are animals.
    animals: np.ndarray
    unoutlined: np.ndarray
    # Of the animals in the log, in its order.
    names: np.ndarray
    population: Population | None


def _red_noise(rng, frames, memory_frames):
    keep = np.exp(-1 / memory_frames)
    return lfilter([np.sqrt(1 - keep**2)], [1, -keep], rng.standard_normal(frames), zi=[keep * rng.normal()])[0]


def _slow_noise(rng, frames, knot_frames):
    knots = np.arange(0, frames + knot_frames, knot_frames)
    return np.interp(np.arange(frames), knots, rng.standard_normal(len(knots))) * np.sqrt(1.5)


def write_log(folder: Path, sea: Sea, seed: int) -> Truth:
    rng = np.random.default_rng(seed)
    per_day = 86400 // sea.interval_s
    frames = sea.days * per_day
    time_s = START_S + sea.interval_s * np.arange(frames)
    phase = np.cos(2 * np.pi * time_s / 86400)
    lamp = phase > 0
    per_m3 = sea.per_m3 * np.exp(sea.bloom_sd * _slow_noise(rng, frames, 3 * per_day) - sea.bloom_sd**2 / 2)
    per_m3 *= 1 + sea.diel_swing * phase
    patches = np.exp(sea.patch_sd * _red_noise(rng, frames, 1200 / sea.interval_s) - sea.patch_sd**2 / 2)
    expected = per_m3 * patches * np.where(lamp, LAMP_M3, DAY_M3)
    arrivals = np.repeat(np.arange(frames), rng.poisson(expected / sea.linger_frames))
    departures = np.minimum(arrivals + rng.geometric(1 / sea.linger_frames, len(arrivals)), frames)
    animals = np.cumsum(np.bincount(arrivals, minlength=frames + 1) - np.bincount(departures, minlength=frames + 1))
    animals = animals[:frames]

    murk = _slow_noise(rng, frames, per_day // 2)
    turbid = murk > np.quantile(murk, 1 - sea.turbid_share)
    lost = rng.random(frames) < sea.lost_share
    clutter = rng.poisson(sea.clutter_per_frame * np.exp(0.2 * _slow_noise(rng, frames, per_day)) * (1 + turbid))
    worse = sea.fouling * np.linspace(-0.5, 0.5, frames) + sea.lamp_shift * (lamp - 0.5) + 0.4 * turbid
    wander = [sea.wander_sd * _slow_noise(rng, frames, 2 * per_day) for _ in range(2)]
    hit = expit(logit(sea.true_positive_rate) - worse + wander[0])
    false_alarm = expit(logit(sea.false_positive_rate) + worse + wander[1])

    objects = np.where(lost, 0, animals + clutter)
    frame = np.repeat(np.arange(frames), objects)
    number = np.arange(len(frame)) - np.repeat(np.cumsum(objects) - objects, objects) + 1
    is_animal = number <= animals[frame]
    chance = np.where(is_animal, hit[frame], false_alarm[frame])
    population, names = None, np.full(is_animal.sum(), "jelly")
    if community := sea.community:
        swings = np.array([_slow_noise(rng, frames, community.turnover_days * per_day) for _ in community.kinds])
        population = Population(community, swings, lamp, (DAY_M3, LAMP_M3), rng)
        names, *body_px, ease = population.sightings(arrivals, departures, lost)
        chance[is_animal] = expit(logit(chance[is_animal]) + ease)
    counted = rng.random(len(frame)) < chance
    score = np.where(counted, 0.5 + rng.beta(1 + is_animal, 1.5) / 2, rng.beta(np.where(is_animal, 1.5, 0.6), 3) / 2)
    counts = np.bincount(frame, counted, frames).astype(int)
    length_px = rng.lognormal(3.6, 0.4, len(frame)).astype(int) + 2
    width_px = length_px * 3 // 4
    if population:
        length_px, width_px = length_px * 0.7, width_px * 0.5
        length_px[is_animal], width_px[is_animal] = body_px

    with Logbook(folder, "instrument") as logbook, logbook.transaction():
        card = {"name": "simulated", "method": "simulated", "labels": ["jelly", "other"], "targets": ["jelly"]}
        config = Config(calibration=population.calibration() if population else CALIBRATION, metadata=METADATA)
        logbook.begin_run(START_S, config, "0" * 64, json.dumps(card).encode())
        update_log_row(logbook.log, generation=f"{seed:016x}")

        def insert(table, **columns):
            sql = f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
            arrays = np.broadcast_arrays(*columns.values())
            for start in range(0, len(arrays[0]), 100_000):
                rows = zip(*(array[start : start + 100_000].tolist() for array in arrays), strict=True)
                logbook.log.executemany(sql, rows)

        insert(
            "frames",
            time_s=time_s,
            time_source="clock",
            file="IMG_0001.JPG",
            sha256=np.array([hashlib.sha256(b"%d %d" % (seed, n)).hexdigest() for n in range(frames)], object),
            size_bytes=2_000_000,
            image="images/absent.jpg",
            lighting=np.where(lamp, "lamp", "daylight"),
            interval_s=sea.interval_s,
        )
        insert(
            "results",
            frame_id=np.arange(frames) + 1,
            run_id=1,
            count=np.where(lost, None, counts),
            unknowns=0,
            rejected=objects - counts,
            static=0,
            taxa=np.array([json.dumps({"jelly": n} if n else {}) for n in range(counts.max() + 1)], object)[counts],
            flags=np.where(lost, "truncated", np.where(turbid, "turbid", "")),
            width_px=1280,
            height_px=960,
            brightness_grey=np.where(lamp, 25, 90) + rng.normal(0, 3, frames),
            sharpness=np.linspace(9, 7, frames) - 2 * turbid + rng.normal(0, 0.3, frames),
            particles=clutter * 5,
        )
        insert(
            "rois",
            frame_id=frame + 1,
            number=number,
            label=np.array(["other", "jelly"], object)[counted.astype(int)],
            verdict=np.array(["rejected", "counted"], object)[counted.astype(int)],
            score=score,
            weight=1,
            left_px=80 * ((number - 1) % 16),
            top_px=80 * ((number - 1) // 16),
            width_px=np.ceil(length_px).astype(int),
            height_px=np.ceil(width_px).astype(int),
            body_length_px=np.where(counted, length_px, None),
            body_width_px=np.where(counted, width_px, None),
            **dict.fromkeys(FEATURE_NAMES, score),
        )
        insert("readings", time_s=time_s, name="battery_v", value=np.linspace(13, 11.6, frames))
        insert("readings", time_s=time_s, name="temperature_c", value=15 + _slow_noise(rng, frames, 5 * per_day))
        insert("readings", time_s=time_s[lamp], name="lamp_on_s", value=1.5)
        insert("events", time_s=time_s[lost], kind="camera-fault", detail="The image was cut short.")
        rebuild_totals(logbook.log)
    return Truth(
        time_s,
        per_m3 * (1 + sea.unoutlined),
        np.where(lost, 0, animals),
        rng.poisson(expected * sea.unoutlined),
        names,
        population,
    )


def review(folder: Path, truth: Truth, objects: int) -> None:
    """Label the first objects that `guard1 review` would offer, without a mistake, and search 40 frames or more."""
    if not objects:
        return
    entries = [AnimalName(label=str(name), gelatinous=True) for name in np.unique(truth.names) if name != "jelly"]
    before = truth.animals.cumsum() - truth.animals

    def label(scene, box, name, how="alone"):
        entries.append(Label(sha256=scene.sha256, box=box, label=name, how=how, time_s=START_S))

    def name_of(scene, found):
        is_animal = found.number <= truth.animals[scene.row]
        return str(truth.names[before[scene.row] + found.number - 1]) if is_animal else OTHER

    with open_deployment(folder) as deployment:
        lottery = Lottery(deployment)
        for pick in lottery.random_objects(objects):
            scene = deployment.scene(pick.row)
            found = scene.objects[pick.number - 1]
            label(scene, found.box, name_of(scene, found))
            entries.append(scene.sampled(pick.number - 1))
        for scene in map(deployment.scene, lottery.random_frames()[: max(objects // 5, 40)]):
            for found in scene.objects:
                if found.verdict == Verdict.COUNTED or name_of(scene, found) != OTHER:
                    label(scene, found.box, name_of(scene, found))
            for number in range(truth.unoutlined[scene.row]):
                label(scene, Box(10 * number, 950, 8, 8), "jelly", "drawn")
            entries.append(Search(sha256=scene.sha256, outcome="searched", time_s=START_S))
    append_labels(folder / LABELS_NAME, entries)
