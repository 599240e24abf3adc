"""What every table of results shares."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from liverfat.core.partition import Floats
from liverfat.reporting.disclosure import Disclosure
from liverfat.reporting.findings import Section, Table
from liverfat.stats.intervals import ratio, wilson

SCORE = {"score": "The score"}
PARTICIPANTS = {"participants": "People counted"}
SIDES = {"cases": "People with the condition", "controls": "People without it"}
# A column that is not exported. Rows with one value of it, and one score, add up to everyone.
WHOLE = "divided_by"


def with_interval(name: str, meaning: str) -> dict[str, str]:
    """Describes an estimate's three columns."""
    return {
        name: meaning,
        f"{name}_low": "Low end of its 95% confidence interval",
        f"{name}_high": "High end of its 95% confidence interval",
    }


def percent(name: str, count: pd.Series, total: pd.Series) -> dict[str, Floats]:
    """A share's three columns, with Wilson's interval."""
    values = (ratio(count, total), *wilson(count, total))
    return {key: 100 * value for key, value in zip(with_interval(name, ""), values, strict=True)}


def tabulate(
    control: Disclosure,
    name: str,
    title: str,
    rows: Sequence[Sequence[object]],
    *,
    labels: Mapping[str, str],
    counts: Mapping[str, str],
    statistics: Mapping[str, str] | None = None,
    derived: Mapping[str, str] | None = None,
    section: Section = "accuracy",
    **options: Any,
) -> Table:
    """A table from rows of labels, then counts, then statistics. Each mapping describes columns."""
    statistics = statistics or {}
    frame = pd.DataFrame(rows, columns=[*labels, *counts, *statistics])
    frame = frame.astype(dict.fromkeys([*counts, *statistics], float))
    columns = {**labels, **counts, **statistics, **(derived or {})}
    columns = {column: meaning for column, meaning in columns.items() if column != WHOLE}
    options |= {"counts": list(counts), "statistics": list(statistics)}
    if SIDES.keys() <= counts.keys():
        options["sides"] = list(SIDES)
    return control.table(name, title, section, frame, columns, **options)
