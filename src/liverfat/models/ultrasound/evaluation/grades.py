"""How many people have each grade, with Fisher's exact tests."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.stats import fisher_exact
from scipy.stats.contingency import odds_ratio

from liverfat.core.partition import Floats
from liverfat.indices.logic import STEATOSIS_GRADES, STIFFNESS_GRADES
from liverfat.indices.measures import Measures
from liverfat.reporting.disclosure import Disclosure
from liverfat.reporting.findings import Chart, Findings
from liverfat.reporting.tabulating import PARTICIPANTS, with_interval
from liverfat.scoring.plan import STATE_THE_METHOD

# Past this many people, the exact odds ratio takes seconds and differs little from the plain one.
_MOST_EXACT = 500
_TESTS = {
    **with_interval(
        "odds_ratio",
        "Odds of the set's lowest grade over the odds of this one: by conditional likelihood, or "
        f"the sample's own in a set of over {_MOST_EXACT}",
    ),
    "p_value": "Fisher's exact test of that odds ratio",
    "p_between_sets": "Fisher's exact test of this grade's share in the test and training sets",
}


def _two_by_two(*rows: pd.Series) -> list[list[int]] | None:
    cells = [[row.participants, row.total - row.participants] for row in rows]
    return None if np.isnan(cells).any() else np.array(cells, int).tolist()


def _tests(shown: pd.DataFrame) -> dict[str, pd.Series | Floats]:
    """Test the counts as shown, since an exact p-value would give the exact counts back."""
    shown = shown.assign(total=shown["whole"])
    rows = list(shown.itertuples())
    found = np.full((len(rows), len(_TESTS)), np.nan)
    for at, row in enumerate(rows):
        lowest = next(each for each in rows if (each.set, each.scale) == (row.set, row.scale))
        if lowest is not row and (cells := _two_by_two(lowest, row)):
            odds = odds_ratio(cells, kind="conditional" if row.total <= _MOST_EXACT else "sample")
            found[at, :4] = odds.statistic, *odds.confidence_interval(), fisher_exact(cells).pvalue
        first = next(each for each in rows if each.grade == row.grade)
        if first is not row and (cells := _two_by_two(first, row)):
            found[at, 4] = fisher_exact(cells).pvalue
    found[np.isinf(found)] = np.nan
    shares = {"total": shown["total"], "percent": 100 * shown["participants"] / shown["total"]}
    return shares | dict(zip(_TESTS, found.T, strict=True))


def grade_counts(
    sets: Mapping[str, Measures], stiffness_method: str | None, control: Disclosure, prefix: str
) -> Findings:
    """Stiffness is graded by its method's cut-offs, and not at all if that is unknown."""
    scales = {"steatosis": ("pdff", STEATOSIS_GRADES)}
    note = "Odds ratios treat two grades of one set as separate samples, as the source study did."
    notices = []
    if stiffness_method:
        scales["fibrosis"] = "stiffness", STIFFNESS_GRADES[stiffness_method]
        f2, f3, f4 = STIFFNESS_GRADES[stiffness_method].reach
        note += f" Stiffness is graded F2, F3 and F4 from {f2:g}, {f3:g} and {f4:g} kPa."
    elif any("stiffness" in people.people.values for people in sets.values()):
        notices = [STATE_THE_METHOD]
    rows = []
    for scale, (variable, bands) in scales.items():
        for name, people in sets.items():
            codes = bands(people[variable]).codes
            counts = np.bincount(codes[codes >= 0], minlength=len(bands.names))
            if control.enough(counts.sum()):
                for grade, count in zip(bands.names, counts, strict=True):
                    rows.append([scale, name, grade, count, np.nan])
    columns = {
        "scale": "Steatosis by MRI, or fibrosis by stiffness",
        "set": "Which people",
        "grade": "The grade",
        **PARTICIPANTS,
        "total": "People in the set who have a grade",
    }
    if control.enabled:
        note += (
            " Tests use the rounded counts, so they are approximate, and none uses a hidden count."
            " For exact tests, set enabled = false under [disclosure]."
        )
    table = control.table(
        f"{prefix}_grades",
        "Grades among people with both ultrasound and MRI",
        "accuracy",
        pd.DataFrame(rows, columns=list(columns)),
        columns | {"percent": "Share of the set"} | _TESTS,
        counts=["participants", "total"],
        wholes=[["scale", "set"]],
        fixed_rows=True,
        derive=_tests,
        note=note,
        chart=Chart("bars", "Grades", "percent", "grade", "Share of the set (%)", "", series="set"),
    )
    return Findings([table], notices=notices)
