"""Moving the knots together, by Gauss-Newton steps, once the terms are settled.

The forward pass places each knot before it knows the later terms, so it lands a little off.
"""

import numpy as np

from liverfat.core.partition import Floats
from liverfat.models.mars.basis import Basis, Hinge
from liverfat.models.mars.forward import Limits
from liverfat.models.mars.knots import KnotCandidates

Knot = tuple[int, float]  # A variable and a value. Hinges that share one move as one.
ROUNDS = 12


def slide(
    grid: KnotCandidates, response: Floats, terms: list[Basis], limits: Limits
) -> list[Basis] | None:
    """The terms with better knots, or None unless that gains thrice what chance would."""
    weights, residual = _solve(grid, terms, response)
    start = rss = residual @ residual
    chance = len(_knots(terms)) / len(response)  # The share of RSS that noise would give up.
    for _ in range(ROUNDS):
        steps, promise = _steps(grid, terms, weights, residual)
        if promise <= chance * rss / 2 + 1e-26 * (response @ response):
            break
        for share in (1, 1 / 3, 1 / 9):
            moved = terms
            for knot, step in steps.items():
                moved = _move(grid, moved, knot, share * step, limits)
            tried, left = _solve(grid, moved, response)
            if left @ left < rss:
                terms, weights, residual, rss = moved, tried, left, left @ left
                break
        else:
            break
    return terms if start - rss > 3 * chance * rss else None


def _knots(terms: list[Basis]) -> list[Knot]:
    bends = ((v, knot) for term in terms for v, shape, knot in term if shape != "linear")
    return list(dict.fromkeys(bends))


def _regress(columns: Floats, target: Floats) -> Floats:
    gram = columns @ columns.T
    lengths = np.sqrt(np.maximum(gram.diagonal(), 1e-300))
    unit = gram / np.outer(lengths, lengths)
    weights: Floats = np.linalg.lstsq(unit, columns @ target / lengths, rcond=1e-12)[0] / lengths
    return weights


def _columns(grid: KnotCandidates, terms: list[Basis], spare: int = 0) -> Floats:
    columns = np.zeros((len(terms) + spare, grid.x.shape[1]))
    for j, term in enumerate(terms):
        columns[j] = grid.column(term)
    return columns


def _solve(grid: KnotCandidates, terms: list[Basis], response: Floats) -> tuple[Floats, Floats]:
    columns = _columns(grid, terms)
    weights = _regress(columns, response)
    return weights, response - weights @ columns


def _steps(
    grid: KnotCandidates, terms: list[Basis], weights: Floats, residual: Floats
) -> tuple[dict[Knot, float], float]:
    """How far to move each knot, and the fall in RSS that a straight-line model promises."""
    knots = _knots(terms)
    columns = _columns(grid, terms, len(knots))
    for j, term in enumerate(terms):
        for each in term:
            if each.shape != "linear":
                others = grid.column(tuple(other for other in term if other is not each))
                slope = weights[j] if each.shape == "below" else -weights[j]
                row = len(terms) + knots.index((each.column, each.knot))
                columns[row] += slope * others * (columns[j] != 0)
    change = _regress(columns, residual)
    steps = change[len(terms) :].clip(-0.1, 0.1) * grid.scales[[v for v, _ in knots]]
    return dict(zip(knots, steps, strict=True)), float(change @ columns @ residual)


def _move(
    grid: KnotCandidates, terms: list[Basis], knot: Knot, step: float, limits: Limits
) -> list[Basis]:
    """Move one knot, unless that leaves any hinge with too few rows on either side."""
    variable, old = knot
    new = grid.rounded(variable, old + step)

    def shift(each: Hinge) -> Hinge:
        bends = (each.column, each.knot) == knot and each.shape != "linear"
        return each._replace(knot=new) if bends else each

    moved = [tuple(map(shift, term)) for term in terms]
    changed = set(moved) - set(terms)
    return moved if all(_supported(grid, term, limits) for term in changed) else terms


def _supported(grid: KnotCandidates, term: Basis, limits: Limits) -> bool:
    variables, rows = grid.x.shape
    live = np.ones(rows, bool)
    for degree, (v, shape, knot) in enumerate(term, 1):
        at = grid.scaled(v, knot)
        above, below = live & (grid.x[v] > at), live & (grid.x[v] < at)
        counts = np.count_nonzero(above), np.count_nonzero(below)
        if shape == "linear":
            enough = sum(counts) >= limits.min_support
        else:
            enough = min(counts) >= limits.spans(variables, rows, degree)[1]
        if not enough:
            return False
        live = {"above": above, "below": below, "linear": above | below}[shape]
    return True
