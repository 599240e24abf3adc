"""From tables to chunks of joined rows, each with every field, and no ID in two places.

Parquet files of one table are read where they lie. Anything else is parsed once into scratch space.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import pyarrow as pa

from liverfat.core import arrays
from liverfat.core.errors import InputError
from liverfat.execution.tasks import Runner
from liverfat.sources.formats.parquet import LARGE_ROW_GROUP, Parquet
from liverfat.sources.formats.sheets import InMemory
from liverfat.sources.formats.text import CannotSplit, Text
from liverfat.sources.joining import join
from liverfat.sources.joining.parking import InPlace, Park, Parked, StagedPartition, park
from liverfat.sources.layout import Layout
from liverfat.sources.mapping.mapped_file import MappedFile
from liverfat.sources.mapping.tally import Tally

_ID_BUCKET_ROWS = 2**21
_PARTITION_VALUES = 2**24


@dataclass
class Staged:
    partitions: list[StagedPartition]
    id_type: pa.DataType
    matches: list[dict[str, Any]] = field(default_factory=list)


def _by_bucket(
    tables: Iterable[int], parked: Sequence[list[Parked]]
) -> list[tuple[int, list[join.BucketEntry]]]:
    entries: dict[int, list[join.BucketEntry]] = {}
    for table, partitions in zip(tables, parked, strict=True):
        for partition in partitions:
            for bucket, each in enumerate(partition.batches):
                if each.rows:
                    entries.setdefault(bucket, []).append(
                        join.BucketEntry(table, partition.url, each)
                    )
    return sorted(entries.items())


def _bucket_count(rows: int, each: int) -> int:
    """A power of two, so that it seldom changes as a cohort grows."""
    return 1 << (max(rows - 1, 0) // each).bit_length()


def _id_type(partitions: Iterable[StagedPartition]) -> pa.DataType:
    return pa.string() if any(partition.text_ids for partition in partitions) else pa.int64()


def _rising_span(partition: StagedPartition) -> tuple[int, int] | None:
    """The first and last ID, if each is greater than the one before."""
    ends: list[int] = []
    for people in filter(len, partition.read([], Tally())):
        ids = arrays.to_numpy(people.ids)
        if (ends and ids[0] <= ends[-1]) or (ids[1:] <= ids[:-1]).any():
            return None
        ends += [int(ids[0]), int(ids[-1])]
    return (ends[0], ends[-1]) if ends else None


def _check_ids(
    partitions: list[StagedPartition], id_type: pa.DataType, run: Runner, scratch: str
) -> None:
    # IDs that rise through the table cannot repeat, and proving that needs no shuffle.
    if id_type == pa.int64():
        spans = sorted(filter(None, run(_rising_span, partitions, "Checking IDs")))
        if len(spans) == len(partitions) and all(a[1] < b[0] for a, b in pairwise(spans)):
            return
    buckets = _bucket_count(sum(partition.rows for partition in partitions), _ID_BUCKET_ROWS)
    work = Park(f"{scratch}/ids", _ID_BUCKET_ROWS, buckets)
    parked = park(work, [(partition, []) for partition in partitions], run)
    join.refuse_repeats(
        run(join.Join(id_type), _by_bucket([0] * len(partitions), parked), "Checking IDs")
    )


def _one_table(
    ranges: list[InPlace], fields: Sequence[str], rows: int, run: Runner, scratch: str
) -> Staged:
    def lies_well(each: InPlace) -> bool:
        return isinstance(each.mapped.source, Parquet | InMemory) and each.rows <= min(
            4 * rows, max(rows, LARGE_ROW_GROUP)
        )

    awkward = [(each, fields) for each in ranges if not lies_well(each)]
    parked = iter(park(Park(scratch, rows, None), awkward, run) if awkward else [])
    partitions: list[StagedPartition] = []
    for each in ranges:
        partitions += [each] if lies_well(each) else next(parked)
    id_type = _id_type(partitions)
    if partitions and ranges[0].mapped.id_position is not None:
        _check_ids(partitions, id_type, run, scratch)
    return Staged(partitions, id_type)


def _joined(
    layout: Layout, tables: list[list[InPlace]], fields: Sequence[str], run: Runner, scratch: str
) -> Staged:
    # A bucket is held whole and copied while it is joined, so it is half a usual partition.
    rows = max(layout.settings.partition_rows // 2, 1)
    sizes = [sum(each.rows for each in table) for table in tables]
    own = [[name for name in fields if any(name in p.fields for p in t)] for t in layout.tables]
    tasks = [(each, own[number]) for number, table in enumerate(tables) for each in table]
    buckets = _bucket_count(max(sizes), rows)
    # Many buckets need larger chunks, or each share of one is too small to be worth its overhead.
    partition_rows = min(
        max(rows, buckets * 2**14), max(rows, _PARTITION_VALUES // (1 + max(map(len, own))))
    )
    parked = park(Park(scratch, partition_rows, buckets), tasks, run)
    owners = [number for number, table in enumerate(tables) for _ in table]
    exact = Counter[int]()
    for owner, partitions in zip(owners, parked, strict=True):
        exact[owner] += sum(partition.rows for partition in partitions)
    id_type = _id_type(partition for partitions in parked for partition in partitions)
    largest = max(exact, key=exact.__getitem__, default=0)
    work = join.Join(id_type, scratch, fields, layout.recipe.texts, largest)
    results = run(work, _by_bucket(owners, parked), "Joining")
    join.refuse_repeats(results)
    matched = sum((result.matched for result in results), Counter[int]())
    matches = [
        {"table": _title(table), "participants": exact[number], "matched": matched[number]}
        for number, table in enumerate(layout.tables)
    ]
    for number, table in enumerate(layout.tables):
        if exact[number] and not matched[number] and number != largest:
            raise InputError(
                f"None of the IDs in {_title(table)} is in {_title(layout.tables[largest])}. Check "
                "that both use the same IDs, written the same way."
            )
    if respelled := set().union(*(result.respelled_in for result in results)):
        titles = " and ".join(_title(layout.tables[number]) for number in sorted(respelled))
        raise InputError(
            f"{titles} write some IDs differently, in letter case, commas or leading zeros, so "
            "those people would be split in two. Write the IDs the same way in every table."
        )
    return Staged([Parked("", result.batches) for result in results], id_type, matches)


def _title(table: Sequence[MappedFile]) -> str:
    return table[0].url + (f" and {len(table) - 1} more parts" if len(table) > 1 else "")


def stage(layout: Layout, fields: Sequence[str], run: Runner, scratch: str) -> Staged:
    try:
        return _stage(layout, fields, run, scratch)
    except join.RepeatedIds as repeats:
        # Files that hold the same people in different columns are tables to join, not parts.
        apart = layout.with_tables_apart()
        if len(apart.tables) <= len(layout.tables):
            raise
        try:
            return _stage(apart, fields, run, f"{scratch}/apart")
        except InputError as error:
            raise (error if isinstance(error, join.Disagreement) else repeats) from None


def _stage(layout: Layout, fields: Sequence[str], run: Runner, scratch: str) -> Staged:
    # The ranges of tables that are to be joined are only read, so they may be longer.
    rows = layout.settings.partition_rows * (1 if len(layout.tables) == 1 else 2)

    def attempt(split_text: bool) -> Staged:
        def ranges(mapped: MappedFile) -> list[InPlace]:
            splits = mapped.source.splits(rows)
            # A range of text does not know how many rows lie before it, so it cannot number them.
            is_whole = mapped.id_position is None or not split_text
            if splits and isinstance(mapped.source, Text) and is_whole:
                splits = [mapped.source.whole()]
            return [InPlace(mapped, each) for each in splits]

        tables = [[each for mapped in table for each in ranges(mapped)] for table in layout.tables]
        if len(tables) == 1:
            return _one_table(tables[0], fields, rows, run, scratch)
        return _joined(layout, tables, fields, run, scratch)

    try:
        return attempt(split_text=True)
    except CannotSplit:
        scratch += "/whole"
        return attempt(split_text=False)
