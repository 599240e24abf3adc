"""Expected values are those that reference.R prints, unless a test says otherwise."""

import numpy as np
import pandas as pd
import pytest
from models.ultrasound.studies import frame, study

from liverfat.core.errors import InputError
from liverfat.core.settings import Settings
from liverfat.models.ultrasound.evaluation import judge
from liverfat.models.ultrasound.options import QusOptions
from liverfat.models.ultrasound.training import train, training_fingerprint
from liverfat.reporting.disclosure import Disclosure
from liverfat.sources.cohort import table_cohort

# fmt: off
FITS = {  # Log-likelihood, then coefficients.
    "Linear AC": [-194.3798, -43.1837, 70.14056],
    "Exponential AC": [-192.276, 4.168556, 2.218936, -12.11545],
    "Linear BSC-D": [-211.8032, -79.34194, 0.9462173],
    "Exponential BSC-D": [-206.2993, 0.0001232627, 0.1070339, 8.004856],
    "Linear AC + BSC-D": [-190.39, -69.57839, 57.55933, 0.3638286],
    "Exponential AC + BSC-D": [-186.9995, 1.164028, 1.969362, 0.01351799, -9.438964],
    "Linear AC + BSC-D + BMI": [-190.1008, -73.989, 57.10347, 0.3730496, 0.1271885],
    "Exponential AC + BSC-D + BMI": [-186.6996, 1.016149, 1.927419, 0.01394647, 0.004260703,
                                     -9.454936],
    "Linear AC + BSC-D + SLD": [-190.0672, -72.71918, 57.5485, 0.3669113, 1.284293],
    "Exponential AC + BSC-D + SLD": [-186.4844, 0.8698431, 2.023673, 0.01417723, 0.06435538,
                                     -8.614313],
}
AGREEMENT = {  # r, its interval and p, then ICC and its interval.
    ("All", "USFF"): [0.7075901, 0.5480736, 0.8174419, 7.551473e-10, 0.6703298, 0.4983247,
                      0.7916171],
    ("All", "CMT"): [0.7134947, 0.5563624, 0.8213603, 4.701625e-10, 0.7147089, 0.5597144, 0.821426],
    ("All", "CAC"): [0.7009288, 0.5387599, 0.813009, 1.271192e-09, 0.7023633, 0.5423691, 0.8132185],
    ("S0–S1", "CMT"): [0.3863325, 0.02309724, 0.6594628, 0.03844293, 0.3441817, 0.009434307,
                       0.6186509],
    ("S2–S3", "CMT"): [0.4836226, 0.1348823, 0.7257531, 0.009124788, 0.4601315, 0.1196818,
                       0.7059249],
}
# fmt: on
LINEAR = "Linear AC + BSC-D"
EXACT = Disclosure(enabled=False)


def cohort_of(table, control=EXACT):
    return table_cohort(
        table, Settings(disclosure=control, columns=dict.fromkeys({"set"} & {*table}, "set"))
    )


def run(table, control=EXACT, **options):
    trained = train(cohort_of(table, control), QusOptions(**{"repeats": 1} | options))
    return trained, {each.name.removeprefix("qus_"): each.frame for each in trained.findings.tables}


def cells(table, columns, **where):
    rows = table[(table[list(where)] == pd.Series(where)).all(axis="columns")]
    return rows[columns.split()].to_numpy(float, na_value=np.nan).ravel().tolist()


def like_r(values):
    return pytest.approx(values, rel=1e-5, abs=0)


@pytest.fixture(scope="module")
def tested():
    return run(study(), test_column="set")


@pytest.mark.parametrize("model", FITS)
def test_fits_agree_with_lm_and_nls(tested, model):
    _, tables = tested
    found = cells(tables["models"], "log_likelihood", model=model)
    assert found + cells(tables["coefficients"], "estimate", model=model) == like_r(FITS[model])


@pytest.mark.parametrize(("grades", "model"), AGREEMENT)
def test_agreement_matches_cor_test_and_irr(tested, grades, model):
    columns = "r r_low r_high p_value icc icc_low icc_high"
    found = cells(tested[1]["agreement"], columns, grades=grades, model=model)
    assert found == like_r(AGREEMENT[grades, model])


def test_likelihood_ratios_agree_with_r(tested):
    table, columns = tested[1]["likelihood_ratios"], "chi_square p_value"
    assert len(table) == 15
    assert cells(table, columns, model=LINEAR, simpler="Linear BSC-D") == like_r(
        [42.82653, 5.981541e-11]
    )
    assert cells(table, columns, model="Exponential AC") == like_r([4.207595, 0.04024336])


def test_screening_agrees_with_lm(tested):
    table, columns = tested[1]["screening"], "b b_low b_high f r2 p_value p_bonferroni"
    assert cells(table, columns, analysis="univariable", variable="attenuation") == like_r(
        [70.14056, 57.36703, 82.91409, 120.8154, 0.6756431, 8.312988e-16, 7 * 8.312988e-16]
    )
    assert cells(table, columns, analysis="univariable", variable="sex") == like_r(
        [-0.7133333, -6.411073, 4.984407, 0.06280371, 0.001081651, 0.8030039, 1]
    )
    joint = cells(table, "f adjusted_r2 p_value", variable="all together")
    joint += cells(table, "b p_value", analysis="multivariable", variable="attenuation")
    assert joint == like_r([20.18992, 0.6948214, 8.575949e-13, 55.03742, 5.04103e-09])


def test_the_grid_agrees_with_rs_exhaustive_search(tested):
    trained, tables = tested
    assert trained.model.compound == "cmt"
    assert trained.model.curve.thresholds == {"attenuation": 0.89, "backscatter": 89}
    assert len(tables["grid"]) == 2 * 400
    assert min(cells(tables["grid"], "rmse", model="CMT")) == like_r(5.475068)
    best = cells(tables["grid"], "rmse", model="CAC", attenuation=0.89, backscatter=102)
    assert best == like_r([5.703732])


def test_limits_auroc_and_differences_agree_with_r(tested):
    trained, tables = tested
    limits = cells(
        tables["bland_altman"], "bias lower_limit upper_limit", model="CMT", against="USFF"
    )
    assert limits == like_r([1.14247, -3.719015, 6.003954])
    assert cells(tables["auroc"], "auroc", model="CMT") == like_r([0.787037, 0.8903941, 0.9070122])
    found = cells(tables["comparisons"], "r_difference icc_difference", model="CMT", rival=LINEAR)
    assert found == pytest.approx([0.7134947 - 0.7308748, 0.7147089 - 0.7294461], abs=5e-4)
    assert trained.model.metrics["icc"] == like_r(0.7147089)


def test_the_test_set_does_not_touch_the_model(tested):
    table = study()
    table.loc[table["set"] == "test", "pdff_percent"] += 9
    assert run(table, test_column="set")[0].model.curve == tested[0].model.curve


def test_the_papers_thresholds_can_be_fixed():
    model = run(study(), thresholds="paper", compound="cac")[0].model
    assert model.curve.thresholds == {"attenuation": 0.84, "backscatter": 105}
    assert model.curve.exponential.inputs == ("attenuation",)


@pytest.mark.parametrize(
    ("training", "test", "value"),
    [(0, 1, None), (False, True, None), ("Retrospective", "Prospective ", None), (None, "x", None),
     (1, 2, 2), ("Győr", "Pécs", "pécs")],
)  # fmt: skip
def test_ways_to_mark_the_test_set(tested, training, test, value):
    table = study().assign(set=[training] * 60 + [test] * 57)
    assert run(table, test_column="set", test_value=value)[0].model.curve == tested[0].model.curve


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"set": [1] * 60 + [2] * 57}, "set `test_value`"),
        ({"set": [None] + ["train"] * 59 + ["test"] * 57}, "does not say for everyone"),
        ({"set": "train"}, "fewer than 10 people"),
        ({"set": "test"}, "needs 20 adults"),
        ({"backscatter": 100}, "same backscatter"),
        ({"backscatter": lambda table: 100 * table["attenuation"]}, "follows exactly"),
    ],
)
def test_a_study_that_cannot_be_fitted_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        run(study().assign(**change), test_column="set")


def test_a_category_marks_the_test_set_by_name_and_not_by_its_code():
    with pytest.raises(InputError, match="set `test_value`"):
        run(study(), test_column="sex")
    model = run(study(), test_column="sex", test_value="female")[0].model
    assert model.provenance.participants == (study()["sex"] == "male").sum()


def test_pdff_is_needed():
    with pytest.raises(InputError, match="needs pdff"):
        run(study().drop(columns="pdff_percent"))


def test_ultrasound_and_mri_alone_give_six_models_and_the_compounds():
    trained, tables = run(study()[["participant_id", "attenuation", "backscatter", "pdff_percent"]])
    assert len(tables["models"]) == 8
    assert "cross-validation" in trained.findings.answer[0]


def test_a_missing_bmi_costs_only_the_models_that_use_it():
    table = study()
    table.loc[60:, "bmi"] = np.nan
    _, tables = run(table)
    with_bmi = f"{LINEAR} + BMI"
    assert cells(tables["models"], "participants", model=LINEAR) == [117]
    found = cells(tables["likelihood_ratios"], "participants chi_square", model=with_bmi)
    assert found == pytest.approx([60, 2 * (FITS[with_bmi][0] - FITS[LINEAR][0])], abs=2e-4)


def test_a_failed_exponential_is_reported_and_not_scored_with():
    table = frame(0, shape="unrelated", noise=0.5)
    table.loc[0, ["attenuation", "backscatter", "pdff_percent"]] = (
        table["attenuation"].max() + 0.01,
        125,
        60,
    )
    trained, tables = run(table, compound="cac")
    assert trained.model.curve.exponential.curvature == 0
    assert "Exponential AC could not be fitted" in " ".join(trained.findings.answer)
    assert "Exponential AC" not in {*tables["coefficients"]["model"], *tables["agreement"]["model"]}


def test_the_fingerprint_follows_the_paired_rows(tested):
    options, known = QusOptions(test_column="set"), tested[0].model.provenance.fingerprint
    unpaired = study()[:5].assign(participant_id=range(500, 505), pdff_percent=np.nan)
    assert training_fingerprint(cohort_of(pd.concat([unpaired, study()])), options) == known
    assert training_fingerprint(cohort_of(study()[1:]), options) != known


def test_a_saved_model_is_judged_alike_on_the_test_set_alone(tested):
    findings = judge(cohort_of(study()[60:]), tested[0].model)
    found = cells(findings.tables[0].frame, "icc", grades="All", model="CMT")
    assert found == like_r([0.7147089])


def test_a_saved_model_gets_no_verdict_on_its_own_study(tested):
    findings = judge(cohort_of(study()), tested[0].model)
    assert set(findings.tables[1].frame["verdict"]) == {"not judged"}
    assert "flatters" in findings.answer[-1]


def test_a_small_grade_cannot_be_worked_out(tested):
    trained, tables = run(study(), Disclosure(), test_column="set")
    where = {"set": "Test", "scale": "steatosis"}
    assert cells(tested[1]["grades"], "participants", grade="S0", **where) == [9]
    assert np.isnan(cells(tables["grades"], "participants percent", grade="S0", **where)).all()
    assert np.isnan(cells(tables["grades"], "odds_ratio p_value", **where)).all()
    assert np.isnan(cells(tables["auroc"], "auroc auroc_low", cut="S1 (PDFF ≥ 5%)")).all()
    assert cells(tables["auroc"], "auroc", model="CMT")[1:] == [0.89, 0.91]
    # Fisher's interval gives back the size that it used: 30, where S0 and S1 hold 29.
    low, high = np.arctanh(cells(tables["agreement"], "r_low r_high", grades="S0–S1", model="CMT"))
    assert 3 + (2 * 1.959964 / (high - low)) ** 2 == pytest.approx(30, abs=0.05)
    assert not any(table.participant_level for table in trained.findings.tables)


def test_coefficients_keep_their_digits_under_disclosure_control(tested):
    _, tables = run(study(), Disclosure(), test_column="set")
    assert tables["coefficients"].equals(tested[1]["coefficients"])
    _, tables = run(study(), Disclosure(hide_up_to=200), test_column="set")
    assert not any(
        table.select_dtypes(float).filter(regex="rmse|estimate|p_").count().any()
        for table in tables.values()
    )


def test_the_grid_does_not_show_one_persons_error(tested):
    exact, shown = tested[1]["grid"], run(study(), Disclosure(), test_column="set")[1]["grid"]
    assert exact["rmse"].nunique() > 100 > 20 > shown["rmse"].nunique() > 2
    # Sixty people make at most five pools, so the cells can differ only by whole pools.
    assert shown.groupby("model")["rmse"].nunique().max() <= 2**5
    best = cells(shown, "rmse", model="CMT", attenuation=0.89, backscatter=89)
    assert best == like_r([5.475068])


def test_likelihoods_and_tests_are_those_of_the_rounded_number_of_people():
    exact, shown = (run(frame(0)[:58], control)[1] for control in (EXACT, Disclosure()))
    (true,), (given,) = (cells(t["models"], "log_likelihood", model=LINEAR) for t in (exact, shown))
    assert given == pytest.approx(true * 60 / 58)
    (f,) = cells(shown["screening"], "f", analysis="univariable", variable="attenuation")
    (r2,) = cells(exact["screening"], "r2", analysis="univariable", variable="attenuation")
    assert f == float(f"{r2 / (1 - r2) * (60 - 2):.3g}")


def test_a_hidden_half_hides_the_other_half_too():
    table = frame(0, noise=1)
    table["pdff_percent"] = table["pdff_percent"].clip(upper=14) + 10 * (table.index < 3)
    agreement = run(table, Disclosure())[1]["agreement"]
    assert agreement.groupby("grades")["rmse"].count().to_dict() == {
        "All": 12,
        "S0–S1": 0,
        "S2–S3": 0,
    }


def test_points_are_exported_only_on_request():
    _, tables = run(study(), Disclosure(individual_points=True), test_column="set")
    assert len(tables["calibration_points"]) == len(tables["bland_altman_usff_points"]) == 57
    assert tables["calibration"]["participants"].notna().all()
