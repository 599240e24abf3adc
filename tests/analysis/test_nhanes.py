"""With disclosure control off, summaries equal pandas on the raw files, and statsmodels."""

import numpy as np
import pandas as pd
import pytest
from analysis.cohorts import EXACT, described, frames
from statsmodels.stats.proportion import proportion_confint

from liverfat import config
from liverfat.analysis.state import State
from liverfat.analysis.summary import summarise
from liverfat.execution.tasks import in_turn
from liverfat.sources.cohort import open_cohort
from liverfat.sources.layout import survey

QUARTILES = ["lower_quartile", "median", "upper_quartile"]


@pytest.fixture(scope="module")
def run(nhanes):
    unweighted = config.parse({"inputs": [str(nhanes)], "survey": {"enabled": False}}, "the test")
    with open_cohort(survey(unweighted), in_turn) as cohort:
        rows, scores, flow = described(cohort)
    return frames(summarise(State.of(rows), flow, EXACT)), scores


@pytest.fixture(scope="module")
def found(run):
    return run[0]


@pytest.fixture(scope="module")
def raw(nhanes):
    names = ("DEMO", "BMX", "BIOPRO", "TRIGLY", "LUX")
    tables = [
        pd.read_sas(nhanes / f"P_{name}.xpt", index="SEQN", encoding="ascii") for name in names
    ]
    raw = pd.concat(tables, axis="columns").copy()
    raw.loc[raw.RIDEXPRG == 1, ["BMXBMI", "BMXWAIST"]] = np.nan
    raw["waist"] = tables[1].BMXWAIST  # As measured, pregnant or not.
    logit = 0.953 * np.log(raw.LBXTR) + 0.139 * raw.BMXBMI + 0.718 * np.log(raw.LBXSGTSI)
    fli = 100 / (1 + np.exp(15.745 - logit - 0.053 * raw.BMXWAIST))
    raw["fli"] = fli.where(raw.RIDAGEYR >= 18)
    raw["band"] = pd.cut(raw.fli, [0, 30, 60, 101], right=False, labels=False)
    raw["cap"] = raw.LUXCAPM.where((raw.LUAXSTAT == 1) & (raw.RIDAGEYR >= 18))
    return raw


def test_flow(found, raw):
    flow = found["participant_flow"].groupby("stage")[["male", "female"]].sum()
    for stage, people in {"read": raw, "scored": raw[raw.fli.notna()]}.items():
        assert flow.loc[stage].tolist() == people.groupby("RIAGENDR").size().tolist()
    assert flow.loc["unscored"].sum() == raw.fli.isna().sum()
    reasons = found["participant_flow"].set_index("reason")["participants"]
    assert reasons["pregnant"] == (raw.RIDEXPRG == 1).sum()


def test_missingness(found, raw):
    columns = {"waist": "waist", "ggt": "LBXSGTSI", "triglycerides": "LBXTR"}
    expected = raw.loc[raw.RIDAGEYR >= 18, list(columns.values())].isna().sum()
    missing = found["missingness"].set_index("variable")["missing"]
    assert missing[list(columns)].tolist() == expected.tolist()


@pytest.mark.parametrize("group", ["sex", "age", "bmi", "ethnicity"])
@pytest.mark.parametrize(
    ("definition", "score", "cut"),
    [("FLI ≥ 30", "fli", 30), ("FLI ≥ 60", "fli", 60), ("Measured directly", "cap", 248)],
)
def test_prevalence(found, raw, group, definition, score, cut):
    groups = {
        "sex": -raw.RIAGENDR,
        "age": pd.cut(raw.RIDAGEYR, [0, 18, 30, 40, 50, 60, 70, 200], right=False),
        "bmi": pd.cut(raw.BMXBMI, [0, 18.5, 25, 30, 35, 40, 200], right=False),
        "ethnicity": raw.RIDRETH3.map({3: 0, 4: 1, 6: 2, 1: 3, 2: 3, 7: 4}),
    }
    scores = raw[score].groupby(groups[group], dropna=False)
    cases, scored = scores.agg(lambda values: (values >= cut).sum()), scores.count()
    table = found[f"prevalence_by_{group}"].query("definition == @definition")
    expected = np.column_stack([cases, scored, scores.size() - scored])
    assert table[["numerator", "denominator", "unscored"]].to_numpy().tolist() == expected.tolist()
    ends = proportion_confint(cases, scored.where(scored > 0), method="wilson")
    shares = table[["percent", "percent_low", "percent_high"]] / 100
    np.testing.assert_allclose(shares, np.column_stack([cases / scored, *ends]), atol=1e-12)


@pytest.mark.parametrize(
    ("variable", "column", "scale"),
    [("age", "RIDAGEYR", 1), ("bmi", "BMXBMI", 1), ("triglycerides", "LBXTR", 1 / 88.57)],
)
def test_characteristics(found, raw, variable, column, scale):
    adults = raw[raw.RIDAGEYR >= 18]
    bands = [adults, *(rows for _, rows in adults.groupby("band", dropna=False))]
    table = found["characteristics_by_fli_band"].query("variable == @variable")
    assert table["participants"].tolist() == [band[column].count() for band in bands]
    expected = [scale * band[column].quantile([0.25, 0.5, 0.75]) for band in bands]
    np.testing.assert_allclose(table[QUARTILES], expected, rtol=1 / 512)


def test_distributions(run, raw):
    found, scores = run
    bins, _ = np.histogram(raw.fli.dropna(), np.arange(0, 101, 5))
    assert found["score_histograms"]["participants"].tolist() == bins.tolist()
    table = found["score_quartiles"]
    expected = scores[table["score"]].quantile([0.25, 0.5, 0.75]).T
    np.testing.assert_allclose(table[QUARTILES], expected, rtol=1 / 512, atol=0.001)


def test_classes_are_counted_among_those_with_every_input(run, nhanes):
    found, scores = run
    criteria = ["bmi", "waist", "triglycerides", "hdl", "glucose", "sbp", "dbp", "diabetes"]
    criteria += ["bp_medication", "lipid_medication"]

    def having(*names):
        with open_cohort(survey(config.load([nhanes])), in_turn) as cohort:
            return scores[scores.participant_id.isin(cohort.gather([], names).ids.to_pylist())]

    counts = found["sld_class"].groupby("class")["participants"].sum()
    expected = having(*criteria, "hba1c", "alcohol")["sld_class"].value_counts()
    assert counts[counts > 0].to_dict() == expected[expected > 0].to_dict()
    syndrome = found["score_bands"].query("score == 'metabolic_syndrome'")["participants"]
    assert syndrome.tolist() == having(*criteria).groupby("metabolic_syndrome").size().tolist()


def test_stiffness_takes_fibroscans_cut_offs(found):
    # From a separate pandas calculation.
    grades = found["score_bands"].query("score == 'fibrosis_grade'")
    assert grades["participants"].tolist() == [7040, 280, 258, 190]
