"""One file of a table, read as participants' fields."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from liverfat import arrays
from liverfat.errors import InputError
from liverfat.partition import Partition, Problem, Reading
from liverfat.sources import ids
from liverfat.sources.fields import Field
from liverfat.sources.formats.base import Columns, Source, Split
from liverfat.sources.tally import Tally

_SUMMARY_ROWS = [
    form(word)
    for word in ("total", "totals", "grand total", "sum", "mean", "average", "median", "sd")
    for form in (str.lower, str.title, str.upper)
]


def absent(name: str, rows: int, texts: Collection[str]) -> Reading | pa.Array:
    return pa.nulls(rows, pa.string()) if name in texts else Reading.missing(rows)


@dataclass(frozen=True)
class Part:
    source: Source
    id_position: int | None  # A table in memory may do without, and is then known by row number.
    fields: dict[str, Field]
    texts: frozenset[str]
    float_ids: bool  # Written as 101.0, as pandas does once a column has had a gap.

    @property
    def url(self) -> str:
        return self.source.file.url

    @cached_property
    def id_type(self) -> pa.DataType:
        at = self.id_position
        return pa.int64() if at is None else ids.id_type(self.source.column_type(at))

    def read(self, split: Split, names: Sequence[str], tally: Tally) -> Iterator[Partition]:
        """The named fields. One that this file lacks is missing for everyone in it."""
        present = {name: self.fields[name] for name in names if name in self.fields}
        positions = {at for field in present.values() for at in field.positions}
        if self.id_position is not None:
            positions.add(self.id_position)
        start = split.start

        def interpret(batch: Columns) -> Partition:
            nonlocal start
            rows = len(next(iter(batch.values())))
            if self.id_position is None:
                found, start = arrays.to_arrow(np.arange(start, start + rows)), start + rows
            else:
                found, batch = self._identify(batch, self.id_position)
            columns = {
                name: present[name].read(batch, tally)
                if name in present
                else absent(name, len(found), self.texts)
                for name in names
            }
            people = Partition.of(found, columns)
            return self._without_blank_rows(people) if found.null_count else people

        return map(interpret, self.source.read(split, sorted(positions or {0}), self.id_position))

    def _identify(self, batch: Columns, position: int) -> tuple[pa.Array, Columns]:
        if self.source.sample is None:
            return ids.typed(batch[position], self.url), batch
        import pyarrow.compute as pc

        text = pc.utf8_trim(batch[position], " \t\xa0\ufeff")
        # Files pasted end to end repeat their header.
        labels = [self.source.names[position].strip(), *_SUMMARY_ROWS]
        if (unwanted := pc.is_in(text, arrays.texts(labels))).true_count:
            kept = pc.invert(unwanted)
            text, batch = text.filter(kept), {at: each.filter(kept) for at, each in batch.items()}
        if self.float_ids:
            text = pc.replace_substring_regex(text, ids.POINT_ZERO.pattern, r"\1")
        return ids.narrowed(ids.typed(text, self.url), self.url), batch

    def _without_blank_rows(self, people: Partition) -> Partition:
        identified = arrays.known(people.ids)
        nameless = people.take(~identified)
        measured = (
            name for name in nameless.values if self.fields.get(name, Field).blank_is_missing
        )
        if any((nameless.problems[name] != Problem.MISSING).any() for name in measured):
            raise InputError(
                f"{self.url} has rows with values but no participant ID. Fill in the IDs, or "
                "remove those rows, such as totals or a row of units."
            )
        return people.take(identified)
