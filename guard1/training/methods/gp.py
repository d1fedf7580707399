"""`--method gp`: an ensemble of evolved formulas."""

import numpy as np
from joblib import Parallel, delayed
from tqdm import tqdm

from guard1.recognition.classifiers import Ensemble, Scaling
from guard1.recognition.formula import Formula
from guard1.recognition.model import Model
from guard1.training.examples import Examples
from guard1.training.gp.ensemble import SHORT_RUN, fit_ensemble, members_for
from guard1.training.gp.evolution import Evolution, evolve
from guard1.training.gp.pool import PAPER_MEMBERS, simplest_first
from guard1.training.options import Options
from guard1.training.protocol import FOLDS, PER_CLASS, SUBSAMPLES, balanced, paper_splits
from guard1.training.scaling import fit_scaling
from guard1.training.task import Task


def fit(task: Task) -> Model:
    examples, options = task.examples(), task.options
    if options.pool == "paper":
        ensemble = _paper_ensemble(examples, options)
    else:
        ensemble = fit_ensemble(
            examples.features,
            examples.positive,
            members=options.members or members_for(len(examples.labels)),
            seed=options.seed,
            evolution=SHORT_RUN._replace(generations=options.generations or SHORT_RUN.generations),
        )
    return task.model("gp", ensemble, examples)


def _paper_ensemble(examples: Examples, options: Options) -> Ensemble:
    """The simplest reliable formulas of a hundred independent runs."""
    examples = balanced(examples, PER_CLASS, options.seed)
    scaling = fit_scaling(examples.features)
    runs = [
        delayed(paper_run)(examples.take(rows), scaling, options.generations, (options.seed, number))
        for number, (rows, _) in enumerate(paper_splits(examples, FOLDS, SUBSAMPLES, options.seed))
    ]
    finished = Parallel(options.jobs or -1, return_as="generator")(runs)
    pool = list(tqdm(finished, "Evolving formulas", len(runs), unit="run", disable=None))
    members = tuple(pool[position] for position in simplest_first(pool)[: options.members or PAPER_MEMBERS])
    return Ensemble(scaling=scaling, members=members)


def paper_run(examples: Examples, scaling: Scaling, generations: int | None, seed: tuple[int, int]) -> Formula:
    settings = Evolution(generations=generations) if generations else Evolution()
    scaled = scaling.apply(examples.features)
    return evolve(scaled, examples.positive, np.ones(len(scaled)), settings, np.random.default_rng(seed)).formula
