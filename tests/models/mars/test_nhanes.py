"""Figures from a separate pandas calculation, and from earth 5.3.5 with its defaults."""

from pathlib import Path

import numpy as np

from liverfat import config
from liverfat.core.settings import Settings
from liverfat.execution.tasks import in_turn
from liverfat.indices.measures import Measures
from liverfat.models import file
from liverfat.models.mars.estimator import MARSRegressor
from liverfat.models.mars.evaluation import judge
from liverfat.models.mars.kind import MARS
from liverfat.models.mars.training import train
from liverfat.reporting.disclosure import Disclosure
from liverfat.sources.cohort import open_cohort
from liverfat.sources.layout import survey
from liverfat.stats.agreement import rmse

NAMES = [
    "age",
    "sbp",
    "dbp",
    "wbc",
    "platelets",
    "hba1c",
    "ast",
    "alt",
    "urate",
    "hdl",
    "crp",
    "albumin",
]


def opened(settings, nhanes):
    settings.inputs = [str(nhanes)]
    return open_cohort(survey(settings), in_turn)


def test_the_published_equation_follows_fli_but_runs_low(nhanes):
    with opened(Settings(disclosure=Disclosure(enabled=False)), nhanes) as cohort:
        row = judge(cohort, file.load("mars-taiwan")).tables[0].frame.iloc[0]
    assert (row.participants, round(row.r, 3), round(row.bias, 1)) == (778, 0.737, -21.5)


def test_the_fitter_matches_earth(nhanes):
    columns = {"triglycerides": {"column": "LBXSTR", "unit": "mg/dL"}, "pregnant": False}
    with opened(Settings(columns=columns, where={"age": [20, 120]}), nhanes) as cohort:
        people = Measures(cohort.gather([], having=[*NAMES, "fli"]))
    x, y = np.column_stack([people[name] for name in NAMES]), people["fli"]
    held = people.people.ids.to_numpy() % 5 == 0
    assert ((~held).sum(), held.sum()) == (5481, 1384)
    one, two = (MARSRegressor(degree).fit(x[~held], y[~held]) for degree in (1, 2))
    assert rmse(y[held], one.predict(x[held])) <= 1.01 * 21.68
    assert rmse(y[held], two.predict(x[held])) <= 1.01 * 21.50
    ranked = [NAMES[column] for column in np.argsort(-one.importance_["gcv"])]
    assert ranked[:5] == ["crp", "hdl", "alt", "hba1c", "urate"]


def test_the_example_cohort_file_repeats_the_papers_study(nhanes):
    settings = config.load([Path(__file__).parents[3] / "flows" / "nhanes-mars.toml"])
    with opened(settings, nhanes) as cohort:
        trained = train(cohort, MARS.options_in(settings))
    assert trained.model.population.text == "men aged 20 to 50"
    assert "haemoglobin" in trained.findings.methods[0]
    assert trained.model.metrics["rrse"] < 1
