"""The paper's descriptive tables, and how the equation was chosen."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
from scipy import stats

from liverfat.core.partition import Mask
from liverfat.models.mars.model import MarsFeature
from liverfat.models.mars.pruning import Equation, importance
from liverfat.models.mars.training.sample import Sample
from liverfat.models.mars.training.search import Setting
from liverfat.reporting.disclosure import Disclosure
from liverfat.reporting.findings import Chart, Table
from liverfat.reporting.tabulating import PARTICIPANTS, tabulate, with_interval
from liverfat.stats.agreement import correlation_p, pearson, sd
from liverfat.stats.intervals import UNKNOWN

MOST_CODES = 10  # A number with so few values, such as an income band, is described as coded.
_VARIABLE = {"variable": "The variable, with its unit"}


def search(control: Disclosure, errors: Mapping[Setting, float], best: Setting, rows: int) -> Table:
    title = "Error in cross-validation, inside the training set"
    return tabulate(
        control,
        "mars_search",
        title,
        [[f"Degree {s.degree}", s.terms, s == best, rows, error] for s, error in errors.items()],
        labels={
            "degree": "The most variables in one term",
            "terms": "The most terms, besides the intercept",
            "chosen": "Whether this setting had the lowest error",
        },
        counts=PARTICIPANTS,
        statistics={"rmse": "Root mean squared error out of fold, in FLI points"},
        section="model",
        chart=Chart(
            "line", title, "terms", "rmse", "Most terms", "RMSE (FLI points)", series="degree"
        ),
        shown=False,
    )


def ranking(control: Disclosure, sample: Sample, path: Sequence[Equation], fit: Equation) -> Table:
    measures = importance(path, fit, [column.variable for column in sample.columns])
    frame = pd.DataFrame({"variable": [each.label for each in sample.predictors], **measures})
    title = "Importance of each predictor"
    return control.table(
        "mars_importance",
        title,
        "model",
        frame.sort_values(["nsubsets", "gcv"], ascending=False),
        _VARIABLE
        | {
            "nsubsets": "How many of the pruned models, up to the chosen size, use it",
            "gcv": "Root of the fall in GCV that those models gave; the largest is 100",
            "rss": "The same for the residual sum of squares",
        },
        statistics=["gcv", "rss"],
        chart=Chart("bars", title, "gcv", "variable", "Importance by GCV", ""),
        view=lambda safe: safe.set_axis(["Variable", "Subsets", "GCV", "RSS"], axis="columns"),
    )


def describe(control: Disclosure, sample: Sample) -> list[Table]:
    """Tables 3 and 4: numbers by their mean and correlation, coded variables by their groups."""
    fli = sample.fli
    numbers: list[list[object]] = [["FLI", len(fli), fli.mean(), sd(fli), *UNKNOWN, np.nan]]
    groups: list[list[object]] = []
    who, size = [], control.size(len(fli))
    for each in sample.predictors:
        values = sample.values[each.name]
        if each.levels or len(np.unique(values)) <= MOST_CODES:
            for row, inside in _groups(each, sample):
                groups.append(row)
                who.append(inside)
        else:
            r = pearson(values, fli, size)
            p = correlation_p(r.value, size)
            numbers.append([each.label, len(fli), values.mean(), sd(values), *r, p])
    title = "The predictors, and their correlation with FLI"
    spread = {"mean": "Mean", "sd": "Standard deviation"}
    continuous = tabulate(
        control,
        "mars_variables",
        title,
        numbers,
        labels=_VARIABLE,
        counts=PARTICIPANTS,
        statistics=spread | with_interval("r", "Pearson's r with FLI") | {"p": "Two-sided, for r"},
        section="distributions",
        chart=Chart.ranks(title, "r", "variable", "Pearson's r"),
        view=_as_printed,
    )
    if not groups:
        return [continuous]
    coded = tabulate(
        control,
        "mars_groups",
        "FLI at each level of the coded predictors",
        groups,
        labels=_VARIABLE
        | {"level": "Its level", "test": "The test of equal mean FLI at all levels"},
        counts=PARTICIPANTS,
        statistics={"fli_mean": "Mean FLI", "fli_sd": "Its standard deviation", "p": "The test's"},
        who=who,
        derived={"percent": "The level's share of everyone"},
        derive=lambda safe: {"percent": 100 * safe["participants"] / size},
        section="distributions",
        note="Rare levels are left out, as are any that would reveal them.",
    )
    return [continuous, coded]


def _as_printed(safe: pd.DataFrame) -> pd.DataFrame:
    def text(template: str) -> list[str]:
        cells = (template.format(**row) for row in safe.to_dict("records"))
        return ["–" if "nan" in cell else cell for cell in cells]

    return pd.DataFrame(
        {
            "Variable": safe["variable"],
            "Mean ± SD": text("{mean:g} ± {sd:g}"),
            "r with FLI": text("{r:.2f} ({r_low:.2f} to {r_high:.2f})"),
            "p": np.where(safe["p"] < 0.001, "<0.001", text("{p:.3f}")),
        }
    )


def _groups(each: MarsFeature, sample: Sample) -> Iterator[tuple[list[object], Mask]]:
    """Each level's row, and its people."""
    values = sample.values[each.name]
    codes, counts = np.unique(values, return_counts=True)
    groups = {
        each.levels[int(code)] if each.levels else f"{code:g}": values == code
        for code in codes[counts >= sample.support]
    }
    # With two groups, analysis of variance is Student's t-test.
    test, p = "", np.nan
    if len(groups) > 1:
        test = "t-test" if len(groups) == 2 else "ANOVA"
        p = stats.f_oneway(*(sample.fli[rows] for rows in groups.values())).pvalue
    for level, rows in groups.items():
        fli = sample.fli[rows]
        yield [each.label, level, test, len(fli), fli.mean(), sd(fli), p], rows
