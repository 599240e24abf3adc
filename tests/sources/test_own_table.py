"""A newcomer's own table: every column that plainly holds a variable is used or named."""

import json
import tomllib

import pandas as pd
import pytest
from cohorts import HEADER, REFERENCE_FLI, people
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import liverfat
from liverfat.core.variables import VARIABLES, squash
from liverfat.sources.mapping.names import spellings, tidy_name

FLI = approx(REFERENCE_FLI, abs=5e-4)
CLINIC = """\
Patient No,Gender,Age at visit,Height,Weight,Waist,Trig,Glucose,HDL,GammaGT serum,Steatosis
A17,1,50,200,108,92,132.855,90,50,30,1
A18,2,60,160,80,104,195,110,40,55,3
A19,2,45,165,62,80,80,85,60,18,2
"""


def block_of(message):
    return message[message.index("[columns]\n") :]


@pytest.mark.parametrize(
    ("name", "variable", "unit"),
    [
        ("Body Mass Index", "bmi", None),
        ("Body mass index (BMI), kg/m2", "bmi", "kg/m²"),
        ("Gamma-glutamyl transferase (GGT) [IU/L]", "ggt", "U/L"),
        ("γ-GT", "ggt", None),
        ("Fasting plasma glucose (mg/dL)", "glucose", "mg/dL"),
        ("Fasting time (hours)", "fasting", "hours"),
        ("Serum triglyceride level, mmol/L", "triglycerides", "mmol/L"),
        ("White blood cell count", "wbc", None),
        ("SGPT", "alt", None),
        ("Alanine aminotransferase", "alt", None),
    ],
)
def test_long_names(name, variable, unit):
    found = tidy_name(squash(name))
    assert (found.variable, found.unit and found.unit.label) == (variable, unit)


@pytest.mark.parametrize(
    "name", ["age_at_diagnosis", "sample_weight", "hip_fracture", "alt_allele", "sbp_2009", "ac"]
)
def test_names_of_other_things_are_left_alone(name):
    assert tidy_name(squash(name)) is None


@given(st.data(), st.sampled_from([str.upper, str.title, str.lower]))
def test_every_spelling_with_every_unit_is_read_back(data, case):
    variable = data.draw(st.sampled_from(list(VARIABLES.values())))
    name = data.draw(st.sampled_from(spellings(variable)))
    unit = data.draw(st.sampled_from(variable.units))
    found = tidy_name(squash(f"{case(name)} ({unit.label})"))
    assert (found.variable, found.unit) == (variable.name, unit if unit.label else None)


def test_a_bmi_column_is_not_passed_over_for_height_and_weight(bench):
    table = people(2, bmi=None, height_cm=[170, None], weight_kg=[60, None])
    named = table.append_column("Body Mass Index", [[27, 27]])
    assert bench.scores(bench.write("a.parquet", named))["fli"] == [FLI] * 2
    bench.scores(bench.write("a.parquet", table))
    assert "worked out from height and weight" in bench.err


@pytest.mark.parametrize("name", ["BMI_baseline", "bmi (calculated)", "BMI1", "bmi_v2"])
def test_a_lookalike_is_named_and_the_block_mends_it(bench, name):
    bench.write("a.parquet", people(bmi=None, height_cm=170, weight_kg=60, **{name: 27}))
    message = bench.refusal("a.parquet")
    assert f"{name!r} may hold bmi" in message
    bench.write("c.toml", f'inputs = ["a.parquet"]\n{block_of(message)}')
    assert bench.scores("c.toml")["fli"][0] == FLI


def test_a_lookalike_beside_the_real_column_or_put_to_use_is_no_fault(bench):
    assert bench.scores(bench.write("a.parquet", people(bmi_2=31)))["fli"][0] == FLI
    bench.write("a.parquet", people(sex="male", hdl_baseline=1.2))
    assert "vai" not in bench.scores("a.parquet", "--set", "columns.earlier=hdl_baseline")


def test_a_unit_that_liverfat_lacks_is_not_filled_in(bench):
    bench.write("a.parquet", people(triglycerides_mmol_l=None, triglycerides_g_l=1.33))
    block = block_of(bench.refusal("a.parquet"))
    assert tomllib.loads(block)["columns"]["triglycerides"]["unit"] == "?"
    pasted = bench.write("c.toml", f'inputs = ["a.parquet"]\n{block}')
    assert "does not state its unit" in bench.refusal(pasted)


def test_a_variable_renamed_between_files(bench):
    bench.write("in/1.parquet", people(2, ggt=None, Gamma=30))
    bench.write("in/2.parquet", people(2, start=3))
    assert "2.parquet lacks the column" in bench.refusal("in", "--set", "columns.ggt=Gamma")
    assert bench.scores("in", "--set", "columns.ggt.column=[['Gamma','ggt']]")["fli"] == [FLI] * 4


@pytest.mark.parametrize("shared", [["sex", "age", "ethnicity"], ["bmi", "ast", "alt", "age"]])
def test_tables_that_share_most_of_their_columns_are_joined(bench, shared):
    table = people(3, sex="male", age=50, ethnicity="white", ast=20, alt=20).to_pandas()
    body = dict.fromkeys(["participant_id", *shared, "bmi", "waist_cm"])
    bench.write("body.csv", table[list(body)].to_csv(index=False))
    labs = ["participant_id", *shared, "triglycerides_mmol_l", "ggt"]
    bench.write("labs.csv", table[labs].to_csv(index=False))
    assert bench.scores("body.csv", "labs.csv")["fli"] == [FLI] * 3


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_a_clinics_table_takes_two_runs(bench, name):
    bench.write("a.csv", CLINIC)
    pd.read_csv("a.csv").to_parquet("a.parquet")
    message = bench.refusal(name)
    for column in ("Gender", "Height", "Weight", "Waist", "Trig", "Glucose", "HDL", "Steatosis"):
        assert f"Column {column!r}" in message
    assert "A17" not in message and "132" not in message.replace(str(bench.folder), "")
    block = block_of(message).replace('female = ["?"], male = ["?"]', "female = 2, male = 1")
    scores = bench.scores(bench.write("c.toml", f'inputs = ["{name}"]\n{block}'))
    assert scores["participant_id"] == ["A17", "A18", "A19"]
    assert (scores["fli"][0], scores["lap"][0]) == (FLI, approx(40.5))


def test_problems_found_while_reading_are_listed_together(bench):
    table = people(sex=1, waist_cm=36.0, diabetes=2, ast=20, alt=20)
    message = bench.refusal(bench.write("a.parquet", table))
    assert "3 problems" in message
    assert tomllib.loads(block_of(message))["columns"]["waist"]["unit"] == "in"


def test_near_names_are_offered_when_nothing_can_be_scored(bench):
    bench.write("a.csv", "participant_id,bmi,waist_cm,Triglycerids,lab_ggt_serum\n1,27,92,133,30\n")
    columns = tomllib.loads(block_of(bench.refusal("a.csv")))["columns"]
    assert columns == {
        "ggt": {"column": "lab_ggt_serum", "unit": "U/L"},
        "triglycerides": {"column": "Triglycerids", "unit": "mg/dL"},
    }


def test_inspect_shows_what_it_can(bench):
    assert bench.run("inspect", bench.write("a.csv", CLINIC.replace("at visit", "")), "--json") == 2
    found = json.loads(bench.out)
    assert [each["variable"] for each in found["variables"]] == ["age"]
    assert (found["participants"], len(found["problems"])) == (3, 9)
    assert 'participant_id = "Patient No"' in bench.err


def test_a_table_with_no_ids_is_scored_by_row_number(bench):
    bench.write("a.csv", "triglycerides_mmol_l,bmi,ggt,waist_cm\n1.5,27,30,92\n1.5,27,,92\n")
    scores = bench.scores("a.csv")
    assert (scores["participant_id"], scores["fli"]) == ([1, 2], [FLI, None])
    assert "rows are numbered" in bench.err
    bench.write("w.csv", "1\n")
    assert "need one" in bench.refusal("a.csv", "--set", "withdrawals=['w.csv']")
    assert "no ID column" in bench.refusal("a.csv", bench.write("b.parquet", people()))


@pytest.mark.parametrize("name", ["ID", "SEQN", "record_id", "Subject"])
def test_an_id_column_of_another_name_is_not_dropped(bench, name):
    bench.write("a.csv", f"{HEADER.replace('participant_id', name)}\n70,1.5,27,30,92\n")
    message = bench.refusal("a.csv")
    assert f'participant_id = "{name}"' in message and "or participant_id" not in message
    assert bench.scores("a.csv", "--set", "columns.participant_id=false")["participant_id"] == [1]


def test_an_absent_visit_is_called_one(bench):
    bench.write("a.csv", "eid,p30870_i0,p21001_i0,p30730_i0,p48_i0\n1,1.5,27,30,92\n")
    message = bench.refusal("a.csv", "--set", "visits.blood=1")
    assert "Visit 1 is absent for ggt, triglycerides: the export has only visit 0" in message


def test_a_formula_can_use_coded_columns_and_plain_ones():
    table = people(3, waist_cm=None, Q1=[1, 2, 1], Q2=[1, None, 2], W1=91, W2=93).to_pandas()
    columns = {
        "told": {"column": "Q1", "codes": {"yes": 1, "no": 2}},
        "treated": {"column": "Q2", "codes": {"yes": 1, "no": 2}},
        "bp_medication": {"formula": "first(treated, where(told == 0, 0))"},
        "waist": {"formula": "(W1 + W2) / 2"},
    }
    untreated = liverfat.score(table, columns=columns, where={"bp_medication": False})
    assert (untreated["participant_id"].tolist(), untreated["fli"].tolist()) == ([2, 3], [FLI] * 2)
    with pytest.raises(liverfat.InputError, match="uses W3, which is no column"):
        liverfat.score(table, columns=columns | {"waist": {"formula": "first(W3, W1)"}})
    with pytest.raises(liverfat.InputError, match="holds text"):
        liverfat.score(table.assign(W1="wide"), columns=columns | {"W1": "W1"})
