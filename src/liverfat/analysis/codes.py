"""Numbers as 16-bit codes that keep their order, and the loops that count codes.

A code is the top of a float: its sign, 32 exponents and 9 bits of mantissa. The last of those bits
is set if anything was cut off ("round to odd"). So a code is within 1/512 of its number, or within
0.001 near zero, and lies on the same side as its number of any whole number up to 512.
"""

from collections.abc import Mapping
from functools import reduce
from itertools import starmap
from operator import add
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from liverfat.core.partition import Floats

Codes = NDArray[np.int16]
Counts = NDArray[np.int32]
Words = NDArray[np.uint32]

ABSENT = -1
_CUT = 20 - 9  # Of the 20 bits of mantissa in a float's high word.
_SMALLEST = (1023 - 10) << 9  # The top of the float 2⁻¹⁰. It and all below it count as zero.
_NAN = 0x7FF << 20
_ZERO = 1 << 14


def encode(values: Floats, skip: Codes) -> Codes:
    """ABSENT for NaN, and wherever `skip` is ABSENT and not 0."""
    high, low = _words(values)
    size = (high & 0x7FFFFFFF).view(np.int32)
    inexact = ((high << 32 - _CUT | low) != 0).astype(np.int32)
    steps = np.minimum(np.maximum((size >> _CUT | inexact) - _SMALLEST, 0), _ZERO - 1)
    code = np.where(high.view(np.int32) < 0, _ZERO - steps, _ZERO + steps)
    return np.where(size >= _NAN, ABSENT, code).astype(np.int16) | skip


def decode(codes: NDArray[np.integer]) -> Floats:
    steps = codes.astype(np.int64) - _ZERO
    sizes = ((np.abs(steps) + _SMALLEST) << (_CUT + 32)).view(np.float64)
    return np.where(codes == ABSENT, np.nan, np.sign(steps) * sizes)


def digest(variables: Mapping[str, Floats]) -> Words:
    """A hash of each person's variables, at single precision. NaN adds nothing."""

    def mixed(name: str, values: Floats) -> Words:
        high, low = _words(values)
        single = (high << 3) + ((low >> 28) + 1 >> 1)
        salted = (single + (high >> 31) + 1) * (crc32(name.encode()) | 1)
        return np.where(high & _NAN == _NAN, 0, salted ^ salted >> 15)

    return reduce(add, starmap(mixed, variables.items()))


def count_pairs(rows: Codes, first: int, columns: Codes, shape: tuple[int, int]) -> Counts:
    """How many pairs have each row, from `first` up, and each column. ABSENT rows are left out."""
    height, width = shape
    # Everything ABSENT falls in a spare row, which is cheaper than picking out the others.
    places = np.where(rows == ABSENT, height, rows.astype(np.int32) - first) * width + columns
    counts = np.bincount(places, minlength=(height + 1) * width).astype(np.int32)
    return counts[:-width].reshape(shape)


def _words(values: Floats) -> tuple[Any, Any]:
    """Each float's high and low halves."""
    bits = values.view(np.uint64)
    return (bits >> 32).astype(np.uint32), bits.astype(np.uint32)


def add_up(rows: Codes, amounts: NDArray[np.int32], size: int) -> NDArray[np.int64]:
    """For each of `size` codes, how many of its rows have an amount, and the sum of those."""
    known = amounts != ABSENT
    totals = np.zeros(size, np.int64)
    np.add.at(totals, rows[known], amounts[known].astype(np.int64))
    return np.column_stack([np.bincount(rows[known], minlength=size), totals])
