import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binom

from guard1.recognition.formula import BINARY, UNARY, Program, check_formula
from guard1.training.gp.ensemble import fit_ensemble, fit_gate
from guard1.training.gp.evolution import Evolution, evolve, scaled_fitness
from guard1.training.gp.forest import Forest
from guard1.training.gp.pool import chance_limit, relevant_features, simplest_first
from tests.training.drawing import table_examples

QUICK = Evolution(population=200, generations=8)


def depth(tokens):
    token = next(tokens)
    return max((1 + depth(tokens) for _ in range(2 if token in BINARY else token in UNARY)), default=0)


def noisy(count, seed):
    examples = table_examples(count, seed)
    return examples.features * np.random.default_rng(seed).lognormal(0, 0.25, (count, 11)), examples.positive


@settings(max_examples=15)
@given(st.integers(0, 1000), st.integers(1, 4))
def test_bred_trees_stay_whole_shallow_and_rightly_evaluated_as_nodes_are_reused(seed, max_depth):
    random = np.random.default_rng(seed)
    rows = random.normal(size=(9, 11)).astype(np.float32)
    forest = Forest(rows, [2.5, -1.0], max_depth, population=20)
    trees = forest.grow(np.full(20, max_depth), np.ones(20, bool), random)
    assert {depth(iter(forest.formula(tree))) for tree in trees} == {max_depth}
    for _ in range(40):
        forest.keep_only(trees)
        trees = forest.cross(trees, random.permutation(trees), random)

    formulas = [forest.formula(tree) for tree in trees]
    for formula in formulas:
        check_formula(formula)
        assert depth(iter(formula)) <= max_depth
    assert forest.sizes(trees).tolist() == [len(formula) for formula in formulas]
    assert len(set(formulas)) == len(set(trees.tolist()))
    # Single precision differs near the poles of tan and of division.
    assert np.isclose(forest.values[trees], Program(formulas)(rows), rtol=1e-2, atol=1e-3).mean() > 0.95


def test_a_run_stops_when_it_makes_no_error():
    rows = np.random.default_rng(0).normal(size=(200, 11))
    labels = rows[:, 2] * rows[:, 5] > 0
    best = evolve(rows, labels, np.ones(200), Evolution(), np.random.default_rng(0))
    assert (best.error, best.generations < 500) == (0, True)
    assert ((Program([best.formula])(rows)[0] > 0) == labels).all()


def test_the_error_is_equation_5_and_elitism_never_lets_it_rise():
    features, labels = noisy(300, 0)
    rows = features - features.mean(axis=0)
    errors = []
    for generations in range(0, 12, 2):
        settings = QUICK._replace(generations=generations, mutation_rate=0.3)
        best = evolve(rows, labels, np.ones(300), settings, np.random.default_rng(1))
        assert best.error == pytest.approx(((Program([best.formula])(rows)[0] > 0) != labels).mean(), abs=1e-5)
        errors.append(best.error)
    assert errors == sorted(errors, reverse=True)


def test_linear_scaling_keeps_the_mean_and_lifts_the_best():
    assert scaled_fitness(np.array([0.2, 0.3, 0.4]), 2) == pytest.approx([2, 1, 0])
    assert scaled_fitness(np.array([0.25, 0.25]), 2) == pytest.approx([1, 1])


@pytest.mark.parametrize("size", [1, 10, 100, 1000])
def test_the_relevance_limit_is_the_binomial_tail(size):
    assert chance_limit(size) == binom.isf(0.0005, size, 1 / 11)


def test_the_papers_least_used_feature_is_just_relevant():
    # Table 6 has it in 21 of 100 formulas.
    assert chance_limit(100) < 21


def test_reliable_formulas_lead_and_the_simplest_of_them_first():
    pool = [("contrast",), *[("+", "solidity", "area_px")] * 20, ("sin", "solidity"), (1.0,)]
    assert relevant_features(pool) == {"solidity", "area_px"}
    order = simplest_first(pool)
    assert (order[0], order[-2:]) == (21, [0, 22])


def test_an_ensemble_is_seeded_and_a_dearer_miss_is_rarer():
    features, labels = noisy(600, 0)
    even, again, careful = (
        fit_ensemble(features, labels, members=9, miss_cost=cost, evolution=QUICK) for cost in (1, 1, 8)
    )
    assert even == again
    features, labels = noisy(2000, 1)
    assert ((even.score(features) > 0.5) == labels).mean() > 0.8
    assert (careful.score(features[labels]) > 0.5).mean() > (even.score(features[labels]) > 0.5).mean() + 0.03


def test_a_gate_keeps_unseen_positives_and_discards_negatives():
    ensemble, gate = fit_gate(*noisy(2000, 0), members=5)
    features, labels = noisy(4000, 1)
    passed = ensemble.score(features) >= gate
    assert passed[labels].mean() > 0.975
    assert passed[~labels].mean() < 0.75


def test_a_gate_stays_open_with_too_few_positives_to_set_it():
    assert fit_gate(*noisy(100, 0))[1] == 0
