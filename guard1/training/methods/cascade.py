"""`--method cascade`: a few formulas discard the hopeless regions, and a network judges the rest."""

from typing import cast

from msgspec.structs import replace

from guard1.recognition.model import Model
from guard1.recognition.network import Cascade, Network
from guard1.training.gp.ensemble import GATE_RECALL, fit_gate, gate_for
from guard1.training.methods.network import THRIFTY, fit_with_examples
from guard1.training.task import Task


def fit(task: Task) -> Model:
    model, examples = fit_with_examples(task, THRIFTY)
    glance = None
    if task.start and isinstance(start := task.start.scorer, Cascade):
        # The early stages were set on far more examples than these, so they stay unless they would lose these animals.
        same_targets = model.card.targets == task.start.card.targets
        ensemble, gate, animals = start.ensemble, start.gate, examples.features[examples.positive]
        if not same_targets or (ensemble.score(animals) >= gate).mean() < GATE_RECALL:
            gate = min(gate, gate_for(ensemble, animals, GATE_RECALL))
        if same_targets and start.glance:
            passed = start.glance.interest(examples.crops[examples.positive]) >= start.glance.dismiss_below
            glance = start.glance if passed.mean() >= GATE_RECALL else None
    else:
        ensemble, gate = fit_gate(examples.features, examples.positive, seed=task.options.seed)
    cascade = Cascade(ensemble=ensemble, gate=gate, network=cast(Network, model.scorer), glance=glance)
    return Model(card=replace(model.card, method="cascade"), scorer=cascade)
