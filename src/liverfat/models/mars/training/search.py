"""The grid over degree and terms, validated inside the training set."""

from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from liverfat.core.partition import Floats
from liverfat.execution.tasks import Runner
from liverfat.models.mars.forward import Limits
from liverfat.models.mars.knots import KnotCandidates
from liverfat.models.mars.model import FLI_RANGE
from liverfat.models.mars.options import MarsOptions
from liverfat.models.mars.pruning import Equation, choose, fit_path

KNOT_DIGITS = 3  # Round knots are easier to read.


class Setting(NamedTuple):
    degree: int
    terms: int  # Not counting the intercept.

    def pick(self, path: Sequence[Equation]) -> Equation:
        return choose(path, self.terms + 1)


class PathFitter(NamedTuple):
    """What is the same for every fit of one training."""

    options: MarsOptions
    support: int
    knots: list[Floats] | None = None  # For each column, the only places where it may bend.

    def path(self, x: Floats, y: Floats, degree: int) -> list[Equation]:
        room = max(40, 2 * max(self.options.terms)) + 1
        limits = Limits(degree, max_terms=room, min_support=self.support)
        return fit_path(KnotCandidates(x, digits=KNOT_DIGITS, allowed=self.knots), y, limits)


def _squared_errors(fitter: PathFitter, x: Floats, y: Floats, task: tuple[int, int]) -> list[float]:
    """One pruning path serves every limit on terms."""
    degree, fold = task
    held = np.arange(len(y)) % fitter.options.folds == fold
    path, x, y = fitter.path(x[~held], y[~held], degree), x[held], y[held]
    fits = (Setting(degree, terms).pick(path) for terms in fitter.options.terms)
    return [float(np.square(fit.predict(x).clip(*FLI_RANGE) - y).sum()) for fit in fits]


def validate(fitter: PathFitter, x: Floats, y: Floats, run: Runner) -> dict[Setting, float]:
    """Each setting's out-of-fold RMSE, the simplest first. The rows must be in random order."""
    degrees, folds = sorted(set(fitter.options.degrees)), fitter.options.folds
    tasks = list(product(degrees, range(folds)))
    sums = run(partial(_squared_errors, fitter, x, y), tasks, "Tuning MARS")
    errors = np.sqrt(np.reshape(sums, (len(degrees), folds, -1)).sum(axis=1) / len(y))
    settings = (Setting(*pair) for pair in product(degrees, fitter.options.terms))
    return dict(sorted(zip(settings, errors.ravel().tolist(), strict=True)))
