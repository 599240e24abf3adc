"""Discrimination: ROC curves, and AUROC with DeLong's variance. No input may be NaN."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from liverfat.core.partition import Floats, Mask
from liverfat.stats.intervals import UNKNOWN, Estimate


def _share_below(values: Floats, others: Floats) -> Floats:
    """For each value, the share of `others` under it, ties counting half."""
    ranks = np.searchsorted(others, values, "left") + np.searchsorted(others, values, "right")
    return ranks / (2 * len(others))


def _sorted_placements(cases: Floats, controls: Floats) -> tuple[Floats, Floats]:
    """DeLong's placements. Both arrays must be sorted, which makes the search many times faster."""
    return _share_below(cases, controls), 1 - _share_below(controls, cases)


def _placements(truth: Mask, score: Floats) -> Floats:
    """Each person's placement, in the order of `score`."""
    order, placements = np.argsort(score), np.empty(len(score))
    cases, controls = order[truth[order]], order[~truth[order]]
    placements[cases], placements[controls] = _sorted_placements(score[cases], score[controls])
    return placements


def _delong(cases: Floats, controls: Floats) -> Estimate:
    variance = cases.var(ddof=1) / len(cases) + controls.var(ddof=1) / len(controls)
    return Estimate.normal(cases.mean(), np.sqrt(variance))


def _too_few(truth: Mask) -> bool:
    return bool(min(truth.sum(), (~truth).sum()) < 2)


def auroc(truth: Mask, score: Floats) -> Estimate:
    """Unknown unless there are two cases and two controls."""
    if _too_few(truth):
        return UNKNOWN
    value, low, high = _delong(*_sorted_placements(np.sort(score[truth]), np.sort(score[~truth])))
    return Estimate(value, max(low, 0.0), min(high, 1.0))


def auroc_difference(truth: Mask, score: Floats, rival: Floats) -> Estimate:
    """The AUROC of `score` less that of `rival`, on the same people."""
    if _too_few(truth):
        return UNKNOWN
    gains = _placements(truth, score) - _placements(truth, rival)
    return _delong(gains[truth], gains[~truth])


def curve(truth: Mask, score: Floats, cuts: ArrayLike) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The numbers of true and of false positives at or above each cut."""

    def reaching(values: Floats) -> NDArray[np.intp]:
        return len(values) - np.searchsorted(np.sort(values), np.asarray(cuts, np.float64))

    return reaching(score[truth]), reaching(score[~truth])
