"""Lists of participants: one ID a line, with or without a header."""

import csv
import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from liverfat import arrays, storage
from liverfat.config import Settings
from liverfat.errors import InputError
from liverfat.partition import Mask
from liverfat.sources import files
from liverfat.sources.formats.text import decode
from liverfat.variables import squash

MAX_LIST_BYTES = 2**30
# Any other first line counts as an ID: a header taken for one matches nobody, and does no harm.
_HEADERS = {"participantid", "id", "eid", "participanteid", "feid", "neid", "seqn", "individualid"}
_WHOLE = re.compile(r"\+?(-?\d{1,19})(\.0{0,2})?")
_FORMATTED = re.compile(r"\d[\d.,'\s]*(e[-+]?\d+)?", re.IGNORECASE)


def _read_list(file: storage.File) -> list[str]:
    if (
        not re.search(r"\.(csv|tsv|txt|tab)$|/[^./]*$", file.url, re.IGNORECASE)
        or file.size > MAX_LIST_BYTES
    ):
        raise InputError(
            f"{file.url} must be a CSV or text file of under 1 GB, with one ID a line."
        )
    text, _ = decode(storage.read_bytes(file.url), file.url)
    delimiter = max(",;\t", key=text.count)
    rows = [list(map(str.strip, row)) for row in csv.reader(text.splitlines(), delimiter=delimiter)]
    rows = list(filter(any, rows))
    named = [at for at, cell in enumerate(rows[0]) if squash(cell) in _HEADERS] if rows else []
    if len(named) == 1:
        rows = [row[named[0] : named[0] + 1] for row in rows[1:]]
    if any(sum(map(bool, row)) > 1 for row in rows):
        raise InputError(f"{file.url} has more than one column. Keep only the IDs, one a line.")
    return [cell for row in rows for cell in row if cell]


def read_ids(urls: Sequence[str], settings: Settings) -> pa.Array:
    """The distinct IDs, as text, in the lists at some paths or globs."""
    return arrays.texts(sorted({each for file in files.expand(urls) for each in _read_list(file)}))


def like(listed: pa.Array, id_type: pa.DataType) -> pa.Array:
    """A list in the type of a cohort's IDs. Where those are numbers, `007` and `7.0` are 7."""
    if listed.type == id_type or id_type != pa.int64():
        return listed.cast(id_type)
    entries = listed.to_pylist()
    if any(_FORMATTED.fullmatch(each) and not _WHOLE.fullmatch(each) for each in entries):
        raise InputError(
            "A list of IDs has numbers with an exponent, a fraction or thousands marks, as a "
            "spreadsheet writes them, so those people cannot be found. Save it with plain IDs."
        )
    whole = map(_WHOLE.fullmatch, entries)
    numbers = (int(match[1]) for match in whole if match)
    return arrays.to_arrow(np.fromiter((each for each in numbers if abs(each) < 2**63), np.int64))


def is_listed(ids: pa.Array, listed: pa.Array) -> Mask:
    import pyarrow.compute as pc

    return arrays.to_numpy(pc.is_in(ids, like(listed, ids.type)))
