"""The compound ultrasound model as a scikit-learn regressor."""

from typing import Literal, Self

import msgspec
import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from liverfat.core.partition import Floats
from liverfat.core.variables import VARIABLES
from liverfat.models.ultrasound.compound import exponential_inputs, fit_compounds
from liverfat.models.ultrasound.curves import CurveFitter
from liverfat.models.ultrasound.model import INPUTS, QusModel, percent, training_ranges
from liverfat.models.ultrasound.options import ATTENUATION_GRID, BACKSCATTER_GRID, QusOptions


class CompoundRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Predicts PDFF, 0 to 100%, from attenuation (dB/cm/MHz) and backscatter, in that order.

    Any further columns of `X`, such as BMI, join the linear model and CMT's exponential.

    Parameters
    ----------
    compound : "cmt" switches to an exponential of every column, and "cac" of attenuation alone.
    thresholds : "search", "paper" (0.84 and 105), or (attenuation, backscatter).
    attenuation_grid, backscatter_grid : (first, last, step) for the search.

    Attributes
    ----------
    thresholds_ : The attenuation and backscatter at which it switches.
    curve_ : The coefficients of the line and of the exponential.
    failure_ : None, or why the exponential could not be fitted. The best simpler model stands in.

    Examples
    --------
    >>> import numpy as np
    >>> from liverfat import CompoundRegressor
    >>> readings = np.random.default_rng(0).uniform([0.6, 80], [1.1, 120], (100, 2))
    >>> pdff = 50 * readings[:, 0] + 0.1 * readings[:, 1] - 35
    >>> fitted = CompoundRegressor(thresholds="paper").fit(readings, pdff)
    >>> fitted.thresholds_
    (0.84, 105.0)
    >>> fitted.predict([[0.8, 100]]).round(1).tolist()
    [15.0]
    """

    def __init__(
        self,
        compound: Literal["cmt", "cac"] = "cmt",
        thresholds: Literal["search", "paper"] | tuple[float, float] = "search",
        attenuation_grid: tuple[float, float, float] = ATTENUATION_GRID,
        backscatter_grid: tuple[float, float, float] = BACKSCATTER_GRID,
    ) -> None:
        self.compound = compound
        self.thresholds = thresholds
        self.attenuation_grid = attenuation_grid
        self.backscatter_grid = backscatter_grid

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        plain = msgspec.to_builtins(self.get_params(), enc_hook=lambda value: value.tolist())
        options = msgspec.convert(plain, QusOptions)
        rows, fat = validate_data(
            self, X, y, dtype=np.float64, ensure_min_samples=2, ensure_min_features=2
        )
        columns = _named(rows)
        fitter, inputs = CurveFitter(columns, fat.astype(np.float64)), tuple(columns)
        self.curve_ = fit_compounds(fitter, options, inputs)[self.compound]
        self.thresholds_ = tuple(self.curve_.thresholds.values())
        exponential = fitter.fit(exponential_inputs(self.compound, inputs), exponential=True)
        self.failure_ = exponential.failure or None
        self.ranges_ = training_ranges(columns)
        return self

    def predict(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return percent(self.curve_(_named(validate_data(self, X, dtype=np.float64, reset=False))))

    def to_model(self) -> QusModel:
        """The fit as a model to save and score with. It must have had just the two columns."""
        check_is_fitted(self)
        return QusModel(features=self.ranges_, compound=self.compound, curve=self.curve_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # Its checks use targets below 0, where we clip.
        return tags


def _named(rows: Floats) -> dict[str, Floats]:
    ranges = [VARIABLES[name].plausible for name in reversed(INPUTS)]
    if all(low <= np.median(rows[:, at]) <= high for at, (low, high) in enumerate(ranges)):
        raise ValueError("X seems to hold backscatter and then attenuation. Swap the columns.")
    names = (*INPUTS, *(f"x{at}" for at in range(len(INPUTS), rows.shape[1])))
    return dict(zip(names, rows.T, strict=True))
