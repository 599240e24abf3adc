"""Looking at a few columns' cells, where the header alone cannot settle how a file is read."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from liverfat.core.partition import Problem
from liverfat.sources.formats.base import BATCH_ROWS, Columns, Source
from liverfat.sources.mapping import cells


def _batches(source: Source, positions: Sequence[int]) -> Iterator[Columns]:
    for split in source.safe_splits(BATCH_ROWS):
        yield from source.read(split, sorted(set(positions)), None)


def first_rows(source: Source, positions: Sequence[int]) -> Columns:
    nobody = dict.fromkeys(positions, pa.nulls(0))
    return next(_batches(source, positions), nobody)


def people_with_a_number(source: Source, positions: Sequence[int]) -> int:
    """How many rows have a number in any of some columns."""

    def is_number(cell: object) -> tuple[float, Problem]:
        return cells.parse_number(cell, ".")

    count = 0
    for batch in _batches(source, positions):
        problems = [cells.translate(column, is_number).problems for column in batch.values()]
        count += int(np.any(np.equal(problems, Problem.NONE), axis=0).sum())
    return count


def has_positive(source: Source, position: int) -> bool:
    for batch in _batches(source, [position]):
        values, known, _ = cells.numbers(batch[position], ".", frozenset())
        if (values[known] > cells.NEAR_ZERO).any():
            return True
    return False


def distinct_cells(source: Source, position: int) -> set[object]:
    batches = _batches(source, [position])
    return {cell for batch in batches for cell in cells.distinct(batch[position])[2]}
