"""Multivariate adaptive regression splines as a scikit-learn estimator."""

from numbers import Integral, Real
from typing import ClassVar, Self

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils._param_validation import Interval
from sklearn.utils.validation import check_is_fitted, validate_data

from liverfat.core.partition import Floats
from liverfat.models.mars.basis import hinge_text, significant, sum_text
from liverfat.models.mars.forward import Limits
from liverfat.models.mars.knots import MAX_KNOTS, KnotCandidates
from liverfat.models.mars.pruning import choose, fit_path, importance

_COUNT = Interval(Integral, 1, None, closed="left")
_AMOUNT = Interval(Real, 0, None, closed="left")


class MARSRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Friedman's MARS (Annals of Statistics, 1991): a sum of products of hinges.

    Parameters
    ----------
    degree : The most variables in one term.
    max_terms : The most terms that the forward pass makes, with the intercept. By default twice
        the number of variables plus one, between 41 and 201.
    max_kept : The most terms left after pruning, with the intercept.
    threshold : The forward pass stops at a step that adds less than this to R².
    penalty : What GCV charges for a knot. By default 2 at degree 1, and otherwise 3.
    minspan, endspan : The rows between knots, and beyond the outer ones. By default from
        Friedman's equations 43 and 45. An interaction doubles `endspan`.
    min_support : The fewest rows that any term, or either side of a knot, may rest on.
    max_knots : A variable with more distinct values is searched at this many quantiles.
    knot_digits : Round knots to this many digits of the variable's spread.
    refine : Keep a line straight, and stop growing, where the gain is no more than chance; swap
        terms while pruning; and move the knots together at the end. False gives the plain method.
    n_jobs : Threads for the search, or -1 for every core. It does not change the result.

    Attributes
    ----------
    basis_ : The terms, each a tuple of `Hinge(column, shape, knot)`.
    coef_, intercept_ : Their coefficients, and the constant.
    rss_, gcv_ : The residual sum of squares, and its generalised cross-validation score.
    importance_ : "nsubsets", "gcv" and "rss" for each variable, defined as in R's earth.
    feature_importances_ : The importance by RSS, adding up to 1.

    Examples
    --------
    >>> import numpy as np
    >>> from liverfat import MARSRegressor
    >>> x = np.arange(100.0)
    >>> fitted = MARSRegressor().fit(x.reshape(-1, 1), 5 + 2 * np.maximum(x - 40, 0))
    >>> print(fitted.equation())
    5
      + 2 * max(0, x0 - 40)
    """

    _parameter_constraints: ClassVar[dict[str, list[object]]] = {
        "degree": [_COUNT],
        "max_terms": [_COUNT, None],
        "max_kept": [_COUNT, None],
        "threshold": [_AMOUNT],
        "penalty": [_AMOUNT, None],
        "minspan": [_COUNT, None],
        "endspan": [_COUNT, None],
        "min_support": [_COUNT],
        "max_knots": [Interval(Integral, 1, 65_000, closed="both")],  # Bins are 16-bit.
        "knot_digits": [Interval(Integral, 1, 15, closed="both"), None],
        "refine": ["boolean"],
        "n_jobs": [Integral, None],
    }

    def __init__(
        self,
        degree: int = 1,
        *,
        max_terms: int | None = None,
        max_kept: int | None = None,
        threshold: float = Limits.threshold,
        penalty: float | None = None,
        minspan: int | None = None,
        endspan: int | None = None,
        min_support: int = 1,
        max_knots: int = MAX_KNOTS,
        knot_digits: int | None = None,
        refine: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self.degree = degree
        self.max_terms = max_terms
        self.max_kept = max_kept
        self.threshold = threshold
        self.penalty = penalty
        self.minspan = minspan
        self.endspan = endspan
        self.min_support = min_support
        self.max_knots = max_knots
        self.knot_digits = knot_digits
        self.refine = refine
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self._validate_params()
        x, target = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        limits = Limits(**{name: getattr(self, name) for name in Limits.__annotations__})
        grid = KnotCandidates(x, self.max_knots, self.knot_digits)
        path = fit_path(grid, target.astype(np.float64), limits, effective_n_jobs(self.n_jobs))
        self._fit = fit = choose(path, self.max_kept)
        self.basis_, self.coef_ = fit.terms[1:], fit.coefficients[1:]
        self.intercept_, self.rss_, self.gcv_ = float(fit.coefficients[0]), fit.rss, fit.gcv
        self.importance_ = importance(path, fit, range(x.shape[1]))
        self.feature_importances_ = self.importance_["rss"] / (self.importance_["rss"].sum() or 1)
        return self

    def predict(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return self._fit.predict(validate_data(self, X, dtype=np.float64, reset=False))

    def equation(self) -> str:
        """The fitted model as text."""
        check_is_fitted(self)
        names = getattr(self, "feature_names_in_", [f"x{v}" for v in range(self.n_features_in_)])
        terms = [
            " * ".join(
                hinge_text(names[v], shape, significant(knot, 10)) for v, shape, knot in term
            )
            for term in self.basis_
        ]
        return sum_text(significant(self.intercept_), map(significant, self.coef_), terms)
