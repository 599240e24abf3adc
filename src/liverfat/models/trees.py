"""Boosted trees as plain data, and a kernel that gives scikit-learn's predictions bit for bit.

Walking a tree row by row defeats the processor's branch predictor. Instead each feature is binned
once to a byte, and each split is applied to a block of rows as a select, which vectorises.
"""

from collections.abc import Sequence
from functools import cached_property
from math import inf, isfinite
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from liverfat.models.base import Record
from liverfat.native import kernel
from liverfat.partition import Floats

MAX_DEPTH = 4
MAX_TREES = 5000
MAX_FEATURES = 200
MAX_THRESHOLDS = 254  # A feature's bins, and one more for missing, fit in a byte.

_BLOCK = 512  # Rows whose bins stay in the first-level cache.
_GROUP = 4  # Trees whose leaves are added in one pass.
_CELLS = 4096
_UNSURE = 256
# A step is a gate followed by a subtree of depth 3. A tree of depth 4 takes two: its left half for
# every row, then its right half for the rows that its root sends right. Node -1 is an open gate.
_STEPS = {
    7: [(-1, 0, 1, 2, 3, 4, 5, 6)],
    15: [(-1, 1, 3, 4, 7, 8, 9, 10), (0, 2, 5, 6, 11, 12, 13, 14)],
}
_HALVES = np.array([0, 8], np.uint8)  # The first leaf of each step.


class Tree(Record, kw_only=True):
    """A complete tree of depth 3 or 4, level by level. Values above a threshold go right.

    A null threshold sends every known value left.
    """

    features: list[int]
    thresholds: list[float | None]
    missing_left: list[bool]
    leaves: list[float]


class _Grid(NamedTuple):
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


class Forest(Record, kw_only=True, dict=True):
    feature_count: int
    baseline: float
    trees: list[Tree]

    def __post_init__(self) -> None:
        """The kernel checks no index, so everything that it relies on is checked here."""
        if not (0 < len(self.trees) <= MAX_TREES and 0 < self.feature_count <= MAX_FEATURES):
            raise ValueError(
                f"a forest has 1 to {MAX_TREES} trees and 1 to {MAX_FEATURES} features"
            )
        splits = len(self.trees[0].features)
        for tree in self.trees:
            sizes = {len(tree.features), len(tree.thresholds), len(tree.missing_left)}
            if sizes != {splits} or len(tree.leaves) != splits + 1 or splits not in _STEPS:
                raise ValueError(
                    "every tree must be complete, and all of depth 3 or all of depth 4"
                )
            if not all(0 <= feature < self.feature_count for feature in tree.features):
                raise ValueError("a tree splits on a feature that the model does not have")
            if (None, True) in zip(tree.thresholds, tree.missing_left, strict=True):
                raise ValueError("a split with no threshold must send missing values right")
            numbers = (self.baseline, *tree.leaves, *filter(None, tree.thresholds))
            if not all(abs(number) < 1e300 for number in numbers):
                raise ValueError("a tree holds a number that is not finite")
        if max(map(len, self._thresholds)) > MAX_THRESHOLDS:
            raise ValueError(f"a feature has over {MAX_THRESHOLDS} thresholds")

    @classmethod
    def from_sklearn(cls, fitted: Any, check: Floats | None = None) -> Self:
        """Export a `HistGradientBoostingRegressor` that has an identity link.

        This reads private attributes, so pass rows as `check` to prove that the export is exact.
        """
        nodes = [predictors[0].nodes for predictors in fitted._predictors]
        depth = max(3, *(int(each["depth"].max()) for each in nodes))
        if depth > MAX_DEPTH:
            raise ValueError(f"Got trees of depth {depth}; set max_depth to {MAX_DEPTH} or less.")
        forest = cls(
            feature_count=int(fitted.n_features_in_),
            baseline=float(fitted._baseline_prediction.item()),
            trees=[_complete(each, depth) for each in nodes],
        )
        if check is not None and not np.array_equal(forest.predict(check.T), fitted.predict(check)):
            raise RuntimeError("The exported trees differ from scikit-learn's; use the pinned one.")
        return forest

    def predict(self, columns: Sequence[Floats] | Floats) -> Floats:
        """Predict from one array for each feature."""
        rows = len(columns[0])
        if len(columns) != self.feature_count or any(np.shape(c) != (rows,) for c in columns):
            raise ValueError(f"Expected {self.feature_count} columns of one length.")
        blocks = -(-rows // _BLOCK)
        bins = np.empty((blocks, 2 * self.feature_count, _BLOCK), np.int8)
        cells = np.empty(_BLOCK, np.uint32)
        for feature, (column, grid) in enumerate(zip(columns, self._grids, strict=True)):
            _bin(np.ascontiguousarray(column, np.float64), *grid, feature, cells, bins)
        totals = np.full((blocks, _BLOCK), self.baseline)
        _add_trees(bins, *self._program, _HALVES, np.empty((_GROUP, _BLOCK), np.uint8), totals)
        return totals.ravel()[:rows]

    @cached_property
    def _thresholds(self) -> list[list[float]]:
        found: list[set[float]] = [set() for _ in range(self.feature_count)]
        for tree in self.trees:
            for feature, threshold in zip(tree.features, tree.thresholds, strict=True):
                if threshold is not None:
                    found[feature].add(threshold)
        return [sorted(each) for each in found]

    @cached_property
    def _grids(self) -> list[_Grid]:
        return [_Grid.over(thresholds) for thresholds in self._thresholds]

    @cached_property
    def _program(self) -> tuple[NDArray[np.uint16], NDArray[np.int8], Floats]:
        """For each tree, step and split: its row of bins and the first bin that goes right."""
        steps = np.array(_STEPS[len(self.trees[0].features)])
        padded = -(-len(self.trees) // _GROUP) * _GROUP
        rows = np.zeros((padded, 16), np.uint16)
        cuts = np.full((padded, 16), -128, np.int8)
        leaves = np.zeros((padded, 16))
        for number, tree in enumerate(self.trees):
            leaves[number, : len(tree.leaves)] = tree.leaves
            splits = zip(tree.features, tree.thresholds, tree.missing_left, strict=True)
            for node, (feature, threshold, missing_left) in enumerate(splits):
                known = self._thresholds[feature]
                last_left = len(known) if threshold is None else known.index(threshold)
                rows[number, node] = 2 * feature + missing_left
                cuts[number, node] = last_left - 127 + missing_left
        return np.ascontiguousarray(rows[:, steps]), np.ascontiguousarray(cuts[:, steps]), leaves


def _complete(nodes: Any, depth: int) -> Tree:
    """Lay scikit-learn's nodes out level by level, repeating any leaf that ends a branch early."""
    tree = Tree(features=[], thresholds=[], missing_left=[], leaves=[])
    level = [nodes[0]]
    for _ in range(depth):
        below = []
        for node in level:
            leaf, threshold = bool(node["is_leaf"]), float(node["num_threshold"])
            tree.features.append(0 if leaf else int(node["feature_idx"]))
            tree.thresholds.append(threshold if isfinite(threshold) and not leaf else None)
            tree.missing_left.append(not leaf and bool(node["missing_go_to_left"]))
            below += [node, node] if leaf else [nodes[node["left"]], nodes[node["right"]]]
        level = below
    tree.leaves += [float(node["value"]) for node in level]
    return tree


@kernel(steps=lambda values, *_: len(values))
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
    for block in range(len(bins)):
        some = values[block * _BLOCK : (block + 1) * _BLOCK]
        high, low = bins[block, 2 * feature], bins[block, 2 * feature + 1]
        for row in range(len(some)):
            cell = (some[row] - start) * scale + 1.5
            inside = cell if cell > 0 else 0.0
            inside = inside if inside < _CELLS - 1 else _CELLS - 1.0
            cells[row] = np.int32(inside if cell == cell else float(_CELLS))
        for row in range(len(some)):
            found = np.int64(cell_bins[cells[row]])
            if found >= _UNSURE:
                found -= _UNSURE
                while some[row] > thresholds[found]:
                    found += 1
            high[row] = found - 128
        for row in range(len(some)):
            low[row] = high[row] + 1  # Missing, at 127, wraps round to -128.


@kernel(steps=lambda bins, rows, *_: len(bins) * _BLOCK * rows.shape[0] * rows.shape[1])
def _add_trees(
    bins: NDArray[np.int8],
    rows: NDArray[np.uint16],
    cuts: NDArray[np.int8],
    leaves: Floats,
    halves: NDArray[np.uint8],
    reached: NDArray[np.uint8],
    totals: Floats,
) -> None:
    for block in range(len(bins)):
        some, total = bins[block], totals[block]
        for first in range(0, len(rows), _GROUP):
            for tree in range(_GROUP):
                leaf = reached[tree]
                for step in range(rows.shape[1]):
                    r, c = rows[first + tree, step], cuts[first + tree, step]
                    gate, b0, b1, b2 = some[r[0]], some[r[1]], some[r[2]], some[r[3]]
                    b3, b4, b5, b6 = some[r[4]], some[r[5]], some[r[6]], some[r[7]]
                    opens, c0, c1, c2 = c[0], c[1], c[2], c[3]
                    c3, c4, c5, c6 = c[4], c[5], c[6], c[7]
                    half = halves[step]  # Read as a byte, it keeps the vector lanes a byte wide.
                    for i in range(_BLOCK):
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
            for i in range(_BLOCK):
                total[i] = total[i] + v0[l0[i]] + v1[l1[i]] + v2[l2[i]] + v3[l3[i]]
