"""NHANES as its later cycles, R packages and pandas hand it over."""

from math import nan

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from liverfat.core.partition import Problem
from liverfat.sources.cohort import table_cohort

# By hand, from Bedogni's formula: 133 mg/dL, BMI 27, GGT 30 and waist 92; and with 150 mg/dL.
FASTING_FLI, PANEL_FLI = approx(49.664, abs=5e-4), approx(52.528, abs=5e-4)
BODY = "SEQN,BMXBMI,BMXWAIST,LBXSGTSI"


def read(**columns):
    frame = pd.DataFrame(columns).rename_axis("SEQN").reset_index()
    cohort = table_cohort(frame.assign(BMXBMI=27))
    assert cohort.layout.profile_name == "nhanes"
    return cohort.gather(cohort.variables)


def same(found, expected):
    np.testing.assert_allclose(found, expected)


def test_the_medication_questions_of_2021(bench):
    header = f"{BODY},RIAGENDR,RIDAGEYR,RIDRETH3,LBXSTR,LBXSATSI,LBXSASSI,LBDHDD,LBXGLU,BPXOSY1"
    header += ",BPXODI1,DIQ010,BPQ020,BPQ150,BPQ101D"
    well = "29,103,30,1,60,3,100,20,20,60,90,115,70,2"
    scores = bench.scores(
        bench.write("a.csv", f"{header}\n1,{well},1,1,1\n2,{well},1,2,1\n3,{well},2,,2\n")
    )
    assert scores["metabolic_syndrome"] == [True, False, False]
    assert None not in scores["fsi"]


@pytest.mark.parametrize(
    "answers",
    [
        {
            "ALQ121": ["Once a week", "Never in the last year", "Don't know"],
            "DIQ010": ["Yes", "Borderline", "Refused"],
            "LUAXSTAT": ["Complete", "Partial", "Not done"],
            "RIDRETH3": ["Other Race - Including Multi-Racial", "Mexican American", None],
            "RIDEXPRG": [
                "Yes, positive lab pregnancy test or self-reported pregnant at exam",
                "The participant was not pregnant at exam",
                "Cannot ascertain if the participant is pregnant at exam",
            ],
        },
        {
            "ALQ121": ["5.0", "5.397605346934028e-79", "99.0"],
            "DIQ010": [1, 3, 7],
            "LUAXSTAT": [1, 2, 4],
            "RIDRETH3": [7, 1, None],
            "RIDEXPRG": [1, 2, 3],
        },
    ],
    ids=["labels", "codes and pandas' zero"],
)
def test_answers_as_labels_or_codes(answers):
    people = read(**answers, ALQ130=[2, None, None], LUXSMED=[5, 6, None]).values
    same(people["alcohol"], [52 * 2 * 14 * 7 / 365, 0, nan])
    same(people["diabetes"], [1, 0, nan])
    same(people["stiffness"], [5, nan, nan])
    same(people["ethnicity"], [6, 4, nan])
    same(people["pregnant"], [1, 0, nan])


def test_pandas_zero_is_zero_in_a_number_too():
    assert read(PHAFSTHR=[5.397605346934028e-79, 9]).values["fasting"].tolist() == [0, 9]


def test_a_filled_in_result_is_kept_and_marked():
    people = read(LBXHSCRP=[0.11, 2, 3], LBDHRPLC=["Below lower detection limit", "0", None])
    same(people.values["crp"], [0.11, 2, 3])
    assert people.problems["crp"].tolist() == [Problem.BELOW_RANGE, 0, 0]


def test_blood_tests_for_hepatitis_outweigh_what_a_doctor_once_said():
    people = read(
        LBXHBC=[2, 1, 1, 2, 2, None, None],
        LBDHBG=[None, 1, 2, None, None, None, None],
        LBXHCR=[3, 3, 2, 1, 3, None, None],
        MCQ510D=[None, None, None, None, 4, 4, None],
    )
    same(people.values["viral_hepatitis"], [0, 1, 0, 1, 0, 1, 0])


def test_fasting_hours_may_be_in_several_tables(bench):
    bench.write("in/FASTQX.csv", "SEQN,PHAFSTHR\n1,12\n2,3\n")
    bench.write("in/INS.csv", "SEQN,LBXIN,PHAFSTHR\n1,9,12\n")
    bench.write("in/BMX.csv", f"{BODY},LBXTR\n1,27,92,30,133\n2,27,92,30,133\n")
    assert bench.scores("in", "--set", "where.fasting=[8,24]")["participant_id"] == [1]


def test_fasting_triglycerides_under_both_their_names(bench):
    bench.write("in/BODY.csv", f"{BODY},LBXSTR\n1,27,92,30,150\n2,27,92,30,150\n")
    bench.write("in/P_TRIGLY.csv", "SEQN,LBXTR\n1,133\n")
    bench.write("in/TRIGLY_L.csv", "SEQN,LBXTLG\n2,133\n")
    assert bench.scores("in")["fli"] == [FASTING_FLI] * 2
    bench.write("pooled.csv", f"{BODY},LBXTR,LBXTLG\n1,27,92,30,133,\n2,27,92,30,,133\n")
    assert bench.scores("pooled.csv")["fli"] == [FASTING_FLI] * 2


@pytest.mark.parametrize(
    "names", ["LBXTR.x,LBXTR.y", "LBXTR_x,LBXTR_y", "LBXTR...5,LBXTR...6", "LBXTR,LBXTR_right"]
)
def test_a_merge_suffix_does_not_bring_in_the_other_assay(bench, names):
    header = f"{BODY},LBXSTR,{names}"
    bench.write("a.csv", f"{header}\n1,27,92,30,150,133,133\n2,27,92,30,150,,133\n")
    assert bench.scores("a.csv")["fli"] == [FASTING_FLI] * 2
    bench.write("a.csv", f"{header}\n1,27,92,30,150,133,150\n")
    first, second = names.split(",")
    assert f"{first!r} and {second!r}" in bench.refusal("a.csv")
    chosen = f"columns.triglycerides={{column='{first}', unit='mg/dL'}}"
    assert bench.scores("a.csv", "--set", chosen)["fli"] == [FASTING_FLI]


def test_the_panel_stands_in_only_openly(bench):
    bench.write("a.csv", f"{BODY},LBXSTR\n1,27,92,30,150\n")
    assert bench.scores("a.csv")["fli"] == [PANEL_FLI]
    assert "from LBXSTR, as there is no LBXTR" in bench.err
    bench.write("a.csv", f"{BODY},LBXSTR,LBXTR_baseline\n1,27,92,30,150,133\n")
    assert "'LBXTR_baseline' may hold triglycerides" in bench.refusal("a.csv")


def test_a_cycle_with_only_the_other_assay_is_not_left_unscored(bench):
    bench.write("in/a.csv", f"{BODY},LBXSTR,LBXTR\n1,27,92,30,150,133\n")
    bench.write("in/b.csv", f"{BODY},LBXSTR\n2,27,92,30,150\n")
    assert "b.csv lacks the column that gives triglycerides" in bench.refusal("in")
    assert bench.scores("in", "--set", "columns.triglycerides=LBXSTR")["fli"] == [PANEL_FLI] * 2


@pytest.mark.parametrize(
    "files",
    [
        {"a.csv": (10, 66)},
        {"DEMO_J.csv": (10,), "P_DEMO.csv": (66,)},
        {"BMX_J.csv": (None,), "p_bmx.csv": (None,)},
    ],
)
def test_two_releases_of_the_same_people_are_refused(bench, files):
    for number, (name, releases) in enumerate(files.items()):
        frame = pd.DataFrame({"SDDSRVYR": releases, "BMXBMI": 27}).dropna(axis="columns")
        bench.write(f"in/{name}", frame.assign(SEQN=frame.index + 9 * number).to_csv(index=False))
    assert "counted twice" in bench.refusal("in")


def test_releases_of_different_people_are_pooled(bench):
    bench.write("a.csv", f"{BODY},LBXTR,SDDSRVYR\n1,27,92,30,133,66\n2,27,92,30,133,12\n")
    assert bench.scores("a.csv")["fli"] == [FASTING_FLI] * 2


def test_a_formula_can_use_the_profiles_fields(bench):
    bench.write("a.csv", f"{BODY},LBXTR,BPQ020\n1,27,92,30,133,1\n2,27,92,30,133,2\n")
    settings = ("--set", "columns.told.formula=bpq020", "--set", "where.told=1")
    assert bench.scores("a.csv", *settings)["participant_id"] == [1]
