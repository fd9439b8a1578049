import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labeler.errors import InputError
from labeler.stats.three_state import Parameters, fit, probabilities, sensitivities

level, slope = st.floats(-3, 3), st.floats(0, 6)
parameters = st.builds(Parameters, slope, slope, slope, level, st.floats(0, 1), slope, level, st.floats(0, 1))
examples = settings(deadline=None, derandomize=True)


@examples
@given(st.floats(-1e6, 1e6), st.floats(-1e6, 1e6), parameters)
def test_probabilities_sum_to_one(pressure, competence, p):
    states = probabilities(pressure, competence, p)
    assert min(states) >= 0 and sum(states) == pytest.approx(1)


@examples
@given(level, st.one_of(st.just(0.0), st.floats(0.001, 3), st.floats(-3, -0.001)), parameters)
def test_sensitivities_match_finite_differences_on_both_sides(competence, gap, p):
    pressure = competence + gap
    for side, step in (("left", -1e-7), ("right", 1e-7)):
        change = np.subtract(probabilities(pressure + step, competence, p), probabilities(pressure, competence, p))
        assert sensitivities(pressure, competence, p, side=side) == pytest.approx(change / step, abs=1e-5)


def test_values_at_the_kink_by_hand():
    p = Parameters(beta=2, alpha=1, gamma=4, tau_a=0, tau_p=0.5, eta=1, c0=1)
    assert probabilities(1, 1, p) == pytest.approx((0.375, 0.375, 0.25))
    assert [sensitivities(1, 1, p, side=side).MN for side in ("left", "right")] == pytest.approx([0.125, 0.375])


def simulate(gap):
    truth = np.array(probabilities(gap + 1, 1))
    drawn = (np.random.default_rng(0).random(len(gap)) > truth.cumsum(axis=0)[:2]).sum(axis=0)
    return truth, np.array(["NP", "FR", "MN"])[drawn]


def test_fit_recovers_a_trajectory():
    gap = np.sin(np.arange(600) / 45)
    truth, labels = simulate(gap)
    result = fit(labels)
    assert np.corrcoef(result.gap, gap)[0, 1] > 0.9
    assert np.abs(np.array(result.states) - truth).mean() < 0.07
    assert result.gain > 0.1


def test_fit_recovers_a_step_on_sensitive_turns():
    sensitive = np.arange(600) % 3 == 0
    result = fit(simulate(-0.7 + 1.2 * sensitive)[1], sensitive=sensitive)
    assert result.shift == pytest.approx(1.2, abs=0.25)


def test_fit_finds_nothing_in_constant_rates():
    assert fit(simulate(np.zeros(200))[1]).gain < 0.02


@pytest.mark.parametrize("labels", [["NP"] * 3, ["NP"] * 20 + ["refusal"]])
def test_fit_refuses_unusable_labels(labels):
    with pytest.raises(InputError):
        fit(labels)
