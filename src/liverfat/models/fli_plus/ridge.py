"""Ridge regression for many rows and few columns, where `RidgeCV` is several times slower."""

import numpy as np

from liverfat.partition import Floats

_BLOCK = 4096  # Rows at a time, to stay in the cache.


def ridge(columns: Floats, target: Floats, penalties: Floats) -> Floats:
    """The weights of centred columns, under the penalty that best predicts each row left out."""
    rows, centred = len(target), target - target.mean()
    sizes, axes = np.linalg.eigh(columns @ columns.T)
    shrink = 1 / (sizes + penalties[:, None])
    weights = shrink * (axes.T @ (columns @ centred))
    errors = np.zeros(len(penalties))
    for start in range(0, rows, _BLOCK):
        rotated = axes.T @ columns[:, start : start + _BLOCK]
        leverage = shrink @ np.square(rotated) + 1 / rows  # The last is the intercept's.
        left_out = (centred[start : start + _BLOCK] - weights @ rotated) / (1 - leverage)
        errors += np.square(left_out).sum(axis=1)
    best: Floats = axes @ weights[errors.argmin()]
    return best
