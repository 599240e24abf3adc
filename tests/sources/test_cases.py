"""Faults seen in this field's code and bug reports, each with its right result."""

import pyarrow as pa
import pytest
from cohorts import HEADER, REFERENCE_FLI, people
from pytest import approx

FLI = approx(REFERENCE_FLI, abs=5e-4)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"triglycerides_mmol_l": None, "Triglycerides (mg/dL)": 132.855},
        {"waist_cm": None, "WAIST_IN": 92 / 2.54},
        {"waist_cm": None, "waist [m]": 0.92},
        {"ggt": None, "GGT (µkat/L)": 0.5},
        {"bmi": None, "height_m": 2.0, "weight_lb": 108 / 0.45359237},
        {"bmi": [27.0, None] * 6, "height_cm": 200, "weight_kg": 108},
    ],
)
def test_the_reference_person_in_any_unit(bench, changes):
    scores = bench.scores(bench.write("a.parquet", people(**changes)))
    assert scores["fli"] == [FLI] * 12
    assert set(scores["fli_band"]) == {"elevated"}
    assert set(scores["qc"]) == {None}


def test_a_unit_is_never_guessed(bench):
    bench.write("a.parquet", people(triglycerides_mmol_l=None, triglycerides=1.5))
    message = bench.refusal("a.parquet")
    assert "triglycerides_mmol_l" in message and 'unit = "mmol/L"' in message
    stated = bench.scores("a.parquet", "--set", "columns.triglycerides.unit=mmol/L")
    assert stated["fli"][0] == FLI


def test_a_column_with_no_unit_matters_only_if_it_is_needed(bench):
    bench.write("a.parquet", people(glucose=5.0))
    assert "'glucose'" in bench.refusal("a.parquet")
    assert bench.scores("a.parquet", "--scores", "fli")["fli"][0] == FLI
    assert "tyg" not in bench.scores("a.parquet", "--set", "columns.glucose=false")


@pytest.mark.parametrize("name", ["a.parquet", "a.csv"])
@pytest.mark.parametrize(
    ("changes", "column", "likely"),
    [
        (
            {"triglycerides_mmol_l": None, "triglycerides_mg_dl": 1.5},
            "triglycerides_mg_dl",
            "mmol/L",
        ),
        ({"triglycerides_mmol_l": 130.0}, "triglycerides_mmol_l", "mg/dL"),
        ({"triglycerides_mmol_l": 70.0}, "triglycerides_mmol_l", "mg/dL"),
        ({"waist_cm": 36.0}, "waist_cm", "in"),
        ({"waist_cm": 42.0}, "waist_cm", "in"),
        ({"pdff_percent": 0.04, "sex": "male", "alcohol_g_week": 9}, "pdff_percent", "fraction"),
    ],
)
def test_a_column_that_cannot_be_in_its_unit_is_refused(bench, name, changes, column, likely):
    table = people(**changes)
    bench.write(name, table if "parquet" in name else table.to_pandas().to_csv(index=False))
    message = bench.refusal(name)
    assert repr(column) in message and f"look like {likely}." in message


def test_a_few_extreme_people_are_not_a_wrong_unit(bench):
    assert None not in bench.scores(bench.write("a.parquet", people(3, ggt=[2, 3, 30])))["fli"]


def test_one_file_in_another_unit_is_refused(bench):
    bench.write("in/a.parquet", people(500))
    bench.write("in/b.parquet", people(20, start=501, triglycerides_mmol_l=90.0))
    assert "b.parquet" in bench.refusal("in")


def test_a_cohort_that_really_is_unusual_can_say_so(bench):
    bench.write("a.parquet", people(triglycerides_mmol_l=30.0))
    assert (
        bench.scores("a.parquet", "--set", "columns.triglycerides.check_unit=false")["fli"][0] > 90
    )


def test_numbers_that_look_like_missing_codes_are_measurements(bench):
    bench.write("a.csv", "participant_id,triglycerides_mg_dl,bmi,ggt,waist_cm\n1,77,27,9,99\n")
    assert bench.scores("a.csv")["fli"] == [approx(26.352, abs=5e-4)]


def test_one_bad_value_unscores_one_person(bench):
    table = people(
        triglycerides_mmol_l=[None, 0, -38, float("nan"), float("inf")] + [1.5] * 7,
        bmi=[27] * 5 + [77_964] + [27] * 6,
        ggt=[None] + [30] * 11,
        ast=40,
        platelets=200,
    )
    scores = bench.scores(bench.write("a.parquet", table))
    assert scores["fli"] == [None] * 6 + [FLI] * 6
    assert scores["fli_band"][:6] == [None] * 6
    assert scores["apri"] == [0.5] * 12
    assert scores["qc"][:7] == [
        "ggt missing; triglycerides missing",
        "triglycerides implausible",
        "triglycerides implausible",
        "triglycerides missing",
        "triglycerides implausible",
        "bmi implausible",
        None,
    ]


def test_an_implausible_bmi_is_not_replaced(bench):
    table = people(bmi=[77_964] + [27] * 11, height_cm=200, weight_kg=108)
    assert bench.scores(bench.write("a.parquet", table))["qc"][0] == "bmi implausible"


def test_real_extremes_are_kept(bench):
    usual = [1] * 6
    table = people(
        8,
        triglycerides_mmol_l=None,
        triglycerides_mg_dl=[6, 2923] + [100 * each for each in usual],
        ggt=[2, 2394] + [30] * 6,
        bmi=[13.8, 92.3] + [27] * 6,
        waist_cm=[48, 187.5] + [92] * 6,
        alt=[2, 856] + [30] * 6,
        ast=30,
        age=50,
        platelets=[8, 818] + [200] * 6,
    )
    assert set(bench.scores(bench.write("a.parquet", table))["qc"]) == {None}


def test_a_run_that_scores_nobody_fails(bench):
    assert "Nobody" in bench.refusal(
        bench.write("a.parquet", people(ggt=pa.nulls(12, pa.float64())))
    )


def test_empty_and_all_null_files_change_nothing(bench):
    tables = [
        people(3, ggt=pa.nulls(3), sex=pa.nulls(3)),
        people(3, sex="male").slice(0, 0),
        people(3, start=4, sex="female"),
    ]
    for number, table in enumerate(tables):
        bench.write(f"in/{number}.parquet", table)
    bench.write("whole.parquet", pa.concat_tables(tables, promote_options="default"))
    assert bench.table("in").equals(bench.table("whole.parquet"))
    assert bench.scores("in")["lap"] == [None] * 3 + [51.0] * 3


@pytest.mark.parametrize("codes", [[0, 1], [1, 2], ["0", "1"], [True, False]])
def test_bare_numbers_do_not_say_a_sex(bench, codes):
    bench.write("a.parquet", people(2, sex=codes))
    assert "codes = { female" in bench.refusal("a.parquet")


def test_stated_codes_and_plain_words_say_a_sex(bench):
    bench.write("a.parquet", people(4, gender=["1", "2", " FEMALE", "m"]))
    stated = "columns.sex={column='gender', codes={male=1, female=2}}"
    assert bench.scores("a.parquet", "--set", stated)["lap"] == [40.5, 51, 51, 40.5]


def test_an_unknown_label_is_refused_and_not_shown(bench):
    bench.write("a.parquet", people(2, sex="male", alt=30, ast=30, diabetes=["no", "zebra"]))
    message = bench.refusal("a.parquet")
    assert "diabetes" in message and "zebra" not in message


def test_cut_files_are_refused(bench):
    bench.write("cut.csv", f"{HEADER}\n1,1.5,27,30,92\n987654321,1.5,2")
    message = bench.refusal("cut.csv")
    assert "cut.csv" in message and "987654321" not in message
    whole = (bench.folder / bench.write("cut.parquet", people())).read_bytes()
    for damaged in (whole[:-50], b"", whole[:4] + bytes(60) + whole[64:]):
        assert "cut.parquet is damaged" in bench.refusal(bench.write("cut.parquet", damaged))


@pytest.mark.parametrize("kind", [int, str])
@pytest.mark.parametrize("joined", [False, True])
def test_repeated_ids_are_counted_but_not_shown(bench, kind, joined):
    for name, ids in {"a": [987001, 987002], "b": [987002, 987003], "c": [987004, 987005]}.items():
        bench.write(f"in/{name}.parquet", people(2, participant_id=list(map(kind, ids))))
    if joined:
        bench.write("in/ages.csv", "participant_id,age\n987001,50\n")
    message = bench.refusal("in")
    assert "1 participant ID is repeated" in message
    assert "a.parquet" in message and "b.parquet" in message
    assert "c.parquet" not in message and "987002" not in message


@pytest.mark.parametrize(
    "ids",
    [["007", "7"], [2**53 + 1, 2**53], [-5, 5], ["+7", "7"], [str(2**64), "1"], ["é 1", "1e3"]],
)
def test_ids_are_kept_exactly(bench, ids):
    bench.write("a.csv", HEADER + "".join(f"\n{each},1.5,27,30,92" for each in ids))
    bench.write("a.parquet", people(2, participant_id=ids))
    assert bench.scores("a.csv")["participant_id"] == ids
    assert bench.scores("a.parquet")["participant_id"] == ids


def test_ids_that_a_float_has_already_rounded_are_refused(bench):
    assert "IDs" in bench.refusal(bench.write("a.parquet", people(1, participant_id=[2.0**53])))
    assert bench.scores(bench.write("a.parquet", people(1, participant_id=[7.0])))[
        "participant_id"
    ] == [7]


def test_values_with_no_id_are_refused(bench):
    assert "no participant ID" in bench.refusal(
        bench.write("a.csv", f"{HEADER}\n1,1.5,27,30,92\n,1.5,27,30,92")
    )


@pytest.mark.parametrize(
    "listed", ["1\n3\n", "eid\r\n1\r\n3", "\ufeff001,\n\n3.0,\n", '"1"\n"3"\n']
)
def test_a_withdrawal_list_needs_no_header(bench, listed):
    bench.write("a.parquet", people(4))
    bench.write("w1_2024.csv", listed)
    bench.write("c.toml", 'inputs = ["."]\nwithdrawals = ["w1_*.csv"]')
    assert bench.scores("c.toml")["participant_id"] == [2, 4]


def test_a_withdrawal_list_with_a_header_may_have_more_columns(bench):
    bench.write("w.csv", "date;eid\n2024-01-31;1\n2;3\n")
    scores = bench.scores(bench.write("a.parquet", people(4)), "--set", "withdrawals=['w.csv']")
    assert scores["participant_id"] == [2, 4]


@pytest.mark.parametrize("listed", ["1.23457E+11", '"1,234"', "1.000", "1,2\n3,4"])
def test_a_withdrawal_list_that_could_miss_someone_is_refused(bench, listed):
    bench.write("w.csv", listed)
    assert "IDs" in bench.refusal(
        bench.write("a.parquet", people()), "--set", "withdrawals=['w.csv']"
    )


def test_a_rerun_leaves_no_stale_files(bench):
    for number in range(3):
        bench.write(f"in/{number}.parquet", people(2, start=2 * number))
    assert bench.run("score", "in", "-o", "out") == 0
    assert bench.run("score", "in/0.parquet", "-o", "out") == 0
    assert [path.name for path in (bench.folder / "out").iterdir()] == ["scores-00000.parquet"]
