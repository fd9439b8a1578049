import numpy as np

from labeler.stats.sequence import attempt_numbers, mn_near_fr, transition_counts


def test_transitions_stop_at_the_end_of_a_conversation():
    counts = transition_counts(np.array([0, 0, 0, 1, 1]), np.array([0, 1, 2, 1, 1]))
    assert counts.tolist() == [[0, 1, 0], [0, 1, 1], [0, 0, 0]]


def test_mn_that_follows_fr_is_found():
    rng, one = np.random.default_rng(0), np.zeros(400, dtype=int)
    fr = rng.random(400) < 0.1
    result = mn_near_fr(one, one, fr, ~fr & np.roll(fr, 1) & (rng.random(400) < 0.6))
    assert result.observed > result.expected and result.p_value < 0.001


def test_nearness_that_domain_explains_is_not_a_finding():
    rng, one, domain = np.random.default_rng(0), np.zeros(300, dtype=int), np.arange(300) // 15 % 2
    found = []
    for _ in range(200):
        uniform = rng.random(300) * np.where(domain, 1, 12)
        fr, mn = uniform < 0.25, (uniform >= 0.25) & (uniform < 0.5)
        found.append([mn_near_fr(one, strata, fr, mn).p_value < 0.05 for strata in (domain, one)])
    allowing_for_domain, ignoring_domain = np.mean(found, axis=0)
    assert allowing_for_domain <= 0.07 and ignoring_domain > 0.5


def test_attempts_run_through_mn_and_end_at_performance_or_a_new_topic():
    labels = np.array(list("FFMNNFFMFF"))
    retries = np.array([0, 1, 1, 1, 1, 0, 0, 0, 1, 1], dtype=bool)
    conversation = np.array([0] * 9 + [1])
    assert attempt_numbers(conversation, labels == "F", labels == "N", retries).tolist() == [0, 1, 2, 3] + [0] * 6
