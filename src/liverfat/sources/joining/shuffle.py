"""Bringing together the rows whose IDs hash alike, so that no task has to hold everyone.

Each task cuts its rows with `scatter` and saves them with `write`. `by_bucket` then says which of
those batches make up each bucket. A batch's first column holds its IDs.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from liverfat import storage
from liverfat.core import arrays
from liverfat.sources.identity.ids import buckets_of

Label = TypeVar("Label")


class ParkedBatch(NamedTuple):
    """A batch at a range of bytes in a scratch file."""

    url: str
    start: int
    stop: int
    rows: int
    text_ids: bool

    def read(self) -> pa.RecordBatch:
        data = storage.read_bytes(self.url, self.start, self.stop)
        return pa.ipc.open_stream(data).read_next_batch()


def scatter(batch: pa.RecordBatch, buckets: int) -> Iterator[pa.RecordBatch]:
    """One batch for each bucket, in order, even if it is empty."""
    if buckets == 1:
        yield batch
        return
    keys = buckets_of(batch[0], buckets).astype(np.min_scalar_type(buckets))
    ends = np.cumsum(np.bincount(keys, minlength=buckets))
    for rows in np.split(np.argsort(keys, kind="stable"), ends[:-1]):
        yield batch.take(arrays.to_arrow(rows))


def write(url: str, batches: Iterable[pa.RecordBatch]) -> list[ParkedBatch]:
    parked = []
    with storage.open_write(url) as file:
        for batch in batches:
            start, text_ids = file.tell(), batch[0].type == pa.string()
            with pa.ipc.new_stream(file, batch.schema) as writer:
                writer.write_batch(batch)
            parked.append(ParkedBatch(url, start, file.tell(), len(batch), text_ids))
    return parked


def by_bucket(
    scattered: Iterable[tuple[Label, list[ParkedBatch]]],
) -> list[tuple[int, list[tuple[Label, ParkedBatch]]]]:
    """The number and batches of each bucket that has rows. A batch keeps its file's label."""
    buckets = defaultdict(list)
    for label, batches in scattered:
        for number, batch in enumerate(batches):
            if batch.rows:
                buckets[number].append((label, batch))
    return sorted(buckets.items())
