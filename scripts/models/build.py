"""Makes the two shipped models, given the networks from `scripts.models.network` and `polish`.

    python -m scripts.models.build DATA/train FOLDER

The formulas and every threshold are fitted on training scenes. The error rates come from other scenes, of animals
and water that were kept out of training. It takes about ten minutes of CPU.
"""

import argparse
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from guard1.config.vision import OPEN_WATER, VisionSettings
from guard1.recognition.files import SHIPPED, save_model
from guard1.recognition.model import Card, Model
from guard1.recognition.network import Cascade, Glance, Network
from guard1.recognition.scoring import score_regions
from guard1.training.gp.ensemble import fit_ensemble, fit_gate
from guard1.training.methods.network import THRIFTY
from guard1.training.task import best_threshold
from scripts.models.examples import JELLY, Examples, make_examples
from scripts.models.material import SOURCES, Material, load_material
from scripts.models.network import ARCHITECTURE

SEED = 2
SCENES, HELD_OUT_SCENES = 4000, 750
# The share of plain jellies that each early stage of the cascade must let through.
GATE_RECALL, GLANCE_RECALL = 0.999, 0.99
# Jellies are rarer at sea than in the scenes, so what is no jelly weighs more when the threshold is set.
OTHER_WEIGHT = 1.5
# With shape and texture alone, small regions cannot be told from snow, nor pieces from whole animals.
ENSEMBLE_VISION = VisionSettings(scales=(replace(OPEN_WATER.scales[1], closing_px=3, noise_sigmas=3, min_area_px=25),))
# What a false count costs against a miss. Near 1, so little is counted that the series says nothing.
ENSEMBLE_FALSE_COST = 0.7

NOTES = (
    "Counts medusae, ctenophores, siphonophores and pelagic tunicates that are brighter than the water, from about "
    "12 px long. It was trained on composite scenes, and has not been tried at sea. See docs/model-card.md."
)


def card(name: str, method: str, vision: VisionSettings, threshold: float = 0.5) -> Card:
    labels = {"labels": ("other", "jelly"), "targets": ("jelly",)}
    return Card(name=name, method=method, **labels, threshold=threshold, vision=vision, sources=SOURCES, notes=NOTES)


def cascade(examples: Examples, networks: Path) -> Model:
    network = Network(crop_px=ARCHITECTURE.crop_px, onnx=(networks / "polished.onnx").read_bytes(), **THRIFTY._asdict())
    beliefs = network.probabilities(examples.crops)[:, JELLY]
    is_jelly = examples.labels == JELLY
    threshold = round(best_threshold(beliefs, is_jelly, np.where(is_jelly, 1, OTHER_WEIGHT)), 2)

    # What the network would miss anyway is no loss to an earlier stage.
    plain = is_jelly & (beliefs > threshold)
    used = plain | ~is_jelly
    ensemble, gate = fit_gate(examples.features[used], plain[used], members=7, recall=GATE_RECALL, seed=SEED)
    glance = Glance(onnx=(networks / "glance.onnx").read_bytes(), dismiss_below=0)
    floor = float(np.quantile(glance.interest(examples.crops[plain]), 1 - GLANCE_RECALL))
    scorer = Cascade(ensemble=ensemble, gate=gate, network=network, glance=replace(glance, dismiss_below=floor))

    gated = ensemble.score(examples.features) >= gate
    looked_at = gated & (glance.interest(examples.crops) >= floor)
    print(f"Threshold {threshold}. Of other regions, {gated[~is_jelly].mean():.0%} pass the ensemble,", end=" ")
    print(f"and {looked_at[~is_jelly].mean():.0%} the glance too.")
    return Model(card=card("cascade", "cascade", OPEN_WATER, threshold), scorer=scorer)


def ensemble(examples: Examples) -> Model:
    is_jelly = examples.labels == JELLY
    miss_cost = is_jelly.sum() / (~is_jelly).sum() / ENSEMBLE_FALSE_COST
    scorer = fit_ensemble(examples.features, is_jelly, miss_cost=miss_cost, seed=SEED, rows_per_run=2000)
    return Model(card=card("ensemble", "gp", ENSEMBLE_VISION), scorer=scorer)


def with_rates(model: Model, held_out: Material) -> Model:
    examples = make_examples(held_out, model.card.vision, ARCHITECTURE.crop_px, HELD_OUT_SCENES, SEED + 1)
    counted = (
        score_regions(model, examples.features, lambda rows, _: examples.crops[rows]).target > model.card.threshold
    )
    is_jelly = examples.labels == JELLY
    found, false = float(counted[is_jelly].mean()), float(counted[~is_jelly].mean())
    rates = {"tpr": found, "fpr": false, "balanced_accuracy": (found + 1 - false) / 2}
    print(model.card.name, rates)
    return replace(model, card=replace(model.card, rates={name: round(rate, 4) for name, rate in rates.items()}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path)
    parser.add_argument("networks", type=Path)
    parser.add_argument("--only", choices=SHIPPED)
    options = parser.parse_args()
    material, held_out = (load_material(options.train, part) for part in (False, True))
    for name in [options.only] if options.only else SHIPPED:
        vision = OPEN_WATER if name == "cascade" else ENSEMBLE_VISION
        examples = make_examples(material, vision, ARCHITECTURE.crop_px, SCENES, SEED)
        model = cascade(examples, options.networks) if name == "cascade" else ensemble(examples)
        save_model(with_rates(model, held_out), SHIPPED[name])


if __name__ == "__main__":
    main()
