"""Whether the found images are like those from which the model learnt."""

from collections import Counter
from collections.abc import Sequence

from guard1.analysis.archive.clip_names import is_clip
from guard1.analysis.archive.survey import Surveyed
from guard1.config.vision import LONGEST_CROP_PX
from guard1.errors import ModelError
from guard1.recognition.detector import Detector
from guard1.recognition.model import Model

# How a model's card names the kinds of data that hold one object in each image.
_SPECIMEN_FORMS = ("(class folders): ", "(EcoTaxa export): ")
_SHORTEST_FRAME_PX, _FEWEST_ALIKE = 160, 3


def refuse_frames_for_crop_model(model: Model, files: Sequence[Surveyed]) -> None:
    """A model that has seen no open water finds anything from none to many times the animals that are there."""
    card = model.card
    has_only_specimens = all(any(form in source for form in _SPECIMEN_FORMS) for source in card.sources)
    # Crops are segmented at one scale, and whole photographs that were sorted into classes at several.
    learnt_from_crops = card.sources and has_only_specimens and len(card.vision.scales) == 1
    # A detector learns from its crops laid into water.
    if learnt_from_crops and not isinstance(model.scorer, Detector):
        sizes = Counter((file.header.width_px, file.header.height_px) for file in files)
        frames = [file for file in files if _is_frame(file, sizes)]
        if len(frames) > len(files) / 2:
            raise ModelError(
                f"The model '{card.name}' was trained on crops alone. It has never seen open water, so its counts in "
                f"whole frames, such as {frames[0].source.file}, could be many times too high or too low.\n"
                "Count them with the shipped model, label some in guard1 review, and train on that folder."
            )


def _is_frame(file: Surveyed, sizes: Counter[tuple[int, int]]) -> bool:
    """A small camera's frames are all of one oblong size. Crops differ in size, or were all made square."""
    size = file.header.width_px, file.header.height_px
    is_small_frame = max(size) >= _SHORTEST_FRAME_PX and size[0] != size[1] and sizes[size] >= _FEWEST_ALIKE
    return is_clip(file.source.file) or max(size) > LONGEST_CROP_PX or is_small_frame
