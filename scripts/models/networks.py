"""Trains the two networks of the default model. `build` then makes the model file from them.

    python -m scripts.models.networks DATA/train FOLDER

Each round makes new scenes, keeps what the last round's networks would mistake, and trains the networks further.
Whatever is finished in FOLDER is not made again, so an interrupted run goes on.
"""

import argparse
import multiprocessing
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import torch

from guard1.recognition.examiner import CROP_PX, OUTPUTS
from guard1.recognition.lookout import GLANCE_PX
from guard1.training.convnet import Architecture, ConvNet, frozen
from guard1.training.convnet_fit import Regimen, fit_network
from scripts.models.backbone import Backbone, pretrained_weights
from scripts.models.examiner import Examiner
from scripts.models.examiner_fit import fit_examiner
from scripts.models.examples import Miners, make_shards, read_shards, shard_numbers
from scripts.models.freezing import compact_onnx
from scripts.models.material import load_material


class Round(NamedTuple):
    scenes: int
    epochs: dict[str, int]


ROUNDS = (
    Round(2500, {"glance": 6}),
    Round(15_000, {"examiner": 3, "glance": 5}),
    Round(16_000, {"examiner": 3, "glance": 4}),
    Round(36_000, {"examiner": 7, "glance": 5}),
)
GLANCE = Architecture(GLANCE_PX, widths=(16, 24, 32, 32, 48), strides=(2, 2, 2, 1, 2), channels=3)
# A fisheye crop can be flipped, but not turned by any angle.
REGIMEN = Regimen(orthogonal_rate=0.008, resampled_share=0, weight_decay=0.03, label_smoothing=0, balance=0)


def round_folder(folder: Path, number: int) -> Path:
    return folder / f"round-{number}"


def train(folder: Path, number: int, name: str) -> None:
    here, epochs = round_folder(folder, number), ROUNDS[number].epochs[name]
    shards, checkpoint = here / "scenes", here / f"{name}.checkpoint"
    net = _network(name, round_folder(folder, number - 1) / checkpoint.name)
    if name == "examiner":
        fit_examiner(net, shards, epochs, checkpoint)
        onnx = compact_onnx(_network(name, checkpoint), CROP_PX, OUTPUTS)
    else:
        crops, labels = read_shards(shards, shard_numbers(shards), "glances", "glance_labels")
        onnx = frozen(fit_network(net, crops, labels, REGIMEN._replace(epochs=epochs), checkpoint=checkpoint)).onnx
    (here / f"{name}.onnx").write_bytes(onnx)


def _network(name: str, checkpoint: Path) -> torch.nn.Module:
    net = Examiner(Backbone(pretrained_weights())) if name == "examiner" else ConvNet(GLANCE, classes=3)
    if checkpoint.exists():
        _, (weights, *_) = torch.load(checkpoint, "cpu")
        net.load_state_dict(weights)
    return net


def make_scenes(train_data: Path, folder: Path, number: int) -> None:
    earlier = round_folder(folder, number - 1)
    miners = Miners(**{path.stem: path.read_bytes() for path in earlier.glob("*.onnx")})
    shards = round_folder(folder, number) / "scenes"
    make_shards(load_material(train_data, held_out=False), shards, ROUNDS[number].scenes, number, miners)


def _in_a_fresh_process(work: Callable, *arguments) -> None:
    """Torch's threads would not survive the fork that makes the next scenes."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pool.submit(work, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("train", type=Path)
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    for number, plan in enumerate(ROUNDS):
        here = round_folder(options.folder, number)
        if missing := [name for name in plan.epochs if not (here / f"{name}.onnx").exists()]:
            _in_a_fresh_process(make_scenes, options.train, options.folder, number)
            for name in missing:
                _in_a_fresh_process(train, options.folder, number, name)


if __name__ == "__main__":
    main()
