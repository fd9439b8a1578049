import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.inter_rater import fleiss_kappa

from labeler.stats.agreement import coder_agreement
from labeler.stats.bootstrap import Bootstrap, Estimate, resampling_units
from labeler.stats.metrics import binary_scores, confusion_matrix, scores
from labeler.stats.paired import paired_test
from labeler.stats.reliability import binary_reliability, class_reliability, expected_calibration_error


def noisy(seed, size=300):
    rng = np.random.default_rng(seed)
    probabilities = rng.dirichlet([0.8, 0.4, 0.2], size)
    truth = (rng.random(size)[:, None] > probabilities.cumsum(axis=1)).sum(axis=1)
    return truth, probabilities, rng.uniform(1, 20, size)


@pytest.mark.parametrize("weighted", [False, True])
def test_figures_equal_scikit_learns(weighted):
    truth, probabilities, weights = noisy(1)
    weights, predicted = weights if weighted else None, probabilities.argmax(axis=1)
    bootstrap = Bootstrap(300, weights, np.arange(300) // 4)
    ours, given = scores(truth, predicted, 3, bootstrap), {"sample_weight": weights}
    theirs = np.array(sk.precision_recall_fscore_support(truth, predicted, **given)[:3]).T
    assert np.allclose([[c.precision.value, c.recall.value, c.f1.value] for c in ours.classes], theirs)
    assert ours.accuracy.value == pytest.approx(sk.accuracy_score(truth, predicted, **given))
    assert ours.macro_f1.value == pytest.approx(sk.f1_score(truth, predicted, average="macro", **given))
    assert ours.kappa.value == pytest.approx(sk.cohen_kappa_score(truth, predicted, **given))
    assert np.allclose(confusion_matrix(truth, predicted, 3, weights), sk.confusion_matrix(truth, predicted, **given))
    briers = [sk.brier_score_loss(truth == each, probabilities[:, each], **given) for each in range(3)]
    assert class_reliability(probabilities, truth, predicted, bootstrap).brier.value == pytest.approx(sum(briers))
    assert binary_reliability(probabilities[:, 1], truth == 1, bootstrap).brier.value == pytest.approx(briers[1])


def test_the_curve_equals_scikit_learns_and_gives_the_calibration_error():
    truth, probabilities, _ = noisy(2)
    ours = binary_reliability(probabilities[:, 0], truth == 0, Bootstrap(300))
    observed, stated = calibration_curve(truth == 0, probabilities[:, 0], n_bins=10)
    assert np.allclose([(b.observed.value, b.probability) for b in ours.bins], np.column_stack([observed, stated]))
    error = np.average(np.abs(observed - stated), weights=[b.n for b in ours.bins])
    assert ours.ece.value == pytest.approx(error)
    assert expected_calibration_error(probabilities[:, 0], truth == 0) == pytest.approx(error)
    assert ours.ece.low == 0  # These probabilities are the true ones.
    assert binary_reliability(probabilities[:, 0] / 3, truth == 0, Bootstrap(300)).ece.low > 0.2


def test_figures_with_nothing_to_count_are_undefined():
    zeros = np.zeros(10, dtype=int)
    same = scores(zeros, zeros, 3, Bootstrap(10))
    assert same.kappa == same.classes[1].f1 == same.classes[2].recall == Estimate()
    assert same.macro_f1.value == 1
    missed = binary_scores([True, False], [False, False])
    assert (missed.precision, missed.recall.value, missed.f1.value) == (Estimate(), 0, 0)
    assert binary_scores([], []).f1 == Estimate()


def test_a_perfect_score_has_the_exact_interval():
    precision = binary_scores([True] * 12, [True] * 12).precision
    assert (precision.value, precision.high) == (1, 1)
    assert precision.low == pytest.approx(stats.beta.ppf(0.025, 12, 1), abs=0.04)


def test_copies_of_a_turn_in_its_conversation_do_not_narrow_the_interval():
    truth, probabilities, _ = noisy(3, 100)
    once = binary_scores(truth == 0, probabilities[:, 0] > 0.5).f1
    copies = np.repeat(truth == 0, 20), np.repeat(probabilities[:, 0] > 0.5, 20)
    clustered, naive = binary_scores(*copies, clusters=np.arange(2000) // 20).f1, binary_scores(*copies).f1
    assert clustered.high - clustered.low == pytest.approx(once.high - once.low, rel=0.15)
    assert naive.high - naive.low < 0.3 * (once.high - once.low)


def test_recall_allows_for_misses_in_a_thinly_sampled_stratum():
    flagged = np.arange(100) < 50
    even = binary_scores(flagged, flagged).recall
    thin = binary_scores(flagged, flagged, weights=np.where(flagged, 1, 50)).recall
    assert thin.low < 0.5 < 0.9 < even.low


def test_a_single_conversation_is_cut_into_blocks_of_consecutive_turns():
    units, blocks = resampling_units(["a"] * 86)
    assert blocks and (np.diff(units) >= 0).all() and set(np.bincount(units)) == {9, 10}
    assert not resampling_units(np.arange(200) // 10)[1]


def test_the_paired_test_is_mcnemars_for_single_turns_and_counts_conversations_otherwise():
    first, second = np.arange(200) >= 4, np.arange(200) < 185
    test = paired_test(first, second, Bootstrap(200))
    assert (test.only_first_right, test.only_second_right) == (15, 4)
    assert test.p_value == pytest.approx(mcnemar([[181, 15], [4, 0]]).pvalue)
    assert test.difference.low > 0 and test.difference.value == pytest.approx(11 / 200)
    assert paired_test(first, second, Bootstrap(200, clusters=np.arange(200) // 10)).p_value > 0.2
    assert paired_test(first, first, Bootstrap(200)).p_value == 1


def test_alpha_is_fleiss_kappa_with_a_small_sample_correction():
    rng = np.random.default_rng(0)
    votes = np.array([rng.multinomial(3, shares) for shares in rng.dirichlet([0.3] * 3, 40)], dtype=float)
    alpha = coder_agreement(votes, Bootstrap(40))[1]
    assert 1 - alpha.value == pytest.approx((1 - fleiss_kappa(votes)) * 119 / 120)


def test_intervals_cover_the_truth_when_errors_bunch_in_conversations():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(200):
        truth = rng.random(300) < np.repeat(rng.beta(1, 3, 30), 10)
        wrong = rng.random(300) < np.repeat(rng.beta(0.5, 4.5, 30), 10)
        f1 = binary_scores(truth, truth ^ wrong, clusters=np.arange(300) // 10).f1
        covered += f1.low <= 2 * 0.25 * 0.9 / (2 * 0.25 * 0.9 + 0.1) <= f1.high
    assert covered >= 182
