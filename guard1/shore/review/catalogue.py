"""What there is to review. It is read from the log once, and then needs only images."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

from guard1.logbook import shore_queries
from guard1.records import Box, iso_time
from guard1.shore.deployment import Deployment
from guard1.shore.labelled_scene import Scene
from guard1.shore.pictures import Photo, Sighting, photo_of
from guard1.shore.statistics.sampling import Lottery, Pick


class Picture(NamedTuple):
    scene: Scene
    photo: Photo
    size_px: tuple[int, int]
    caption: str


class Crop(NamedTuple):
    picture: Picture
    # Among the objects of the picture's scene.
    place: int
    pick: Pick
    sighting: Sighting


class Catalogue:
    """The queues of the three tabs, in order, without the things whose images are not there."""

    def __init__(self, deployment: Deployment, seed: int) -> None:
        self._folder = deployment.folder
        # By the hash of their content.
        self.pictures: dict[str, Picture] = {}
        # The images that the log names, and that are gone or cannot be read.
        self.missing: set[Path] = set()
        self._is_file = cache(Path.is_file)

        @cache
        def picture(row: int) -> Picture:
            described = _described(deployment, row)
            return self.pictures.setdefault(described.scene.sha256, described)

        def crops(picks: list[Pick]) -> list[Crop]:
            # A copy of a picture shares its labels, so only the first is offered.
            found = (self._crop(picture(pick.row), pick) for pick in picks if picture(pick.row).scene.row == pick.row)
            return [crop for crop in found if self._has_image(crop.picture) or self._is_there(crop.sighting.crop)]

        lottery = Lottery(deployment, seed)
        self.random, self.uncertain = crops(lottery.random_objects()), crops(lottery.uncertain_objects())
        frames = (picture(row) for row in lottery.random_frames() if picture(row).scene.row == row)
        self.frames = list(filter(self._has_image, frames))

    def sighting(self, picture: Picture, box: Box) -> Sighting:
        crop = next((found.crop for found in picture.scene.objects if found.box == box), None)
        return Sighting(picture.photo, box, self._folder / crop if crop else None)

    def drop(self, picture: Picture, box: Box | None = None) -> None:
        """Takes out a crop, or else a whole frame, whose image turned out to be unreadable."""
        self.missing.update(filter(None, [picture.photo.path]))
        self.frames = [frame for frame in self.frames if frame is not picture]
        self.random, self.uncertain = (
            [crop for crop in crops if crop.picture is not picture or crop.sighting.box != box]
            for crops in (self.random, self.uncertain)
        )

    def _crop(self, picture: Picture, pick: Pick) -> Crop:
        place, found = next(it for it in enumerate(picture.scene.objects) if it[1].number == pick.number)
        return Crop(picture, place, pick, self.sighting(picture, found.box))

    def _has_image(self, picture: Picture) -> bool:
        path = picture.photo.path
        if path and not self._is_there(path):
            self.missing.add(path)
        return self._is_there(path)

    def _is_there(self, path: Path | None) -> bool:
        return path is not None and self._is_file(path)


def _described(deployment: Deployment, row: int) -> Picture:
    (frame,) = deployment.lookup(row, shore_queries.frame)
    caption = f"{iso_time(deployment.frames['time_s'].iat[row])} · {frame['file']} · light: {frame['lighting']}"
    return Picture(deployment.scene(row), photo_of(deployment, row), (frame["width_px"], frame["height_px"]), caption)
