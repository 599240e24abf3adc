"""Partitions parked in scratch space, so that no task holds more than its share."""

import hashlib
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

import pyarrow as pa

from liverfat import storage
from liverfat.core import arrays
from liverfat.core.partition import Partition

_IDS = "id:"


def _as_batch(people: Partition) -> pa.RecordBatch:
    columns = {_IDS: people.ids}
    columns |= {f"value:{name}": arrays.to_arrow(each) for name, each in people.values.items()}
    columns |= {f"problem:{name}": arrays.to_arrow(each) for name, each in people.problems.items()}
    columns |= {f"text:{name}": each for name, each in people.texts.items()}
    return pa.RecordBatch.from_arrays(list(columns.values()), list(columns))


def _decode(data: bytes) -> Partition:
    batch = pa.ipc.open_stream(data).read_next_batch()
    people = Partition(batch[0], {})
    for label, column in zip(batch.schema.names, batch.columns, strict=True):
        kind, _, name = label.partition(":")
        if kind == "text":
            people.texts[name] = column
        elif kind != "id":
            (people.values if kind == "value" else people.problems)[name] = arrays.to_numpy(column)
    return people


@dataclass(frozen=True)
class ParkedBatch:
    """One partition in a scratch file."""

    url: str
    start: int
    stop: int
    rows: int
    text_ids: bool

    def read(self) -> Partition:
        return _decode(storage.read_bytes(self.url, self.start, self.stop))


def write(url: str, partitions: Iterable[Partition]) -> list[ParkedBatch]:
    batches = []
    with storage.open_write(url) as file:
        for people in partitions:
            batch, start = _as_batch(people), file.tell()
            with pa.ipc.new_stream(file, batch.schema) as writer:
                writer.write_batch(batch)
            batches.append(
                ParkedBatch(url, start, file.tell(), len(people), people.ids.type == pa.string())
            )
    return batches


def content_digest(batches: Iterable[ParkedBatch], fields: Collection[str]) -> str:
    """A hash of the IDs and some fields, whatever else was parked with them."""
    hashed = hashlib.sha256()
    for each in batches:
        batch = _as_batch(each.read())
        chosen = [name for name in batch.schema.names if name.partition(":")[2] in fields]
        hashed.update(batch.select([_IDS, *sorted(chosen)]).serialize())
    return hashed.hexdigest()


def cut(people: Partition, rows: int) -> Iterator[Partition]:
    for start in range(0, len(people), rows):
        yield people.slice(start, start + rows)
