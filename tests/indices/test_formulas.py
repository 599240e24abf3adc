import numpy as np
import pytest
from indices.one_person import BLACK, FEMALE, HISPANIC, MALE, WHITE, measures, plain, value
from pytest import approx

from liverfat.indices.logic import REFERENCE_BANDS
from liverfat.indices.registry import INDICES, inputs_of, lacking

TG_150, GLUCOSE_100 = 150 / 88.57, 100 / 18.016

# Values printed by other programs: sophiewell.com, HealthMarkers, clincalc, transplantr and
# MedCalc-Bench. Each is matched to its last digit.
# fmt: off
PUBLISHED = [
    ("fli", "80.84", {"triglycerides": TG_150, "bmi": 30, "ggt": 60, "waist": 100}),
    ("fli", "27.9", {"triglycerides": TG_150, "bmi": 24, "ggt": 30, "waist": 80}),
    ("hsi", "50.0", {"alt": 60, "ast": 30, "bmi": 30, "sex": FEMALE, "diabetes": 1}),
    ("lap", "70.0", {"waist": 100, "triglycerides": 2, "sex": MALE}),
    ("lap", "84.0", {"waist": 100, "triglycerides": 2, "sex": FEMALE}),
    ("vai", "2.65", {"sex": MALE, "waist": 100, "bmi": 30, "triglycerides": 2, "hdl": 1}),
    ("tyg", "8.92", {"triglycerides": TG_150, "glucose": GLUCOSE_100}),
    ("fib4", "2.02888", {"age": 35, "ast": 107, "alt": 104, "platelets": 181}),
    ("apri", "5.33", {"ast": 160, "platelets": 75}),
    ("nfs", "0.74", {"age": 60, "bmi": 30, "diabetes": 1, "ast": 60, "alt": 40, "platelets": 200,
                     "albumin": 40, "glucose": 7}),
]
WOMAN = {
    "sex": FEMALE, "age": 50, "bmi": 30, "waist": 90, "triglycerides": 2, "hdl": 1.25, "ggt": 30,
    "glucose": 6.5, "alt": 40, "ast": 20, "diabetes": 1, "insulin": 10, "sbp": 140, "dbp": 70,
    "bp_medication": 0, "lipid_medication": 0, "platelets": 250, "albumin": 45, "ethnicity": WHITE,
}
MAN = WOMAN | {"sex": MALE, "diabetes": 0, "sbp": 120, "alt": 25, "glucose": 5}
BY_HAND = [
    # -14.7812 + 0.465 + 2.092076 + 2.241 + 4.828051 + 3.709476 = -1.445597
    ("us_fli", MAN, 19.0680),
    ("us_fli", MAN | {"ethnicity": HISPANIC, "mexican_american": 0}, 19.0680),
    ("us_fli", MAN | {"ethnicity": BLACK}, 9.5100),  # -1.445597 - 0.8073
    ("us_fli", MAN | {"ethnicity": HISPANIC, "mexican_american": 1}, 24.9778),  # ... + 0.3458
    ("hsi", MAN, 10 + 30),
    ("zju", WOMAN, 30 + 6.5 + 2 + 6 + 2),
    ("zju", MAN, 30 + 5 + 2 + 3.75),
    # -7.981 + 0.55 - 0.146 + 5.19 + 1.23998 + 0.593 + 0.789 + 1.1 = 1.33498
    ("fsi", WOMAN, 79.1663),
    # -7.981 + 0.55 + 5.19 + 1.23998 = -1.00102
    ("fsi", MAN, 26.8741),
    ("nafld_lfs", WOMAN, -2.89 + 1.18 + 0.9 + 1.5 + 0.8 - 0.47),
    ("nafld_lfs", MAN, -2.89 + 1.5 + 0.8 - 0.752),
    ("vai", WOMAN, 90 / 93.28 * 2 / 0.81 * 1.52 / 1.25),
    ("nfs", MAN, -1.675 + 1.85 + 2.82 + 0.792 - 3.25 - 2.97),
    ("nfs", MAN | {"glucose": 110 / 18.016}, -1.675 + 1.85 + 2.82 + 1.13 + 0.792 - 3.25 - 2.97),
    ("lap", MAN | {"waist": 60}, 0),
]
# fmt: on
NUMBERS = [name for name, index in INDICES.items() if index.measures != "class"]


@pytest.mark.parametrize(("name", "printed", "person"), PUBLISHED)
def test_an_index_matches_other_programs(name, printed, person):
    assert f"{value(name, **person):.{len(printed.partition('.')[2])}f}" == printed


@pytest.mark.parametrize(("name", "person", "expected"), BY_HAND)
def test_an_index_matches_a_hand_calculation(name, person, expected):
    assert value(name, **person) == approx(expected, rel=1e-5)


def test_every_index_is_checked():
    assert {row[0] for row in PUBLISHED + BY_HAND} == set(NUMBERS)


def test_fli_converts_triglycerides_with_their_own_factor():
    assert value("fli", triglycerides=1.5, bmi=27, ggt=30, waist=92) == approx(49.638, abs=5e-4)


def test_the_framingham_ratio_counts_from_exactly_its_cut_off():
    at, under = (value("fsi", **MAN | {"alt": alt, "ast": 100}) for alt in (133, 132.9))
    assert np.log(at / (100 - at)) - np.log(under / (100 - under)) == approx(1.1)


def test_us_fli_does_not_guess_a_hispanic_persons_origin(bench):
    header = "participant_id,ethnicity,age,ggt,waist_cm,insulin_pmol_l,glucose_mg_dl"
    rows = [f"{at},{who},50,30,90,60,90.08" for at, who in enumerate(["white", "hispanic", ""])]
    scores = bench.scores(bench.write("a.csv", "\n".join([header, *rows])))
    assert scores["us_fli"] == [approx(19.0680, rel=1e-5), None, None]
    assert scores["qc"] == [None, "mexican_american missing", "ethnicity missing"]


def test_apri_follows_the_upper_limit():
    assert measures({"ast": 70, "platelets": 100}, ast_upper_limit=35.0)["apri"] == approx([2])


@pytest.mark.parametrize(
    ("name", "age", "scores", "bands"),
    [
        ("fli", 50, [29.999, 30, 59.999, 60], ["normal", "elevated", "elevated", "severe"]),
        ("hsi", 50, [29.99, 30, 36, 36.01], ["low", "indeterminate", "indeterminate", "high"]),
        ("zju", 50, [31.99, 32, 38, 38.01], ["low", "indeterminate", "indeterminate", "high"]),
        ("us_fli", 50, [29.99, 30], ["low", "high"]),
        ("fsi", 50, [22.99, 23, None], ["low", "high", None]),
        ("nafld_lfs", 50, [-0.64, -0.639], ["low", "high"]),
        ("fib4", 64, [1.29, 1.3, 2.67, 2.68], ["low", "indeterminate", "indeterminate", "high"]),
        ("fib4", 65, [1.99, 2, 2.68, None], ["low", "indeterminate", "high", None]),
        ("nfs", 64, [-1.46, -1.455, 0.676, 0.68], ["low", *["indeterminate"] * 2, "high"]),
        ("nfs", 65, [0.11, 0.12, 0.68], ["low", "indeterminate", "high"]),
    ],
)
def test_bands_change_at_the_published_cut_offs(name, age, scores, bands):
    people = measures(*({name: score, "age": age} for score in scores))
    assert plain(people.band(name)) == bands


def test_one_fib4_is_low_at_70_and_indeterminate_at_50():
    shared = {"alt": 25, "platelets": 280}
    people = measures({"age": 70, "ast": 30} | shared, {"age": 50, "ast": 42} | shared)
    assert people["fib4"] == approx([1.5, 1.5])
    assert plain(people.band("fib4")) == ["low", "indeterminate"]


def test_pdff_must_pass_its_cut_offs_and_cap_need_only_reach_them():
    bands = ["normal", "elevated", "elevated", "severe"]
    assert plain(REFERENCE_BANDS["pdff"](np.array([5, 5.01, 10, 10.01]))) == bands
    assert plain(REFERENCE_BANDS["cap"](np.array([247.0, 248, 279, 280]))) == bands


@pytest.mark.parametrize("name", NUMBERS)
def test_a_missing_input_gives_no_score_unless_it_cannot_matter(name):
    for person in (MAN, WOMAN):
        for variable in inputs_of(name):
            found = value(name, **person | {variable: None})
            assert found in (None, value(name, **person))


@pytest.mark.parametrize(
    ("name", "gaps"),
    [
        ("fsi", ["sbp", "dbp", "bp_medication"]),
        ("nfs", ["glucose", "diabetes"]),
        ("nafld_lfs", ["hdl", "triglycerides", "glucose", "sbp", "lipid_medication", "bmi"]),
    ],
)
def test_a_gap_costs_the_sick_their_number_as_it_does_the_well(name, gaps):
    sick = WOMAN | {"bp_medication": 1, "lipid_medication": 1, "dbp": 95}
    assert value(name, **sick) is not None
    for gap in gaps:
        assert value(name, **sick | {gap: None}) is None
        assert lacking(name, sick.keys() - {gap}) == [gap]


def test_an_absent_diabetes_column_is_not_no_diabetes():
    assert lacking("hsi", MAN.keys() - {"diabetes"}) == ["diabetes"]
    assert value("hsi", **MAN | {"diabetes": None}) is None
    assert value("nfs", **MAN | {"diabetes": None}) is None
