"""How many turns each coded turn stands for."""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray


def design_weights(coded: pd.DataFrame, cell: ArrayLike, turns: int) -> NDArray[np.float64]:
    """One over each row's chance of being coded, for rows of `Codes.turns` that came from `turns` labelled turns.

    Codes without a probability count as one simple random sample. Where there are several samples, a turn could
    have come into any of them, so its probabilities add; those in the other samples are read from its `cell`.
    """
    given = coded["inclusion_probability"].to_numpy(float)
    plain = np.isnan(given)
    names = coded["sample_id"].astype("string").fillna("") if "sample_id" in coded else pd.Series("", index=coded.index)
    sample = np.where(plain, -1, pd.factorize(names)[0])
    sizes = pd.to_numeric(coded.get("sample_size", pd.Series(np.nan, index=coded.index)), errors="coerce").to_numpy(
        float
    )
    cells = np.unique(np.asarray(cell), return_inverse=True)[1]
    chance = np.full(len(coded), plain.sum() / turns)
    for number in np.unique(sample[~plain]):
        own = sample == number
        # A sample's rows are in random order, so one that is half coded is a sample with half the probabilities.
        drawn = sizes[own][0]
        done = own.sum() / drawn if drawn >= own.sum() else 1.0
        members = np.bincount(cells[own], minlength=cells.max() + 1)
        typical = np.bincount(cells[own], given[own], len(members)) / np.maximum(members, 1)
        chance += done * np.where(own, given, typical[cells])
    return 1 / np.minimum(chance, 1.0)
