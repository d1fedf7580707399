"""`--method cascade`: a few formulas discard the hopeless regions, and a network judges the rest."""

from typing import cast

import numpy as np
from msgspec.structs import replace

from guard1.recognition.model import Model
from guard1.recognition.network import Cascade, Network
from guard1.training.gp.ensemble import GATE_RECALL, fit_gate
from guard1.training.methods.network import fit_with_examples
from guard1.training.task import Task


def fit(task: Task) -> Model:
    model, examples = fit_with_examples(task)
    if task.start and isinstance(start := task.start.scorer, Cascade):
        # The gate was set on far more examples than these, so it only ever opens further.
        scores = start.ensemble.score(examples.features[examples.positive])
        ensemble, gate = start.ensemble, min(start.gate, float(np.quantile(scores, 1 - GATE_RECALL, method="lower")))
    else:
        ensemble, gate = fit_gate(examples.features, examples.positive, seed=task.options.seed)
    cascade = Cascade(ensemble=ensemble, gate=gate, network=cast(Network, model.scorer))
    return Model(card=replace(model.card, method="cascade"), scorer=cascade)
