"""SAS transport files of version 5 and 8, as SAS's technical paper TS-140 lays them out.

pandas and pyreadstat both read a file that was cut short as if it held fewer people. pandas also
turns zero into 5e-79, and pyreadstat takes padding with zeros for rows.
"""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from liverfat.core import arrays
from liverfat.core.errors import InputError
from liverfat.core.partition import Bytes, Floats
from liverfat.sources.formats.base import BATCH_ROWS, Columns, Source, Split
from liverfat.sources.formats.text import decode
from liverfat.storage import File, compression

_CARD = 80  # The file is made of cards of this many bytes.
_HEADER = b"HEADER RECORD*******"
# Where the headers give the size and number of the column descriptions, and where those start.
_DESCRIPTION_SIZE, _COLUMN_COUNT, _DESCRIPTIONS = slice(314, 318), slice(608, 618), 640
# A column's type, width, name, place in the row, and long name in version 8.
_DESCRIPTION = struct.Struct(">h2xh2x8s68xl32s")


class _SasColumn(NamedTuple):
    name: bytes
    is_numeric: bool
    start: int
    width: int


def _content(file: File) -> bytes:
    with compression.open_seekable(file) as stream:
        return bytes(stream.read())


def _columns(data: bytes) -> list[_SasColumn]:
    is_version_8 = data.startswith(_HEADER + b"LIBV8")
    if not is_version_8 and not data.startswith(_HEADER + b"LIBRARY"):
        raise ValueError
    size, columns = int(data[_DESCRIPTION_SIZE]), []
    for number in range(int(data[_COLUMN_COUNT])):
        kind, width, name, start, long_name = _DESCRIPTION.unpack_from(
            data, _DESCRIPTIONS + number * size
        )
        if kind not in (1, 2) or width < 1 or (kind == 1 and width > 8):
            raise ValueError
        if is_version_8 and long_name.strip(b" \0"):
            name = long_name
        columns.append(_SasColumn(name.strip(b" \0"), kind == 1, start, width))
    row_bytes = sum(each.width for each in columns)
    if any(not 0 <= each.start <= row_bytes - each.width for each in columns):
        raise ValueError
    return columns


def _count_rows(body: bytes, row_bytes: int) -> int:
    """The file does not count its rows. It pads the last card with blanks, or else with zeros."""
    if not body:
        return 0
    padding = b"\0" if body.endswith(b"\0") else b" "
    rows = ceil(len(body.rstrip(padding)) / row_bytes)
    if len(body) % _CARD or not 0 <= len(body) - rows * row_bytes <= _CARD:
        raise ValueError
    return rows


def _numbers(cells: Bytes) -> Floats:
    """IBM floats: a sign, a power of 16 and a fraction of 56 bits, whose end may be cut off."""
    whole = np.zeros((len(cells), 8), np.uint8)
    whole[:, : cells.shape[1]] = cells
    first = whole[:, 0].astype(np.int32)
    fraction = whole.view(">u8")[:, 0] & np.uint64(2**56 - 1)
    size = np.ldexp(fraction.astype(np.float64), 4 * (first % 128 - 64) - 56)
    # A missing value is a dot, an underscore or a capital letter, followed by zeros.
    is_missing = (fraction == 0) & np.isin(first, list(b"._ABCDEFGHIJKLMNOPQRSTUVWXYZ"))
    return np.where(is_missing, np.nan, np.where(first >= 128, -size, size))


@dataclass(frozen=True)
class Transport(Source):
    columns: tuple[_SasColumn, ...]
    start: int
    rows: int
    encoding: str | None

    @classmethod
    def open(cls, file: File, encoding: str | None) -> Self:
        data = _content(file)
        try:
            columns = _columns(data)
            start = data.index(_HEADER + b"OBS") + _CARD
            body = data[start:]
            if _HEADER + b"MEMB" in body:
                raise InputError(f"{file.url} holds several data sets. Export each by itself.")
            if not columns:
                raise InputError(f"{file.url} is empty. Export it again, or leave it out.")
            rows = _count_rows(body, sum(each.width for each in columns))
        except InputError:
            raise
        except (ValueError, struct.error):
            raise InputError(
                f"{file.url} is cut short, or is not a SAS transport (XPORT) file. Copy it again "
                "or, if PROC CPORT made it, export it as CSV."
            ) from None
        names = tuple(each.name.decode(encoding or "utf-8", "replace") for each in columns)
        return cls(file, names, None, tuple(columns), start, rows, encoding)

    def column_type(self, position: int) -> pa.DataType:
        return pa.float64() if self.columns[position].is_numeric else pa.string()

    def splits(self, rows: int) -> list[Split]:
        return [Split(0, 0, self.rows)]

    def _decode(self, rows: Bytes, column: _SasColumn) -> pa.Array:
        cells = rows[:, column.start : column.start + column.width]
        if column.is_numeric:
            values = _numbers(cells)
            return arrays.to_arrow(values, ~np.isnan(values))
        words = b"\0".join(cell.tobytes().partition(b"\0")[0].rstrip() for cell in cells)
        return arrays.texts(decode(words, self.file.url, self.encoding)[0].split("\0"))

    def read(self, split: Split, positions: Sequence[int], ids: int | None) -> Iterator[Columns]:
        row_bytes = sum(each.width for each in self.columns)
        body = np.frombuffer(_content(self.file), np.uint8, self.rows * row_bytes, self.start)
        for first in range(0, self.rows, BATCH_ROWS):
            rows = body.reshape(self.rows, row_bytes)[first : first + BATCH_ROWS]
            yield {at: self._decode(rows, self.columns[at]) for at in positions}
