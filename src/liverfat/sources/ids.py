"""Participant IDs: whole numbers stay whole numbers, and text stays exactly as written."""

import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from liverfat import arrays
from liverfat.errors import InputError
from liverfat.native import kernel
from liverfat.partition import Bytes
from liverfat.sources.cells import is_number

POINT_ZERO = re.compile(r"^(\d+)[.,]0+$")
# Fibonacci hashing: the top bits of the product spread any pattern of IDs evenly.
_SPREAD = np.uint64(0x9E3779B97F4A7C15)


def id_type(kind: pa.DataType) -> pa.DataType:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return pa.int64() if is_number(kind) or pa.types.is_null(kind) else pa.string()


def typed(column: pa.Array, url: str) -> pa.Array:
    """The IDs of a format with column types, as int64 or text. NaN and empty text are null."""
    if column.type == pa.int64():
        return column
    import pyarrow.compute as pc

    try:
        if pa.types.is_floating(column.type):
            values = arrays.to_numpy(column)
            present = arrays.known(column) & ~np.isnan(values)
            if (np.abs(values[present]) >= 2 ** (np.finfo(values.dtype).nmant + 1)).any():
                raise pa.ArrowInvalid
            column = arrays.to_arrow(values, present)
        column = column.cast(id_type(column.type))
    except pa.ArrowException:
        raise InputError(
            f"The IDs of {url} are fractions, or too large for their type to hold exactly. Store "
            "them as integers or text."
        ) from None
    if column.type == pa.int64():
        return column
    present = arrays.known(column) & (arrays.to_numpy(pc.binary_length(column)) > 0)
    return (
        column if present.all() else column.take(arrays.to_arrow(np.arange(len(column)), present))
    )


def narrowed(ids: pa.Array, url: str) -> pa.Array:
    """Text as integers, if that loses nothing: `7` is a number, but `007` is not."""
    import pyarrow.compute as pc

    with suppress(pa.ArrowInvalid):
        numbers = ids.cast(pa.int64())
        return numbers if numbers.cast(pa.string()).equals(ids) else ids
    words = ids.filter(pc.invert(pc.ascii_is_decimal(ids)))
    if (
        0 < 2 * len(words) < len(ids) - ids.null_count
        and not pc.match_substring_regex(words, r"\d").true_count
    ):
        raise InputError(
            f"{url} has a word among its numeric IDs. Remove any row of units, totals or notes."
        )
    return ids


def buckets_of(ids: pa.Array, buckets: int) -> NDArray[np.uint64]:
    """A bucket for each ID, the same in every process, and for 7 as for "7"."""
    if ids.type == pa.int64() and arrays.to_numpy(ids).min(initial=0) >= 0:
        keys = arrays.to_numpy(ids).view(np.uint64)
    else:
        text = ids.cast(pa.string())
        _, offsets, letters = text.buffers()
        keys = np.empty(len(ids), np.uint64)
        ends = np.frombuffer(offsets, np.int32)[text.offset :]
        _read_as_digits(ends, np.frombuffer(letters or b"", np.uint8), keys)
    return ((keys * _SPREAD) >> np.uint64(32)) * np.uint64(buckets) >> np.uint64(32)


@kernel(steps=lambda _, letters, __: len(letters))
def _read_as_digits(offsets: NDArray[np.int32], letters: Bytes, keys: NDArray[np.uint64]) -> None:
    for row in range(len(keys)):
        key = np.uint64(0)
        for at in range(offsets[row], offsets[row + 1]):
            key = key * np.uint64(10) + np.uint64(letters[at]) - np.uint64(48)
        keys[row] = key
