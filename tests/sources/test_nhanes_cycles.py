"""Every NHANES cycle from 1999, alone and pooled."""

from math import log10, nan

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from liverfat.core.errors import InputError
from liverfat.core.partition import Problem
from liverfat.core.settings import Settings, Survey
from liverfat.sources.cohort import opened, table_cohort
from liverfat.sources.layout import survey

A, B, C, D, E, F, G, H, I, J, P, L = 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 66, 12  # noqa: E741
DESIGN = {"WTMEC2YR": 1000, "WTMEC4YR": 400, "SDMVSTRA": 1, "SDMVPSU": 1}


def cohort_of(cycles, settings=None, **columns):
    """One person from each of `cycles`. A column that is None is left out."""
    given = {"SEQN": range(len(cycles)), "SDDSRVYR": cycles, "BMXBMI": 27} | DESIGN | columns
    frame = pd.DataFrame({name: cells for name, cells in given.items() if cells is not None})
    return table_cohort(frame, settings)


def read(cycles, settings=None, **columns):
    cohort = cohort_of(cycles, settings, **columns)
    return cohort.gather(cohort.variables)


def same(found, expected):
    np.testing.assert_allclose(found, expected)


@pytest.mark.parametrize(
    ("cycles", "weights"),
    [
        ([A], [1000]),
        ([A, B], [400, 400]),
        ([B, C], [500, 500]),
        ([A, B, C], [400 * 4 / 6, 400 * 4 / 6, 1000 * 2 / 6]),
        ([P, L], [1000 * 3.2 / 5.2, 1000 * 2 / 5.2]),
    ],
)
def test_weights_are_rescaled_by_years(cycles, weights):
    same(read(cycles).values["survey_weight"], weights)


@given(st.sets(st.sampled_from([A, B, C, D, E, F, G, H, I, P, L]), min_size=1))
def test_any_pool_stands_for_one_population(cycles):
    # Each four-year weight is half of a two-year one, as two cycles share the population.
    people = read(list(cycles), WTMEC4YR=500)
    assert people.values["survey_weight"].sum() == approx(1000)


def test_cycles_are_named_in_time_order_from_codes_or_labels():
    cohort = cohort_of(["NHANES August 2021-August 2023 public release", "66.0", "4"])
    assert cohort.layout.cycles.names == ["2005-2006", "2017-2020", "2021-2023"]
    assert cohort.gather(["cycle"]).texts["cycle"].to_pylist() == cohort.layout.cycles.names[::-1]


def test_each_result_takes_the_weight_of_its_subsample():
    results = {"LBXTR": 133, "LBXSTR": 150, "LBXSGTSI": 30, "BMXWAIST": 92, "WTSAF2YR": [0, 2000]}
    cohort = cohort_of([I, L], **results, WTPH2YR=[None, 1200])
    design, values = cohort.layout.design, cohort.gather(cohort.variables).values
    assert design.weight_for(["bmi", "waist"]) == "survey_weight"
    assert design.weight_for(["bmi", "panel_triglycerides"]) == "blood_weight"
    assert design.weight_for(["fli"]) == "fasting_weight"
    same(values["blood_weight"], [500, 600])
    same(values["fasting_weight"], [0, 1000])
    on_panel = cohort_of(
        [I], Settings(columns={"triglycerides": "LBXSTR"}), **results | {"WTSAF2YR": 1}
    )
    assert on_panel.layout.design.weights == ("survey_weight",)


@pytest.mark.parametrize(
    ("cycles", "columns", "reason"),
    [
        ([I], {"WTMEC2YR": None}, "no input has WTMEC2YR"),
        ([I], {"SDMVPSU": None}, "no input has SDMVPSU"),
        ([I], {"LBXTR": 133}, "no input has WTSAF2YR"),
        ([A, B], {"WTMEC4YR": None}, "no input has WTMEC4YR"),
        ([L, 14], {}, "cycles that liverfat does not know"),
        ([P, L], {"SDDSRVYR": None, "WTMECPRP": 1}, "cannot tell apart"),
    ],
)
def test_an_incomplete_design_is_not_used_and_the_run_says_why(cycles, columns, reason):
    layout = cohort_of(cycles, **columns).layout
    assert layout.design is None
    assert reason in " ".join(layout.notices)


def test_one_cycle_is_weighted_even_if_it_is_not_known():
    same(read([14]).values["survey_weight"], [1000])
    same(read([I], SDDSRVYR=None).values["survey_weight"], [1000])


def test_naming_the_usual_weight_changes_nothing_and_another_is_taken_as_it_is():
    for column, expected in (("WTMEC2YR", 500), ("mine", 7)):
        people = read([H, I], Settings(survey=Survey(weight=column)), mine=7)
        same(people.values["survey_weight"], [expected] * 2)
        same(people.values["stratum"], [1, 1])


def test_copies_of_a_weight_that_a_merge_has_renamed_are_one_weight():
    copies = {"WTSAF2YR.x": 1000, "WTSAF2YR.y": 1000.01, "LBXTR.x": 100, "LBXTR.y": 100}
    cohort = cohort_of([C], **copies)
    assert cohort.layout.design.weight_for(["triglycerides"]) == "fasting_weight"
    same(cohort.gather(["fasting_weight"]).values["fasting_weight"], [1000])


def test_cycles_left_out_by_where_are_not_pooled():
    people = read([A, B, J], Settings(where={"cycle": "1999-2000"}), LBXSGTSI=30)
    assert (people.values["survey_weight"], people.values["ggt"]) == ([1000], [30])


@pytest.mark.parametrize(
    ("cycles", "column", "variable", "per_unit", "given", "expected"),
    [
        ([I, J], "LBXSGTSI", "ggt", 1, 30, 34.352),
        ([I, P], "LBXSATSI", "alt", 1, 30, 26.954),
        ([A, L], "LBXSASSI", "ast", 1, 30, 25.771),
        ([I, J], "LBXSTR", "triglycerides", 88.57, 100, 110.871),
        ([I, J], "LBXSAL", "albumin", 0.1, 4, 3.8216),
        ([I, J], "LBXSUA", "urate", 1 / 59.48, 5, 5.1155),
        ([C, D], "LBXGLU", "glucose", 18.016, 100, 101.7207),
        ([D, E], "LBXGLU", "glucose", 18.016, 100, 101.148),
        ([H, I], "LBXGLU", "glucose", 18.016, 100, 101.7892),
        ([C, L], "LBXGLU", "glucose", 18.016, 100, 1.023 * (101.7207 + 1.148) - 0.5108),
        ([B, C], "LBXIN", "insulin", 1, 10, 7.7336),
        ([C, D], "LBXIN", "insulin", 1, 10, 10.99),
        ([F, G], "LBXIN", "insulin", 1, 10, 8.9036),
        ([G, H], "LBXIN", "insulin", 1, 20, 10 ** (1.024 * log10(20) - 0.0802)),
        # No change of method lies between these.
        ([A, I], "LBXSGTSI", "ggt", 1, 30, 30),
        ([P, L], "LBXSGTSI", "ggt", 1, 30, 30),
        ([E, H], "LBXGLU", "glucose", 18.016, 100, 100),
        ([A, L], "LBXSGL", "glucose", 18.016, 100, 100),
        ([A, L], "LBXTR", "triglycerides", 88.57, 100, 100),
    ],
)
def test_older_results_are_converted_only_across_a_change_of_method(
    cycles, column, variable, per_unit, given, expected
):
    cohort = cohort_of(cycles, **{column: given})
    same(cohort.gather([variable]).values[variable] * per_unit, [expected, given])
    assert (f"{column} as" in " ".join(cohort.layout.cycles.notes)) == (expected != given)
    assert set(cohort.layout.cycles.notes) <= set(cohort.layout.notices)


def test_a_result_converted_below_the_plausible_is_kept_at_the_limit_and_marked():
    people = read([I, J], LBXSATSI=3)
    same(people.values["alt"], [1, 3])
    assert people.problems["alt"].tolist() == [Problem.BELOW_RANGE, 0]


def test_a_result_with_no_cycle_is_not_pooled_unconverted():
    with pytest.raises(InputError, match="results but no cycle"):
        read([I, J, None], LBXSGTSI=30)


def test_older_names_and_units():
    values = read(
        [B, C, I],
        LBDHDL=[50, None, None],
        LBXHDD=[None, 50, None],
        LBDHDD=[None, None, 50],
        LBXCRP=[0.2, 0.3, None],
        LBXHSCRP=[None, None, 4],
        SSTESTO=[4, 5, None],
        LBXTST=[None, None, 600],
        RIDRETH1=[1, 5, 5],
        RIDRETH3=[None, None, 6],
    ).values
    same(values["hdl"] * 38.67, [50, 50, 50])
    same(values["crp"], [2, 3, 4])
    same(values["testosterone"] * 28.842, [400, 500, 600])
    same(values["ethnicity"], [4, 6, 2])  # Hispanic, other and Asian.
    same(values["mexican_american"], [1, 0, 0])


def test_blood_pressure_by_hand_and_by_machine():
    manual = {"BPXSY1": 120, "BPXSY4": 130, "BPXDI1": 0, "BPXDI2": 70}
    values = read([I, J, J], **manual, BPXOSY1=[None, 140, None]).values
    same(values["sbp"], [125, 140, nan])
    same(values["dbp"], [70, 70, 70])
    same(read([J], **manual).values["sbp"], [125])


def test_the_alcohol_questions_before_2017():
    values = read(
        [C] * 7,
        ALQ110=[2, 1, None, None, None, None, None],
        ALQ120Q=[None, 0, 5, 2, 10, 999, 3],
        ALQ120U=[None, None, 1, 2, 3, None, 1],
        ALQ130=[None, None, 3, 3, 3, 3, 99],
    ).values
    same(values["alcohol"], [0, 0, 210, 24 * 42 * 7 / 365, 10 * 42 * 7 / 365, nan, nan])


def test_no_high_cholesterol_meant_no_medicine_only_until_2010():
    same(read([F, G], BPQ060=1, BPQ080=2, BPQ100D=nan).values["lipid_medication"], [0, nan])


def test_hepatitis_c_before_the_screening_code():
    people = read([C] * 4, LBDHBG=2, LBDHCV=[2, 1, 1, 1], SSHCVRNA=[None, 1, 2, None])
    same(people.values["viral_hepatitis"], [0, 1, 0, nan])


def test_cycles_whose_files_divide_the_variables_differently(bench):
    demo = "SEQN,SDDSRVYR,RIDAGEYR,WTMEC2YR,SDMVSTRA,SDMVPSU"
    for name, text in {
        "g/DEMO_G": f"{demo}\n1,7,40,10,90,1",
        "g/GLU_G": "SEQN,WTSAF2YR,LBXGLU,LBXIN,PHAFSTHR\n1,30.0001,100,10,9",
        "g/TRIGLY_G": "SEQN,WTSAF2YR,LBXTR\n1,30,100",
        "h/DEMO_H": f"{demo}\n2,8,40,10,104,1",
        "h/GLU_H": "SEQN,WTSAF2YR,LBXGLU,PHAFSTHR\n2,40,100,9",
        "h/INS_H": "SEQN,WTSAF2YR,LBXIN,PHAFSTHR\n2,40,12,9",
    }.items():
        bench.write(f"{name}.csv", text)
    layout = survey(Settings(inputs=["g", "h"]))
    with opened(layout) as cohort:
        values = cohort.gather(cohort.variables).values
    assert values["fasting_weight"] == approx([15, 20], rel=1e-4)
    assert values["insulin"][1] == 12
    assert "absent: triglycerides in 2013-2014." in layout.notices[-1]


def test_a_cycle_given_without_its_demo_table_is_named(bench):
    bench.write("in/BIOPRO_I.csv", "SEQN,LBXSGTSI\n1,30\n")
    bench.write("in/P_BIOPRO.csv", "SEQN,LBXSGTSI\n2,30\n")
    assert "named for 2017-2020" in " ".join(survey(Settings(inputs=["in"])).notices)
    assert "named for" not in " ".join(survey(Settings(inputs=["in/P_*"])).notices)


def joined_by_pandas(folder):
    people = pd.DataFrame()
    for path in sorted(folder.iterdir()):
        if ".csv" in path.suffixes:
            table = pd.read_csv(path, index_col="SEQN", low_memory=False)
        else:
            table = pd.read_sas(path, format="xport", index="SEQN")
        wanted = table.filter(regex="^(LB|BPX|WT...2YR|RIDAGEYR)").round(9)  # Zero is 5.4e-79.
        people = people.combine_first(wanted.set_axis(wanted.index.astype(int)))
    return people[people.RIDAGEYR >= 18]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::pandas.errors.PerformanceWarning")
@pytest.mark.parametrize("cycle", ["1999-2000", "2003-2004", "2011-2012", "2021-2023"])
def test_a_real_cycle_is_read_as_pandas_reads_it(nhanes_cycles, cycle):
    raw = joined_by_pandas(nhanes_cycles / cycle)
    expected = {
        "survey_weight": raw.WTMEC2YR,
        "fasting_weight": raw.WTSAF2YR,
        "ggt": raw.LBXSGTSI,
        "insulin": raw.LBXIN,
        "glucose": raw.LBXGLU / 18.016,
        "hdl": raw.filter(regex="^LB.HD[DL]$").mean(axis="columns") / 38.67,
        "sbp": raw.filter(regex=r"^BPXO?SY\d").mean(axis="columns"),
    }
    with opened(survey(Settings(inputs=[str(nhanes_cycles / cycle)]))) as cohort:
        people = cohort.gather([*expected, "cycle"])
    assert set(people.texts["cycle"].to_pylist()) == {cycle}
    for name, values in expected.items():
        np.testing.assert_allclose(people.values[name], values, rtol=1e-4, atol=1e-6, err_msg=name)
