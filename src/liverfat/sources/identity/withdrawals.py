"""Matching lists of participants to a cohort's IDs.

Only an exact match counts, so nobody else is ever touched. An entry that may mean someone whom it
does not match exactly stops the run, so nobody is missed: see `account`.
"""

from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import islice
from operator import or_
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from liverfat.core import arrays
from liverfat.core.errors import InputError
from liverfat.core.partition import Mask
from liverfat.core.settings import Settings
from liverfat.sources.formats.base import BATCH_ROWS
from liverfat.sources.identity import ids as spelling
from liverfat.sources.identity.id_forms import Form, near_misses
from liverfat.sources.identity.id_lists import ListReader, list_files, refusal

# The user writes this after an entry to say that it means that very ID, or else nobody.
_EXACT = r"(?i)\s*\(exact\)$"
_IF_RIGHT = "If it is right as it stands, write (exact) after it."
_NEAR = (
    "this may mean a participant whose ID differs from it in letter case, zeros or punctuation, or "
    f"by what follows the ID. Write the ID as the cohort has it. {_IF_RIGHT}"
)
_FOREIGN = (
    "this cannot be one of the cohort's IDs, which are {form}. Keep one ID a line, with no note "
    f"or mark beside it. {_IF_RIGHT}"
)


class Sighting(NamedTuple):
    """What some of a cohort's IDs show about a list."""

    found: list[str]
    form: Form | None
    near: frozenset[str] = frozenset()  # Entries that are nearly the ID of someone not listed.
    unpadded: frozenset[str] = frozenset()  # Those of them that lack only its leading zeros.


class Account(NamedTuple):
    """How many people are listed and how many were found, and the form of the IDs in words."""

    listed: int
    matched: int
    form: str
    entries: frozenset[str] = frozenset()  # Those that matched someone, as the list has them.

    @property
    def unmatched(self) -> int:
        return self.listed - self.matched


def read_ids(urls: Sequence[str], settings: Settings) -> pa.Array:
    """The distinct IDs, as text and in order, in the lists at some paths or globs."""
    batches = [arrays.texts([])]
    if not urls:
        return batches[0]
    reader = ListReader.of(settings)
    texts = (entry.text for file in list_files(urls) for entry in reader.entries(file))
    while some := list(islice(texts, BATCH_ROWS)):
        batches.append(arrays.texts(some))
    return pa.concat_arrays(batches).unique().sort()


def _meanings(listed: pa.Array) -> pa.Array:
    import pyarrow.compute as pc

    return spelling.plain(pc.replace_substring_regex(listed, _EXACT, ""))


def _without_zeros(meanings: pa.Array) -> pa.Array:
    import pyarrow.compute as pc

    return pc.replace_substring_regex(meanings, r"^\+?(-?)0*(\d+)$", r"\1\2")


def like(listed: pa.Array, id_type: pa.DataType) -> pa.Array:
    """A list in the type of a cohort's IDs. Where those are numbers, `007` and `7.0` are 7."""
    if listed.type == pa.int64() or not len(listed):
        return listed.cast(id_type)
    if id_type != pa.int64():
        return _meanings(listed)
    text = _without_zeros(_meanings(listed))
    short = arrays.select(text, spelling.matching(text, r"^-?\d{1,18}$"))
    # Only some numbers of 19 digits fit in 64 bits.
    long = map(int, arrays.select(text, spelling.matching(text, r"^-?\d{19}$")).to_pylist())
    fitting = np.array([each for each in long if -(2**63) <= each < 2**63], np.int64)
    return pa.concat_arrays([short.cast(pa.int64()), arrays.to_arrow(fitting)])


def _plain(ids: pa.Array) -> pa.Array:
    """A store may hold IDs as an export spelled them, such as `144.00`."""
    return ids if ids.type == pa.int64() else spelling.plain(ids.cast(pa.string()))


def is_listed(ids: pa.Array, listed: pa.Array) -> Mask:
    ids = _plain(ids)
    return arrays.is_in(ids, like(listed, ids.type))


def look(ids: pa.Array, listed: pa.Array) -> Sighting:
    """Compare some of a cohort's IDs with a list that `read_ids` gave."""
    if not len(ids):
        return Sighting([], None)
    ids = _plain(ids)
    chosen = is_listed(ids, listed)
    found = arrays.select(ids, chosen).cast(pa.string()).to_pylist()
    if ids.type == pa.int64():
        return Sighting(found, Form.of(ids))
    near, unpadded = near_misses(arrays.select(ids, ~chosen), _meanings(listed))
    return Sighting(found, Form.of(ids), frozenset(near), frozenset(unpadded))


def account(
    cohorts: Iterable[Iterable[Sighting]], listed: pa.Array, urls: Sequence[str], settings: Settings
) -> Account:
    """Count the listed people who were found, and refuse any entry that may have missed someone.

    `cohorts` has the sightings of each cohort or release. `listed` was read from `urls`.
    """
    meanings = _meanings(listed)
    numbers = _without_zeros(meanings)
    matched, near = np.zeros(len(listed), bool), np.zeros(len(listed), bool)
    forms: list[Form] = []
    for sightings in cohorts:
        seen = [(each, each.form) for each in sightings if each.form]
        forms += [form for _, form in seen]
        found = arrays.is_in(meanings, [name for each, _ in seen for name in each.found])
        as_numbers = [name for each, form in seen if form.span for name in each.found]
        found |= arrays.is_in(numbers, as_numbers)
        matched |= found
        near |= ~found & arrays.is_in(meanings, [name for each, _ in seen for name in each.near])
        # A spreadsheet drops leading zeros, so `7` may mean `007` even if someone is `7`.
        near |= arrays.is_in(meanings, [name for each, _ in seen for name in each.unpadded])
    if not forms:
        return Account(len(meanings.unique()), 0, "")
    form = reduce(or_, forms)
    people = numbers if form.span else meanings
    judged = ~spelling.matching(listed, _EXACT)
    foreign = arrays.select(listed, judged & ~matched & form.excludes(people)).to_pylist()
    problems = dict.fromkeys(foreign, _FOREIGN)
    problems |= dict.fromkeys(arrays.select(listed, judged & near).to_pylist(), _NEAR)
    _refuse_all_but_headings(problems, form, urls, settings)
    return Account(
        len(people.unique()) - len(problems),
        len(arrays.select(people, matched).unique()),
        str(form),
        frozenset(arrays.select(listed, matched).to_pylist()),
    )


def _refuse_all_but_headings(
    problems: dict[str, str], form: Form, urls: Sequence[str], settings: Settings
) -> None:
    """Read the lists again to find where the entries in doubt stand."""
    if not problems:
        return
    reader, headings = ListReader.of(settings), set[str]()
    for file in list_files(urls):
        for entry in reader.entries(file):
            if (problem := problems.get(entry.text)) is None or entry.text in headings:
                continue
            if not (entry.may_be_heading and problem == _FOREIGN):
                raise refusal(file, entry.line, problem.format(form=form))
            headings.add(entry.text)
    if len(headings) < len(problems):
        raise InputError("A list of IDs changed while it was being read. Run this again.")
