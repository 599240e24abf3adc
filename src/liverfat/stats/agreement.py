"""How closely a score follows its reference. No input may be NaN; too few rows give NaN."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from liverfat.core.partition import Floats
from liverfat.stats.intervals import UNKNOWN, Z95, Estimate, ratio


def mae(reference: Floats, score: Floats) -> float:
    return float(ratio(np.abs(score - reference).sum(), len(score)))


def rmse(reference: Floats, score: Floats) -> float:
    return float(np.sqrt(ratio(np.square(score - reference).sum(), len(score))))


def sd(values: Floats) -> float:
    return float(values.std(ddof=1)) if len(values) > 1 else np.nan


def r2(reference: Floats, score: Floats) -> float:
    """The share of variance explained by the score as it stands. It can be negative."""
    if len(score) < 2:
        return np.nan
    return float(1 - ratio(np.square(score - reference).mean(), reference.var()))


def adjusted_r2(reference: Floats, score: Floats, predictors: int) -> float:
    freedom = max(len(score) - predictors - 1, 0)
    return float(1 - (1 - r2(reference, score)) * ratio(len(score) - 1, freedom))


def pearson(x: Floats, y: Floats, people: int | None = None) -> Estimate:
    """The interval is as for a sample of `people`, if that is given."""
    if len(x) < 4 or np.ptp(x) == 0 or np.ptp(y) == 0:
        return UNKNOWN
    return fisher(float(np.corrcoef(x, y)[0, 1]), people or len(x))


def fisher(r: float, people: int) -> Estimate:
    """A correlation with Fisher's interval."""
    with np.errstate(divide="ignore"):
        _, low, high = np.tanh(Estimate.normal(np.arctanh(r), (people - 3) ** -0.5))
    return Estimate(r, float(low), float(high))


def correlation_p(r: float, people: int) -> float:
    """The two-sided test that a correlation is zero."""
    with np.errstate(divide="ignore"):
        t = abs(r) * np.sqrt(np.divide(people - 2, 1 - r**2))
    return float(2 * stdtr(people - 2, -t))


class BlandAltman(NamedTuple):
    """Score less reference: the mean, and the limits that hold 95% of people."""

    bias: float
    low: float
    high: float


def bland_altman(reference: Floats, score: Floats) -> BlandAltman:
    error = score - reference
    bias, half = float(ratio(error.sum(), len(error))), Z95 * sd(error)
    return BlandAltman(bias, bias - half, bias + half)
