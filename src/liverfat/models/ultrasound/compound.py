"""The search for where to switch from the line to the exponential."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from liverfat.core.partition import Floats
from liverfat.indices.logic import at_least
from liverfat.models.ultrasound.curves import CurveFitter, Inputs
from liverfat.models.ultrasound.model import INPUTS, Columns, Compound, Curve, percent
from liverfat.models.ultrasound.options import QusOptions


def exponential_inputs(compound: str, inputs: Inputs = INPUTS) -> Inputs:
    """CMT's exponential uses all that the line does, and CAC's attenuation alone."""
    return inputs if compound == "cmt" else inputs[:1]


def _steps(first: float, last: float, step: float) -> Floats:
    return np.round(np.arange(first, last + step * 1e-6, step), 10)


@dataclass(frozen=True)
class ThresholdGrid:
    """Every pair of thresholds, and who reaches each threshold (thresholds by people)."""

    attenuation: Floats
    backscatter: Floats
    reached: tuple[Floats, Floats]

    @classmethod
    def of(cls, columns: Columns, options: QusOptions) -> "ThresholdGrid":
        cuts = _steps(*options.attenuation_grid), _steps(*options.backscatter_grid)
        first, second = (
            np.array([at_least(columns[name], cut).yes for cut in each.tolist()], np.float64)
            for name, each in zip(INPUTS, cuts, strict=True)
        )
        return cls(*cuts, (first, second))

    def sums(self, values: Floats) -> Floats:
        """For each pair, the sum of `values` over the people who reach both thresholds."""
        return (self.reached[0] * values) @ self.reached[1].T

    def best(self, gains: Floats) -> tuple[float, float]:
        """The pair that gains most. A tie goes to the highest, which switches the fewest people."""
        sums = self.sums(gains)
        row, column = np.argwhere(sums >= sums.max() - 1e-12 * np.abs(gains).sum())[-1]
        return float(self.attenuation[row]), float(self.backscatter[column])


def gains(linear: Curve, exponential: Curve, columns: Columns, fat: Floats) -> Floats:
    """How much each person's squared error falls if they are switched."""
    return (percent(linear(columns)) - fat) ** 2 - (percent(exponential(columns)) - fat) ** 2


def fit_compounds(
    fitter: CurveFitter, options: QusOptions, inputs: Inputs = INPUTS
) -> Mapping[str, Compound]:
    """CMT and CAC. Their parts are fitted on all rows; the search only chooses between them."""
    grid = ThresholdGrid.of(fitter.columns, options)
    linear = fitter.fit(inputs, exponential=False).curve

    def compound(name: str) -> Compound:
        exponential = fitter.fit(exponential_inputs(name, inputs), exponential=True).curve
        cuts = options.fixed or grid.best(gains(linear, exponential, fitter.columns, fitter.fat))
        thresholds = dict(zip(INPUTS, cuts, strict=True))
        return Compound(linear=linear, exponential=exponential, thresholds=thresholds)

    return {name: compound(name) for name in ("cmt", "cac")}
