"""The choices that `train`, `evaluate`, `compare` and `augment` offer. Importing them costs nothing."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from guard1.config.vision import Polarity

Segmentation = Literal["specimen", "open-water", "paper"]
Pool = Literal["boosted", "paper"]


class Method(NamedTuple):
    # The module whose `fit(task)` returns a Model. It is imported only when it is used.
    module: str
    extra: str
    # A network can tell many classes apart, and can be trained further.
    network: bool = False
    # A detector finds the animals as well, and its `fit` also takes the method's name.
    detector: bool = False


METHODS = {
    "gp": Method("guard1.training.methods.gp", "train"),
    "elastic-net": Method("guard1.training.methods.elastic_net", "train"),
    "svm": Method("guard1.training.methods.svm", "train"),
    "network": Method("guard1.training.methods.network", "deep", network=True),
    "cascade": Method("guard1.training.methods.cascade", "deep", network=True),
    **dict.fromkeys(
        ("yolov3-dense", "yolov3", "yolov3-tiny"), Method("guard1.training.detector.method", "deep", detector=True)
    ),
}


class Options(NamedTuple):
    """None leaves a choice to the data."""

    positive: Sequence[str] = ()
    ignore: Sequence[str] = ()
    # A deployment's labels, if they are not in its folder.
    labels: Path | None = None
    polarity: Polarity | None = None
    segmentation: Segmentation | None = None
    group_by: str | None = None
    seed: int = 0
    jobs: int | None = None
    # For networks. `start` is a model to train further.
    epochs: int | None = None
    start: Path | str | None = None
    # For detectors: the share of the paper's channels, the side of a scene in pixels, and where to save progress.
    width: float | None = None
    size: int | None = None
    checkpoint: Path | None = None
    # For genetic programming.
    pool: Pool = "boosted"
    members: int | None = None
    generations: int | None = None


DEFAULTS = Options()
