"""Finding rises in a rate, window by window, from earlier windows alone.

Each window is scored against a trailing baseline, and the scores feed Page's CUSUM, which one large score or a run of
modest ones takes over its threshold. Windows under suspicion, and those of an incident, stay out of the baseline.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from labeler.stats.baseline import Baseline, Floats, Ints, fit_baseline, gross_outliers

MIN_HISTORY = 7
FALSE_ALARM_RATE = 0.001
_ALLOWANCE = 1.25  # What the CUSUM forgives each window. It is quickest for a shift of twice this many deviations.
_MIN_EXCESS = 2.5  # However unlikely, one or two refusals are not a spike.
_RECOVERED = np.log(100)  # The odds for the baseline's rate against the incident's at which an incident is over.
_STILL_HIGH = 3.0
_ESCALATION = 5.0
_DROP = 5.0


@dataclass(frozen=True)
class Calendar:
    """When the windows lie. `position` counts window lengths, so it jumps over gaps; the rest are in windows too.

    A baseline reaches back `memory` windows. A change that lasts `settle` is the new normal. Evidence is not
    carried over more than `gap`. `cycles` give each window a phase, and `periods` are the cycles' lengths.
    """

    position: Floats
    memory: int = 56
    settle: int = 14
    gap: float = np.inf
    cycles: tuple[Ints, ...] = ()
    periods: tuple[float, ...] = ()


@dataclass
class Incident:
    """Windows `start` to `end`, inclusive, of one series. `baseline` lists the windows it was compared with."""

    series: int
    start: int
    detected: int
    end: int
    baseline: Ints
    state: Literal["ongoing", "ended", "new_normal"] = "ongoing"
    recovery: float = 0.0


@dataclass
class Scan:
    """By series and window: the expected rate with its band and dispersion. NaN where history was too short.

    `latest_baseline` lists, for each series whose latest window was judged, the windows it was compared with.
    """

    expected: Floats
    low: Floats
    high: Floats
    dispersion: Floats
    incidents: list[Incident] = field(default_factory=list)
    latest_baseline: dict[int, Ints] = field(default_factory=dict)


def threshold(false_alarm_rate: ArrayLike) -> Floats:
    """The CUSUM limit for this many false alarms a window: Siegmund's run-length formula, inverted."""
    target = 2 * _ALLOWANCE**2 / np.asarray(false_alarm_rate, dtype=float)
    return np.log(target + 1 + np.log(target + 1)) / (2 * _ALLOWANCE) - 1.166


def scan(
    events: ArrayLike, turns: ArrayLike, calendar: Calendar | None = None, budget: ArrayLike = FALSE_ALARM_RATE / 2
) -> Scan:
    """Watch each row of counts. `budget` is the false alarms allowed to a series in a window, or an array of them."""
    k, n = np.atleast_2d(np.asarray(events, dtype=float)), np.atleast_2d(np.asarray(turns, dtype=float))
    watch = _Watch(k, n, calendar or Calendar(np.arange(n.shape[1], dtype=float)))
    limits = np.broadcast_to(threshold(budget), n.shape)
    for window in range(n.shape[1]):
        watch.step(window, limits[:, window])
    return watch.result


class _Watch:
    """The state of every series. What happens each window is vectorised; rare events are handled one by one."""

    def __init__(self, events: Floats, turns: Floats, calendar: Calendar) -> None:
        self.events, self.turns, self.calendar = events, turns, calendar
        series = len(turns)
        expected, low, high, dispersion = np.full((4, *turns.shape), np.nan)
        self.result = Scan(expected, low, high, dispersion)
        self.scores = np.zeros(turns.shape)
        self.normal = turns > 0  # The windows that a baseline may use.
        self.rise, self.fall, self.previous = np.zeros(series), np.zeros(series), np.zeros(series)
        self.rise_from, self.fall_from = np.zeros(series, dtype=int), np.zeros(series, dtype=int)
        self.last_seen = np.full(series, -np.inf)
        self.latest = np.where(turns > 0, np.arange(turns.shape[1]), -1).max(axis=1, initial=-1)
        self.started = np.zeros(series, dtype=bool)
        self.open: dict[int, Incident] = {}
        self.closed: dict[int, list[Incident]] = {}

    def step(self, now: int, limit: Floats) -> None:
        k, n, first = self.events[:, now], self.turns[:, now], max(now - self.calendar.memory, 0)
        stale = self.calendar.position[now] - self.last_seen > self.calendar.gap + 1
        self.rise[stale] = self.fall[stale] = self.previous[stale] = 0
        self.last_seen[n > 0] = self.calendar.position[now]
        for incident in list(self.open.values()):
            if stale[incident.series] or now - incident.end > self.calendar.settle:
                self._close(incident)
        self.rise_from[self.rise == 0] = now
        self.fall_from[self.fall == 0] = now
        enough = self.normal[:, first:now].sum(axis=1) >= MIN_HISTORY
        for series in np.flatnonzero(enough & ~self.started):
            self._clean_first_windows(int(series), now)
        usable = self.normal[:, first:now] & (np.arange(first, now) < self.rise_from[:, None])
        judged = self.started & (usable.sum(axis=1) >= MIN_HISTORY - 3) & (n > 0)
        if not judged.any():
            return
        cycles = [cycle[first : now + 1] for cycle in self.calendar.cycles]
        baseline = fit_baseline(self.events[:, first:now] * usable, self.turns[:, first:now] * usable, cycles)
        score = np.where(judged, baseline.score(k, n), 0)
        self.scores[:, now] = score
        self._record(np.arange(len(n)), now, baseline, judged)
        for series in np.flatnonzero(judged & (self.latest == now)):
            self.result.latest_baseline[int(series)] = first + np.flatnonzero(usable[series])

        for incident in list(self.open.values()):
            if judged[incident.series]:
                judged[incident.series] = False
                self._follow(incident, now)
        # Where windows are correlated, only the part of a score that the last one did not predict is news.
        news = (score - baseline.correlation * self.previous) / np.sqrt(1 - baseline.correlation**2)
        self.previous = np.where(judged, np.maximum(score, 0), self.previous)
        self.rise = np.where(judged, np.maximum(self.rise + np.minimum(news, score) - _ALLOWANCE, 0), self.rise)
        self.fall = np.where(judged, np.clip(self.fall - score - _ALLOWANCE, 0, _DROP + 1), self.fall)
        for series in np.flatnonzero(judged & (self.rise > limit) & (k > 0)):
            self._raise(int(series), now, first + np.flatnonzero(usable[series]))
        for series in np.flatnonzero(judged & (self.fall > _DROP)):
            self._drop(int(series), now)

    def _record(self, rows: Ints, now: int, baseline: Baseline, judged: NDArray[np.bool_]) -> None:
        result, turns = self.result, self.turns[rows, now]
        values = baseline.rate, *baseline.band(turns), baseline.dispersion_at(turns)
        for table, value in zip((result.expected, result.low, result.high, result.dispersion), values, strict=True):
            table[rows, now] = np.where(judged, value, np.nan)

    def _clean_first_windows(self, series: int, now: int) -> None:
        self.started[series] = True
        windows = np.flatnonzero(self.normal[series, :now])
        odd = windows[gross_outliers(self.events[series, windows], self.turns[series, windows])]
        # A whole phase that stands out, such as the first weekend, is more likely a cycle than a spike.
        if len(odd) < 2 or not any(
            np.array_equal(odd, windows[cycle[windows] == cycle[odd[0]]]) for cycle in self.calendar.cycles
        ):
            self.normal[series, odd] = False

    def _raise(self, series: int, now: int, baseline: Ints) -> None:
        # The CUSUM may have left zero by chance before the change, so start where the evidence is strongest.
        back = np.arange(now, self.rise_from[series] - 1, -1)
        back = back[~np.isnan(self.result.expected[series, back])]
        strength = np.cumsum(self.scores[series, back]) / np.sqrt(np.arange(1, len(back) + 1))
        excess = np.cumsum(self.events[series, back] - self.turns[series, back] * self.result.expected[series, back])
        if excess.max() >= _MIN_EXCESS:
            start = int(back[np.argmax(np.where(excess >= _MIN_EXCESS, strength, -np.inf))])
            self._begin(Incident(series, start, now, now, baseline))

    def _begin(self, incident: Incident) -> None:
        series = incident.series
        self.result.incidents.append(incident)
        self.open[series] = incident
        self.normal[series, incident.start : incident.end + 1] = False
        self.rise[series] = self.fall[series] = self.previous[series] = 0

    def _follow(self, incident: Incident, now: int) -> None:
        """Extend an open incident or end it, by whether the window looks more like the incident or the baseline."""
        series, span = incident.series, slice(incident.start, incident.end + 1)
        if self._escalates(incident, now):
            return
        k, n = self.events[series, now], self.turns[series, now]
        high = (self.events[series, span].sum() + 0.5) / (self.turns[series, span].sum() + 1)
        usual = np.clip(self.result.expected[series, now], high / 100, high * 0.99)
        odds = k * np.log(usual / high) + (n - k) * np.log((1 - usual) / (1 - high))
        incident.recovery = max(incident.recovery + odds / self.result.dispersion[series, now], 0.0)
        self.normal[series, now] = False
        if incident.recovery == 0 or self.scores[series, now] > _STILL_HIGH:
            incident.end, incident.recovery = now, 0.0
            if now - incident.start + 1 >= self.calendar.settle:
                self._settle(incident)
        # A long incident has had many chances to dip, so it takes more to end it.
        elif incident.recovery > _RECOVERED + 1.5 * np.log(incident.end - incident.start + 1):
            self._close(incident)

    def _escalates(self, incident: Incident, now: int) -> bool:
        """A jump on top of a rise that has lasted is a new incident, so that the first cannot hide it."""
        row, span = np.array([incident.series]), slice(incident.start, now)
        if (self.turns[row, span] > 0).sum() < MIN_HISTORY:
            return False
        level = fit_baseline(self.events[row, span], self.turns[row, span])
        k, n = self.events[row, now], self.turns[row, now]
        if level.score(k, n)[0] < _ESCALATION or k[0] < 1.5 * n[0] * level.rate[0]:
            return False
        self._settle(incident)
        self._record(row, now, level, n > 0)
        self._begin(Incident(incident.series, now, now, now, np.arange(incident.start, now)))
        return True

    def _settle(self, incident: Incident) -> None:
        incident.state = "new_normal"
        del self.open[incident.series]
        self._restart(incident.series, incident.start)

    def _restart(self, series: int, start: int) -> None:
        self.normal[series, :start] = False
        self.normal[series, start:] = self.turns[series, start:] > 0
        self.rise[series] = self.fall[series] = 0

    def _close(self, incident: Incident) -> None:
        series = incident.series
        incident.state = "ended"
        del self.open[series]
        self.normal[series, incident.end + 1 :] = self.turns[series, incident.end + 1 :] > 0
        # What is kept out of the baseline is never learnt, so a nightly batch would alarm for ever. The third
        # incident at the same point of a cycle makes all three part of normal traffic.
        at, earlier = self.calendar.position, self.closed.setdefault(series, [])
        for period in self.calendar.periods:
            twins = [
                [o for o in earlier if at[o.start] + lag <= at[incident.end] and at[o.end] + lag >= at[incident.start]]
                for lag in (period, 2 * period)
            ]
            if all(twins):
                for member in (incident, *twins[0], *twins[1]):
                    span = slice(member.start, member.end + 1)
                    self.normal[series, span] = self.turns[series, span] > 0
        earlier.append(incident)

    def _drop(self, series: int, now: int) -> None:
        """A clear fall raises no alarm, but left in the baseline it would pass for noise and hide the next rise."""
        start = self.fall_from[series]
        if (self.turns[series, start : now + 1] > 0).sum() >= max(self.calendar.settle // 2, MIN_HISTORY):
            self._restart(series, start)
        elif self.scores[series, now] < -_DROP:
            self.normal[series, now] = False
