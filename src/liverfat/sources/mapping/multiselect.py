"""Multi-select answers and lists of diagnoses, in any of the shapes that exports give them."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from liverfat.core import arrays


class Items(NamedTuple):
    """Every item of every list: whose it is, its place in their list, and its text or date."""

    rows: NDArray[np.int64]
    places: NDArray[np.int64]
    cells: pa.Array


_OPENING, _CLOSING = r"^(\[|\{|c?\()\s*", r"\s*[\]})]$"
_CODE = r"(-?\d+|[A-Z]\d\d[\dX]*)(\.[\dX]*)?"  # A number or an ICD-10 code.
_GAP = r"[\s,;]+"


def _replace(text: pa.Array, rows: pa.Array, *changes: tuple[str, str]) -> pa.Array:
    """Apply some patterns and their replacements in turn, in some rows."""
    import pyarrow.compute as pc

    if not rows.true_count:
        return text
    changed = text.filter(rows)
    for pattern, replacement in changes:
        changed = pc.replace_substring_regex(changed, pattern, replacement)
    return pc.replace_with_mask(text, rows, changed)


def _split(text: pa.Array) -> pa.Array:
    """Lists as exports, Python, NumPy, R and SQL write them. A label may itself hold commas."""
    import pyarrow.compute as pc

    def having(pattern: str) -> pa.Array:
        return pc.match_substring_regex(text, pattern)

    # ["a", "b"], ['a' 'b'] or c("a", "b"); then [a, b] or {1,2}.
    quotes = (f"{_OPENING}[\"']|[\"']{_CLOSING}", ""), (r"""["']\s*,?\s*["']""", "|")
    text = _replace(text, having(f"{_OPENING}[\"']"), *quotes)
    text = _replace(text, having(_OPENING), (f"{_OPENING}|{_CLOSING}", ""), (",", "|"))
    # Codes with nothing between them but spaces, commas or semicolons.
    text = _replace(text, having(f"^{_CODE}({_GAP}{_CODE})+$"), (_GAP, "|"))
    # Labels that each start with an ICD-10 code.
    text = _replace(text, having(r"^[A-Z]\d\d[^|]*[,;][^|]*$"), (r"[,;]\s*([A-Z]\d\d)", r"|\1"))
    return pc.split_pattern(text, "|")


def items(columns: Mapping[int, pa.Array]) -> Items:
    """Flatten a field held as one column for each slot, as joined text, or as native lists."""
    none = np.empty(0, np.int64)
    kinds = {column.type for column in columns.values() if column.null_count < len(column)}
    kind = pa.date32() if kinds == {pa.date32()} else pa.string()
    found = [Items(none, none, pa.nulls(0, kind))]
    for slot, column in columns.items():
        if column.null_count == len(column):
            continue
        rows, lists = np.flatnonzero(arrays.known(column)), column.drop_null()
        if not pa.types.is_nested(lists.type):
            lists = lists.cast(kind)
            if len(columns) > 1 or kind != pa.string():
                found.append(Items(rows, np.full(len(rows), slot), lists))
                continue
            lists = _split(lists)
        lengths = arrays.to_numpy(lists.value_lengths())
        places = np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
        found.append(
            Items(np.repeat(rows, lengths), slot + places, lists.flatten().cast(pa.string()))
        )
    rows_of, places_of, cells_of = zip(*found, strict=True)
    return Items(np.concatenate(rows_of), np.concatenate(places_of), pa.concat_arrays(cells_of))
