"""The `qc` column: why a participant lacks a score, or what to know about the one they have."""

from collections.abc import Mapping, Sequence
from functools import cache, reduce
from operator import and_, or_
from typing import Any

import numpy as np
import pyarrow as pa

from liverfat.core import arrays
from liverfat.core.partition import Bytes, Floats, Labels, Mask, Problem
from liverfat.core.variables import REFERENCES, ULTRASOUND
from liverfat.indices.logic import Truth
from liverfat.indices.measures import Measures
from liverfat.indices.registry import FORMULAS, QUALIFIERS, inputs_of, parameters

# Texts that exclude each other, and each person's: 1 for the first, and 0 for none.
Notes = dict[tuple[str, ...], Bytes]

# Being without these never costs a score: each has a stand-in.
_NEVER_MISSED = {"fasting", *REFERENCES, *QUALIFIERS}


@cache
def _vital(name: str) -> frozenset[str]:
    """The variables without which a number is always unknown. Criteria may do without any."""
    if name not in FORMULAS:
        return frozenset(inputs_of(name)) - QUALIFIERS
    is_number = FORMULAS[name].__annotations__["return"] == Floats
    return frozenset().union(*map(_vital, parameters(name) if is_number else ()))


def _missed(measures: Measures, used: Sequence[str], present: set[str]) -> dict[str, Any]:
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
    """Every fault in the inputs, and every gap that one of the `used` formulas felt."""
    missed = _missed(measures, used, set(problems))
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
    notes = {texts: codes for texts, codes in notes.items() if codes.any()}
    numbers = np.full(rows, -1, np.int32)
    if not notes:
        return arrays.labels(numbers, [])
    noted = np.flatnonzero(reduce(or_, notes.values()))
    # A person's codes, side by side, are one value for Arrow to tell from the others.
    table = np.column_stack([codes[noted] for codes in notes.values()])
    kind = pa.binary(len(notes))
    encoded = pa.Array.from_buffers(
        kind, len(noted), [None, pa.py_buffer(table)]
    ).dictionary_encode()
    numbers[noted] = arrays.to_numpy(encoded.indices)
    sentences = [
        "; ".join(texts[code - 1] for texts, code in zip(notes, codes, strict=True) if code)
        for codes in encoded.dictionary.to_pylist()
    ]
    return arrays.labels(numbers, sentences)
