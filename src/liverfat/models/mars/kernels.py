"""The inner loops of the knot search, for one parent term and a range of variables.

A candidate is the parent times max(0, x - knot). One pass sums the parent's `rows` into the bins
between knots; Friedman's recurrence then gives the inner product at each knot from that at the knot
above. Bin k holds the values in (knots[k - 1], knots[k]]. Knot 0 is the variable's minimum, so its
candidate is the linear term.

`sums[variable, knot]` describes the part of a candidate that the model does not yet span.
"""

from math import inf

import numpy as np
from numpy.typing import NDArray

from liverfat.core.compiled import compiled
from liverfat.core.partition import Floats

Codes = NDArray[np.uint16]
Whole = NDArray[np.intp]

# The last axis of `sums` holds a squared length, its products with the line and with the response,
# and the squared length that is only rounding error, which is infinite where no knot is allowed.
SQUARE, LINEAR, RESPONSE, FLOOR = range(4)
COLLINEAR = 1e-10


@compiled()
def begin(
    x: Floats,
    codes: Codes,
    knots: Floats,
    sizes: Whole,
    sums: Floats,
    bins: Floats,
    rows: Whole,
    parent: Floats,
    response: Floats,
    minspan: int,
    endspan: int,
    support: int,
) -> None:
    """Fill `sums` as if the model were empty. `response` is already multiplied by `parent`."""
    total = len(rows)
    # Knots fall on every minspan-th row, with equal margins at the two ends.
    first = endspan + (total - 2 * endspan - 1) % minspan // 2
    for v in range(len(x)):
        for k in range(sizes[v]):
            for moment in range(6):
                bins[k, moment] = 0
        for i in range(total):
            k = codes[v, rows[i]]
            rise, weight = x[v, rows[i]] - knots[v, max(k - 1, 0)], parent[i] * parent[i]
            bins[k, 0] += 1
            bins[k, 1] += weight
            bins[k, 2] += weight * rise
            bins[k, 3] += weight * rise * rise
            bins[k, 4] += response[i]
            bins[k, 5] += response[i] * rise
        above = fullest = 0
        mass = mean = square = pull = product = 0.0
        for k in range(sizes[v] - 1, -1, -1):
            inside = int(bins[k, 0])
            below = total - above - inside
            spaced = (first - below) % minspan < inside
            allowed = k == 0 or (spaced and min(above, below) >= endspan)
            sums[v, k, SQUARE] = square
            sums[v, k, LINEAR] = square + (knots[v, k] - knots[v, 0]) * mean
            sums[v, k, RESPONSE] = product
            sums[v, k, FLOOR] = COLLINEAR * square if allowed else inf
            gap = knots[v, k] - knots[v, max(k - 1, 0)]
            square += gap * (2 * mean + gap * mass) + bins[k, 3]
            mean += gap * mass + bins[k, 2]
            product += gap * pull + bins[k, 5]
            mass += bins[k, 1]
            pull += bins[k, 4]
            above += inside
            fullest = max(fullest, inside)
        if total - fullest < support:
            sums[v, 0, FLOOR] = inf


@compiled()
def deflate(
    x: Floats,
    codes: Codes,
    knots: Floats,
    sizes: Whole,
    sums: Floats,
    bins: Floats,
    rows: Whole,
    pair: Floats,
    projection_a: float,
    projection_b: float,
) -> None:
    """Take two more orthonormal columns out of every candidate.

    `pair` holds them side by side, times the parent. The projections are their products with
    the response.
    """
    last = len(rows) - 1
    for v in range(len(x)):
        if sums[v, 0, FLOOR] == inf:
            continue
        for k in range(sizes[v]):
            for moment in range(4):
                bins[k, moment] = 0
        # Each bin's number is read two rows early. Not waiting for it halves the loop's time.
        near, far = codes[v, rows[0]], codes[v, rows[min(1, last)]]
        for i in range(len(rows)):
            code, near, far = near, far, codes[v, np.uintp(rows[min(i + 2, last)])]
            value, a, b = x[v, np.uintp(rows[i])], pair[i, 0], pair[i, 1]
            bins[code, 0] += a
            bins[code, 1] += b
            bins[code, 2] += a * value
            bins[code, 3] += b * value
        mass_a = mass_b = moment_a = moment_b = 0.0
        for k in range(sizes[v] - 1, -1, -1):
            bins[k, 4] = moment_a - knots[v, k] * mass_a
            bins[k, 5] = moment_b - knots[v, k] * mass_b
            mass_a += bins[k, 0]
            mass_b += bins[k, 1]
            moment_a += bins[k, 2]
            moment_b += bins[k, 3]
        line_a, line_b = bins[0, 4], bins[0, 5]
        for k in range(sizes[v]):
            a, b = bins[k, 4], bins[k, 5]
            sums[v, k, SQUARE] -= a * a + b * b
            sums[v, k, LINEAR] -= a * line_a + b * line_b
            sums[v, k, RESPONSE] -= a * projection_a + b * projection_b


@compiled()
def rank(sizes: Whole, sums: Floats, gains: Floats, best: Whole) -> None:
    """Each variable's best knot (0 for none), and the falls in RSS from its line and its bend."""
    for v in range(len(sizes)):
        gains[v, 0] = gains[v, 1] = best[v] = 0
        if sums[v, 0, FLOOR] == inf:
            continue
        inverse = 1 / sums[v, 0, SQUARE] if sums[v, 0, SQUARE] > sums[v, 0, FLOOR] else 0.0
        slope = sums[v, 0, RESPONSE] * inverse
        gains[v, 0] = slope * sums[v, 0, RESPONSE]
        for k in range(1, sizes[v]):
            square = sums[v, k, SQUARE] - sums[v, k, LINEAR] ** 2 * inverse
            product = sums[v, k, RESPONSE] - sums[v, k, LINEAR] * slope
            if square > sums[v, k, FLOOR] and product * product > gains[v, 1] * square:
                gains[v, 1], best[v] = product * product / square, k
