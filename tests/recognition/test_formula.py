import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from guard1.recognition.classifiers import Ensemble, Scaling
from guard1.recognition.formula import BINARY, UNARY, Program, check_formula, readable
from guard1.records import FEATURE_NAMES

AXIS, ECC = "semi_minor_px", "eccentricity"
# Table 5 of the GUARD1 paper.
TABLE_5 = (
    ("+", "-", "+", "log", AXIS, "atan", ECC, 0.31, "sqrt", ECC),
    ("+", "+", "log", "atan", ECC, "cos", "-", ECC, AXIS, "+", "sqrt", "sqrt", AXIS, "log", "atan", AXIS),
    ("+", "+", "*", 2.0, "sqrt", AXIS, "tan", "log", ECC, "+", "log", AXIS, "cos", "log", AXIS),
)
UNSCALED = Scaling(powers=(1.0,) * 11, centre=(0.0,) * 11, spread=(1.0,) * 11)


def table_5_by_hand(axis, ecc):
    return (
        math.log(axis) + math.atan(ecc) - 0.31 + math.sqrt(ecc),
        math.log(math.atan(ecc)) + math.cos(ecc - axis) + axis**0.25 + math.log(math.atan(axis)),
        2 * math.sqrt(axis) + math.tan(math.log(ecc)) + math.log(axis) + math.cos(math.log(axis)),
    )


def test_table_5_gives_the_values_and_votes_of_equation_6():
    grid = [(axis, ecc) for axis in np.geomspace(0.01, 200, 30) for ecc in np.linspace(0.05, 0.99, 20)]
    features = np.ones((len(grid), 11))
    features[:, [FEATURE_NAMES.index(AXIS), FEATURE_NAMES.index(ECC)]] = grid
    expected = np.array([table_5_by_hand(*point) for point in grid])
    assert pytest.approx(expected) == Program(TABLE_5)(features).T

    accepted = Ensemble(scaling=UNSCALED, members=TABLE_5).score(features) > 0.5
    assert (accepted == (np.where(expected > 0, 1, -1).sum(axis=1) > 0)).all()
    assert 0 < accepted.mean() < 1


def test_formulas_print_as_mathematics():
    assert readable(TABLE_5[0]) == "((log(semi_minor_px) + atan(eccentricity)) - 0.31) + sqrt(eccentricity)"


@pytest.mark.parametrize(
    ("formula", "value"),
    [(("/", 3.0, 0.0), 1), (("sqrt", -4.0), 2), (("log", -math.e), 1), (("log", 0.0), math.log(1e-6))],
)
def test_protected_primitives_are_defined_everywhere(formula, value):
    assert Program([formula])(np.ones((1, 11))) == pytest.approx(value)


formulas = st.recursive(
    st.tuples(st.sampled_from(FEATURE_NAMES) | st.floats(-10, 10)),
    lambda below: (
        st.builds(lambda name, only: (name, *only), st.sampled_from([*UNARY]), below)
        | st.builds(lambda name, left, right: (name, *left, *right), st.sampled_from([*BINARY]), below, below)
    ),
    max_leaves=8,
)


def one_at_a_time(tokens, features):
    token = next(tokens)
    if token in BINARY:
        return BINARY[token](one_at_a_time(tokens, features), one_at_a_time(tokens, features))
    if token in UNARY:
        return UNARY[token](one_at_a_time(tokens, features))
    return features[:, FEATURE_NAMES.index(token)].copy() if token in FEATURE_NAMES else np.full(len(features), token)


@given(st.lists(formulas, min_size=1, max_size=5), st.sampled_from([0, 1, 300]))
def test_evaluating_together_changes_no_value(members, rows):
    features = np.random.default_rng(0).normal(size=(rows, 11))
    with np.errstate(all="ignore"):
        expected = [one_at_a_time(iter(member), features) for member in members]
    np.testing.assert_allclose(Program(members)(features), expected, rtol=1e-9)


@pytest.mark.parametrize("formula", [(), ("+", 1.0), (1.0, 2.0), ("__import__",), ("sin",) * 300 + (1.0,)])
def test_a_broken_formula_is_refused(formula):
    with pytest.raises(ValueError, match="formula"):
        check_formula(formula)
