"""The prevalence that is corrected by the scans."""

import numpy as np
import pandas as pd
import pytest
from analysis.audit import leaks
from analysis.cohorts import EXACT, cohort_of, described, frames, summary
from analysis.resampling import trial
from pytest import approx
from sklearn.linear_model import Ridge

from liverfat import config, simulate
from liverfat.execution.tasks import in_turn
from liverfat.models import file
from liverfat.reporting.disclosure import Disclosure
from liverfat.sources.cohort import open_cohort
from liverfat.sources.layout import survey
from liverfat.stats.correction import predictions


@pytest.fixture(scope="module")
def people():
    return simulate.people(6000, seed=4).to_pandas()


@pytest.fixture(scope="module")
def simulated_rows():
    table = simulate.people(200_000, seed=5)
    return described(cohort_of(table.filter(table["pdff_percent"].is_valid()), scores=["fli"]))[0]


def estimated(findings, name="prevalence"):
    return frames(findings)[name].query("definition == 'Estimated'")


def test_a_scanned_persons_prediction_is_from_a_fit_without_them():
    random = np.random.default_rng(0)
    features = random.integers(2, size=(12, 4)).astype(float)
    cases, controls = random.integers(1, 5, size=(2, 12)).astype(float)
    found = predictions(features, cases, controls)
    for row in range(12):
        for result in (0, 1):
            counts = np.stack([controls, cases])
            counts[result, row] -= 1
            fit = Ridge(10).fit(np.vstack([features] * 2), np.repeat([0, 1], 12), counts.ravel())
            assert found[row, 1 + result] == approx(fit.predict(features[[row]]).item())


def test_scans_of_the_lean_stand_for_everyone():
    """Of 3,000 lean people 20% have steatosis, and of 3,000 obese 80%: half in all."""
    n = np.arange(6000)
    obese = n >= 3000
    fatty = np.where(obese, n // 10 % 5 > 0, n // 10 % 5 == 0)
    scanned = np.where(obese, n % 10 < 1, n % 10 < 5)
    table = pd.DataFrame(
        {
            "bmi": np.where(obese, 33, 23),
            "sex": "male",
            "diabetes": "no",
            "alt": 30,
            "ast": 25,
            "pdff_percent": np.where(scanned, np.where(fatty, 9, 2), np.nan),
        }
    )
    overall = frames(summary(cohort_of(table)))["prevalence"].set_index("definition")
    assert overall.loc["Measured directly", "percent"] == approx(30)
    assert overall.loc["Estimated", "percent"] == approx(50, abs=0.2)
    assert overall.loc["Estimated", "denominator"] == 6000


def test_the_interval_holds_the_truth_when_the_scanned_are_healthier(simulated_rows):
    found = trial(simulated_rows, selective=True, resamples=60, people=4000).loc["everyone"]
    assert found.held >= 88 and abs(found.bias) < 1
    assert found.held_alone < 50


def check(rows, selective, people=None):
    found = trial(rows, selective, 400, people)
    print(f"\nScanned {'by age and BMI' if selective else 'at random'}\n{found.round(2)}")
    everyone, groups = found.loc["everyone"], found[found["estimates"] >= 200]
    assert 92 <= everyone.held <= 98
    assert (groups["held"] >= 90).all() and (groups["bias"].abs() < 1).all()
    assert selective or everyone.width < everyone.width_alone


@pytest.mark.slow
@pytest.mark.parametrize("selective", [False, True])
def test_coverage_on_simulated_pdff(simulated_rows, selective):
    check(simulated_rows, selective)


@pytest.mark.slow
@pytest.mark.parametrize("selective", [False, True])
def test_coverage_on_nhanes(nhanes, selective):
    settings = config.parse({"inputs": [str(nhanes)], "survey": {"enabled": False}}, "the test")
    with open_cohort(survey(settings), in_turn) as cohort:
        check(described(cohort)[0], selective)


def test_the_estimate_leads_alone_and_says_what_it_assumes(people):
    findings = summary(cohort_of(people.assign(scan_gap_years=9.0)), Disclosure())
    row = estimated(findings).iloc[0]
    caption = (
        "estimated to have steatosis (PDFF over 5%); "
        f"95% CI {row.percent_low:.1f} to {row.percent_high:.1f}"
    )
    assert list(findings.key_figures) == [caption, "participants scored"]
    assert "This assumes" in findings.answer[0] and "FLI) is" not in " ".join(findings.answer)
    assert "a median of 9.0 years after the blood" in findings.answer[0]


def test_with_no_scans_a_models_figure_is_a_prediction_with_no_interval(people):
    cohort = cohort_of(people.drop(columns="pdff_percent"))
    findings = summary(cohort, Disclosure(), [file.load("nhanes-cap")])
    assert "not checked in this cohort" in findings.answer[0]
    assert next(iter(findings.key_figures)).endswith("248 dB/m or more, not checked in this cohort")
    for name, table in frames(findings).items():
        if name.startswith("prevalence"):
            predicted = table["definition"].str.contains(r"probability|FLI\+")
            assert table.loc[predicted, "percent"].notna().any()
            assert table.loc[predicted, ["percent_low", "percent_high"]].isna().all(axis=None)
            assert "Estimated" not in set(table["definition"])


def test_a_group_with_few_scans_has_no_estimate(people):
    scans = people["pdff_percent"].notna().cumsum()
    table = people.assign(site=np.select([scans <= 29, scans <= 59], ["a", "b"], "c"))
    cohort = cohort_of(table, columns={"site": "site"}, summaries={"by": ["site"]})
    rows = estimated(summary(cohort), "prevalence_by_site").set_index("group")
    assert rows.loc["a", ["numerator", "percent", "percent_low"]].isna().all()
    assert rows.loc[["b", "c"], "percent"].notna().all()


def test_nobody_is_estimated_for_at_an_age_that_scans_passed_by(people):
    people = people[people["age_years"] < 70]
    table = people.assign(pdff_percent=people["pdff_percent"].where(people["age_years"] < 60))
    findings = summary(cohort_of(table))
    assert estimated(findings)["denominator"].item() == (people["age_years"] < 60).sum()
    assert "nobody of the same age was scanned" in findings.answer[0]


@pytest.mark.parametrize("size", [700, 2000, 6000])
def test_corrected_figures_pass_the_audit(people, size):
    cohort = cohort_of(people[:size])
    assert leaks(summary(cohort, Disclosure()), summary(cohort, EXACT), size) == []
