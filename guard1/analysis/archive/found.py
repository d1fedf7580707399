"""The stateless half of `process`: from the bytes of a found frame to its analysis."""

from typing import NamedTuple

from msgspec.structs import replace

from guard1.analysis.archive.loading import Loaded
from guard1.analysis.frame import Analysis, analyse_frame
from guard1.analysis.lighting import lit_by_its_pixels
from guard1.config.recognition import MaskedRegion
from guard1.recognition.model import Model
from guard1.records import Frame
from guard1.vision.header import BadImageError, read_header


class FileAnalyser(NamedTuple):
    """All that a worker needs to analyse found files."""

    model: Model
    masks: tuple[MaskedRegion, ...]

    def analyse(self, files: list[Loaded]) -> list[tuple[Frame, Analysis]]:
        return [self._analyse(file) for file in files]

    def _analyse(self, file: Loaded) -> tuple[Frame, Analysis]:
        if file.failure:
            return file.frame, Analysis.unjudged(file.failure)
        frame = lit_by_its_pixels(file.frame, file.content)
        try:
            header = replace(read_header(file.content), least_bits=file.least_bits)
            return frame, analyse_frame(self.model, self.masks, frame, file.content, header)
        except BadImageError as error:
            return frame, Analysis.unjudged(error.flag)
