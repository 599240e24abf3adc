"""Chunks of rows, read where they lie or parked in scratch space."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa

from liverfat.core.partition import Partition
from liverfat.execution.tasks import Runner
from liverfat.sources.formats.base import Split
from liverfat.sources.joining import join, spill
from liverfat.sources.joining.spill import Slice
from liverfat.sources.layout import digest
from liverfat.sources.mapping.part import Part
from liverfat.sources.mapping.tally import Tally


class InPlace(NamedTuple):
    """A range of a file."""

    part: Part
    split: Split

    @property
    def url(self) -> str:
        return self.part.url

    @property
    def rows(self) -> int:
        return self.split.rows

    @property
    def text_ids(self) -> bool:
        return bool(self.part.id_type == pa.string())

    def fingerprint(self, fields: Sequence[str]) -> str:
        columns = {name: each.positions for name, each in self.part.fields.items()}
        return digest(self.part.source.file, self.split, columns)

    def read(self, fields: Sequence[str], tally: Tally) -> Iterator[Partition]:
        return self.part.read(self.split, fields, tally)


class Parked(NamedTuple):
    """Rows in scratch space."""

    url: str
    slices: list[Slice]

    @property
    def rows(self) -> int:
        return sum(each.rows for each in self.slices)

    @property
    def text_ids(self) -> bool:
        return any(each.text_ids for each in self.slices)

    def fingerprint(self, fields: Sequence[str]) -> str:
        return spill.content_digest(self.slices, fields)

    def read(self, fields: Sequence[str], tally: Tally) -> Iterator[Partition]:
        return (each.read() for each in self.slices)


Chunk = InPlace | Parked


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

    def __call__(self, task: tuple[int, Chunk, Sequence[str]]) -> tuple[list[Parked], Tally]:
        number, chunk, fields = task
        tally, parked = Tally(), list[Parked]()
        batches = chunk.read(fields, tally)
        if not fields:
            batches = (Partition(people.ids, {}) for people in batches)
        for group in _groups(batches, self.rows):
            url = f"{self.scratch}/{number}-{len(parked)}"
            cut = (
                join.scatter(Partition.concatenate(group), self.buckets) if self.buckets else group
            )
            parked.append(Parked(chunk.url, spill.write(url, cut)))
        return parked, tally


def park(
    work: Park, tasks: Sequence[tuple[Chunk, Sequence[str]]], run: Runner
) -> list[list[Parked]]:
    results = run(work, [(number, *task) for number, task in enumerate(tasks)], "Reading")
    sum((tally for _, tally in results), Tally()).check()
    return [parked for parked, _ in results]
