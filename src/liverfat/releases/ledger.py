"""Noticing that an ID has gone from the withdrawal lists, without keeping anyone's ID.

A full hash of an ID, or of a short list, would be the ID in disguise, since every seven-digit
number can be tried in seconds. So each listed ID leaves a mark of 16 bits, which it shares with one
in 65,536 of all IDs. Marks never decide who is erased, or whether to search for them.
"""

import hashlib
import os
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from msgspec.structs import replace
from numpy.typing import NDArray

from liverfat.releases.log import Withdrawn

_MARK = np.dtype(">u2")
_MARKS = 2**16
MarkCounts = NDArray[np.intp]  # For each possible mark, how many IDs have it.


class Difference(NamedTuple):
    now: Withdrawn
    added: int
    dropped: int

    @property
    def changed(self) -> bool:
        return bool(self.added or self.dropped)


def _unpacked(marks: bytes) -> MarkCounts:
    return np.bincount(np.frombuffer(marks, _MARK), minlength=_MARKS)


def _packed(counts: MarkCounts) -> bytes:
    return np.repeat(np.arange(_MARKS, dtype=_MARK), counts).tobytes()


def _marked(ids: Iterable[str], salt: bytes) -> MarkCounts:
    marks = bytearray()
    for each in ids:
        marks += hashlib.blake2b(each.encode(), digest_size=_MARK.itemsize, salt=salt).digest()
    return _unpacked(bytes(marks))


def _matched(ledger: Withdrawn) -> MarkCounts:
    return _unpacked(ledger.marks) - _unpacked(ledger.unmatched or b"")


def matched(ledger: Withdrawn) -> int:
    """How many listed IDs have ever matched someone, in a release or in inputs that were scored."""
    return int(_matched(ledger).sum())


def compare(before: Withdrawn, listed: pa.Array, erased: Collection[str] = ()) -> Difference:
    """The ledger once `listed` is applied. Its `erased` entries were found in the releases."""
    salt = before.salt or os.urandom(hashlib.blake2b.SALT_SIZE)
    old, new = _unpacked(before.marks), _marked((each.as_py() for each in listed), salt)
    found = _marked(erased, salt)
    # Someone found in a release was not erased before. So their mark is new, even if the ledger
    # has the same one, unless the ledger's has never matched anyone.
    may_be_old = found if before.unmatched is None else _unpacked(before.unmatched)
    newcomers = found - np.minimum(found, may_be_old)
    stayed = np.minimum(old, new - newcomers)
    known = np.minimum(np.minimum(_matched(before), stayed) + found, new)
    now = replace(before, salt=salt, marks=_packed(new), unmatched=_packed(new - known))
    return Difference(now, int((new - stayed).sum()), int((old - stayed).sum()))


def sighted(before: Withdrawn, in_inputs: Collection[str]) -> tuple[Withdrawn, int]:
    """The ledger once the inputs show these entries, and how many that once matched they lack."""
    known, found = _matched(before), _marked(in_inputs, before.salt)
    never = np.maximum(_unpacked(before.marks) - np.maximum(known, found), 0)
    return replace(before, unmatched=_packed(never)), int(np.maximum(known - found, 0).sum())
