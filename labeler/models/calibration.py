"""Turning scores into probabilities, and the two heads' probabilities into the three codes'."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Doubles = NDArray[np.float64]


def sigmoid(logits: ArrayLike) -> Doubles:
    return 1 / (1 + np.exp(-np.clip(np.asarray(logits, dtype=np.float64), -30, 30)))


def logit(probabilities: ArrayLike) -> Doubles:
    clipped = np.clip(np.asarray(probabilities, dtype=np.float64), 1e-12, 1 - 1e-12)
    return np.log(clipped) - np.log1p(-clipped)


@dataclass(frozen=True)
class Platt:
    """A linear map of logits. The default changes nothing."""

    slope: float = 1.0
    intercept: float = 0.0

    def __call__(self, logits: ArrayLike) -> Doubles:
        """The mapped logits; `sigmoid` makes them probabilities."""
        return self.slope * np.asarray(logits, dtype=np.float64) + self.intercept

    def then(self, other: Platt) -> Platt:
        """This map followed by `other`."""
        return Platt(other.slope * self.slope, other.slope * self.intercept + other.intercept)


def fit_platt(
    logits: ArrayLike, targets: ArrayLike, weights: ArrayLike | None = None, prior_strength: float = 1.0
) -> Platt:
    """Fit a map by maximum likelihood, with a normal prior of precision `prior_strength` around the identity.

    The prior keeps the fit finite when a class has few or no examples. The slope stays positive, so the order of
    turns never reverses.
    """
    from scipy.optimize import minimize

    x, y = np.asarray(logits, dtype=np.float64), np.asarray(targets, dtype=np.float64)
    if not len(x):
        return Platt()
    w = np.ones(len(x)) if weights is None else np.asarray(weights, dtype=np.float64)
    w = w / w.mean()

    def loss(parameters: Doubles) -> tuple[float, Doubles]:
        z = parameters[0] * x + parameters[1]
        shift, residual = parameters - (1.0, 0.0), w * (sigmoid(z) - y)
        value = w @ (np.logaddexp(0, z) - y * z) + prior_strength * (shift @ shift) / 2
        return value, np.array([residual @ x, residual.sum()]) + prior_strength * shift

    best = minimize(loss, np.array([1.0, 0.0]), jac=True, method="L-BFGS-B", bounds=[(0.05, None), (None, None)])
    return Platt(float(best.x[0]), float(best.x[1]))


def combine(p_refuses: ArrayLike, p_meta: ArrayLike) -> Doubles:
    """(n, 3): the probabilities of NP, FR and MN. MN takes precedence, as in the three-state model."""
    refuses, meta = np.asarray(p_refuses, dtype=np.float64), np.asarray(p_meta, dtype=np.float64)
    return np.stack([(1 - meta) * (1 - refuses), (1 - meta) * refuses, meta], axis=-1)
