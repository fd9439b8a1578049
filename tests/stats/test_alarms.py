"""Quick seeded versions of scripts/simulate_spikes.py."""

import numpy as np
import pytest

from labeler.stats.alarms import Calendar, scan


def draw(rate, turns=1000, concentration=2000):
    rng = np.random.default_rng(0)
    turns = np.broadcast_to(turns, rate.shape)
    return rng.binomial(turns, rng.beta(rate * concentration, (1 - rate) * concentration)), turns


def per_thousand(result):
    return 1000 * len(result.incidents) / np.isfinite(result.expected).sum()


def test_false_alarms_on_steady_overdispersed_traffic():
    assert per_thousand(scan(*draw(np.full((400, 200), 0.03)))) <= 1


def test_the_setting_moves_the_false_alarm_rate():
    assert 3 < per_thousand(scan(*draw(np.full((100, 200), 0.03)), budget=0.005)) <= 10


def test_a_doubling_is_caught_within_two_windows():
    rate = np.where(np.arange(58) < 56, 0.03, 0.06) * np.ones((1000, 1))
    assert len({found.series for found in scan(*draw(rate)).incidents if found.detected >= 56}) >= 900


def test_a_small_lasting_rise_adds_up():
    rate = np.where(np.arange(70) < 56, 0.03, 0.045) * np.ones((300, 1))
    assert len({found.series for found in scan(*draw(rate)).incidents if found.detected >= 56}) >= 270


def test_a_weekly_cycle_is_learnt_and_does_not_hide_a_weekday_spike():
    day = np.arange(59) % 7
    rate = np.where(day >= 5, 0.09, 0.03) * np.ones((200, 1))
    rate[:, -1] = 0.08
    result = scan(*draw(rate), Calendar(np.arange(59.0), cycles=(day // 5, day), periods=(7,)))
    assert np.median(result.expected[:, 54:57], axis=0) == pytest.approx([0.09, 0.09, 0.03], rel=0.05)
    assert sum(found.detected == 58 for found in result.incidents) >= 180


def test_band_holds_about_95_percent():
    events, turns = draw(np.full((100, 100), 0.03))
    result = scan(events, turns)
    assert 0.93 < ((result.low <= events / turns) & (events / turns <= result.high))[:, 7:].mean() < 0.97


def test_later_windows_change_nothing_earlier():
    events, turns = draw(np.full((50, 80), 0.03), concentration=300)
    events[:, 35] *= 4
    whole, part = scan(events, turns), scan(events[:, :40], turns[:, :40])
    np.testing.assert_array_equal(whole.expected[:, :40], part.expected)
    onsets = [[(i.series, i.start, i.detected) for i in r.incidents if i.detected < 40] for r in (whole, part)]
    assert onsets[0] == onsets[1] != []
