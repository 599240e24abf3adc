"""The excluded among the summary rows.

They keep their rows, because a survey's variance needs its whole design. Where there are rules,
the rows gain these columns:

| Column | Holds |
|---|---|
| `excluded` | the first rule that applies, or the empty label that comes first |
| `excluded:unknown` | a bit for each rule that the person reached, and that was unknown for them |
"""

from collections import Counter

import numpy as np
import pyarrow as pa

from liverfat.core import arrays
from liverfat.core.errors import InputError
from liverfat.core.partition import Mask
from liverfat.sources.mapping.exclusions import Verdicts

COLUMN, _UNKNOWN_BITS = COLUMNS = "excluded", "excluded:unknown"
# The flow's steps are "excluded 1", "unknown 1" and so on, and each is counted by sex.
EXCLUDED, UNDECIDED = "excluded", "unknown"
_SEXES = ("unknown", "female", "male")  # In the order of the labels of `group:sex`.


def columns(verdicts: Verdicts | None) -> dict[str, pa.Array]:
    if verdicts is None:
        return {}
    codes, names = verdicts.excluded
    first = arrays.labels(codes + np.int8(1), ("", *names))
    return {COLUMN: first, _UNKNOWN_BITS: arrays.to_arrow(verdicts.unknown)}


def is_included(rows: pa.RecordBatch) -> Mask:
    if COLUMN not in rows.schema.names:
        return np.ones(len(rows), bool)
    kept: Mask = arrays.to_numpy(rows[COLUMN].indices) == 0
    return kept


def included(rows: pa.RecordBatch) -> pa.RecordBatch:
    """The rows of those to whom no rule applies, as they would be in a run with no rules."""
    if COLUMN not in rows.schema.names:
        return rows
    return rows.drop_columns(list(COLUMNS)).filter(arrays.to_arrow(is_included(rows)))


def by_sex(step: str, rows: pa.RecordBatch, who: Mask) -> Counter[str]:
    """One step of the participant flow."""
    sex = np.zeros(len(rows), np.int8)
    if "group:sex" in rows.schema.names:
        sex = arrays.to_numpy(rows["group:sex"].indices)
    counts = np.bincount(sex[who], minlength=len(_SEXES)).tolist()
    return +Counter({f"{step}:{name}": n for name, n in zip(_SEXES, counts, strict=True)})


def flow(rows: pa.RecordBatch) -> Counter[str]:
    """For each rule, those whom it excludes and those for whom it is unknown."""
    counts = Counter[str]()
    if COLUMN in rows.schema.names:
        first, bits = arrays.to_numpy(rows[COLUMN].indices), arrays.to_numpy(rows[_UNKNOWN_BITS])
        for number in range(1, len(rows[COLUMN].dictionary)):
            counts += by_sex(f"{EXCLUDED} {number}", rows, first == number)
            counts += by_sex(f"{UNDECIDED} {number}", rows, bits & (1 << (number - 1)) != 0)
    return counts


def total(flow: dict[str, int]) -> int:
    """How many people the rules exclude between them."""
    return sum(people for step, people in flow.items() if step.startswith(EXCLUDED))


def refuse_if_everyone(participants: int, flow: dict[str, int]) -> None:
    if participants == total(flow):
        raise InputError(
            "[exclude] leaves nobody. Each rule must describe the people to leave out, and not "
            "those to keep."
        )
