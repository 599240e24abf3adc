"""`[survey]`: the weights, strata and clusters of a user's own table."""

from math import nan

import numpy as np
import pandas as pd
import pytest

from liverfat.core.errors import InputError
from liverfat.core.settings import Settings, Survey
from liverfat.sources.cohort import table_cohort

BLOOD = {"triglycerides_mg_dl": 133, "bmi": 27, "ggt": 30, "waist_cm": 92}
NAMED = {"weight": "wt", "strata": "region", "psu": "school"}


def table(**columns):
    usual = {"participant_id": [1, 2, 3], "wt": [2.5, 0, None], "region": 1, "school": [1, 2, 2]}
    return pd.DataFrame(usual | BLOOD | columns)


def read(frame, survey=NAMED, **settings):
    cohort = table_cohort(frame, Settings(survey=Survey(**survey), **settings))
    return cohort.layout.design, cohort.gather(cohort.layout.design.variables)


def test_the_named_columns_become_the_design():
    design, people = read(table(region=["north", "south", None]))
    assert design.variables == ("survey_weight", "stratum", "psu")
    assert design.weight_for(["fli"]) == "survey_weight"
    np.testing.assert_equal(people.values["survey_weight"], [2.5, 0, nan])
    assert people.texts["stratum"].to_pylist() == ["north", "south", None]
    assert people.values["psu"].tolist() == [1, 2, 2]


def test_strata_and_clusters_are_optional():
    assert read(table(), {"weight": "wt"})[0].variables == ("survey_weight",)


@pytest.mark.parametrize("survey", [{}, NAMED | {"enabled": False}])
def test_there_is_no_design_unless_one_is_named_and_enabled(survey):
    assert table_cohort(table(), Settings(survey=Survey(**survey))).layout.design is None


def test_a_weight_may_be_a_formula_of_the_users():
    _, people = read(table(), {"weight": "half"}, columns={"half": {"formula": "wt / 2"}})
    assert people.values["survey_weight"][0] == 1.25


def test_a_survey_weight_called_weight_is_not_a_body_weight():
    frame = table(height_cm=170).rename(columns={"wt": "weight"})
    cohort = table_cohort(frame, Settings(survey=Survey(weight="weight")))
    assert "weight" not in cohort.variables
    assert cohort.gather(["bmi", "survey_weight"]).values["survey_weight"][0] == 2.5


@pytest.mark.parametrize(
    ("columns", "survey", "message"),
    [
        ({"wt": [1, -1, 1]}, NAMED, "negative or are not numbers"),
        ({"wt": ["1", "heavy", "1"]}, NAMED, "negative or are not numbers"),
        ({"wt": [1, np.inf, 1]}, NAMED, "negative or are not numbers"),
        ({"wt": [None, 0, None]}, NAMED, "'wt' is the survey weight, but holds no positive number"),
        ({"region": [None, 1, 1]}, NAMED, "a survey weight but no stratum"),
        ({"school": [None, "a", "b"]}, NAMED, "a survey weight but no psu"),
        ({}, {"weight": "wgt"}, r"\[survey\] weight: no input has 'wgt'"),
        ({}, {"psu": "school"}, "but no weight"),
    ],
)
def test_a_design_that_cannot_be_used_is_refused(columns, survey, message):
    with pytest.raises(InputError, match=message):
        read(table(**columns), survey)


def test_a_users_variable_cannot_take_the_name_of_the_designs():
    with pytest.raises(InputError, match="Use another"):
        read(table(), columns={"stratum": "school"})
    assert read(table(), columns={"stratum": "region"})[1].values["stratum"].tolist() == [1, 1, 1]


def test_a_design_changes_no_score_even_if_it_is_faulty(bench):
    bench.write("a.csv", table(wt=[-1, None, 1], region=None).to_csv(index=False))
    named = [each for key, column in NAMED.items() for each in ("--set", f"survey.{key}={column}")]
    assert bench.scores("a.csv", *named) == bench.scores("a.csv")


def test_strata_that_differ_only_in_their_blanks_are_one():
    _, people = read(table(region=["North East", "North\xa0East ", "North  East"]))
    assert people.texts["stratum"].to_pylist() == ["North East"] * 3
