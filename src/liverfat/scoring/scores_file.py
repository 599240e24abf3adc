"""The scores table as Parquet or CSV."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from liverfat.core.variables import ID

# After any blanks, a formula starts with = or @, or with a sign that leads more than a number.
_FORMULA = r"^([\t\r]|[\pZ\pC]*([=@]|[-+][\d.]*[^\d.]))"
_TEXT = pa.string()
_ENCODINGS = {pa.int64(): "DELTA_BINARY_PACKED", pa.bool_(): "PLAIN"}


def parquet_writer(sink: object, schema: pa.Schema) -> pq.ParquetWriter:
    """Scores hardly compress, so they are written plain. Labels read back as ordinary text."""
    return pq.ParquetWriter(
        sink,
        schema,
        use_dictionary=[field.name for field in schema if pa.types.is_dictionary(field.type)],
        column_encoding={f.name: _ENCODINGS[f.type] for f in schema if f.type in _ENCODINGS},
        compression={name: "snappy" if name == "qc" else "none" for name in schema.names},
        write_statistics=False,
        store_schema=False,
        write_batch_size=2**16,
        max_rows_per_page=2**17,
    )


@contextmanager
def opened_by_first(
    open_sink: Callable[[], AbstractContextManager[object]],
    open_writer: Callable[[object, pa.Schema], Any] = parquet_writer,
) -> Iterator[Callable[[pa.RecordBatch], None]]:
    """A function that appends a batch. The first gives the schema; with none, there is no file."""
    with ExitStack() as stack:
        writer = None

        def append(batch: pa.RecordBatch) -> None:
            nonlocal writer
            if writer is None:
                sink = stack.enter_context(open_sink())
                writer = stack.enter_context(open_writer(sink, batch.schema))
            writer.write_batch(batch)

        yield append


def plain(batch: pa.RecordBatch, text: pa.DataType = _TEXT) -> pa.RecordBatch:
    """The same batch with its labels as ordinary text."""
    decoded = (
        c.dictionary.cast(text).take(c.indices) if pa.types.is_dictionary(c.type) else c
        for c in batch.columns
    )
    return pa.RecordBatch.from_arrays(list(decoded), batch.schema.names)


def without_formulas(texts: pa.Array) -> pa.Array:
    """Put an apostrophe before any text that a spreadsheet would run, as it does even in quotes."""
    import pyarrow.compute as pc

    return pc.replace_substring_regex(texts, _FORMULA, r"'\1")


def csv_bytes(batch: pa.RecordBatch) -> pa.Buffer:
    """The rows of a batch, without a header."""
    from pyarrow import csv

    if batch[ID].type == pa.string():
        batch = batch.set_column(0, ID, without_formulas(batch[ID]))
    sink = pa.BufferOutputStream()
    csv.write_csv(plain(batch), sink, csv.WriteOptions(include_header=False))
    return sink.getvalue()
