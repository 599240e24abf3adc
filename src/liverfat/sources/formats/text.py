"""CSV and TSV, plain or gzipped, as people and spreadsheets save them."""

import codecs
import csv
import io
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Self

import numpy as np
import pyarrow as pa

from liverfat import storage
from liverfat.errors import InputError
from liverfat.sources.formats.base import (
    BATCH_ROWS,
    SAMPLE_ROWS,
    Columns,
    Source,
    Split,
    batches_of,
    header_row,
)
from liverfat.storage import File

MAX_LINE_BYTES = 4 * 2**20
_SPLIT_BYTES = 32 * 2**20
_SAMPLE_BYTES = 2**18
_DELIMITERS = ",;\t|"
_GZIP_RATIO = 4  # Only for guessing how many rows there are.


class CannotSplit(Exception):
    """A quoted cell may span a cut, so the file has to be read from start to end."""


def _stream(file: File) -> pa.NativeFile:
    raw = storage.open_read(file.url)
    if not file.url.lower().endswith(".gz"):
        return raw
    return pa.CompressedInputStream(pa.BufferedInputStream(raw, 2**22), "gzip")


def decode(data: bytes, origin: str, encoding: str | None = None) -> tuple[str, str]:
    """Text and the name of its encoding."""
    from charset_normalizer import from_bytes

    allowed = [encoding] if encoding else ["utf_8", "utf_16", "cp1252"]
    match = from_bytes(data, cp_isolation=allowed, threshold=1.0).best()
    if match is None:
        raise InputError(f"{origin} is not text in {' or '.join(allowed)}. Save it as UTF-8.")
    return str(match).lstrip("\ufeff"), match.encoding


def _too_long(file: File) -> InputError:
    return InputError(
        f"{file.url} has a line of over {MAX_LINE_BYTES >> 20} MB. Export fewer fields, or look "
        "for a quotation mark that is never closed."
    )


def _head(file: File) -> bytes:
    """The start of a file, with at least its first few lines, ending between two characters."""
    head = b""
    with _stream(file) as stream:
        while max(head.count(b"\n"), head.count(b"\r")) < 60 and len(head) <= 2 * MAX_LINE_BYTES:
            try:
                more = stream.read(max(_SAMPLE_BYTES, len(head)))
            except OSError as error:
                raise _unreadable(file, error) from None
            if not more:
                return head
            head += more
    return head.rstrip(bytes(range(128, 256)))


def _unreadable(file: File, error: Exception) -> Exception:
    if isinstance(error, OSError) and "zlib" not in str(error) and "compressed" not in str(error):
        return error
    if "straddl" in str(error):
        return _too_long(file)
    if isinstance(error, UnicodeError) or "UTF8" in str(error):
        return InputError(
            f'{file.url} changes its encoding. Save it as UTF-8, or set encoding = "cp1252".'
        )
    if isinstance(error, OSError):
        return InputError(f"{file.url} is damaged, cut short or not gzip. Copy it again.")
    return InputError(
        f"{file.url} has a row with more or fewer cells than its header. If the file was cut "
        "short, copy it again; otherwise remove any notes below the table, and quote cells that "
        "hold the separator."
    )


@dataclass(frozen=True)
class Text(Source):
    encoding: str
    delimiter: str
    header_lines: int
    row_bytes: float

    @classmethod
    def open(cls, file: File, encoding: str | None, id_names: Collection[str]) -> Self:
        text, encoding = decode(_head(file), file.url, encoding)
        if not text.strip():
            raise InputError(f"{file.url} is empty. Export it again, or leave it out.")
        lines = list(islice(io.StringIO(text, newline=""), SAMPLE_ROWS))
        if max(map(len, lines)) > MAX_LINE_BYTES:
            raise _too_long(file)
        csv.field_size_limit(max(csv.field_size_limit(), 4 * MAX_LINE_BYTES))
        delimiters = sorted(filter(text.count, _DELIMITERS), key=text.count, reverse=True) or [","]
        found = (
            (each, header_row(csv.reader(lines, delimiter=each), id_names)) for each in delimiters
        )
        delimiter, above = next(((d, n) for d, n in found if n is not None), (delimiters[0], 0))
        reader = csv.reader(lines, delimiter=delimiter)
        names = [name.strip() for name in next(islice(reader, above, None))]
        header_lines = reader.line_num
        sample = [row for row in reader if any(row)]
        if sample and len(sample[0]) == len(names) + 1 and not any(row[-1] for row in sample[:-1]):
            names.append("")  # Each row ends with a separator, but the header does not.
        row_bytes = sum(map(len, lines[header_lines:])) / max(len(sample), 1)
        return cls(file, tuple(names), sample, encoding, delimiter, header_lines, row_bytes)

    def whole(self) -> Split:
        size = self.file.size * (_GZIP_RATIO if self.file.url.lower().endswith(".gz") else 1)
        return Split(0, self.file.size, int(size / self.row_bytes))

    def splits(self, rows: int) -> list[Split]:
        size = self.file.size
        if not self.row_bytes:
            return []
        if size <= _SPLIT_BYTES or self.file.url.lower().endswith(".gz") or "16" in self.encoding:
            return [self.whole()]
        each = int(_SPLIT_BYTES / self.row_bytes)
        return [
            Split(at, min(at + _SPLIT_BYTES, size), each) for at in range(0, size, _SPLIT_BYTES)
        ]

    def read(self, split: Split, positions: Sequence[int], ids: int | None) -> Iterator[Columns]:
        from pyarrow import csv as arrow_csv

        chosen = list(map(str, positions))
        options: dict[str, Any] = {
            "read_options": arrow_csv.ReadOptions(
                use_threads=False,
                block_size=MAX_LINE_BYTES,
                skip_rows=0 if split.start else self.header_lines,
                column_names=list(map(str, range(len(self.names)))),
                encoding=codecs.lookup(self.encoding).name,
            ),
            "parse_options": arrow_csv.ParseOptions(
                delimiter=self.delimiter, newlines_in_values=True, invalid_row_handler=self._ragged
            ),
            # Reading text, and converting later, means that no odd cell can change a column's type.
            "convert_options": arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(chosen, pa.string()),
                include_columns=chosen,
                null_values=["", "NA"],
                strings_can_be_null=True,
            ),
        }
        is_whole = split.stop - split.start == self.file.size
        with _stream(self.file) if is_whole else pa.BufferReader(self._lines(split)) as stream:
            try:
                if not is_whole and not stream.size():
                    return
                waiting: list[pa.RecordBatch] = []
                for batch in arrow_csv.open_csv(stream, **options):
                    waiting.append(batch)
                    if sum(map(len, waiting)) >= BATCH_ROWS * 3 // 4:
                        yield from batches_of(pa.Table.from_batches(waiting), positions)
                        waiting = []
                if waiting:
                    yield from batches_of(pa.Table.from_batches(waiting), positions)
            except (pa.ArrowInvalid, OSError, UnicodeError) as error:
                raise (_unreadable(self.file, error) if is_whole else CannotSplit()) from None

    def _ragged(self, row: Any) -> str:
        return "error" if row.text.strip(f' \t\x1a"{self.delimiter}') else "skip"

    def _lines(self, split: Split) -> memoryview:
        """The lines that begin inside a range of bytes."""
        start = max(split.start - 1, 0)
        data = storage.read_bytes(self.file.url, start, min(split.stop + 2**20, self.file.size))
        first = data.find(b"\n") + 1 if split.start else 0
        last = data.find(b"\n", split.stop - 1 - start) + 1
        if not last and start + len(data) == self.file.size:
            last = len(data)
        if (
            not last
            or (split.start and not first)
            or np.count_nonzero(np.frombuffer(data, np.uint8)[first:last] == ord('"')) % 2
        ):
            raise CannotSplit
        return memoryview(data)[first:last]
