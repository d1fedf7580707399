"""Trains the two networks of the shipped cascade. `polish` and `build` then make the model files from them.

    python -m scripts.models.network DATA/train FOLDER [--scenes N] [--epochs N]

The defaults take about eight minutes and 12 GB on 16 cores with a GPU, and some hours without one.
"""

import argparse
from pathlib import Path

import numpy as np
import torch

from guard1.config.vision import OPEN_WATER
from guard1.training.convnet import Architecture, ConvNet, frozen
from guard1.training.convnet_fit import Schedule, best_device, fit_network
from guard1.vision.crops import halved, normalised
from scripts.models.examples import JELLY, Examples, make_examples
from scripts.models.material import load_material

SEED = 1
ARCHITECTURE = Architecture(crop_px=48, widths=(16, 24, 32, 48, 64, 96, 96), strides=(2, 2, 1, 2, 1, 2, 1))
GLANCE = Architecture(crop_px=24, widths=(16, 16, 32, 32, 32), strides=(2, 2, 1, 2, 1))
SCHEDULE = Schedule(
    batch_size=4096,
    learning_rate=1e-2,
    orthogonal_rate=0.015,
    resampled_share=0.5,
    weight_decay=0.03,
    label_smoothing=0,
    balance=0,
    shift=0.04,
    zoom=1.1,
    seed=SEED,
)


def beliefs(net: ConvNet, crops: np.ndarray) -> np.ndarray:
    net.to(best_device())
    with torch.no_grad():
        batches = (batch.to(best_device())[:, None].float() for batch in torch.as_tensor(crops).split(4096))
        return torch.cat([net(normalised(batch)).softmax(1)[:, JELLY] for batch in batches]).cpu().numpy()


def mining_weights(examples: Examples, rough: np.ndarray) -> np.ndarray:
    """Hard negatives are drawn often, real ones most. A jelly that looks like none would teach that any blob is one."""
    negatives = np.minimum(0.06 + 8 * rough, 1.5) * (1 + examples.real * 3 * rough**0.5)
    return np.where(examples.labels == JELLY, np.clip(rough * 5, 0.05, 1), negatives)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--scenes", type=int, default=72_000)
    parser.add_argument("--epochs", type=int, default=54)
    options = parser.parse_args()

    material = load_material(options.train, held_out=False)
    examples = make_examples(material, OPEN_WATER, ARCHITECTURE.crop_px, options.scenes, SEED)
    crops, labels = examples.crops, examples.labels
    print(f"{len(labels)} regions, {labels.mean():.1%} of them jellies")
    net = ConvNet(ARCHITECTURE, classes=2, seed=SEED)
    fit_network(net, crops, labels, SCHEDULE._replace(epochs=max(1, options.epochs // 8)))

    weights = mining_weights(examples, beliefs(net, crops))
    fit_network(net, crops, labels, SCHEDULE._replace(epochs=options.epochs), weights)
    options.out.mkdir(parents=True, exist_ok=True)
    (options.out / "network.onnx").write_bytes(frozen(net).onnx)

    # The glance learns what the network would give a second thought, which is easier than the truth.
    worth_a_look = (beliefs(net, crops) > 0.15).astype(int)
    small = np.concatenate([halved(part) for part in np.array_split(crops, len(crops) // 500 + 1)])
    schedule = SCHEDULE._replace(epochs=max(1, options.epochs // 3), resampled_share=0.1, balance=0.5)
    glance = fit_network(ConvNet(GLANCE, classes=2, seed=SEED), small, worth_a_look, schedule)
    (options.out / "glance.onnx").write_bytes(frozen(glance).onnx)


if __name__ == "__main__":
    main()
