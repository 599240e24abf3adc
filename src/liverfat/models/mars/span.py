"""Least squares on a growing set of terms."""

import numpy as np

from liverfat.core.partition import Floats
from liverfat.models.mars.basis import Basis
from liverfat.models.mars.kernels import COLLINEAR
from liverfat.models.mars.knots import KnotCandidates


class Span:
    """A QR factorisation of the intercept and the terms added since, grown by Gram-Schmidt.

    `terms` are independent. `coordinates` has, in the basis `q`, every term that they span.
    """

    def __init__(self, grid: KnotCandidates, response: Floats, capacity: int) -> None:
        self.grid, self.capacity = grid, capacity
        self.terms: list[Basis] = []
        self.coordinates: dict[Basis, Floats] = {}
        # The knot search reads these rows in pairs, so there is one to spare.
        self.q = np.zeros((capacity + 1, len(response)))
        self.projections = np.zeros(capacity + 1)  # The response's coordinates.
        self.residual = response.copy()
        self.add(())

    @property
    def rss(self) -> float:
        return float(self.residual @ self.residual)

    def add(self, term: Basis) -> bool:
        """Offer a term, and say whether it widened the span."""
        if term in self.coordinates:
            return False
        column, q = self.grid.column(term), self.q[: len(self.terms)]
        size, whole, along = len(q), column @ column, np.zeros(self.capacity)
        along[:size] = q @ column
        square, negligible = whole - along @ along, whole * COLLINEAR / 10
        if square > negligible:
            column -= along[:size] @ q
            if square < whole / 100:  # Little is left, so sweep out the rounding error too.
                error = q @ column
                along[:size] += error
                column -= error @ q
            square = column @ column
        if square <= negligible:
            self.coordinates[term] = along
        if square <= negligible or size == self.capacity:
            return False
        along[size] = square**0.5
        self.q[size] = column / along[size]
        self.projections[size] = self.q[size] @ self.residual
        self.residual -= self.projections[size] * self.q[size]
        self.terms.append(term)
        self.coordinates[term] = along
        return True
