"""Small deployment folders with real images, whose every row is known."""

import hashlib
import json

import cv2
import numpy as np

from guard1.config.schema import Config
from guard1.files import without_syncs
from guard1.logbook.labels import LABELS_NAME, FrameCheck, RoiLabel, append_labels
from guard1.logbook.rows import update_log_row
from guard1.logbook.writer import Logbook
from guard1.records import MEASURE_NAMES, Box, Flag, Frame, Lighting, Quality, Result, Roi, TimeSource, Verdict
from guard1.shore.abundance import Abundance
from guard1.shore.deployment import open_deployment
from guard1.vision.crops import crop_jpeg
from tests.shore.simulated_log import CALIBRATION, METADATA, START_S

GENERATION = "0123456789abcdef"
COMPLETE = Config(calibration=CALIBRATION, metadata=METADATA)


def shot(minutes, *counted, unknown=0, rejected=0, flags=(), **frame):
    """A frame that is so many minutes into the deployment, with the labels that were counted in it."""
    kinds = [(label, Verdict.COUNTED, 0.9) for label in counted]
    kinds += [("other", Verdict.UNKNOWN, 0.45)] * unknown + [("other", Verdict.REJECTED, 0.02)] * rejected
    return minutes, kinds, flags, frame


def box_of(number):
    return Box(4 + 30 * (number - 1), 10, 20, 16)


def write_folder(folder, shots, config=COMPLETE, targets=("jelly",), generation=GENERATION, shift_px=0, **card):
    """Another `shift_px` makes another model, whose boxes lie that much further to the right."""
    with without_syncs(), Logbook(folder, "instrument") as logbook, logbook.transaction():
        update_log_row(logbook.log, generation=generation)
        card = json.dumps({"name": "test", "targets": targets} | card).encode()
        run = logbook.begin_run(START_S, config, f"{0xAB + shift_px:x}" * 32, card)
        (folder / "images").mkdir(exist_ok=True)
        for index, (minutes, kinds, flags, given) in enumerate(shots):
            grey = np.full((120, 160), 20, np.uint8)
            rois = []
            for number, (label, verdict, score) in enumerate(kinds, 1):
                box = box_of(number)._replace(left=box_of(number).left + shift_px)
                cv2.circle(grey, (box.left + 10, box.top + 8), 7, 200 if verdict is Verdict.COUNTED else 80, -1)
                crop = None if verdict is Verdict.REJECTED else crop_jpeg(grey, box)
                measures = dict.fromkeys(MEASURE_NAMES, 1.0) | {"body_length_px": 20, "body_width_px": 15}
                rois.append(Roi(box=box, label=label, verdict=verdict, score=score, measures=measures, crop_jpeg=crop))
            content = cv2.imencode(".png", grey)[1].tobytes()
            (folder / f"images/{index}.png").write_bytes(content)
            usual = {
                "time_s": START_S + 60 * minutes,
                "time_source": TimeSource.CLOCK,
                "file": f"IMG_{index:04d}.PNG",
                "sha256": hashlib.sha256(b"%d" % index).hexdigest(),
                "size_bytes": len(content),
                "image": f"images/{index}.png",
                "lighting": Lighting.DAYLIGHT,
                "interval_s": 600,
            }
            frame = Frame(**usual | given)
            quality = Quality(brightness_grey=20 + index, saturated_share=0, noise_grey=1, sharpness=0.5, particles=3)
            result = Result(flags=flags, rois=tuple(rois), width_px=160, height_px=120, quality=quality)
            logbook.add_result(logbook.add_frame(frame), frame, run, result)
        logbook.add_reading(START_S, "battery_v", 12.6)
        logbook.add_reading(START_S + 600, "lamp_on_s", 3)
        logbook.add_event(START_S, "missed-slots", "3 <script>alert(1)</script>")
    return folder


def write_mooring(folder, config=COMPLETE):
    """Hour 0 has animals, 1 is empty, 2 has no frames, 3 only unusable ones, 4 only doubtful ones, 5 an unknown."""
    shots = [
        shot(0, "ctenophora", "ctenophora", "hydrozoa", rejected=1, file="=1+1\t<b>.JPG"),
        shot(10, "ctenophora", lighting=Lighting.LAMP),
        shot(60, rejected=2),
        shot(70),
        shot(180, flags=(Flag.TRUNCATED,)),
        shot(240, flags=(Flag.TURBID,)),
        shot(300, unknown=1),
    ]
    return write_folder(folder, shots, config, targets=("ctenophora", "hydrozoa"))


def label(folder, labels, sample="random"):
    """`labels` is keyed by frame and number."""
    entries = [
        RoiLabel(generation=GENERATION, frame_id=frame_id, number=number, sample=sample, label=name, time_s=0)
        for (frame_id, number), name in labels.items()
    ]
    append_labels(folder / LABELS_NAME, entries)


def search(folder, missed_by_frame):
    entries = [
        FrameCheck(generation=GENERATION, frame_id=id_, missed=missed, time_s=0)
        for id_, missed in missed_by_frame.items()
    ]
    append_labels(folder / LABELS_NAME, entries)


def table_of(folder, *arguments, **options):
    with open_deployment(folder) as deployment:
        return Abundance(deployment).table(*arguments, **options)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
