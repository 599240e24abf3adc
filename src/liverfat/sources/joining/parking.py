"""Chunks of rows, read where they lie or parked in scratch space."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa

from liverfat.core.partition import Partition
from liverfat.execution.tasks import Runner
from liverfat.sources.formats.base import Split
from liverfat.sources.joining import join, spill
from liverfat.sources.joining.spill import ParkedBatch
from liverfat.sources.layout import digest
from liverfat.sources.mapping.mapped_file import MappedFile
from liverfat.sources.mapping.tally import Tally


class InPlace(NamedTuple):
    """A range of a file."""

    mapped: MappedFile
    split: Split

    @property
    def url(self) -> str:
        return self.mapped.url

    @property
    def rows(self) -> int:
        return self.split.rows

    @property
    def text_ids(self) -> bool:
        return bool(self.mapped.id_type == pa.string())

    def fingerprint(self, fields: Sequence[str]) -> str:
        columns = {name: each.positions for name, each in self.mapped.fields.items()}
        return digest(self.mapped.source.file, self.split, columns)

    def read(self, fields: Sequence[str], tally: Tally) -> Iterator[Partition]:
        return self.mapped.read(self.split, fields, tally)


class Parked(NamedTuple):
    """Rows in scratch space."""

    url: str
    batches: list[ParkedBatch]

    @property
    def rows(self) -> int:
        return sum(each.rows for each in self.batches)

    @property
    def text_ids(self) -> bool:
        return any(each.text_ids for each in self.batches)

    def fingerprint(self, fields: Sequence[str]) -> str:
        return spill.content_digest(self.batches, fields)

    def read(self, fields: Sequence[str], tally: Tally) -> Iterator[Partition]:
        return (each.read() for each in self.batches)


StagedPartition = InPlace | Parked


def _groups(batches: Iterable[Partition], rows: int) -> Iterator[list[Partition]]:
    """Batches gathered into groups of `rows` participants."""
    group: list[Partition] = []
    room = rows
    for people in batches:
        while len(people):
            group.append(people.slice(0, room))
            people, room = people.slice(room, len(people)), room - len(group[-1])
            if not room:
                yield group
                group, room = [], rows
    if group:
        yield group


@dataclass(frozen=True)
class Park:
    """The task that parses a range into scratch files: in order, or else cut into buckets."""

    scratch: str
    rows: int
    buckets: int | None

    def __call__(
        self, task: tuple[int, StagedPartition, Sequence[str]]
    ) -> tuple[list[Parked], Tally]:
        number, partition, fields = task
        tally, parked = Tally(), list[Parked]()
        batches = partition.read(fields, tally)
        if not fields:
            batches = (Partition(people.ids, {}) for people in batches)
        for group in _groups(batches, self.rows):
            url = f"{self.scratch}/{number}-{len(parked)}"
            cut = (
                join.scatter(Partition.concatenate(group), self.buckets) if self.buckets else group
            )
            parked.append(Parked(partition.url, spill.write(url, cut)))
        return parked, tally


def park(
    work: Park, tasks: Sequence[tuple[StagedPartition, Sequence[str]]], run: Runner
) -> list[list[Parked]]:
    results = run(work, [(number, *task) for number, task in enumerate(tasks)], "Reading")
    sum((tally for _, tally in results), Tally()).check()
    return [parked for parked, _ in results]
