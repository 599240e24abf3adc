"""A partition's three files: its scores, its private summary rows, and a note that it is done."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from msgspec.structs import replace

from liverfat import storage
from liverfat.analysis.codes import ABSENT
from liverfat.analysis.state import State
from liverfat.core import arrays
from liverfat.core.variables import ID
from liverfat.indices.registry import INDICES
from liverfat.models.registry import KINDS
from liverfat.releases import inputs
from liverfat.releases.census import Census
from liverfat.releases.drafts import Folder
from liverfat.releases.manifest import (
    Checksum,
    Damaged,
    Part,
    Summing,
    checksum,
    fingerprint,
    intact,
)
from liverfat.scoring.scores_file import opened_by_first
from liverfat.sources.mapping.tally import Tally


def known_scores() -> dict[str, str | None]:
    """Each score that a release may have, and the kind of model behind it."""
    return {"fli": None, **{kind.score: kind.name for kind in KINDS}, **dict.fromkeys(INDICES)}


class Done(msgspec.Struct, kw_only=True):
    """All that the driver learns of a partition. It is written last."""

    part: Part
    tally: Tally
    state: bytes
    # The first version wrote none of these.
    census: Census | None = None
    have: dict[str, int] = {}  # People with each score and input.
    check: str = ""

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.part, self.tally.flow, self.state, self.census, self.have)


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
            done = msgspec.json.decode(storage.read_bytes(self.note(key)), type=Done)
        if done.check not in ("", done.fingerprint):
            raise Damaged.at(self.note(key))
        return done

    def verify(self, part: Part) -> None:
        for url, expected in self.files(part).items():
            with intact(url):
                if checksum(url) != expected:
                    raise Damaged.at(url)

    def read_scores(self, columns: Collection[str] | None = None) -> pa.Table:
        """The scores, or those of `columns` that there are, with their labels still encoded."""
        with intact(self.scores), storage.open_read(self.scores) as file:
            footer = pq.read_metadata(file)
            names = [name for name in footer.schema.names if columns is None or name in columns]
            labels = [name for name in names if name != ID]  # Only text columns are affected.
            parquet = pq.ParquetFile(file, metadata=footer, read_dictionary=labels, pre_buffer=True)
            return parquet.read(names, use_threads=False)

    def read_rows(self, wanted: Callable[[str], bool] = lambda _: True) -> pa.Table:
        with intact(self.rows), storage.open_read(self.rows) as file:
            names = pa.ipc.open_file(file).schema.names
            fields = [at for at, name in enumerate(names) if wanted(name)]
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
    state, census, have = State(), Census(), Counter[str]()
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
            census += Census.of(scores[ID], rows)
            have.update({name: int(np.count_nonzero(who)) for name, who in inputs.known(rows)})
            have.update({name: len(scores) - scores[name].null_count for name in scores_in(scores)})
            participants += len(scores)
            scored += len(scores) - scores[main].null_count
    part = Part(
        key=key,
        participants=participants,
        scored=scored,
        scores=sums[0].checksum,
        rows=sums[1].checksum,
    )
    done = Done(part=part, tally=tally, state=state.to_bytes(), census=census, have=dict(have))
    done.check = done.fingerprint
    storage.write_bytes(slot.note(key), msgspec.json.encode(done))
    return done


def carry_over(source: Slot, slot: Slot, key: str) -> Done:
    done = source.done(key)
    if done.part.scores:
        storage.link(source.scores, slot.scores)
        storage.link(source.rows, slot.rows)
    storage.link(source.note(key), slot.note(key))
    return done


def reuse(source: Slot, slot: Slot, key: str) -> Done | None:
    """Take over a partition that is already scored, unless it has gone or is damaged."""
    with suppress(FileNotFoundError, Damaged):
        done = carry_over(source, slot, key)
        slot.verify(done.part)
        return done
    return None


def is_sound(placed: tuple[Slot, Part]) -> bool:
    slot, part = placed
    try:
        slot.done(part.key)
        slot.verify(part)
    except Damaged:
        return False
    return True


def as_batch(table: pa.Table) -> pa.RecordBatch:
    return pa.record_batch([each.combine_chunks() for each in table.columns], schema=table.schema)


def scores_in(scores: pa.RecordBatch | pa.Table) -> list[str]:
    return [name for name in scores.schema.names if name in known_scores()]


def read_census(slot: Slot, having: Sequence[str] = (), *, whole: bool = True) -> Census:
    """Of those who have some scores and inputs. Unless `whole`, it says only who they are."""
    columns = [f"value:{name}" for name in having]
    ids = slot.read_scores([ID])[ID].combine_chunks()
    rows = as_batch(slot.read_rows(lambda name: whole or name in columns))
    chosen = np.ones(len(ids), bool)
    for column in filter(rows.schema.names.__contains__, columns):
        chosen &= arrays.to_numpy(rows[column]) != ABSENT
    return Census.of(ids.filter(chosen), rows.filter(chosen))


def described(placed: tuple[Slot, Part]) -> Done:
    """A part's note, with its census even if the note is too old to have one."""
    slot, part = placed
    done = slot.done(part.key)
    return done if done.census or not part.scores else replace(done, census=read_census(slot))
