"""Errors relative to the reference's size or spread. No input may be NaN."""

import numpy as np

from liverfat.core.partition import Floats
from liverfat.stats.intervals import ratio


def smape(reference: Floats, score: Floats) -> float:
    """The mean error as a percentage of the two values' mean, from 0 to 200."""
    shares = ratio(np.abs(score - reference), np.abs(score) + np.abs(reference))
    return float(200 * ratio(np.nansum(shares), len(score)))  # Two zeros agree.


def mape(reference: Floats, score: Floats) -> float:
    """The mean error as a percentage of the reference."""
    return float(100 * ratio(np.abs(ratio(score - reference, reference)).sum(), len(score)))


def rae(reference: Floats, score: Floats) -> float:
    """Absolute error over that of always answering with the reference's mean."""
    return float(ratio(np.abs(score - reference).sum(), np.abs(reference - reference.mean()).sum()))


def rrse(reference: Floats, score: Floats) -> float:
    """Root squared error over that of always answering with the reference's mean."""
    spread = np.linalg.norm(reference - reference.mean())
    return float(ratio(np.linalg.norm(score - reference), spread))
