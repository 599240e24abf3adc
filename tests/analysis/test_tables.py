from io import StringIO

import numpy as np
import pandas as pd
import pytest
from analysis.cohorts import EXACT, cohort_of, described, frames, summary

from liverfat import simulate
from liverfat.analysis.state import State
from liverfat.analysis.summary import summarise
from liverfat.core.errors import InputError
from liverfat.models.fli_plus import training as fli_plus
from liverfat.models.fli_plus.options import FliPlusOptions
from liverfat.models.ultrasound import training as qus
from liverfat.models.ultrasound.options import QusOptions
from liverfat.reporting.disclosure import Disclosure

# The FLI of these inputs is 80.84.
FATTY = {"triglycerides_mg_dl": 150, "bmi": 30, "ggt": 60, "waist_cm": 100}


def fatty(people, **columns):
    return pd.DataFrame({"participant_id": range(people), **FATTY, **columns})


def rows_of(frame, *columns):
    return frame[list(columns)].to_numpy().tolist()


def test_the_flow_counts_each_person_once(tmp_path):
    people = pd.read_csv(
        StringIO("""participant_id,sex,age,ggt,waist_cm
        1,female,50,60,100
        2,male,50,60,100
        3,,50,60,100
        4,male,17,,100
        5,female,50,,
        6,male,50,60,900
        7,female,90,60,100
        8,male,50,60,100""")
    ).assign(triglycerides_mg_dl=150, bmi=30)
    (tmp_path / "gone.csv").write_text("8\n")
    cohort = cohort_of(people, where={"age": [0, 80]}, withdrawals=[str(tmp_path / "gone.csv")])
    assert frames(summary(cohort))["participant_flow"].to_numpy().tolist() == [
        ["read", "", 8, 3, 4, 1],
        ["withdrawn", "", 1, 0, 1, 0],
        ["outside the sub-cohort", "", 1, 1, 0, 0],
        ["unscored", "under 18", 1, 0, 1, 0],
        ["unscored", "ggt missing", 1, 1, 0, 0],
        ["unscored", "waist implausible", 1, 0, 1, 0],
        ["scored", "", 3, 1, 1, 1],
    ]


def test_a_cohort_needs_no_sex_age_or_ethnicity():
    found = frames(summary(cohort_of(fatty(30))))
    assert [name for name in found if "_by_" in name and "prev" in name] == ["prevalence_by_bmi"]
    assert rows_of(found["prevalence"], "definition", "numerator")[0] == ["FLI ≥ 60", 30]
    assert found["participant_flow"]["sex_unknown"].tolist() == [30, 0, 0, 30]


def test_an_ultrasound_study_needs_no_fli():
    columns = ["participant_id", "attenuation_db_cm_mhz", "backscatter", "pdff_percent"]
    table = simulate.people(20_000).select(columns).drop_null().slice(0, 150)
    model = qus.train(cohort_of(table), QusOptions(repeats=1)).model
    rows, scores, flow = described(cohort_of(table), [model])
    found = summarise(State.of(rows), flow, EXACT)
    cases = (scores["qus_fat_percent"] >= 5).sum()
    assert ["Ultrasound fat ≥ 5%", cases] in rows_of(
        frames(found)["prevalence"], "definition", "numerator"
    )
    assert "FLI" not in " ".join(found.answer + found.methods)
    unscanned = summary(cohort_of(table.drop_columns("pdff_percent")), models=[model])
    assert f"5% or more in {cases} (" in unscanned.answer[0]


@pytest.mark.parametrize(
    ("values", "settings", "groups"),
    [
        (["b"] * 20 + ["a"] * 11, {"by": ["own"]}, ["a", "b"]),
        (
            ["a"] * 20 + ["Ms X"] * 10 + ["Mr Y"] + [None] * 11,
            {"by": ["own"]},
            ["a", "(rare labels)", "(not known)"],
        ),
        ([11010] * 20 + [9] * 20, {"by": ["own"]}, ["9", "11010"]),
        (["a"] * 20 + ["b"] * 20 + ["Ms X", None], {"by": ["own"]}, ["a", "b"]),
        ([*np.arange(100) / 7, *[20] * 11], {"by": ["own"]}, ["20", "(rare labels)"]),
        (
            [-3, -2, 0.5] * 11,
            {"cuts": {"own": [0.5, -2]}},
            ["under -2", "-2 to <0.5", "0.5 and over"],
        ),
    ],
)
def test_the_users_own_groups(values, settings, groups):
    people = fatty(len(values), own=values)
    cohort = cohort_of(people, columns={"own": "own"}, summaries=settings)
    found = frames(summary(cohort, Disclosure()))["prevalence_by_own"]
    assert found["group"].unique().tolist() == groups


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"by": ["centre"]}, "names centre, which the cohort does not have"),
        ({"cuts": {"own": [1]}}, "own holds text"),
        ({"cuts": {"bmi": []}}, "from 1 to 100 finite numbers"),
    ],
)
def test_a_group_that_cannot_be_made_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        summary(cohort_of(fatty(3, own="a"), columns={"own": "own"}, summaries=settings))


def test_the_probability_gives_its_mean_as_the_prevalence():
    people = simulate.people(6000).to_pandas()
    cohort = cohort_of(people)
    rows, scores, flow = described(cohort, [fli_plus.train(cohort, FliPlusOptions()).model])
    found, scores = frames(summarise(State.of(rows), flow, EXACT)), scores.merge(people)
    by_sex = found["prevalence_by_sex"].query("definition == 'Calibrated probability'")
    risk = scores["steatosis_probability"].astype(float).groupby(scores["sex"])
    np.testing.assert_allclose(by_sex["percent"], 100 * risk.mean(), rtol=1e-7)
    assert by_sex["denominator"].tolist() == risk.count().tolist()
    assert by_sex["unscored"].tolist() == (risk.size() - risk.count()).tolist()
    pairs = scores.groupby(["fli_band", "fli_plus_band"], observed=False).size().to_dict()
    agreement = found["band_agreement"].set_index(["fli_band", "fli_plus_band"])
    assert agreement["participants"].to_dict() == pairs
