"""The `qc` column: why a participant lacks a score, or what to know about the one they have."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache, reduce
from operator import and_, or_
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from liverfat import arrays
from liverfat.indices.logic import Truth
from liverfat.indices.measures import Results
from liverfat.indices.registry import FORMULAS, QUALIFIERS, inputs_of, parameters
from liverfat.native import fused, kernel
from liverfat.partition import Bytes, Floats, Labels, Mask, Problem
from liverfat.variables import REFERENCES, ULTRASOUND

# Up to 15 texts that exclude each other, and each person's: 1 for the first, and 0 for none.
Notes = dict[tuple[str, ...], Bytes]
Words = NDArray[np.uint64]

# Being without these never costs a score: each has a stand-in.
_NEVER_MISSED = {"fasting", *REFERENCES, *QUALIFIERS}
_IN_A_WORD = 16  # Notes, at four bits each.
_SPREAD = np.uint64(0x9E3779B97F4A7C15)  # Any large odd number.


@cache
def _vital(name: str) -> frozenset[str]:
    """The variables without which a number is always unknown. Criteria may do without any."""
    if name not in FORMULAS:
        return frozenset(inputs_of(name)) - QUALIFIERS
    is_number = FORMULAS[name].__annotations__["return"] == Floats
    return frozenset().union(*map(_vital, parameters(name) if is_number else ()))


def _missed(results: Results, used: Sequence[str], present: set[str]) -> dict[str, Any]:
    """For each variable, the people whose scores would suffer if it were missing."""
    vital = frozenset().union(*map(_vital, used))
    optional = present - vital - _NEVER_MISSED
    missed: dict[str, Any] = dict.fromkeys(vital & present, np.True_)
    # Each unknown result is followed down its formula, through the parts that are unknown too.
    trail: list[tuple[str, Any]] = [(name, np.True_) for name in used]
    while trail:
        name, rows = trail.pop()
        if name in optional:
            missed[name] = missed[name] | rows if name in missed else rows
        elif name in FORMULAS and not optional.isdisjoint(inputs_of(name)):
            rows = rows & unknown(results.result(name))
            trail += [(each, rows) for each in parameters(name)]
    return missed


def unknown(result: Floats | Labels | Truth) -> Mask:
    if isinstance(result, Truth):
        return ~result.known
    return result.codes < 0 if isinstance(result, Labels) else np.isnan(result)


def input_notes(
    results: Results, problems: Mapping[str, Bytes], used: Sequence[str], main: str
) -> Notes:
    """Every fault in the inputs, and every gap that one of the `used` formulas felt."""
    missed = _missed(results, used, set(problems))
    gaps = {name: each == Problem.MISSING.value for name, each in problems.items()}
    # Most of a biobank has no ultrasound at all, and nothing is wrong with that.
    if main == "fli" and (scans := sorted(missed.keys() & ULTRASOUND)):
        scanned = ~reduce(and_, (gaps[name] for name in scans))
        missed |= {name: missed[name] & scanned for name in scans}
    notes = {}
    for name, codes in sorted(problems.items()):
        if (felt := missed.get(name, np.False_)) is not np.True_:
            codes = codes - (gaps[name] & ~felt).view(np.uint8)
        notes[tuple(f"{name} {problem.text}" for problem in Problem if problem)] = codes
    return notes


def flags(masks: Mapping[str, Mask]) -> Notes:
    return {(text,): mask.view(np.uint8) for text, mask in masks.items()}


def combine(notes: Notes, rows: int) -> pa.DictionaryArray:
    """Each participant's notes as one text, built once for each combination."""
    codes, texts = list(notes.values()), tuple(notes)
    words = np.empty((-(-len(codes) // _IN_A_WORD), rows), np.uint64)
    for at, word in enumerate(words):
        word[:] = _packed(codes[at * _IN_A_WORD :][:_IN_A_WORD])
    slots, numbers = np.full(2 << rows.bit_length(), -1, np.int32), np.empty(rows, np.int32)
    firsts = np.empty(rows, np.int32)
    _number_rows(words, slots, firsts, numbers)
    sentence = _sentences(texts)
    distinct = words[:, firsts[: numbers.max(initial=-1) + 1]].T.tolist()
    return arrays.labels(numbers, [sentence(*each) for each in distinct])


@lru_cache(maxsize=8)
def _sentences(texts: tuple[tuple[str, ...], ...]) -> Callable[..., str]:
    @lru_cache(maxsize=2**16)
    def sentence(*words: int) -> str:
        codes = (word >> 4 * at & 15 for word in words for at in range(_IN_A_WORD))
        return "; ".join(each[code - 1] for each, code in zip(texts, codes, strict=False) if code)

    return sentence


@fused
def _packed(codes: list[Bytes]) -> Words:
    padded: list[Any] = [*codes, 0]
    pairs = (low | high << 4 for low, high in zip(codes[::2], padded[1::2], strict=False))
    word: Words = reduce(or_, (pair.astype(np.uint64) << 8 * at for at, pair in enumerate(pairs)))
    return word


@kernel(steps=lambda words, *_: 4 * words.size)
def _number_rows(
    words: Words, slots: NDArray[np.int32], firsts: NDArray[np.int32], numbers: NDArray[np.int32]
) -> None:
    """Number the distinct combinations through a hash table, and give -1 to a row with no note."""
    count, last = 0, np.uint64(len(slots) - 1)
    for row in range(len(numbers)):
        key = noted = np.uint64(0)
        for at in range(len(words)):
            key = (key ^ key >> np.uint64(32) ^ words[at, row]) * _SPREAD
            noted |= words[at, row]
        number = -1
        slot = (key ^ key >> np.uint64(32)) * _SPREAD >> np.uint64(32)
        while noted and number < 0:
            slot = (slot + np.uint64(1)) & last
            if slots[slot] < 0:
                slots[slot], firsts[count] = count, row
                count += 1
            number = slots[slot]
            first = firsts[number]
            for at in range(len(words)):
                number = number if words[at, first] == words[at, row] else -1
        numbers[row] = number
