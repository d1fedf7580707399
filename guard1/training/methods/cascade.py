"""`--method cascade`: a few formulas discard the hopeless regions, and a network judges the rest."""

from typing import cast

from msgspec.structs import replace

from guard1.recognition.model import Model
from guard1.recognition.network import Cascade, Network
from guard1.training.gp.ensemble import GATE_RECALL, fit_gate, gate_for
from guard1.training.methods.network import fit_with_examples
from guard1.training.task import Task


def fit(task: Task) -> Model:
    model, examples = fit_with_examples(task, all_views=False)
    if task.start and isinstance(start := task.start.scorer, Cascade):
        # The gate was set on far more examples than these, so it stays unless it would lose these animals.
        ensemble, gate, animals = start.ensemble, start.gate, examples.features[examples.positive]
        if model.card.targets != task.start.card.targets or (ensemble.score(animals) >= gate).mean() < GATE_RECALL:
            gate = min(gate, gate_for(ensemble, animals, GATE_RECALL))
    else:
        ensemble, gate = fit_gate(examples.features, examples.positive, seed=task.options.seed)
    cascade = Cascade(ensemble=ensemble, gate=gate, network=cast(Network, model.scorer))
    return Model(card=replace(model.card, method="cascade"), scorer=cascade)
