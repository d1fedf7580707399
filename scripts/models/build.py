"""Makes the default model, given the networks from `scripts.models.networks`.

    python -m scripts.models.build DATA/train FOLDER

The formulas and every threshold are fitted on fresh scenes of the training material. The error rates come from scenes
of animals and water that were kept out of training.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import torch
from msgspec.structs import replace
from sklearn.linear_model import LogisticRegression

from guard1.config.vision import ANY_LIGHT
from guard1.recognition.card import Card
from guard1.recognition.colour_cascade import ColourCascade
from guard1.recognition.examiner import ONE
from guard1.recognition.files import SHIPPED, save_model
from guard1.recognition.lookout import Lookout
from guard1.recognition.model import Model
from guard1.recognition.second_opinion import OUTPUT, WINDOW_PX
from guard1.recognition.sightings import TERMINALS, Sightings, sight
from guard1.records import Verdict
from guard1.training.gp.ensemble import SHORT_RUN, fit_ensemble
from guard1.training.scaling import fit_scaling
from guard1.vision.candidates import find_candidates
from scripts.models.backbone import ImageNet, pretrained_weights
from scripts.models.examples import on_all_cores, view_of_scene
from scripts.models.freezing import compact_onnx
from scripts.models.material import SOURCES, Material, load_material
from scripts.models.networks import ROUNDS, round_folder
from scripts.models.scenes import Studio
from scripts.models.truth import UNCLEAR, Jellies, body_labels, jellies_in

SEED = 2
SCENES, HELD_OUT_SCENES = 1500, 400
MEMBERS = 151
# What a false count costs against a miss.
FALSE_COST = 0.7
# A photograph is worth this many drawn scenes.
REAL_WORTH = 3
GLANCE_FLOOR, BODY_FLOOR = -1.5, -0.75
_ROWS = 60_000
_MIXED_SHARE = 0.15
_POWERS = dict.fromkeys(("length_px", "regions", "detail_grey", "clutter"), 0)
_POWERS |= dict.fromkeys(("swarm", "contrast_grey", "redness_grey"), 0.5)
_SCENES_AT_ONCE = 50

CARD = Card(
    name="cascade",
    method="cascade",
    labels=("other", "jelly"),
    targets=("jelly",),
    vision=ANY_LIGHT,
    sources=SOURCES,
    notes="Counts medusae, ctenophores, siphonophores and pelagic tunicates: bright, dark or coloured, in colour or in "
    "grey. It was trained on composite scenes, and has not been tried at sea. See docs/model-card.md.",
)


def lookout_in(folder: Path) -> Lookout:
    # Torch's threads would not survive the fork that makes the scenes.
    torch.set_num_threads(1)
    glance, examiner = ((folder / f"{name}.onnx").read_bytes() for name in ("glance", "examiner"))
    imagenet = compact_onnx(ImageNet(pretrained_weights()), WINDOW_PX, [OUTPUT])
    return Lookout(
        glance=glance, examiner=examiner, imagenet=imagenet, glance_floor=GLANCE_FLOOR, body_floor=BODY_FLOOR
    )


def weighted_rows(sightings: Sightings, jellies: Jellies, real: bool) -> np.ndarray:
    labels = body_labels(sightings.bodies, jellies)
    # A few drawn swarms would otherwise outweigh all the lone animals.
    weights = np.full(len(labels), REAL_WORTH if real else 1 / np.sqrt(max(len(jellies.bodies), 1)))
    return np.column_stack([sightings.terminals, weights, labels])[labels != UNCLEAR]


def labelled_sightings(lookout: Lookout, material: Material, number: int) -> np.ndarray:
    """A row for each sighting in some scenes: its terminals, its weight and its label."""
    studio, rows = Studio(material, [SEED, number]), []
    for _ in range(_SCENES_AT_ONCE):
        view = view_of_scene(scene := studio.scene())
        sightings = sight(lookout, view.pyramid, find_candidates(view.pyramid, ANY_LIGHT).boxes)
        rows.append(weighted_rows(sightings, jellies_in(scene, view), scene.real))
    return np.vstack(rows)


def with_verdict(lookout: Lookout, rows: np.ndarray) -> Model:
    """Evolution would chase each animal that cannot be told from its look-alikes, so it is given smoothed labels."""
    rng = np.random.default_rng(SEED)
    rows = rng.choice(rows, _ROWS, p=rows[:, -2] / rows[:, -2].sum())
    terminals, is_jelly = rows[:, :-2], rows[:, -1] == ONE
    powers = np.array([_POWERS.get(name, 1) for name in TERMINALS], float)
    scaled, opinion = fit_scaling(terminals, powers).apply, TERMINALS.index("second_opinion")
    # ImageNet denies many drawn jellies and few real ones, so the scenes cannot weigh its opinion. It is simply added.
    smooth = LogisticRegression(class_weight={False: FALSE_COST, True: 1})
    smooth.fit(np.delete(scaled(terminals), opinion, axis=1), is_jelly)
    # Real pictures bring mixtures that the scenes lack.
    mixed = np.where(rng.random(terminals.shape) < _MIXED_SHARE, rng.permutation(terminals), terminals)
    labels = smooth.decision_function(np.delete(scaled(mixed), opinion, axis=1)) + mixed[:, opinion] > 0
    ensemble = fit_ensemble(
        mixed,
        labels,
        members=MEMBERS,
        miss_cost=labels.sum() / (~labels).sum(),
        seed=SEED,
        evolution=SHORT_RUN._replace(inputs=TERMINALS),
        rows_per_run=2000,
        powers=powers,
    )
    margins = 2 * ensemble.score(terminals)[:, None] - 1
    unanimous_belief = LogisticRegression(fit_intercept=False).fit(margins, is_jelly).coef_.item()
    return Model(card=CARD, scorer=ColourCascade(lookout=lookout, ensemble=ensemble, unanimous_belief=unanimous_belief))


def tally(model: Model, material: Material, number: int) -> np.ndarray:
    """In some scenes: the plain jellies, those of them that were counted, and the false counts."""
    studio, totals = Studio(material, [SEED + 1, number]), np.zeros(3)
    for _ in range(_SCENES_AT_ONCE):
        view = view_of_scene(scene := studio.scene())
        counted = [roi.box for roi in model.scorer.find(view, CARD, None).rois if roi.verdict is Verdict.COUNTED]
        jellies = jellies_in(scene, view)
        labels = body_labels(view.from_original(np.array(counted).reshape(-1, 4)), jellies)
        plain, hits = jellies.plain.sum(), (labels == ONE).sum()
        totals += plain, min(hits, plain), (labels != UNCLEAR).sum() - min(hits, plain)
    return totals


def with_rates(model: Model, held_out: Material) -> Model:
    parts = on_all_cores(partial(tally, model, held_out), list(range(HELD_OUT_SCENES // _SCENES_AT_ONCE)), "Measuring")
    plain, hits, false = sum(parts).tolist()
    rates = {"recall": round(hits / plain, 4), "precision": round(hits / (hits + false), 4)}
    print(rates)
    return replace(model, card=replace(model.card, rates=rates))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path)
    parser.add_argument("networks", type=Path)
    options = parser.parse_args()
    lookout = lookout_in(round_folder(options.networks, len(ROUNDS) - 1))
    work = partial(labelled_sightings, lookout, load_material(options.train, held_out=False))
    rows = np.vstack(list(on_all_cores(work, list(range(SCENES // _SCENES_AT_ONCE)), "Gathering evidence")))
    model = with_rates(with_verdict(lookout, rows), load_material(options.train, held_out=True))
    save_model(model, SHIPPED["cascade"])


if __name__ == "__main__":
    main()
