"""The people whom an equation is fitted to, as a matrix."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from liverfat.core.errors import InputError
from liverfat.core.partition import Floats, Mask
from liverfat.core.variables import VARIABLES
from liverfat.indices.measures import Measures
from liverfat.models.mars.model import MarsFeature, Sex, categories
from liverfat.models.mars.options import MarsOptions
from liverfat.models.mars.training.predictors import (
    CIRCULAR,
    check_names,
    check_values,
    default_names,
)
from liverfat.reporting.disclosure import Disclosure
from liverfat.scoring.model import fingerprint
from liverfat.sources.cohort import Cohort

FEWEST_PEOPLE, MOST_PEOPLE, MOST_LEVELS = 100, 2_000_000, 50


class MatrixColumn(NamedTuple):
    """A column of the matrix: a number, or whether a category is at one level."""

    variable: str
    level: str | None = None


@dataclass(frozen=True)
class Sample:
    """Adults with FLI and every predictor. No term may rest on fewer of them than `support`."""

    predictors: list[MarsFeature]
    values: dict[str, Floats]
    fli: Floats
    sex: Sex | None  # If they are all of one.
    support: int
    with_fli: int
    notices: list[str]
    thinned: list[str]  # Categories with a level too rare to keep. No export may name them.

    @property
    def columns(self) -> list[MatrixColumn]:
        def levels(each: MarsFeature) -> Sequence[str | None]:
            return each.levels[1:] if len(each.levels) == 2 else each.levels or (None,)

        return [MatrixColumn(p.name, level) for p in self.predictors for level in levels(p)]

    def matrix(self) -> Floats:
        levels = {each.name: each.levels for each in self.predictors}
        columns = [
            self.values[name] if level is None else self.values[name] == levels[name].index(level)
            for name, level in self.columns
        ]
        return np.stack(columns, axis=1, dtype=np.float64)

    @property
    def fingerprint(self) -> str:
        return fingerprint([self.fli, *self.values.values()])


def draw_sample(cohort: Cohort, options: MarsOptions) -> Sample:
    asked = options.features.split(",") if isinstance(options.features, str) else options.features
    names = default_names(cohort) if asked is None else list(dict.fromkeys(map(str.strip, asked)))
    check_names(cohort, names)
    fli_inputs = [name for name in CIRCULAR if name in cohort.variables]
    people = Measures(cohort.gather([*names, *fli_inputs, "sex", "fli"], having=["fli"]))
    if len(people) > MOST_PEOPLE:
        raise InputError(
            f"MARS is fitted in memory, on at most {MOST_PEOPLE:,} adults with FLI. Narrow the "
            "cohort with [where]; the model can then score everyone of that sex and age."
        )
    check_values(people, [name for name in names if name in cohort.extras])

    coded = {name: found[0] for name in names if (found := categories(people, name))}
    known = {name: ~np.isnan(coded[name] if name in coded else people[name]) for name in names}
    sparse = [name for name in names if known[name].sum() < len(people) / 2]
    notices = []
    if asked is None and 0 < len(sparse) < len(names):
        names = [name for name in names if name not in sparse]
        notices.append(f"MARS leaves out {', '.join(sparse)}, known for under half of the people.")

    control = Disclosure.of(cohort.settings)
    support = control.support
    rows = np.all([known[name] for name in names], axis=0)
    coded = {name: coded[name] for name in names if name in coded}
    thinned: list[str] = []
    while rare := _rare(coded, rows, support):  # Leaving out one level can make another rare.
        thinned += rare
        rows &= ~np.any(list(rare.values()), axis=0)
    fewest = max(FEWEST_PEOPLE, round(2 * support / options.test_share))
    if rows.sum() < fewest:
        scarcest = min(names, key=lambda name: known[name].sum())
        raise InputError(
            f"MARS needs {fewest} adults with FLI and every predictor. "
            f"{control.words(len(people))} have FLI, and {control.words(int(rows.sum()))} have the "
            "predictors too. Widen [where], or name fewer under `features`: the scarcest is "
            f"{scarcest}."
        )
    complete = Measures(people.people.take(rows))
    predictors = [_predictor(cohort, complete, name) for name in names]
    values = {each.name: each.read(complete)[0] for each in predictors}
    sex: Sex | None = None
    if (complete["sex"] == complete["sex"][0]).all():
        sex = "male" if complete["sex"][0] else "female"
    return Sample(predictors, values, complete["fli"], sex, support, len(people), notices, thinned)


def _rare(coded: dict[str, Floats], rows: Mask, support: int) -> dict[str, Mask]:
    """For each category that has them, the people at a level too rare to be named."""
    rare = {}
    for name, positions in coded.items():
        levels, counts = np.unique(positions[rows], return_counts=True)
        if len(levels) > MOST_LEVELS:
            raise InputError(
                f"{name} is text with over {MOST_LEVELS} different values. If it is a number, say "
                'type = "number" under [columns]; otherwise group it with `codes`.'
            )
        if (counts < support).any():
            rare[name] = np.isin(positions, levels[counts < support])
    return rare


def _predictor(cohort: Cohort, people: Measures, name: str) -> MarsFeature:
    """A category lists the levels that anyone has, the commonest first."""
    found = categories(people, name)
    if found is None:
        rule = cohort.layout.recipe.rules.get(name)
        unit = VARIABLES[name].unit if name in VARIABLES else rule and rule.unit
        return MarsFeature(name=name, unit=unit or "")
    positions, counts = np.unique(found[0].astype(int), return_counts=True)
    ranked = sorted(zip(-counts, [found[1][position] for position in positions], strict=True))
    return MarsFeature(name=name, levels=[level for _, level in ranked])
