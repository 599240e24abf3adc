"""The predictors, scaled and binned once between the places where a knot may fall."""

from functools import reduce
from math import floor, log10, prod

import numpy as np

from liverfat.core.partition import Floats
from liverfat.models.mars.basis import Basis, Hinge, hinge

MAX_KNOTS = 1000


class KnotCandidates:
    """`values` are each variable's knots in its own units, from its minimum to its maximum.

    `x` and `knots` are centred and scaled, so that the search does not depend on units. `codes`
    gives, for each row, the first knot that is not below it. `allowed` lists the only places
    where each variable may have a knot.
    """

    def __init__(
        self,
        x: Floats,
        max_knots: int = MAX_KNOTS,
        digits: int | None = None,
        allowed: list[Floats] | None = None,
    ) -> None:
        self.allowed = allowed
        rows, variables = x.shape
        self.x = np.array(x.T, order="C")
        self.codes = np.empty((variables, rows), np.uint16)
        self.centres, self.scales = np.empty(variables), np.empty(variables)
        self.values: list[Floats] = []
        self.decimals: list[int | None] = []
        for v, column in enumerate(self.x):
            order = column.argsort()
            ordered = column[order]
            self.decimals.append(decimals_for(ordered, digits) if digits else None)
            values, self.centres[v] = _places(ordered, max_knots, self.decimals[v])
            if allowed is not None and len(values) > 2:
                inner = allowed[v][(allowed[v] > values[0]) & (allowed[v] < values[-1])]
                values = np.concatenate([values[:1], inner, values[-1:]])
                self.centres[v] = self.rounded(v, self.centres[v])
            counts = np.diff(ordered.searchsorted(values, "right"), prepend=0)
            self.codes[v, order] = np.arange(len(values), dtype=np.uint16).repeat(counts)
            self.scales[v] = values[-1] - values[0] or 1
            self.values.append(values)
            column[:] = self.scaled(v, column)
        self.sizes = np.array([len(values) for values in self.values], np.intp)
        self.knots = np.zeros((variables, self.sizes.max()))
        for v, values in enumerate(self.values):
            self.knots[v, : len(values)] = self.scaled(v, values)

    def scaled(self, variable: int, values: Floats | float) -> Floats:
        result: Floats = (values - self.centres[variable]) / self.scales[variable]
        return result

    def rounded(self, variable: int, knot: float) -> float:
        if self.allowed is not None and len(places := self.allowed[variable]):
            return float(places[np.abs(places - knot).argmin()])
        decimals = self.decimals[variable]
        return float(knot if decimals is None else np.round(knot, decimals))

    def children(self, parent: Basis, variable: int, knot: float) -> list[Basis]:
        """The parent times each hinge at a knot, and times the variable's line."""
        return [
            (*parent, Hinge(variable, "above", float(knot))),
            (*parent, Hinge(variable, "below", float(knot))),
            (*parent, Hinge(variable, "linear", float(self.centres[variable]))),
        ]

    def column(self, term: Basis) -> Floats:
        """A term's value in each row, divided by `scale(term)`."""
        factors = (hinge(self.x[v], shape, float(self.scaled(v, knot))) for v, shape, knot in term)
        return reduce(np.multiply, factors) if term else np.ones(self.x.shape[1])

    def scale(self, term: Basis) -> float:
        return float(prod(self.scales[each.column] for each in term))


def decimals_for(ordered: Floats, digits: int) -> int:
    """The decimal places that give so many digits of the spread of a column's middle 90%."""
    tail = len(ordered) // 20
    spread = ordered[-1 - tail] - ordered[tail] or ordered[-1] - ordered[0] or 1
    return digits - 1 - floor(log10(spread))


def _places(ordered: Floats, most: int, decimals: int | None) -> tuple[Floats, float]:
    """A sorted column's knots, and the value from which its linear term is measured.

    That is the median, since the minimum may be one person's; a yes/no variable keeps its zero.
    """
    values = ordered[np.append(True, ordered[1:] != ordered[:-1])]
    if len(values) <= 2:
        return values, values[0]
    centre = ordered[len(ordered) // 2]
    if len(values) > most:
        values = ordered[np.linspace(0, len(ordered) - 1, most + 2).astype(int)]
    if decimals is not None:
        values, centre = values.round(decimals), centre.round(decimals)
    inner = values[(values > ordered[0]) & (values < ordered[-1])]
    return np.concatenate([ordered[:1], np.unique(inner), ordered[-1:]]), centre
