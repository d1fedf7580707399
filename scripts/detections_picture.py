"""Make docs/images/detections.jpg: photographs side by side, with a box round each animal that is counted.

python scripts/detections_picture.py PHOTOGRAPH...
"""

import sys
import tempfile
from pathlib import Path

import cv2

from guard1.analysis.process import process
from guard1.logbook.reader import read_generations

PICTURE = Path(__file__).resolve().parents[1] / "docs/images/detections.jpg"
HEIGHT_PX = 480
COUNTED = "SELECT left_px, top_px, width_px, height_px FROM rois WHERE verdict = 'counted'"


def boxed(photograph):
    picture = cv2.imread(photograph)
    with tempfile.TemporaryDirectory() as out:
        process(photograph, out)
        with read_generations(Path(out)) as (log,):
            for box in log.execute(COUNTED):
                cv2.rectangle(picture, tuple(box), (80, 230, 80), 2)
    width_px = picture.shape[1] * HEIGHT_PX // picture.shape[0]
    return cv2.resize(picture, (width_px, HEIGHT_PX), interpolation=cv2.INTER_AREA)


if __name__ == "__main__":
    cv2.imwrite(str(PICTURE), cv2.hconcat([boxed(path) for path in sys.argv[1:]]), [cv2.IMWRITE_JPEG_QUALITY, 88])
