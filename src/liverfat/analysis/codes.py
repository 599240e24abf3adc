"""Numbers as 16-bit codes that keep their order, and the loops that count codes.

A code is the top of a float: its sign, 32 exponents and 9 bits of mantissa. The last of those bits
is set if anything was cut off ("round to odd"). So a code is within 1/512 of its number, or within
0.001 near zero, and lies on the same side as its number of any whole number up to 512.
"""

from collections.abc import Mapping
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from liverfat.core.compiled import compiled
from liverfat.core.partition import Floats

Codes = NDArray[np.int16]
Counts = NDArray[np.int32]
Words = NDArray[np.uint32]
Bits = NDArray[np.int64]

ABSENT = -1
_CUT = 52 - 9  # Of a float's 52 bits of mantissa.
_SMALLEST = (1023 - 10) << 9  # The top of the float 2⁻¹⁰. It and all below it count as zero.
_NOT_FINITE = 0x7FF << 52
_WITHOUT_SIGN = 2**63 - 1
_WORD = 2**32 - 1
_ZERO = 1 << 14


def _rows(first: Codes | Bits, *_: object) -> int:
    return len(first)


def encode(values: Floats, skip: Codes) -> Codes:
    """ABSENT for NaN, and wherever `skip` is ABSENT and not 0."""
    found = np.empty(len(values), np.int16)
    _encode(values.view(np.int64), skip, found)
    return found


@compiled(_rows)
def _encode(bits: Bits, skip: Codes, found: Codes) -> None:
    for row in range(len(bits)):
        size = bits[row] & _WITHOUT_SIGN
        is_inexact = size & ((1 << _CUT) - 1) != 0
        steps = min(max((size >> _CUT | is_inexact) - _SMALLEST, 0), _ZERO - 1)
        code = _ZERO - steps if bits[row] < 0 else _ZERO + steps
        found[row] = (ABSENT if size >= _NOT_FINITE else code) | skip[row]


def decode(codes: NDArray[np.integer]) -> Floats:
    steps = codes.astype(np.int64) - _ZERO
    sizes = ((np.abs(steps) + _SMALLEST) << _CUT).view(np.float64)
    return np.where(codes == ABSENT, np.nan, np.sign(steps) * sizes)


def digest(variables: Mapping[str, Floats]) -> Words:
    """A hash of each person's variables, at single precision. NaN adds nothing."""
    found = np.zeros(len(next(iter(variables.values()))), np.uint32)
    for name, values in variables.items():
        _mix(values.view(np.int64), crc32(name.encode()) | 1, found)
    return found


@compiled(_rows)
def _mix(bits: Bits, salt: int, found: Words) -> None:
    for row in range(len(bits)):
        rounded = ((bits[row] >> 28) + 1) >> 1  # To 23 bits of mantissa.
        salted = ((rounded + (bits[row] < 0) + 1) * salt) & _WORD
        mixed = 0 if bits[row] & _NOT_FINITE == _NOT_FINITE else salted ^ (salted >> 15)
        found[row] = (found[row] + np.int64(mixed)) & _WORD


def count_pairs(rows: Codes, first: int, columns: Codes, shape: tuple[int, int]) -> Counts:
    """How many pairs have each row, from `first` up, and each column. ABSENT rows are left out."""
    height, width = shape
    # Everything ABSENT falls in a spare row, which is cheaper than picking out the others.
    counts = np.zeros((height + 1, width), np.int32)
    _count_pairs(rows, first, columns, counts)
    return counts[:height]


@compiled(_rows)
def _count_pairs(rows: Codes, first: int, columns: Codes, counts: Counts) -> None:
    spare = len(counts) - 1
    for at in range(len(rows)):
        row = spare if rows[at] == ABSENT else int(rows[at]) - first
        counts[np.uint32(row), np.uint16(columns[at])] += 1  # Unsigned indices are not wrapped.


def add_up(rows: Codes, amounts: NDArray[np.int32], size: int) -> NDArray[np.int64]:
    """For each of `size` codes, how many of its rows have an amount, and the sum of those."""
    totals = np.zeros((size, 2), np.int64)
    _add_up(rows, amounts, totals)
    return totals


@compiled(_rows)
def _add_up(rows: Codes, amounts: NDArray[np.int32], totals: NDArray[np.int64]) -> None:
    for at in range(len(rows)):
        if amounts[at] != ABSENT:
            totals[rows[at], 0] += 1
            totals[rows[at], 1] += amounts[at]
