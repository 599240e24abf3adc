"""A partition's three files: its scores, its private summary rows, and a note that it is done."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from liverfat import storage
from liverfat.releases.drafts import Folder
from liverfat.releases.manifest import Checksum, Damaged, Part, Summing, checksum, intact
from liverfat.scores_file import opened_by_first
from liverfat.sources.tally import Tally
from liverfat.summaries.state import State
from liverfat.variables import ID


class Done(msgspec.Struct, kw_only=True):
    """All that the driver learns of a partition. It is written last."""

    part: Part
    tally: Tally
    state: bytes


class Batch(NamedTuple):
    """Some people's scores and, row for row, their summary rows, which hold no ID."""

    scores: pa.RecordBatch
    rows: pa.RecordBatch


@dataclass(frozen=True)
class Slot:
    """Where a partition's files go."""

    folder: Folder
    index: int

    @property
    def scores(self) -> str:
        return f"{self.folder.url}/scores/part-{self.index:05}.parquet"

    @property
    def rows(self) -> str:
        return f"{self.folder.private}/part-{self.index:05}.arrow"

    def note(self, key: str) -> str:
        return f"{self.folder.private}/part-{self.index:05}-{key}.json"

    def files(self, part: Part) -> dict[str, Checksum]:
        named = {self.scores: part.scores, self.rows: part.rows}
        return {url: expected for url, expected in named.items() if expected}

    def done(self, key: str) -> Done:
        with intact(self.note(key)):
            return msgspec.json.decode(storage.read_bytes(self.note(key)), type=Done)

    def read_scores(self, columns: Collection[str] | None = None) -> pa.Table:
        """The scores, or those of `columns` that there are, with their labels still encoded."""
        with intact(self.scores), storage.open_read(self.scores) as file:
            footer = pq.read_metadata(file)
            names = [name for name in footer.schema.names if columns is None or name in columns]
            labels = [name for name in names if name != ID]  # Only text columns are affected.
            parquet = pq.ParquetFile(file, metadata=footer, read_dictionary=labels, pre_buffer=True)
            return parquet.read(names, use_threads=False)

    def read_rows(self, columns: Collection[str] | None = None) -> pa.Table:
        with intact(self.rows), storage.open_read(self.rows) as file:
            names = pa.ipc.open_file(file).schema.names
            fields = [at for at, name in enumerate(names) if columns is None or name in columns]
            options = pa.ipc.IpcReadOptions(included_fields=fields, use_threads=False)
            return pa.ipc.open_file(file, options=options).read_all()


def placed(folder: Folder, parts: list[Part]) -> list[tuple[Slot, Part]]:
    return [(Slot(folder, index), part) for index, part in enumerate(parts)]


def finished(folder: Folder) -> Iterator[tuple[str, Slot]]:
    """The key and slot of each partition that was completed in a folder."""
    for name in storage.children(folder.private):
        if match := re.fullmatch(r"part-(\d+)-(\w+)\.json", name):
            yield match[2], Slot(folder, int(match[1]))


def write(slot: Slot, key: str, main: str, batches: Iterable[Batch], tally: Tally) -> Done:
    """Write, checksum and summarise in one pass. `tally` is complete once `batches` is spent."""
    state = State()
    participants = scored = 0
    sums = Summing(slot.scores), Summing(slot.rows)
    with (
        opened_by_first(sums[0].open) as append_scores,
        opened_by_first(sums[1].open, pa.ipc.new_file) as append_rows,
    ):
        for scores, rows in batches:
            append_scores(scores)
            append_rows(rows)
            state += State.of(rows)
            participants += len(scores)
            scored += len(scores) - scores[main].null_count
    part = Part(
        key=key,
        participants=participants,
        scored=scored,
        scores=sums[0].checksum,
        rows=sums[1].checksum,
    )
    done = Done(part=part, tally=tally, state=state.to_bytes())
    storage.write_bytes(slot.note(key), msgspec.json.encode(done))
    return done


def carry_over(source: Slot, slot: Slot, key: str) -> Done:
    done = source.done(key)
    if done.part.scores:
        storage.link(source.scores, slot.scores)
        storage.link(source.rows, slot.rows)
    storage.link(source.note(key), slot.note(key))
    return done


def reuse(source: Slot, slot: Slot, key: str, *, published: bool) -> Done | None:
    """Take over a partition that is already scored, unless it has gone or is damaged."""
    with suppress(FileNotFoundError, Damaged):
        done = carry_over(source, slot, key)
        files = slot.files(done.part).items()
        if published:
            whole = all(storage.size(url) == expected.size for url, expected in files)
        else:  # Nothing was flushed, so a power cut may have left holes.
            whole = all(checksum(url) == expected for url, expected in files)
        return done if whole else None
    return None
