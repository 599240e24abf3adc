"""The forward pass of Friedman (1991): add whichever pair of hinges lowers the error most."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from math import ceil, inf, log, log2
from operator import call

import numpy as np

from liverfat.core.partition import Floats
from liverfat.models.mars import kernels
from liverfat.models.mars.basis import Basis
from liverfat.models.mars.knots import KnotCandidates
from liverfat.models.mars.span import Span

ALPHA = 0.05  # The chance that a run of noise draws a knot: Friedman's equations 43 and 45.
# What a bend and a step must gain, in residual variances, to be more than chance. A step is the
# best of N searches, so it needs 2 ln N more.
BEND_EVIDENCE, STEP_EVIDENCE = 6, 3
EXPLORATORY_TERMS = 21  # Until then a weak step is taken, as it may lead to an interaction.


@dataclass(frozen=True)
class Limits:
    """`MARSRegressor` describes these."""

    degree: int = 1
    max_terms: int | None = None
    threshold: float = 1e-4
    penalty: float | None = None
    minspan: int | None = None
    endspan: int | None = None
    min_support: int = 1
    refine: bool = True

    @property
    def knot_cost(self) -> float:
        return (2 if self.degree == 1 else 3) if self.penalty is None else self.penalty

    def spans(self, variables: int, rows: int, degree: int) -> tuple[int, int]:
        """The rows between knots, and beyond the outer ones, under a parent of this many rows."""
        minspan = self.minspan or int(-log2(-log(1 - ALPHA) / (variables * rows)) / 2.5)
        endspan = self.endspan or int(3 - log2(ALPHA / variables))
        # A product of hinges rests on a corner of the data, so it keeps further from the edge.
        return max(minspan, 1), max(endspan * (2 if degree > 1 else 1), self.min_support)


class Parent:
    """Every way to extend one term. Each step updates their sums, and never recomputes them."""

    def __init__(self, term: Basis, grid: KnotCandidates) -> None:
        self.term, self.grid = term, grid
        self.sums = np.zeros((*grid.knots.shape, 4))
        self.gains = np.zeros((len(grid.knots), 2))
        self.best = np.zeros(len(grid.knots), np.intp)
        self.seen = 0

    def update(self, among: slice, span: Span, response: Floats, limits: Limits) -> None:
        """Rank the candidates of the variables in `among` against the terms now in `span`."""
        grid, sums, sizes = self.grid, self.sums[among], self.grid.sizes[among]
        values = grid.column(self.term)
        rows = np.flatnonzero(values != 0)
        parent, bins = values.take(rows), np.empty((grid.knots.shape[1], 6))
        shared = grid.x[among], grid.codes[among], grid.knots[among], sizes, sums, bins, rows
        if not self.seen:
            spans = limits.spans(len(grid.x), len(rows), len(self.term) + 1)
            kernels.begin(*shared, parent, parent * response[rows], *spans, limits.min_support)
            used = np.isin(np.arange(len(grid.x))[among], [hinge.column for hinge in self.term])
            sums[used, 0, kernels.FLOOR] = inf
        pair = np.empty((len(rows), 2))
        for j in range(self.seen, len(span.terms), 2):
            for side in range(2):
                np.multiply(span.q[j + side].take(rows), parent, out=pair[:, side])
            kernels.deflate(*shared, pair, span.projections[j], span.projections[j + 1])
        kernels.rank(sizes, sums, self.gains[among], self.best[among])


def grow(grid: KnotCandidates, response: Floats, limits: Limits, threads: int = 1) -> Span:
    """Add terms until there is no room, or a step explains too little. `response` is centred."""
    variables, rows = grid.x.shape
    most = limits.max_terms or min(200, max(40, 2 * variables)) + 1
    span = Span(grid, response, min(most, rows))
    least = max(limits.threshold, 1e-12) * span.rss
    parents = [Parent((), grid)]
    with ThreadPoolExecutor(threads) as pool:
        while len(span.terms) < span.capacity and span.rss > least:
            # Threads divide up the parents, or the variables while parents are too few.
            width = ceil(variables / ceil(threads / len(parents)))
            jobs = [
                partial(parent.update, slice(start, start + width), span, response, limits)
                for parent in parents
                for start in range(0, variables, width)
            ]
            list(pool.map(call, jobs) if threads > 1 else map(call, jobs))
            for parent in parents:
                parent.seen = len(span.terms)
            gains = np.array([parent.gains for parent in parents])
            if len(span.terms) + 1 == span.capacity:  # There is no room for a line and a bend.
                gains[gains[..., 0] > 0, 1] = 0
            which, variable = divmod(int(gains.sum(axis=2).argmax()), variables)
            parent, (line, bend) = parents[which], gains[which, variable]
            noise = (span.rss - line - bend) / rows if limits.refine else 0
            luck = (STEP_EVIDENCE + 2 * log(len(parents) * variables)) * noise
            exploring = limits.degree > 1 and len(span.terms) < EXPLORATORY_TERMS
            if line + bend <= max(least, 0 if exploring else luck):
                break
            knot = parent.best[variable] if bend > max(BEND_EVIDENCE * noise, 1e-9 * line) else 0
            *pair, straight = grid.children(parent.term, variable, grid.values[variable][knot])
            # The line that a pair spans adds nothing, but gives pruning one more choice.
            bent = [*pair, straight] if limits.refine else pair
            offered = bent if knot else [straight]
            added = [term for term in offered if span.add(term)]
            parents += [Parent(term, grid) for term in added if len(term) < limits.degree]
            if not added:  # Its gain was rounding error.
                parent.sums[variable, knot, kernels.FLOOR] = inf
    return span
