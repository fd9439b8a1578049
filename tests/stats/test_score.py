import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

from labeler.stats.score import Share, difference_interval, equal_rates_p, rate_interval, ratio_interval

LARGE = 1e6


@st.composite
def shares(draw):
    n = draw(st.sampled_from([1, 2, 5, 17, 86, 1000, 1_000_000]))
    events = draw(st.one_of(st.sampled_from([0, 1, n - 1, n]), st.integers(0, n)))
    return Share(events / n, max(n / draw(st.floats(1, 20)), 1))


def test_large_samples_agree_with_statsmodels():
    a, b = Share(0.3, 1000), Share(0.2, 2000)
    assert rate_interval(a, LARGE) == pytest.approx(proportion_confint(300, 1000, method="jeffreys"), abs=1e-4)
    expected = confint_proportions_2indep(300, 1000, 400, 2000, method="newcomb")
    assert difference_interval(a, b, LARGE) == pytest.approx(expected, abs=3e-4)
    expected = confint_proportions_2indep(300, 1000, 400, 2000, method="score", compare="ratio")
    assert ratio_interval(a, b, LARGE) == pytest.approx(expected, abs=2e-3)


def test_zero_count_follows_the_rule_of_three():
    assert rate_interval(Share(0, 1000), LARGE) == pytest.approx((0, 0.003), abs=3e-4)


@settings(max_examples=300, deadline=None, derandomize=True)
@given(shares(), shares(), st.sampled_from([1, 3, 20, LARGE]))
def test_intervals_hold_the_estimate_and_agree_with_the_p_value(a, b, df):
    low, high = rate_interval(a, df)
    assert 0 <= low <= a.rate <= high <= 1 and low < high
    low, high = difference_interval(a, b, df)
    assert -1 <= low <= a.rate - b.rate <= high <= 1 and low < high
    assert (-high, -low) == pytest.approx(difference_interval(b, a, df), abs=1e-3)
    ratio_low, ratio_high = ratio_interval(a, b, df)
    found = equal_rates_p(a, b, df) < 0.05
    assert found == (low > 0 or high < 0) == (ratio_low > 1 or (ratio_high is not None and ratio_high < 1))
