"""The loops that give scikit-learn's predictions from boosted trees, bit for bit.

Walking a tree row by row defeats the processor's branch predictor. Instead each feature is binned
once to a byte, and each split is applied to many rows with no branch, which vectorises.
"""

from collections.abc import Sequence
from math import ceil, inf, isnan
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from liverfat.core.compiled import compiled
from liverfat.core.partition import Floats

# For each tree, step and split: its row of bins and the first bin that goes right. Then the leaves.
Program = tuple[NDArray[np.uint16], NDArray[np.int8], Floats]

_PASS_ROWS = 512  # The bins of this many rows stay in the first-level cache.
TREES_AT_ONCE = 4  # Their leaves are added to the totals in one loop.
_CELLS = 4096
_UNSURE = 256
# A step is a gate followed by a subtree of depth 3. A tree of depth 4 takes two: its left half for
# every row, then its right half for the rows that its root sends right. Node -1 is an open gate.
STEPS = {
    7: [(-1, 0, 1, 2, 3, 4, 5, 6)],
    15: [(-1, 1, 3, 4, 7, 8, 9, 10), (0, 2, 5, 6, 11, 12, 13, 14)],
}
_HALVES = np.array([0, 8], np.uint8)  # The first leaf of each step.


class BinLookup(NamedTuple):
    """Even cells over a feature's thresholds, each with its bin, so that few values need a search.

    The first and last cells lie outside the thresholds, and one more stands for missing.
    """

    thresholds: Floats
    bins: NDArray[np.uint16]  # Plus `_UNSURE` where a threshold falls inside the cell.
    start: float
    scale: float

    @classmethod
    def over(cls, thresholds: list[float]) -> Self:
        start, stop = (thresholds[0], thresholds[-1]) if thresholds else (0.0, 0.0)
        scale = (_CELLS - 4) / max(stop - start, 1e-9)
        cells = ((np.array(thresholds) - start) * scale + 1.5).astype(int)
        bins = np.append(np.searchsorted(cells, np.arange(_CELLS)), 255).astype(np.uint16)
        bins[cells] += _UNSURE
        return cls(np.array([*thresholds, inf]), bins, float(start), scale)


def add_trees(
    columns: Sequence[Floats] | Floats,
    lookups: Sequence[BinLookup],
    program: Program,
    baseline: float,
) -> Floats:
    rows = len(columns[0])
    passes = ceil(rows / _PASS_ROWS)
    bins = np.empty((passes, 2 * len(lookups), _PASS_ROWS), np.int8)
    cells = np.empty(_PASS_ROWS, np.uint32)
    for feature, (column, lookup) in enumerate(zip(columns, lookups, strict=True)):
        _bin(np.ascontiguousarray(column, np.float64), *lookup, feature, cells, bins)
    totals = np.full((passes, _PASS_ROWS), baseline)
    _add_trees(bins, *program, _HALVES, np.empty((TREES_AT_ONCE, _PASS_ROWS), np.uint8), totals)
    return totals.ravel()[:rows]


@compiled(steps=lambda values, *_: len(values))
def _bin(
    values: Floats,
    thresholds: Floats,
    cell_bins: NDArray[np.uint16],
    start: float,
    scale: float,
    feature: int,
    cells: NDArray[np.uint32],
    bins: NDArray[np.int8],
) -> None:
    """Write two rows of bins: one where missing is highest, and one where it is lowest."""
    for turn in range(len(bins)):
        some = values[turn * _PASS_ROWS : (turn + 1) * _PASS_ROWS]
        high, low = bins[turn, 2 * feature], bins[turn, 2 * feature + 1]
        for row in range(len(some)):
            cell = (some[row] - start) * scale + 1.5
            inside = cell if cell > 0 else 0.0
            inside = inside if inside < _CELLS - 1 else _CELLS - 1.0
            cells[row] = np.int32(float(_CELLS) if isnan(cell) else inside)
        for row in range(len(some)):
            found = np.int64(cell_bins[cells[row]])
            if found >= _UNSURE:
                found -= _UNSURE
                while some[row] > thresholds[found]:
                    found += 1
            high[row] = found - 128
        for row in range(len(some)):
            low[row] = high[row] + 1  # Missing, at 127, wraps round to -128.


@compiled(steps=lambda bins, rows, *_: len(bins) * _PASS_ROWS * rows.shape[0] * rows.shape[1])
def _add_trees(
    bins: NDArray[np.int8],
    rows: NDArray[np.uint16],
    cuts: NDArray[np.int8],
    leaves: Floats,
    halves: NDArray[np.uint8],
    reached: NDArray[np.uint8],
    totals: Floats,
) -> None:
    for turn in range(len(bins)):
        some, total = bins[turn], totals[turn]
        for first in range(0, len(rows), TREES_AT_ONCE):
            for tree in range(TREES_AT_ONCE):
                leaf = reached[tree]
                for step in range(rows.shape[1]):
                    r, c = rows[first + tree, step], cuts[first + tree, step]
                    gate, b0, b1, b2 = some[r[0]], some[r[1]], some[r[2]], some[r[3]]
                    b3, b4, b5, b6 = some[r[4]], some[r[5]], some[r[6]], some[r[7]]
                    opens, c0, c1, c2 = c[0], c[1], c[2], c[3]
                    c3, c4, c5, c6 = c[4], c[5], c[6], c[7]
                    # A computed number would be 64 bits wide, and vectorise far less well.
                    half = halves[step]
                    for i in range(_PASS_ROWS):
                        top, left, right = b0[i] >= c0, b1[i] >= c1, b2[i] >= c2
                        under_left = (left & (b4[i] >= c4)) | (~left & (b3[i] >= c3))
                        under_right = (right & (b6[i] >= c6)) | (~right & (b5[i] >= c5))
                        middle = (top & right) | (~top & left)
                        bottom = (top & under_right) | (~top & under_left)
                        found, before = np.uint8(half + 4 * top + 2 * middle + bottom), leaf[i]
                        leaf[i] = found if gate[i] >= opens else before
            # Adding in scikit-learn's order keeps the sum identical to the last bit.
            v0, v1, v2, v3 = leaves[first], leaves[first + 1], leaves[first + 2], leaves[first + 3]
            l0, l1, l2, l3 = reached[0], reached[1], reached[2], reached[3]
            for i in range(_PASS_ROWS):
                total[i] = total[i] + v0[l0[i]] + v1[l1[i]] + v2[l2[i]] + v3[l3[i]]
