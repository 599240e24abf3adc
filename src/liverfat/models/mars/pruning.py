"""The backward pass: drop terms one at a time, and keep the subset with the lowest GCV."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from liverfat.core.partition import Floats
from liverfat.models.mars.basis import Basis, combine
from liverfat.models.mars.forward import Limits, grow
from liverfat.models.mars.knots import KnotCandidates
from liverfat.models.mars.sliding import slide
from liverfat.models.mars.span import Span


@dataclass(frozen=True)
class Equation:
    """One equation. Its first term is the intercept."""

    terms: list[Basis]
    coefficients: Floats
    rss: float
    gcv: float

    def predict(self, x: Floats) -> Floats:
        return combine(self.terms, self.coefficients, x)


def fit_path(grid: KnotCandidates, y: Floats, limits: Limits, threads: int = 1) -> list[Equation]:
    """Grow a model, then prune it: one fit of each size, the smallest first."""
    mean, scale = y.mean(), np.ptp(y) or 1
    response = (y - mean) / scale
    path = _prune(grow(grid, response, limits, threads), limits)
    if limits.refine and (moved := slide(grid, response, choose(path).terms, limits)):
        span = Span(grid, response, len(moved))
        for term in moved:
            span.add(term)
        for *parent, (variable, shape, knot) in moved[1:]:
            if shape != "linear":
                for term in grid.children(tuple(parent), variable, knot):
                    span.add(term)
        path = _prune(span, limits)

    def in_own_units(fit: Equation) -> Equation:
        coefficients = scale * fit.coefficients / [grid.scale(term) for term in fit.terms]
        coefficients[0] += mean
        return Equation(fit.terms, coefficients, fit.rss * scale**2, fit.gcv * scale**2)

    return [in_own_units(fit) for fit in path]


def _prune(span: Span, limits: Limits) -> list[Equation]:
    """The factorisation stands in for the rows, so this costs the same for any cohort."""
    terms, rows, beyond = list(span.coordinates), len(span.residual), span.rss
    columns, projections = np.array(list(span.coordinates.values())).T, span.projections[:-1]
    kept, path = [terms.index(term) for term in span.terms], []
    before = np.inf
    while kept:
        q, r = np.linalg.qr(columns[:, kept])
        inverse = np.linalg.inv(r)
        weights = inverse @ (q.T @ projections)
        left = projections - columns[:, kept] @ weights
        rss = beyond + float(left @ left)
        # The direction that each term alone provides, and the response's projection on it.
        own = inverse @ q.T / np.linalg.norm(inverse, axis=1, keepdims=True)
        stakes = own @ projections
        if limits.refine and rss < before:
            # What putting each term in the place of each kept one would gain.
            outside, regained = columns - q @ (q.T @ columns), own @ columns
            squares = np.square(outside).sum(axis=0) + regained**2
            squares[squares <= 1e-8 * np.square(columns).sum(axis=0)] = np.inf
            gains = (left @ outside + stakes[:, None] * regained) ** 2 / squares
            gains[0] = 0  # The intercept stays.
            gains -= stakes[:, None] ** 2
            if gains.max() > rss / rows + 1e-12 * (projections @ projections):
                place, other = divmod(int(gains.argmax()), len(terms))
                kept[place], before = other, rss
                continue
        chosen = [terms[j] for j in kept]
        path.append(Equation(chosen, weights, rss, gcv(rss, rows, len(kept), limits.knot_cost)))
        before = np.inf
        stakes[0] = np.inf  # The intercept is dropped last.
        del kept[np.abs(stakes).argmin()]
    return path[::-1]


def gcv(rss: float, rows: int, terms: int, knot_cost: float) -> float:
    """Generalised cross-validation: the error, inflated for the freedom that the terms had."""
    freedom = terms + knot_cost * (terms - 1) / 2
    return rss / rows / (1 - freedom / rows) ** 2 if freedom < rows else np.inf


def choose(path: Sequence[Equation], most: int | None = None) -> Equation:
    """The fit with the lowest GCV and at most so many terms. Of exact fits, the smallest."""
    return min(path[:most], key=lambda fit: max(fit.gcv, 1e-20 * path[0].gcv))


def importance(
    path: Sequence[Equation], chosen: Equation, owners: Sequence[Hashable]
) -> dict[str, Floats]:
    """Three measures for each distinct variable in `owners`, which names each column's variable.

    Up to the chosen size, `nsubsets` counts the fits that use the variable. `gcv` and `rss` add up
    how much each of those improved on the fit before it, as square roots with the largest at 100.
    """
    names, fits = list(dict.fromkeys(owners)), path[: len(chosen.terms)]
    uses = np.zeros((len(names), len(fits) - 1))
    for size, fit in enumerate(fits[1:]):
        uses[[names.index(owners[each.column]) for term in fit.terms for each in term], size] = 1

    def credit(errors: list[float]) -> Floats:
        roots: Floats = np.sqrt(np.maximum(uses @ -np.diff(errors), 0))
        return 100 * roots / (roots.max() or 1)

    return {
        "nsubsets": uses.sum(axis=1).astype(int),
        "gcv": credit([fit.gcv for fit in fits]),
        "rss": credit([fit.rss for fit in fits]),
    }
