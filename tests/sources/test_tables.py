"""Tables of several files, joins and sub-cohorts."""

import tempfile
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from cohorts import people
from hypothesis import given
from hypothesis import strategies as st

from liverfat.core.settings import Settings
from liverfat.execution.tasks import in_turn
from liverfat.sources.cohort import open_cohort
from liverfat.sources.identity.ids import buckets_of
from liverfat.sources.layout import survey


def test_a_later_file_may_add_or_lack_a_column(bench):
    bench.write("in/1.parquet", people(1))
    bench.write("in/2.csv", people(1, start=2, sex="male").to_pandas().to_csv(index=False))
    bench.write("in/3.parquet", people(1, start=3, ggt=None, sex="male"))
    scores = bench.scores("in")
    assert scores["participant_id"] == [1, 2, 3]
    assert scores["qc"] == ["sex missing", None, "ggt missing"]


def test_a_join_drops_nobody_and_reports_its_matches(bench):
    bench.write("body.parquet", people(3).select([0, 2, 4]))
    bench.write("blood.csv", "participant_id,triglycerides_mmol_l,ggt\n4,1.5,30\n2,1.5,30\n")
    scores = bench.scores("body.parquet", "blood.csv")
    assert scores["participant_id"] == [1, 2, 3, 4]
    assert [fli is not None for fli in scores["fli"]] == [False, True, False, False]
    assert scores["qc"][3] == "bmi missing; waist missing"
    assert "1 of 3" in bench.err and "1 of 2" in bench.err


def test_a_table_that_matches_nobody_is_refused(bench):
    bench.write("body.parquet", people(3).select([0, 2, 4]))
    bench.write("blood.csv", "participant_id,triglycerides_mmol_l,ggt\n001,1.5,30\n")
    assert "None of the IDs in" in bench.refusal("body.parquet", "blood.csv")


def test_tables_may_repeat_a_column_if_they_agree(bench):
    bench.write("body.parquet", people(2, sex=["male", None]).select([0, 2, 4, 5]))
    bench.write("blood.parquet", people(2, sex=["male", "female"]).select([0, 1, 3, 5]))
    assert bench.scores("body.parquet", "blood.parquet")["lap"] == [40.5, 51]
    bench.write("blood.parquet", people(2, sex="female").select([0, 1, 3, 5]))
    assert "disagree" in bench.refusal("body.parquet", "blood.parquet")


members = st.lists(st.integers(-3, 40), unique=True, max_size=25)


@given(members, members, st.sampled_from([2, 9, 1000]), st.sampled_from(["", "p"]))
def test_a_join_equals_pandas_outer_merge(left, right, rows, prefix):
    left, right = [99, *left], [*right, 99]
    a = pd.DataFrame({"participant_id": left, "age": [float(each % 50) for each in left]})
    b = pd.DataFrame({"participant_id": right, "site": [f"s{each}" for each in right]})
    a["age"] += 20
    if prefix:
        a, b = (
            each.assign(participant_id=prefix + each.participant_id.astype(str)) for each in (a, b)
        )
    with tempfile.TemporaryDirectory() as folder:
        a.to_parquet(Path(folder, "a.parquet"))
        b.to_csv(Path(folder, "b.csv"), index=False)
        settings = Settings(inputs=[folder], partition_rows=rows, columns={"site": "site"})
        with open_cohort(survey(settings), in_turn) as cohort:
            joined = cohort.gather(["age", "site"])
    found = {
        "participant_id": joined.ids,
        "age": joined.values["age"],
        "site": joined.texts["site"],
    }
    expected = a.merge(b, how="outer", sort=True)
    pd.testing.assert_frame_equal(pa.table(found).to_pandas(), expected)


@given(st.lists(st.integers(-(2**63), 2**63 - 1), min_size=1))
def test_an_id_has_one_bucket_as_a_number_and_as_text(ids):
    as_text = buckets_of(pa.array(map(str, ids)), 16).tolist()
    assert [buckets_of(pa.array([each]), 16)[0] for each in ids] == as_text
    assert max(as_text) < 16


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("age = [20, 50]", [2, 3]),
        ("age = [50, inf]", [3, 4]),
        ('sex = "Male"', [1, 3, 5]),
        ('sex = "male"\nage = [20, 50]', [3]),
        ("diabetes = false", [1, 2]),
        ('site = ["Leeds", "york"]', [1, 2, 5]),
        ("triglycerides_mg_dl = [132.855, 140]", [1, 2, 3, 4, 5]),
    ],
)
def test_where_keeps_a_sub_cohort(bench, where, expected):
    table = people(
        5,
        age=[19, 20, 50, 51, None],
        sex=["M", "F", "M", "F", "M"],
        diabetes=[0, 0, 1, None, 1],
        Centre=["Leeds", "York", "Hull", None, "York"],
    )
    bench.write("data/a.parquet", table.rename_columns({"participant_id": "Patient Number"}))
    columns = '[columns]\nparticipant_id = "Patient Number"\nsite = "Centre"'
    bench.write("study/c.toml", f'inputs = ["../data"]\n{columns}\n[where]\n{where}')
    assert bench.scores("study/c.toml")["participant_id"] == expected


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("imputs = 1", "unknown setting `imputs`"),
        ("[train.fli_plus]\ndepth = 1", "unknown setting `depth`"),
        ("profile = 'finngen'", "no profile finngen"),
        ("partition_rows = 0", "partition_rows"),
        ("[columns]\nggt = 'Gamma'", "no input has 'Gamma'"),
        ("[columns]\nggt = { colum = 'ggt' }", "unknown setting `colum`"),
        ("[columns]\nggt = { unit = 'mg/dL' }", "not a unit of ggt"),
        ("[columns]\nfli = 'bmi'", "computes that itself"),
        ("[columns]\nggt.formula = 'ggt + 1'", "circular"),
        ("[columns]\nggt.formula = '__import__(1)'", "not valid"),
        ("[where]\nage = [20, 50]", "does not have"),
        ("[where]\nbmi = [50, 20]", "range"),
        ("[where]\nbmi = [50, 60]", "Nobody is left"),
        ("withdrawals = ['w*.csv']", "w*.csv"),
        ("models = ['lost.json']", "no model"),
        ("scores = ['hsi']", "hsi needs"),
        ("scores = ['fli_plus']", "need a model"),
        ("= 1", "not valid"),
    ],
)
def test_a_wrong_setting_is_named(bench, setting, cause):
    bench.write("a.parquet", people())
    assert cause in bench.refusal(bench.write("c.toml", f'inputs = ["a.parquet"]\n{setting}'))
