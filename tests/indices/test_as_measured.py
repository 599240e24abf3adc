"""What the real command makes of a value's unit, a scan's method and a pregnancy."""

import pytest
from cohorts import REFERENCE_FLI, people
from pytest import approx

# A slim man with steatosis who meets no criterion.
WELL = {
    "sex": "male", "age": 50, "bmi": 22.0, "waist_cm": 80.0, "sbp": 110, "dbp": 70,
    "ethnicity": "white", "diabetes": "no", "bp_medication": "no", "lipid_medication": "no",
    "alcohol_g_week": 0, "steatosis": "yes", "ast": 20, "alt": 20, "platelets": 250,
    "albumin_g_l": 45,
}  # fmt: skip
BLOOD = {
    "triglycerides_mmol_l": 1.0,
    "hdl_mmol_l": 1.8,
    "glucose_mmol_l": 5.0,
    "hba1c_mmol_mol": 33.0,
}


def pair(bench, column, values, **changes):
    """The scores of two people who differ in one blood test."""
    others = {name: None if name[:3] == column[:3] else each for name, each in BLOOD.items()}
    table = people(2, **WELL | others | {column: values} | changes)
    return bench.scores(bench.write("pair.parquet", table))


@pytest.mark.parametrize(
    ("column", "values", "sex"),
    [
        ("glucose_mg_dl", [99.9, 100], "male"),
        ("glucose_mmol_l", [5.59, 5.6], "male"),
        ("hba1c_percent", [5.69, 5.7], "male"),
        ("hba1c_mmol_mol", [38.9, 39], "male"),
        ("triglycerides_mg_dl", [149.9, 150], "male"),
        ("triglycerides_mmol_l", [1.699, 1.7], "male"),
        ("hdl_mg_dl", [40.1, 40], "male"),
        ("hdl_mmol_l", [1.01, 1.0], "male"),
        ("hdl_mg_dl", [50.1, 50], "female"),
        ("hdl_mmol_l", [1.31, 1.3], "female"),
    ],
)
def test_a_cardiometabolic_criterion_is_as_published_for_its_unit(bench, column, values, sex):
    assert pair(bench, column, values, sex=sex)["sld_class"] == ["cryptogenic", "MASLD"]


@pytest.mark.parametrize(
    ("column", "values", "changes"),
    [
        ("glucose_mg_dl", [99.9, 100], {}),
        ("triglycerides_mg_dl", [149.9, 150], {}),
        ("hba1c_percent", [5.69, 5.7], {"fasting_hours": 2}),
        ("hdl_mg_dl", [40, 39.9], {}),
        ("hdl_mmol_l", [1.03, 1.02], {}),
        ("hdl_mg_dl", [50, 49.9], {"sex": "female"}),
        ("hdl_mmol_l", [1.29, 1.28], {"sex": "female"}),
    ],
)
def test_so_is_each_criterion_of_metabolic_syndrome(bench, column, values, changes):
    scores = pair(bench, column, values, waist_cm=100.0, sbp=135, **changes)
    assert scores["metabolic_syndrome"] == [False, True]


@pytest.mark.parametrize(
    ("column", "values"), [("glucose_mg_dl", [109.9, 110]), ("glucose_mmol_l", [6.09, 6.1])]
)
def test_so_is_the_fibrosis_scores_impaired_glucose(bench, column, values):
    under, at = pair(bench, column, values)["nfs"]
    assert at - under == approx(1.13, abs=1e-5)


@pytest.mark.parametrize(
    ("method", "stiffness"),
    [("fibroscan", [8.1, 8.2, 9.6, 9.7, 13.5, 13.6]), ("shear-wave", [4.9, 5, 8.9, 9, 12.9, 13])],
)
def test_stiffness_is_graded_by_its_method(bench, method, stiffness):
    path = bench.write("scans.parquet", people(6, stiffness_kpa=stiffness))
    scores = bench.scores(path, "--set", f"columns.stiffness.method={method}")
    assert scores["fibrosis_grade"] == ["F0/1", "F2", "F2", "F3", "F3", "F4"]


def test_stiffness_by_an_unknown_method_has_no_grade(bench):
    path = bench.write("scans.parquet", people(stiffness_kpa=6.0))
    assert "fibrosis_grade" not in bench.scores(path)
    assert 'stiffness.method = "fibroscan"' in bench.err
    assert 'stiffness.method = "fibroscan"' in bench.refusal(path, "--scores", "fibrosis_grade")


def test_a_pregnant_woman_has_no_score_that_uses_her_size(bench):
    # Her pressure and her lipids would settle both classes without her size.
    woman = WELL | BLOOD | {"sex": "female", "sbp": 150, "bmi": 27.0, "waist_cm": 92.0}
    woman |= {"triglycerides_mmol_l": 1.5, "hdl_mmol_l": 1.0, "insulin_mu_l": 10}
    path = bench.write("women.parquet", people(3, **woman, pregnant=["yes", "no", None]))
    scores = bench.scores(path)
    given = {name for name, column in scores.items() if column[0] is not None}
    assert given == {"participant_id", "tyg", "fib4", "fib4_band", "apri", "qc"}
    assert scores["fli"][1:] == approx([REFERENCE_FLI] * 2, abs=1e-3)
    assert scores["qc"] == ["pregnant", None, None]
    assert bench.scores(path, "--scores", "hsi")["hsi"][0] is None
    assert bench.scores(path, "--scores", "fib4")["qc"] == [None] * 3


def test_a_score_whose_column_the_cohort_lacks_is_left_out(bench):
    treated = WELL | BLOOD | {"bp_medication": "yes", "diabetes": "yes", "insulin_mu_l": 10}
    absent = dict.fromkeys(["sbp", "dbp", "glucose_mmol_l"])
    scores = bench.scores(bench.write("treated.parquet", people(**treated | absent)))
    assert scores.keys().isdisjoint({"fsi", "nfs", "nafld_lfs", "metabolic_syndrome"})
    assert "fsi (lacks sbp, dbp)" in bench.err and "nfs (lacks glucose)" in bench.err
    assert set(scores["sld_class"]) == {"MASLD"}
