"""Folds for cross-validation."""

import numpy as np
from numpy.typing import NDArray


def stratified_folds(strata: NDArray[np.integer], folds: int, seed: int) -> NDArray[np.intp]:
    """Each row's fold. Every stratum, however rare, is dealt out as evenly as it can be."""
    order = np.lexsort([np.random.default_rng(seed).random(len(strata)), strata])
    return np.argsort(order) % folds
