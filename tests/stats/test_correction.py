import warnings
from dataclasses import astuple

import numpy as np
import pytest
from statsmodels.stats.proportion import proportion_confint

from labeler.stats.correction import CodedSample, TooFewCodes
from labeler.stats.dependence import Design, Series
from labeler.stats.rates import estimate_contrast, estimate_rate
from labeler.stats.sampling import stratified_sample

TURNS = 2000
ALL, APART = np.ones(TURNS, dtype=bool), np.arange(TURNS)


def simulate(rng, rate, sensitivity=0.85, specificity=0.97, turns=TURNS):
    truth = rng.random(turns) < rate
    return truth, rng.random(turns) < np.where(truth, sensitivity, 1 - specificity)


def coded_sample(truth, label, coded, probability=1.0, cluster=None):
    cluster = np.arange(len(truth)) if cluster is None else cluster
    return CodedSample(label, cluster, coded, np.ones(len(coded)) / probability, {"FR": (label, truth[coded])})


@pytest.mark.parametrize("domains", [1, 12])
@pytest.mark.parametrize("codes", [50, 200])
def test_intervals_cover(domains, codes):
    rng, domain, hits = np.random.default_rng(0), APART % domains, []
    for rate in np.repeat([0.02, 0.1, 0.3], 120):
        truth, label = simulate(rng, rate)
        drawn = stratified_sample(label, domain, domain == 0, codes, rng)
        result = coded_sample(truth, label, *drawn).rate("FR", ALL)
        hits.append(result.low <= rate <= result.high)
    assert np.mean(hits) >= 0.92 and np.reshape(hits, (3, -1)).mean(axis=1).min() >= 0.9


def test_intervals_are_narrower_than_from_the_codes_alone():
    rng, widths, alone = np.random.default_rng(1), [], []
    for _ in range(100):
        truth, label = simulate(rng, 0.1)
        result = coded_sample(truth, label, *stratified_sample(label, ~ALL, ~ALL, 200, rng)).rate("FR", ALL)
        widths.append(result.high - result.low)
        alone.append(np.ptp(proportion_confint(truth[:200].sum(), 200, method="wilson")))
    assert np.mean(widths) <= 0.7 * np.mean(alone)


def test_more_errors_in_one_domain_are_not_a_finding():
    rng, first, found = np.random.default_rng(2), APART < 700, []
    for _ in range(200):
        truth, label = simulate(rng, 0.1, np.where(first, 0.7, 0.85), np.where(first, 0.85, 0.97))
        assert label[first].mean() > label[~first].mean()
        gap = coded_sample(truth, label, *stratified_sample(label, first, first, 200, rng)).contrast(
            "FR", first, ~first
        )
        found.append(gap.p_value < 0.05)
        assert found[-1] == (not gap.low < 0 < gap.high) == (not gap.ratio_low < 1 < (gap.ratio_high or np.inf))
    assert np.mean(found) <= 0.07


def test_with_every_turn_coded_it_is_the_plain_estimate_of_the_codes():
    rng, first, cluster = np.random.default_rng(3), APART % 3 == 0, APART // 10
    truth, label = simulate(rng, rng.beta(1, 4, 200)[cluster] * np.where(first, 1, 0.5))
    sample, series = coded_sample(truth, label, APART, cluster=cluster), Series(Design(cluster, first), truth)
    cells = np.array([False, True])
    plain = estimate_rate(series, cells)
    assert astuple(sample.rate("FR", first))[:3] == pytest.approx((plain.rate, plain.low, plain.high), rel=0.002)
    gap, plain = sample.contrast("FR", first, ~first), estimate_contrast(series, cells, ~cells)
    assert (gap.low, gap.high, gap.ratio_low) == pytest.approx((plain.low, plain.high, plain.ratio_low), rel=0.01)


def test_estimates_agree_with_ppi_python():
    with warnings.catch_warnings():  # Importing it would silence warnings in all later tests.
        ppi = pytest.importorskip("ppi_py", reason="ppi-python is not installed")
    rng, coded = np.random.default_rng(4), np.arange(500)
    for rate in np.repeat([0.02, 0.1, 0.3], 5):
        truth, label = simulate(rng, rate, turns=20_000)
        theirs = ppi.ppi_mean_pointestimate(truth[:500] * 1.0, label[:500] * 1.0, label[500:] * 1.0).item()
        assert coded_sample(truth, label, coded).rate("FR", np.ones(20_000, bool)).rate == pytest.approx(
            theirs, abs=0.003
        )


def test_a_label_without_codes_could_hide_anything():
    label = APART < 200
    sample = coded_sample(label, label, APART[200:])
    result = sample.rate("FR", ALL)
    assert result.low == 0 and result.rate == pytest.approx(0.1)
    for rows in (label, APART < 300):
        with pytest.raises(TooFewCodes):
            sample.rate("FR", rows)


def test_coding_whole_conversations_widens_the_interval():
    label = APART % 10 == 0
    truth = label | (APART < 20) | np.isin(APART, [1001, 1501])
    widths = []
    for cluster in (APART, APART // 10):
        result = coded_sample(truth, label, APART[:200], cluster=cluster).rate("FR", ALL)
        widths.append(result.high - result.low)
    assert widths[1] > 2 * widths[0]


def test_the_promised_codes_halve_the_interval():
    rng, rows, ratios = np.random.default_rng(5), np.ones(50_000, dtype=bool), []
    for _ in range(25):
        truth, label = simulate(rng, 0.2, turns=50_000)
        few = coded_sample(truth, label, np.arange(200))
        more = coded_sample(truth, label, np.arange(200 + few.codes_to_halve("FR", rows)))
        ratios.append(np.ptp(astuple(more.rate("FR", rows))[1:3]) / np.ptp(astuple(few.rate("FR", rows))[1:3]))
    assert np.mean(ratios) == pytest.approx(0.5, abs=0.05)
    assert coded_sample(truth[:TURNS], label[:TURNS], APART[:1500]).codes_to_halve("FR", ALL) is None


@pytest.mark.parametrize("n", [5, 12, 30, 60])
def test_recorded_probabilities_are_the_real_ones(n):
    rng = np.random.default_rng(6)
    label, domain = rng.choice(3, 60, p=[0.7, 0.2, 0.1]), rng.integers(0, 6, 60)
    stands_for, variance = np.zeros(60), np.zeros(60)
    for _ in range(600):
        chosen, probability = stratified_sample(label, domain, domain == 0, n, rng)
        assert len(set(chosen)) == n
        stands_for[chosen] += 1 / probability / 600
        variance[chosen] = (1 / probability - 1) / 600
    assert (np.abs(stands_for - 1) <= 4.5 * np.sqrt(np.abs(variance)) + 1e-6).all()
