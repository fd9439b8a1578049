"""Agreement among any number of coders, each of whom may have coded only some turns."""

from __future__ import annotations

import numpy as np

from labeler.stats.bootstrap import Bootstrap, Estimate, ratio
from labeler.stats.dependence import Floats


def coder_agreement(votes: Floats, bootstrap: Bootstrap) -> tuple[Estimate, Estimate]:
    """How often two coders of a turn agree, and Krippendorff's alpha for nominal codes.

    `votes` counts the coders who chose each class, with a row for every turn that has two or more.
    """
    coders = votes.sum(axis=1)
    differing = (coders**2 - (votes**2).sum(axis=1)) / (coders - 1)
    agreement = bootstrap.estimate(bootstrap.mean(1 - differing / coders))
    if np.count_nonzero(votes.sum(axis=0)) < 2:
        return agreement, Estimate()
    margins = bootstrap.totals(votes)
    total = margins.sum(axis=1)
    observed = (bootstrap.totals(differing) + 2 * bootstrap.imaginary()) / total
    expected = (1 - (margins**2).sum(axis=1) / total**2) * coders.sum() / (coders.sum() - 1)
    return agreement, bootstrap.estimate(1 - ratio(observed, expected), least=-1.0)
