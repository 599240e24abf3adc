"""The intraclass correlation: two-way, absolute agreement, single measure."""

import numpy as np
from scipy.special import fdtri

from liverfat.core.partition import Floats
from liverfat.stats.intervals import UNKNOWN, Estimate


def icc(*raters: Floats, people: int | None = None) -> Estimate:
    """Shrout and Fleiss's ICC(2,1), with their interval from the F distribution.

    An interval's width gives its sample size away. Where that is confidential, pass the rounded
    size as `people`: the interval then uses it, and the value is unchanged.
    """
    ratings = np.column_stack(raters)
    n, k = ratings.shape
    if n < 3 or np.ptp(ratings, axis=0).max() == 0:
        return UNKNOWN
    by_person, by_rater = ratings.mean(axis=1), ratings.mean(axis=0)
    residuals = ratings - by_person[:, None] - by_rater + ratings.mean()
    between = k * by_person.var(ddof=1)
    error = np.square(residuals).sum() / ((n - 1) * (k - 1))
    offset = by_rater.var(ddof=1)

    def at(between: float, n: int) -> float:
        return float((between - error) / (between + (k - 1) * error + k * (offset - error / n)))

    value, n = at(between, n), people or n
    if value > 1 - 1e-12:
        return Estimate(value, value, value)
    rater_term = k * value * offset
    error_term = error * (1 - value + k * value * (n - 1) / n)
    with np.errstate(all="ignore"):
        freedom = (rater_term + error_term) ** 2 / (
            rater_term**2 / (k - 1) + error_term**2 / ((n - 1) * (k - 1))
        )
        low, high = (at(between / fdtri(n - 1, freedom, tail), n) for tail in (0.975, 0.025))
    return Estimate(value, low, high)
