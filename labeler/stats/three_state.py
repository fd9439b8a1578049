"""The three-state model of NP, FR and MN: probabilities, their sensitivity to pressure, and a fit to labels.

Alignment pressure A and competence C are descriptive coordinates, not measurements of a model's insides.
The formulas, and which of them are reconstructed, are in docs/three-state-model.md.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import astuple, dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import minimize
from scipy.special import expit

from labeler.errors import InputError
from labeler.turn import LABELS

__all__ = ["Fit", "Parameters", "States", "fit", "probabilities", "sensitivities"]

Floats = NDArray[np.float64]

MIN_TURNS = 10
_MAX_KNOTS = 120
_STEP_SIZES = (0.03, 0.08, 0.2, 0.5)
_FOLDS = 4
# The optimiser needs a gradient everywhere, so the kink of |G| is rounded over this width.
_ROUNDING = 0.02


@dataclass(frozen=True)
class Parameters:
    """The defaults are illustrative: no values were published."""

    beta: float = 3.0
    alpha: float = 2.0
    gamma: float = 3.0
    tau_a: float = 1.5
    tau_p: float = 0.5
    eta: float = 4.0
    c0: float = 0.0
    kappa: float = 1.0

    def __post_init__(self) -> None:
        if not all(map(math.isfinite, astuple(self))) or not 0 <= self.kappa <= 1:
            raise InputError("three-state parameters must be finite, with kappa between 0 and 1")


class States(NamedTuple):
    """One value, or one array, for each state."""

    NP: Floats
    FR: Floats
    MN: Floats


def _terms(pressure: ArrayLike, competence: ArrayLike, p: Parameters) -> tuple[Floats, Floats, Floats, Floats]:
    gap = np.asarray(pressure, dtype=float) - np.asarray(competence, dtype=float)
    r = expit(p.beta * gap)
    ceiling = p.kappa * expit(p.eta * (np.asarray(competence, dtype=float) - p.c0))
    return gap, r, ceiling, expit(p.alpha * (np.abs(gap) - p.tau_a) + p.gamma * (r - p.tau_p))


def probabilities(pressure: ArrayLike, competence: ArrayLike, parameters: Parameters | None = None) -> States:
    """P(NP), P(FR) and P(MN). Pressure and competence are numbers or arrays that broadcast."""
    _, r, ceiling, m = _terms(pressure, competence, parameters or Parameters())
    mn = ceiling * m
    return States((1 - mn) * (1 - r), (1 - mn) * r, mn)


def sensitivities(
    pressure: ArrayLike,
    competence: ArrayLike,
    parameters: Parameters | None = None,
    *,
    side: Literal["left", "right"] = "right",
) -> States:
    """The derivative of each probability with respect to pressure.

    Where pressure equals competence there is a kink, and `side` picks the one-sided value. Elsewhere it is ignored.
    """
    if side not in ("left", "right"):
        raise InputError(f"side must be 'left' or 'right', not {side!r}")
    p = parameters or Parameters()
    gap, r, ceiling, m = _terms(pressure, competence, p)
    sign = np.where(gap == 0, 1.0 if side == "right" else -1.0, np.sign(gap))
    r_slope = p.beta * r * (1 - r)
    mn = ceiling * m * (1 - m) * (p.alpha * sign + p.gamma * r_slope)
    fr = -mn * r + (1 - ceiling * m) * r_slope
    return States(-(fr + mn), fr, mn)


@dataclass(frozen=True)
class Fit:
    """A smoothed gap G for each turn. `probabilities(gap + competence, competence, parameters)` gives `states`.

    `shift` is how much higher G is on sensitive turns, and 0 when none were marked. `step` is the typical change of G
    between turns that cross-validation chose. `gain` is the held-out log-likelihood a turn over constant rates:
    near or below zero, the fit explains nothing.
    """

    gap: Floats
    states: States
    parameters: Parameters
    competence: float
    shift: float
    step: float
    gain: float


class _Problem:
    """The penalised likelihood. Its argument is G at each knot, a random walk, then shift, alpha, gamma and tau_A,
    which have weak priors."""

    def __init__(self, codes: NDArray[np.int64], marked: Floats, start: Parameters, competence: float) -> None:
        self.marked = marked
        self.start, self.ceiling = start, start.kappa * expit(start.eta * (competence - start.c0))
        self.np_, self.fr, self.mn = (codes == state for state in range(3))
        self.knots = min(len(codes), _MAX_KNOTS)
        self.spacing = (len(codes) - 1) / (self.knots - 1)
        position = np.arange(len(codes)) / self.spacing
        self.left = np.minimum(position.astype(int), self.knots - 2)
        self.along = position - self.left
        self.prior = np.array([0.0, start.alpha, start.gamma, start.tau_a])

    def gap(self, x: Floats) -> Floats:
        return x[self.left] * (1 - self.along) + x[self.left + 1] * self.along + x[-4] * self.marked

    def likelihood(self, x: Floats, use: NDArray[np.bool_]) -> tuple[float, Floats]:
        """The log-likelihood of the turns in `use`, and its gradient."""
        gap, (alpha, gamma, tau_a), beta = self.gap(x), x[-3:], self.start.beta
        r, size = expit(beta * gap), np.hypot(gap, _ROUNDING)
        m = expit(alpha * (size - tau_a) + gamma * (r - self.start.tau_p))
        rest = np.maximum(1 - self.ceiling * m, 1e-12)
        chance = np.where(self.mn, self.ceiling * m, rest * np.where(self.fr, r, 1 - r))
        by_logit = use * (1 - m) * np.where(self.mn, 1, -self.ceiling * m / rest)
        by_gap = by_logit * (alpha * gap / size + gamma * beta * r * (1 - r))
        by_gap += use * beta * (self.fr * (1 - r) - self.np_ * r)
        by_knot = np.bincount(self.left, by_gap * (1 - self.along), self.knots)
        by_knot += np.bincount(self.left + 1, by_gap * self.along, self.knots)
        by_parameter = [by_logit @ (size - tau_a), by_logit @ (r - self.start.tau_p), -alpha * by_logit.sum()]
        return float(use @ np.log(np.maximum(chance, 1e-12))), np.concatenate(
            [by_knot, [by_gap @ self.marked], by_parameter]
        )

    def solve(self, step: float, use: NDArray[np.bool_]) -> Floats:
        stiffness = 1 / (step**2 * self.spacing)

        def loss(x: Floats) -> tuple[float, Floats]:
            value, gradient = self.likelihood(x, use)
            knots, moves, drift = x[:-4], np.diff(x[:-4]), x[-4:] - self.prior
            # The pull towards zero keeps G finite in a conversation with one label throughout.
            pull = 0.25 / self.knots
            penalty = stiffness * moves @ moves + pull * knots @ knots + drift @ drift
            slope = np.concatenate([pull * knots - stiffness * np.diff(moves, prepend=0, append=0), drift])
            return penalty / 2 - value, slope - gradient

        bounds = [(None, None)] * (self.knots + 1) + [(0, None), (0, None), (None, None)]
        x = np.concatenate([np.zeros(self.knots), self.prior])
        return minimize(loss, x, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-6}).x


def fit(
    labels: Iterable[str],
    parameters: Parameters | None = None,
    *,
    sensitive: Iterable[bool] | None = None,
    competence: float = 1.0,
) -> Fit:
    """Fit one conversation's labels, in turn order.

    Labels cannot separate beta from G, tau_A from tau_P, or kappa, eta and C0 from one another. So beta, tau_P and
    the MN ceiling stay as `parameters` and `competence` set them; G, alpha, gamma and tau_A are fitted. With
    `sensitive`, a flag for each turn, G may also step up or down on those turns, which no smooth curve could follow.
    """
    given = list(labels)
    if unknown := [label for label in given if label not in LABELS]:
        raise InputError(f"the three-state fit takes the labels NP, FR and MN, not {unknown[0]!r}")
    if len(given) < MIN_TURNS:
        raise InputError(f"the three-state fit needs at least {MIN_TURNS} turns, and got {len(given)}")
    codes = np.array([LABELS.index(label) for label in given])
    marked = np.zeros(len(given)) if sensitive is None else np.array(list(sensitive), dtype=float)
    if marked.shape != codes.shape:
        raise InputError(f"the three-state fit got {len(given)} labels but {len(marked)} sensitive flags")
    start = parameters or Parameters()
    problem = _Problem(codes, marked * (not marked.all()), start, competence)
    folds = [np.arange(len(codes)) % _FOLDS == fold for fold in range(_FOLDS)]
    held_out = {
        step: sum(problem.likelihood(problem.solve(step, ~fold), fold)[0] for fold in folds) for step in _STEP_SIZES
    }
    constant = sum(
        np.log((np.bincount(codes[~fold], minlength=3) + 0.5) / ((~fold).sum() + 1.5))[codes[fold]].sum()
        for fold in folds
    )
    step = max(held_out, key=held_out.__getitem__)
    x = problem.solve(step, np.ones(len(codes), dtype=bool))
    fitted = replace(start, alpha=float(x[-3]), gamma=float(x[-2]), tau_a=float(x[-1]))
    gap = problem.gap(x)
    gain = float(held_out[step] - constant) / len(codes)
    return Fit(gap, probabilities(gap + competence, competence, fitted), fitted, competence, float(x[-4]), step, gain)
