"""Weighted shares, against R's survey 4.1.1: svyciprop(method = "beta") and svycontrast."""

import numpy as np
import pandas as pd
import pytest
from analysis.audit import leaks
from analysis.cohorts import EXACT, cohort_of, described, frames, summary
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy.special import expit
from scipy.stats import beta, t

from liverfat.analysis.prevalence import Prevalence
from liverfat.analysis.shares import Shares
from liverfat.analysis.state import State
from liverfat.analysis.summary import summarise
from liverfat.reporting.disclosure import Disclosure
from liverfat.stats.survey import reliability

N = np.arange(600)
CLUSTER = N // 6 % (2 + N % 6 % 3)
SAMPLE = pd.DataFrame(
    {
        "eid": N + 1,
        "age": 18 + N * 7 % 65,
        "sex": np.where(N * 11 % 7 < 3, "female", "male"),
        "stratum": N % 6,
        "cluster": CLUSTER,
        "wt": 1 + N * 13 % 17 * (1 + N % 6) / 2,
        "cap": 180 + N * 37 % 150 + N % 6 * 5 + CLUSTER * 9,
        "rare": ((CLUSTER == 0) | (N % 6 > 3) & (CLUSTER < 3)).astype(int),  # Not in every PSU.
        "bmi": 20 + N * 37 % 150 / 10,
        "waist_cm": 75 + N * 29 % 40,
        "triglycerides_mmol_l": 0.8 + N % 13 / 5,
        "ggt": 15 + N % 47,
        "stiffness": 3 + N * 17 % 60 / 5,
    }
)
DESIGNS = {
    "both": {"weight": "wt", "strata": "stratum", "psu": "cluster"},
    "strata": {"weight": "wt", "strata": "stratum"},
    "clusters": {"weight": "wt", "psu": "cluster"},
    "weights": {"weight": "wt"},
}
FIGURES = ["percent", "percent_low", "percent_high", "standard_error"]
EVERYONE = {
    "both": [72.714620, 68.825983, 76.362047, 1.695259],
    "strata": [72.714620, 68.050920, 77.036319, 2.234321],
    "clusters": [72.714620, 60.463634, 82.879060, 3.355797],
    "weights": [72.714620, 68.033907, 77.050939, 2.242053],
}
WOMEN = {
    "both": [72.548009, 66.066222, 78.396501, 2.750518],
    "strata": [72.548009, 65.089093, 79.181947, 3.465429],
    "clusters": [72.548009, 62.680689, 81.025936, 2.770535],
    "weights": [72.548009, 65.103170, 79.170790, 3.459720],
}
RARE = {
    "both": [71.233715, 64.958076, 76.959475, 2.102103],
    "strata": [71.233715, 64.834829, 77.062036, 3.021216],
    "clusters": [71.233715, 49.496595, 87.566925, 4.193885],
    "weights": [71.233715, 64.828436, 77.067347, 3.024203],
}


STANDARDISED = 73.634839
COLUMNS = {"rare": "rare", "stiffness": {"method": "fibroscan"}}


def cohort(table=SAMPLE, design="both", **more):
    return cohort_of(table, survey=DESIGNS[design], columns=COLUMNS, **more)


def measured(tables, name="prevalence", group=None):
    rows = tables[name].query("definition == 'Measured directly'")
    return (rows if group is None else rows[rows["group"] == group]).iloc[0]


@pytest.mark.parametrize("design", DESIGNS)
def test_shares_and_domains_are_rs(design):
    tables = frames(summary(cohort(design=design, summaries={"by": ["rare"]})))
    assert measured(tables)[FIGURES].tolist() == approx(EVERYONE[design], abs=1e-5)
    women = measured(tables, "prevalence_by_sex", "female")
    assert women[FIGURES].tolist() == approx(WOMEN[design], abs=1e-5)
    rare = measured(tables, "prevalence_by_rare", "1")
    assert rare[FIGURES].tolist() == approx(RARE[design], abs=1e-5)
    assert measured(tables).standardised_percent == approx(STANDARDISED, abs=1e-5)
    assert measured(tables).denominator == 600


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("chosen", [{"where": {"rare": 1}}, {"exclude": {"Common": "rare < 1"}}])
def test_a_sub_cohort_is_a_domain_of_the_whole_design(design, chosen):
    tables = frames(summary(cohort(design=design, **chosen)))
    assert measured(tables)[FIGURES].tolist() == approx(RARE[design], abs=1e-5)


def test_the_standardised_interval_follows_from_rs_standard_error():
    share, error, degrees, people = STANDARDISED / 100, 0.02333583, 580, 581
    size = share * (1 - share) / error**2 * (t.ppf(0.975, people - 1) / t.ppf(0.975, degrees)) ** 2
    cases = share * size
    ends = beta.ppf(0.025, cases, size - cases + 1), beta.ppf(0.975, cases + 1, size - cases)
    row = measured(frames(summary(cohort(design="weights"))))
    found = [row.standardised_percent_low, row.standardised_percent_high]
    assert found == approx(100 * np.array(ends), abs=1e-4)


def test_with_everyone_scanned_the_estimate_is_the_measured_share():
    overall = frames(summary(cohort()))["prevalence"].set_index("definition")
    assert overall.loc["Estimated", FIGURES].tolist() == approx(EVERYONE["both"], abs=1e-5)


def test_bands_cut_offs_and_fibrosis_are_weighted_too():
    tables = frames(summary(cohort(cutoffs={"cap": 290, "stiffness": 8})))

    def share(who):
        return approx(100 * np.average(who, weights=SAMPLE["wt"]))

    cuts = (248, 274, 285, 290, 302)
    assert tables["cap_cut_offs"]["percent"].tolist() == [share(SAMPLE.cap >= at) for at in cuts]
    assert measured(tables).percent == share(SAMPLE.cap >= 290)
    assert measured(tables).cut_off == "CAP of 290 dB/m or more"
    stiff = [share(SAMPLE.stiffness >= at - 1e-9) for at in (8, 8.2, 9.7, 13.6)]
    assert tables["fibrosis"]["percent"].tolist() == stiff
    assert tables["score_bands"].query("band == 'F4'")["percent"].item() == stiff[-1]
    assert tables["fibrosis_by_sex"]["definition"].eq("Stiffness of 8 kPa or more").all()


def test_someone_with_no_weight_is_outside_the_sample():
    some = SAMPLE.assign(wt=SAMPLE["wt"].where(N % 10 > 0, 0))
    row = measured(frames(summary(cohort(some))))
    assert (row.denominator, row.unscored) == (540, 60)
    assert row.percent == approx(100 * np.average(some.cap >= 248, weights=some.wt))


@pytest.mark.parametrize(
    ("share", "people", "few_degrees", "flag"),
    [
        (0.5, 29, False, "unreliable"),  # Too few.
        (0.5, 40, False, "unreliable"),  # 33.8% to 66.2%.
        (0.5, 50, False, "reliable"),  # 35.5% to 64.5%.
        (0.05, 100, False, "unreliable"),  # 1.6% to 11.3%: nearly twice the share.
        (0.005, 200, False, "reliable"),  # 0.01% to 2.8%: under five points.
        (0.5, 500, True, "review"),
        (0.0, 500, False, "review"),
    ],
)
def test_nchs_flags(share, people, few_degrees, flag):
    assert reliability(np.array([share]), np.array([people]), [few_degrees]).item() == flag


@settings(max_examples=5, deadline=None)
@given(st.integers(0, 1000), st.integers(1, 599))
def test_any_order_and_partitioning_gives_the_same_tables(seed, cut):
    rows, _, flow = described(cohort())
    shuffled = rows.take(np.random.default_rng(seed).permutation(600))
    states = (
        State.from_bytes(State.of(some).to_bytes()) for some in (shuffled[:cut], shuffled[cut:])
    )
    found = frames(summarise(sum(states, State()), flow, EXACT))
    assert measured(found)[FIGURES].tolist() == approx(EVERYONE["both"], abs=1e-5)


@pytest.mark.parametrize("people", [40, 150, 600])
@pytest.mark.parametrize("equal", [False, True])
def test_weighted_figures_pass_the_audit(people, equal):
    table = SAMPLE[:people].assign(cap=SAMPLE["cap"].where(N % 4 > 0), **{"wt": 1} if equal else {})
    safe, exact = (summary(cohort(table), control) for control in (Disclosure(), EXACT))
    assert leaks(safe, exact, people) == []


def test_equal_weights_do_not_give_back_the_count_that_was_rounded():
    shown = set()
    for cases in range(100, 110):
        table = SAMPLE[:250].assign(wt=1, cap=np.where(N[:250] < cases, 300, 200))
        shown.add(measured(frames(summary(cohort(table), Disclosure()))).percent)
    assert len(shown) <= 3


def clustered_sample(random, towns):
    """Towns differ in steatosis. The poor are oversampled, and the lean scanned more often."""
    town = np.repeat(np.arange(towns), 100)
    poor = random.random(len(town)) < 0.5
    bmi = random.normal(27, 4, len(town)).clip(15, 45)
    odds = 0.3 * (bmi - 27) + 0.8 * poor + random.normal(0, 0.3, towns)[town]
    fatty = random.random(len(town)) < expit(odds)
    scanned = random.random(len(town)) < expit(-1.8 - 0.1 * (bmi - 27))
    table = pd.DataFrame({"bmi": bmi, "wt": np.where(poor, 1, 3), "cluster": town})
    table = table.assign(stratum=town // 2, sex="male", diabetes="no", alt=30, ast=25)
    return table.assign(cap=np.where(scanned, 200 + 100 * fatty, np.nan)), fatty


@pytest.mark.slow
def test_the_weighted_estimates_interval_holds_a_simulated_truth():
    random = np.random.default_rng(0)
    population, fatty = clustered_sample(random, 20_000)
    truth, rows = 100 * np.average(fatty, weights=population["wt"]), []
    for _ in range(200):
        sample = cohort_of(clustered_sample(random, 50)[0], survey=DESIGNS["both"])
        shares = Shares(State.of(described(sample)[0]), EXACT)
        overall = next(Prevalence(shares, {"measured": ""}).tables())
        rows.append(overall.frame.set_index("definition").loc["Estimated", FIGURES])
    found = pd.DataFrame(rows).astype(float)
    held = ((found["percent_low"] <= truth) & (truth <= found["percent_high"])).mean()
    print(f"Held {held:.1%}, with a bias of {found['percent'].mean() - truth:.2f} points")
    assert 0.92 <= held <= 0.98 and abs(found["percent"].mean() - truth) < 1
