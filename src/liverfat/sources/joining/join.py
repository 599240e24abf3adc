"""Joining tables, and finding repeated IDs, one hash bucket at a time."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from liverfat.core import arrays
from liverfat.core.errors import InputError
from liverfat.core.partition import Partition, Problem, Reading
from liverfat.sources.formats.base import BATCH_ROWS
from liverfat.sources.identity.ids import buckets_of, folded
from liverfat.sources.joining import spill
from liverfat.sources.joining.spill import ParkedBatch
from liverfat.sources.mapping.fields import pool
from liverfat.sources.mapping.mapped_file import absent


class RepeatedIds(InputError):
    """One table has someone twice."""


class Disagreement(InputError):
    """Two tables give someone different values of one field."""


class BucketEntry(NamedTuple):
    """What one chunk of one file holds of one bucket."""

    table: int
    url: str
    batch: ParkedBatch


@dataclass
class Joined:
    """One bucket's participants, and what was counted on the way."""

    batches: list[ParkedBatch]
    rows: Counter[int]  # For each table.
    matched: Counter[int]
    repeated: Counter[int]
    repeated_in: set[tuple[int, str]]
    respelled_in: set[int] = field(default_factory=set)  # Tables that spell one ID differently.


def scatter(people: Partition, buckets: int) -> Iterator[Partition]:
    if buckets == 1:
        yield people
        return
    keys = buckets_of(people.ids, buckets).astype(np.min_scalar_type(buckets))
    order, start = np.argsort(keys, kind="stable"), 0
    for stop in np.cumsum(np.bincount(keys, minlength=buckets)):
        yield people.take(order[start:stop])
        start = stop


def _keys(ids: Sequence[pa.Array]) -> tuple[list[NDArray[np.int64]], pa.Array | None]:
    """Integers that sort as the IDs do and, for text IDs, the text that they stand for."""
    if ids[0].type == pa.int64():
        return [arrays.to_numpy(each) for each in ids], None
    import pyarrow.compute as pc

    encoded = pa.concat_arrays(ids).dictionary_encode()
    order = arrays.to_numpy(pc.sort_indices(encoded.dictionary))
    ranks = np.argsort(order)[arrays.to_numpy(encoded.indices)]
    texts = encoded.dictionary.take(arrays.to_arrow(order))
    return np.split(ranks, np.cumsum([len(each) for each in ids])[:-1]), texts


def _respelled_in(ids: pa.Array, rows: dict[int, NDArray[np.int64]]) -> set[int]:
    """The tables that hold `007` or `ab1` where another holds `7` or `AB1`, and none holds both."""
    alike = folded(ids).dictionary_encode()
    if len(alike.dictionary) == len(ids):
        return set()
    families = arrays.to_numpy(alike.indices)
    counts = {
        table: np.bincount(families[each], minlength=len(alike.dictionary))
        for table, each in rows.items()
    }
    is_split = (np.bincount(families) > 1) & (np.max(list(counts.values()), axis=0) == 1)
    return {table for table, each in counts.items() if each[is_split].any()}


def _spread(
    people: Partition, rows: NDArray[np.int64], ids: pa.Array
) -> dict[str, Reading | pa.Array]:
    """A table's columns, with its participants at `rows` among everyone."""
    source = np.zeros(len(ids), np.intp)
    source[rows] = np.arange(len(rows))
    present = np.zeros(len(ids), bool)
    present[rows] = True
    gaps = np.flatnonzero(~present)
    columns: dict[str, Reading | pa.Array] = {
        name: each.take(arrays.to_arrow(source, present)) for name, each in people.texts.items()
    }
    for name in people.values:
        columns[name] = reading = Reading(
            people.values[name][source], people.problems[name][source]
        )
        reading.values[gaps], reading.problems[gaps] = np.nan, Problem.MISSING
    return columns


def _agreed(name: str, a: Reading | pa.Array, b: Reading | pa.Array) -> Reading | pa.Array:
    """A field that two tables both have, as exports that each repeat sex do."""
    merged, clash = pool(a, b)
    if clash:
        raise Disagreement(
            f"Two tables both give {name}, and they disagree. Remove that column from one of them."
        )
    return merged


@dataclass(frozen=True)
class Join:
    """The task that joins a bucket. With no `fields` it only looks for repeated IDs."""

    id_type: pa.DataType
    scratch: str = ""
    fields: Sequence[str] = ()
    texts: frozenset[str] = frozenset()
    largest: int = 0  # The table that the others are matched against.

    def __call__(self, task: tuple[int, list[BucketEntry]]) -> Joined:
        bucket, entries = task
        tables = sorted({entry.table for entry in entries})
        people = {
            table: Partition.concatenate(
                [s.batch.read().with_id_type(self.id_type) for s in entries if s.table == table]
            )
            for table in tables
        }
        listed, texts = _keys([each.ids for each in people.values()])
        keys = dict(zip(tables, listed, strict=True))
        result = Joined([], Counter({t: len(keys[t]) for t in tables}), Counter(), Counter(), set())
        for table in tables:
            ordered = np.sort(keys[table])
            if len(twice := np.unique(ordered[1:][ordered[1:] == ordered[:-1]])):
                mine = [entry for entry in entries if entry.table == table]
                owner = np.repeat(np.arange(len(mine)), [entry.batch.rows for entry in mine])
                result.repeated[table] = len(twice)
                guilty = np.unique(owner[np.isin(keys[table], twice)])
                result.repeated_in |= {(table, mine[number].url) for number in guilty}
        if not self.fields or result.repeated:
            return result
        everyone, places, tables_with = np.unique(
            np.concatenate(listed), return_inverse=True, return_counts=True
        )
        rows = dict(
            zip(tables, np.split(places, np.cumsum(list(map(len, listed)))[:-1]), strict=True)
        )
        if texts is not None:
            result.respelled_in = _respelled_in(texts, rows)
        in_largest = np.zeros(len(everyone), bool)
        in_largest[rows.get(self.largest, [])] = True
        ids = arrays.to_arrow(everyone) if texts is None else texts
        columns: dict[str, Reading | pa.Array] = {}
        for table in tables:
            result.matched[table] = int((in_largest & (tables_with > 1))[rows[table]].sum())
            for name, column in _spread(people.pop(table), rows[table], ids).items():
                columns[name] = _agreed(name, columns[name], column) if name in columns else column
        whole = {
            name: columns[name] if name in columns else absent(name, len(ids), self.texts)
            for name in self.fields
        }
        batches = spill.cut(Partition.of(ids, whole), BATCH_ROWS)
        result.batches = spill.write(f"{self.scratch}/joined-{bucket}", batches)
        return result


def refuse_repeats(results: Iterable[Joined]) -> None:
    repeated, files = Counter[int](), set[tuple[int, str]]()
    for result in results:
        repeated += result.repeated
        files |= result.repeated_in
    if repeated:
        table = min(repeated)
        urls = sorted(url for owner, url in files if owner == table)
        more = f" and {len(urls) - 10} more files" if len(urls) > 10 else ""
        raise RepeatedIds(
            f"{repeated[table]:,} participant ID{'s are' if repeated[table] > 1 else ' is'} "
            f"repeated in {', '.join(urls[:10])}{more}. Give each participant one row in each "
            "table."
        )
