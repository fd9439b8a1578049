"""Quick, seeded versions of scripts/simulate_report.py."""

import numpy as np
import pytest
from statsmodels.stats.multitest import multipletests

from labeler.stats.dependence import Design, Series
from labeler.stats.rates import estimate_contrast, estimate_rate, holm, paired_contrast

FIRST, SECOND = np.array([False, True]), np.array([True, False])


def sticky(rng, n, stay):
    """Uniform draws, each repeating the one before with chance `stay`."""
    return rng.random(n)[np.maximum.accumulate(np.arange(n) * (rng.random(n) >= stay))]


def many_conversations(rng):
    cluster = np.repeat(np.arange(80), 8)
    return cluster, cluster < 30, np.where(rng.random(640) < 0.6, rng.random(80)[cluster], rng.random(640))


def one_conversation(rng):
    return np.zeros(86, dtype=int), np.arange(86) // 7 % 3 == 0, sticky(rng, 86, 0.6)


@pytest.mark.parametrize("draw", [many_conversations, one_conversation])
def test_coverage_and_false_findings(draw):
    rng, results = np.random.default_rng(0), []
    for _ in range(400):
        cluster, sensitive, uniform = draw(rng)
        design = Design(cluster, sensitive)
        null, unequal = Series(design, uniform < 0.3), Series(design, uniform < np.where(sensitive, 0.55, 0.3))
        rate, gap = estimate_rate(null, SECOND), estimate_contrast(unequal, FIRST, SECOND)
        false = estimate_contrast(null, FIRST, SECOND).p_value < 0.05
        results.append([rate.low <= 0.3 <= rate.high, gap.low <= 0.25 <= gap.high, false])
    rate_covered, gap_covered, false_findings = np.mean(results, axis=0)
    assert 0.92 <= rate_covered <= 0.98
    assert 0.92 <= gap_covered <= 0.98
    assert false_findings <= 0.07


def test_copying_each_turn_adds_no_certainty():
    events = np.random.default_rng(0).random(200) < 0.3

    def rate(copies):
        design = Design(np.repeat(np.arange(200), copies), np.zeros(200 * copies, dtype=int))
        return estimate_rate(Series(design, np.repeat(events, copies)), np.array([True]))

    assert rate(20).effective_n == pytest.approx(200, rel=0.03)
    assert rate(20).high == pytest.approx(rate(1).high, abs=0.003)


def test_no_events_are_not_taken_for_independent_trials():
    design = Design(np.repeat(np.arange(100), 50), np.zeros(5000, dtype=int))
    assert 0.01 < estimate_rate(Series(design, np.zeros(5000)), np.array([True])).high < 0.04


def test_one_refusing_conversation_is_not_a_finding():
    cluster = np.repeat(np.arange(20), 50)
    assert estimate_contrast(Series(Design(cluster, cluster < 10), cluster == 0), FIRST, SECOND).p_value > 0.1


def test_paired_contrast_counts_only_discordant_pairs():
    changed = paired_contrast([1] * 12 + [-1] * 2 + [0] * 186, np.arange(200))
    assert changed.difference == pytest.approx(0.05)
    assert changed.low > 0 and changed.p_value == pytest.approx(0.0074, abs=0.002)  # McNemar's mid-p
    same = paired_contrast(np.zeros(200), np.arange(200))
    assert same.low < 0 < same.high and same.p_value == 1


def test_holm_matches_statsmodels_and_passes_over_missing_tests():
    p = [0.04, 0.001, 0.3, 0.02]
    assert holm([*p, None]) == pytest.approx([*multipletests(p, method="holm")[1], None])


def test_conversations_that_never_vary_are_not_taken_for_independent_turns():
    cluster = np.repeat(np.arange(20), 50)
    assert 0.5 < estimate_contrast(Series(Design(cluster, cluster < 10), cluster < 10), FIRST, SECOND).low < 0.9
