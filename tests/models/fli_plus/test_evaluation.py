"""With disclosure control off, each table equals a direct calculation."""

import numpy as np
import pandas as pd
import pytest
from models.fli_plus.imaged import EXACT, cohort, fli, frames, mapped, people, scores
from pytest import approx
from scipy import stats
from sklearn import metrics
from sklearn.isotonic import IsotonicRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from liverfat.core.errors import InputError
from liverfat.models.evaluation import evaluate
from liverfat.stats.folds import stratified_folds

EVERYONE = people(2500, seed=7, imaged=0.6)
BANDS = ["normal", "elevated", "severe"]


@pytest.fixture(scope="module")
def tables(model):
    return frames(evaluate(cohort(EVERYONE, **EXACT), {"mine": model}))


@pytest.fixture(scope="module")
def direct(model):
    table = EVERYONE.dropna(subset="pdff_percent").reset_index(drop=True)
    found = scores(model, table).columns
    return table.assign(
        **{name: column for name, column in found.items() if name != "fli_plus_band"},
        fli=fli(table),
        target=mapped(table),
        ill=table.pdff_percent > 5,
        band=pd.cut(table.pdff_percent, [0, 5, 10, 100], labels=BANDS),
    )


def row(frame, **labels):
    (found,) = frame[(frame[list(labels)] == pd.Series(labels)).all(axis="columns")].itertuples()
    return found


@pytest.mark.parametrize(("label", "column"), [("FLI+", "fli_plus"), ("FLI", "fli")])
def test_accuracy(tables, direct, label, column):
    found, score = row(tables["accuracy"], score=label), direct[column]
    assert (found.cases, found.controls) == (direct.ill.sum(), (~direct.ill).sum())
    assert found.auroc == approx(metrics.roc_auc_score(direct.ill, score))
    assert found.mae == approx(metrics.mean_absolute_error(direct.target, score))
    assert found.sd == approx((score - direct.target).abs().std())
    assert found.r2 == approx(metrics.r2_score(direct.target, score))


def test_recalibrated_fli_is_out_of_fold(tables, direct):
    split = PredefinedSplit(stratified_folds(direct.band.cat.codes.to_numpy(), 4, 0))
    curve = IsotonicRegression(out_of_bounds="clip")
    expected = cross_val_predict(curve, direct.fli, direct.target, cv=split)
    found = row(tables["accuracy"], score="Recalibrated FLI")
    assert found.mae == approx(metrics.mean_absolute_error(direct.target, expected))


def test_differences_are_paired(tables, direct):
    accuracy = tables["accuracy"].set_index("score")
    for rival in ("FLI", "Recalibrated FLI"):
        for metric, column in [("AUROC", "auroc"), ("MAE", "mae"), ("R²", "r2")]:
            found = row(tables["accuracy_differences"], rival=rival, metric=metric)
            assert found.difference == approx(accuracy[column]["FLI+"] - accuracy[column][rival])
            assert found.difference_low < found.difference < found.difference_high
    errors = [(direct[name] - direct.target).abs() for name in ("fli_plus", "fli")]
    found = row(tables["accuracy_differences"], rival="FLI", metric="MAE")
    expected = tuple(stats.ttest_rel(*errors).confidence_interval())
    assert (found.difference_low, found.difference_high) == approx(expected, abs=0.005)


@pytest.mark.parametrize("band", BANDS)
def test_error_and_share_closer_by_band(tables, direct, band):
    inside = direct[direct.band == band]
    ours, theirs = ((inside[name] - inside.target).abs() for name in ("fli_plus", "fli"))
    found = row(tables["accuracy_by_band"], score="FLI+", band=band)
    assert (found.mae, found.closer_percent) == approx((ours.mean(), 100 * (ours < theirs).mean()))


def test_auroc_for_a_band(tables, direct):
    pair = direct[direct.band != "elevated"]
    found = row(tables["auroc_by_band"], score="FLI+", contrast="severe against normal")
    assert found.auroc == approx(metrics.roc_auc_score(pair.ill, pair.fli_plus))


def test_cut_points_use_the_standard_definitions(tables, direct):
    found, positive = row(tables["cut_points"], score="FLI", cut=60), direct.fli >= 60
    assert found.sensitivity == approx(100 * metrics.recall_score(direct.ill, positive))
    assert found.specificity == approx(100 * metrics.recall_score(~direct.ill, ~positive))
    assert found.ppv == approx(100 * metrics.precision_score(direct.ill, positive))
    assert found.npv == approx(100 * metrics.precision_score(~direct.ill, ~positive))
    expected = metrics.class_likelihood_ratios(direct.ill, positive)
    assert (found.lr_positive, found.lr_negative) == approx(expected)
    assert tables["cut_points"].query("score == 'FLI'").cut.tolist() == list(range(5, 100, 5))


def test_the_roc_curve_encloses_the_auroc(tables):
    curve = tables["roc"].query("score == 'FLI' and contrast == 'steatosis against normal'")
    area = metrics.auc(curve.false_positive_rate / 100, curve.sensitivity / 100)
    assert area == approx(row(tables["accuracy"], score="FLI").auroc, abs=0.003)


def test_characteristics(tables, direct):
    samples = [group for _, group in direct.groupby("band").ggt]
    found = row(tables["imaged_characteristics"], variable="GGT (U/L)", band="severe")
    assert (found.q1, found.median, found.q3) == approx(samples[2].quantile([0.25, 0.5, 0.75]))
    assert found.p_anova == approx(stats.f_oneway(*samples).pvalue, abs=0)
    assert found.p_kruskal == approx(stats.kruskal(*samples).pvalue, abs=0)
    found = row(tables["imaged_categories"], variable="Male", band="normal")
    assert found.percent == approx(100 * (direct[direct.band == "normal"].sex == "male").mean())
    assert found.p_chi_square == approx(
        stats.chi2_contingency(pd.crosstab(direct.sex, direct.band))[1]
    )


def test_correlations(tables, direct):
    known = direct.dropna(subset="urate_umol_l")
    found = row(tables["correlations"], variable="Urate (µmol/L)")
    assert found.r == approx(stats.pearsonr(known.urate_umol_l, known.pdff_percent)[0])
    assert found.spearman == approx(stats.spearmanr(known.urate_umol_l, known.pdff_percent)[0])


def test_importance_goes_to_what_causes_the_fat(tables):
    share = tables["importance"].set_index("feature").percent
    assert share.sum() == approx(100)
    assert share["FLI"] > 20 and share["ALT"] + share["AST/ALT"] > 10
    assert share["Urate"] + share["Age"] < 2


def test_groups_and_coverage(tables, direct):
    groups = {
        "Sex: female": direct.sex == "female",
        "Age: 50 to 59": direct.age.between(50, 59),
        "Diabetes: yes": direct.diabetes,
        "Inputs: some missing": direct.urate_umol_l.isna(),
    }
    for name, inside in groups.items():
        some = direct[inside]
        found = row(tables["accuracy_by_group"], score="FLI+", group=name)
        assert found.auroc == approx(metrics.roc_auc_score(some.ill, some.fli_plus))
        assert found.bias == approx((some.fli_plus - some.target).mean())
        covered = some.target.between(some.fli_plus_low, some.fli_plus_high)
        assert row(tables["interval_coverage"], group=name).coverage == approx(100 * covered.mean())


def test_the_calibration_curve(tables, direct):
    inside = direct[direct.steatosis_probability.between(0.2, 0.3, inclusive="left")]
    found = row(tables["calibration_curve"], score="FLI+", bin=20)
    expected = 100 * inside[["steatosis_probability", "ill"]].mean()
    assert [found.predicted, found.observed] == approx(expected.tolist())


def test_bland_altman(tables, direct):
    difference = direct.fli_plus - direct.target
    found = row(tables["bland_altman"], score="FLI+", mean=25)
    assert found.upper_limit == approx(difference.mean() + 1.96 * difference.std(), abs=0.001)
    inside = ((direct.fli_plus + direct.target) / 2).between(20, 30, inclusive="left")
    assert found.difference == approx(difference[inside].mean())


def test_the_imaged_against_the_others(tables, direct):
    others = EVERYONE[EVERYONE.pdff_percent.isna()]
    found = row(tables["imaged_against_others"], variable="Waist (cm)")
    pooled = np.sqrt((direct.waist_cm.var() + others.waist_cm.var()) / 2)
    assert found.others == len(others)
    assert found.difference == approx((direct.waist_cm.mean() - others.waist_cm.mean()) / pooled)
    found = row(tables["imaged_against_others"], variable="Diabetes")
    assert found.others_mean == approx(others.diabetes.mean())


def test_scores_are_ranked_on_the_same_people(model):
    table = people(600).assign(glucose_mmol_l=lambda t: np.where(t.index < 60, 5.5, np.nan))
    table.loc[:99, "alt"] = np.nan
    found = frames(evaluate(cohort(table, **EXACT), {"mine": model}))
    ranking, shared = found["ranking"], table[100:]
    assert set(ranking.cases + ranking.controls) == {500}
    assert ranking.auroc.is_monotonic_decreasing
    hsi = (
        8 * shared.alt / shared.ast
        + shared.bmi
        + 2 * (shared.sex == "female")
        + 2 * shared.diabetes
    )
    expected = metrics.roc_auc_score(shared.pdff_percent > 5, hsi)
    assert row(ranking, score="Hepatic Steatosis Index").auroc == approx(expected)
    assert set(found["ranking_all_available"].score) - set(ranking.score) == {
        "Triglyceride-glucose index"
    }


@pytest.mark.slow
def test_it_says_whether_the_input_trained_the_model(study, model):
    own, other = (evaluate(cohort(t), {"mine": model}).answer[0] for t in (study[::-1], study[9:]))
    assert "own training data" in own
    assert "Overlap with FLI+'s training data is unknown" in other


def test_a_yes_or_no_reference_gives_discrimination_and_calibration(model):
    table = people(400)
    table["steatosis"] = table.pop("pdff_percent") > 5
    findings = evaluate(cohort(table, **EXACT), {"mine": model, "again": model})
    found = frames(findings)
    expected = metrics.roc_auc_score(table.steatosis, scores(model, table).columns["fli_plus"])
    assert row(found["accuracy"], score="FLI+ (again)").auroc == approx(expected)
    assert "mae" not in found["accuracy"]
    assert {"cut_points", "calibration", "ranking"} <= found.keys()
    assert "another reference" in findings.answer[1]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("pdff", [3, np.linspace(1, 20, 21)])
def test_a_tiny_or_one_sided_sample_shows_blanks(model, pdff):
    for models in ({}, {"mine": model}):
        findings = evaluate(cohort(people(21).assign(pdff_percent=pdff)), models)
        assert frames(findings)["accuracy"].auroc.isna().all()
        assert "too few" in findings.answer[-1 - len(models)]


def test_without_fli_the_other_indices_are_still_ranked():
    findings = evaluate(cohort(people(200).drop(columns="ggt")), {})
    assert [table.name for table in findings.tables] == ["ranking"]
    assert "GGT" in findings.notices[0]


def test_the_years_between_blood_and_scan_are_reported():
    findings = evaluate(cohort(people(101).assign(scan_gap_years=np.linspace(7, 11, 101))), {})
    assert "a median of 9.0 years (quartiles 8.0 and 10.0)" in " ".join(findings.methods)


def test_single_people_appear_only_on_request(model):
    for asked, expected in [(False, 0), (True, 2)]:
        findings = evaluate(cohort(people(100), disclosure={"individual_points": asked}), {})
        assert sum(table.participant_level for table in findings.tables) == expected


@pytest.mark.parametrize(
    ("dropped", "reason"), [("pdff_percent", "reference measure"), ("hip_cm", "needs hip")]
)
def test_what_cannot_be_evaluated_is_refused(model, dropped, reason):
    with pytest.raises(InputError, match=reason):
        evaluate(cohort(people(100).drop(columns=dropped)), {"mine": model})
