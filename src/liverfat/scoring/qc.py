"""The `qc` column: why a participant lacks a score, or what to know about the one they have."""

from collections.abc import Mapping, Sequence
from functools import cache, reduce
from operator import and_, or_

import numpy as np
import pyarrow as pa

from liverfat.core import arrays
from liverfat.core.partition import Bytes, Floats, Labels, Mask, Problem
from liverfat.core.variables import REFERENCES, ULTRASOUND
from liverfat.indices.logic import Truth
from liverfat.indices.measures import Measures
from liverfat.indices.registry import FORMULAS, QUALIFIERS, inputs_of, parameters

# A key lists notes that exclude each other. Each person's code is 1 for the first, or 0 for none.
Notes = dict[tuple[str, ...], Bytes]
# Some people, or np.True_ for everyone, which saves a pass over the rows.
Who = Mask | np.bool_

# Being without these never costs a score: each has a stand-in.
_NEVER_MISSED = {"fasting", *REFERENCES, *QUALIFIERS}


@cache
def _vital(name: str) -> frozenset[str]:
    """The variables without which a number is always unknown. Criteria may do without any."""
    if name not in FORMULAS:
        return frozenset(inputs_of(name)) - QUALIFIERS
    if FORMULAS[name].__annotations__["return"] != Floats:
        return frozenset()
    return frozenset().union(*map(_vital, parameters(name)))


def _missed(measures: Measures, used: Sequence[str], present: set[str]) -> dict[str, Who]:
    """For each variable, the people whose scores would suffer if it were missing."""
    vital = frozenset().union(*map(_vital, used))
    optional = present - vital - _NEVER_MISSED
    missed: dict[str, Who] = dict.fromkeys(vital & present, np.True_)
    # Each unknown result is followed down its formula, through the inputs that are unknown too.
    trail: list[tuple[str, Who]] = [(name, np.True_) for name in used]
    while trail:
        name, rows = trail.pop()
        if name in optional:
            missed[name] = missed[name] | rows if name in missed else rows
        elif name in FORMULAS and not optional.isdisjoint(inputs_of(name)):
            rows = rows & unknown(measures.result(name))
            trail += [(each, rows) for each in parameters(name)]
    return missed


def unknown(result: Floats | Labels | Truth) -> Mask:
    if isinstance(result, Truth):
        return ~result.known
    return result.codes < 0 if isinstance(result, Labels) else np.isnan(result)


def input_notes(
    measures: Measures, problems: Mapping[str, Bytes], used: Sequence[str], main: str
) -> Notes:
    """Every fault in the inputs, and every missing value that cost one of the `used` scores."""
    missed = _missed(measures, used, set(problems))
    gaps = {name: each == Problem.MISSING.value for name, each in problems.items()}
    # Most of a biobank has no ultrasound at all, and nothing is wrong with that.
    if main == "fli" and (scans := sorted(missed.keys() & ULTRASOUND)):
        scanned = ~reduce(and_, (gaps[name] for name in scans))
        missed |= {name: missed[name] & scanned for name in scans}
    notes = {}
    for name, codes in sorted(problems.items()):
        if (mattered := missed.get(name, np.False_)) is not np.True_:
            # MISSING is code 1, so this clears it where it did no harm, faster than np.where.
            codes = codes - (gaps[name] & ~mattered).view(np.uint8)
        notes[tuple(f"{name} {problem.text}" for problem in Problem if problem)] = codes
    return notes


def flags(masks: Mapping[str, Mask]) -> Notes:
    return {(text,): mask.view(np.uint8) for text, mask in masks.items()}


def combine(notes: Notes, rows: int) -> pa.DictionaryArray:
    """Each participant's notes as one text, built once for each combination."""
    notes = {texts: codes for texts, codes in notes.items() if codes.any()}
    numbers = np.full(rows, -1, np.int32)
    if not notes:
        return arrays.labels(numbers, [])
    noted = np.flatnonzero(reduce(or_, notes.values()))
    # Each person's row of codes is read as one binary value, so Arrow can find the distinct rows.
    table = np.column_stack([codes[noted] for codes in notes.values()])
    buffers = [None, pa.py_buffer(table)]
    encoded = pa.Array.from_buffers(pa.binary(len(notes)), len(noted), buffers).dictionary_encode()
    numbers[noted] = arrays.to_numpy(encoded.indices)
    sentences = [
        "; ".join(texts[code - 1] for texts, code in zip(notes, codes, strict=True) if code)
        for codes in encoded.dictionary.to_pylist()
    ]
    return arrays.labels(numbers, sentences)
