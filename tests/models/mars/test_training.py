import pickle
from functools import cache

import msgspec
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from liverfat import simulate
from liverfat.core.errors import InputError
from liverfat.core.settings import Settings
from liverfat.models import file
from liverfat.models.mars.evaluation import judge
from liverfat.models.mars.options import MarsOptions
from liverfat.models.mars.training import train, training_fingerprint
from liverfat.reporting import export
from liverfat.reporting.disclosure import Disclosure
from liverfat.scoring.plan import make_plan
from liverfat.scoring.scored import score_partition
from liverfat.sources.cohort import table_cohort

EXTRAS = {"sleep": "sleep", "site": "site", "haemoglobin": {"column": "hb", "unit": "g/dL"}}
SITES = {"north": 0, "south": 12, "=west": -6}


def people(rows=1200, seed=0):
    """FLI rises with ALT up to 40, and depends on sleep and site. Its noise has SD 3."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "participant_id": np.arange(rows),
            "sex": random.choice(["male", "female"], rows),
            "age": random.integers(18, 80, rows),
            "alt": random.lognormal(3.4, 0.5, rows),
            "ast": random.lognormal(3.2, 0.3, rows),
            "hb": random.normal(14, 1, rows),
            "sleep": random.integers(1, 5, rows),
            "site": random.choice(list(SITES), rows),
            "triglycerides_mg_dl": random.uniform(80, 200, rows),
            "bmi": random.uniform(24, 28, rows),
            "ggt": random.uniform(20, 40, rows),
        }
    )
    fli = 20 + table.alt.clip(upper=40) - 2 * table.sleep + table.site.map(SITES)
    fli += random.normal(0, 3, rows)
    rest = 0.953 * np.log(table.triglycerides_mg_dl) + 0.139 * table.bmi + 0.718 * np.log(table.ggt)
    return table.assign(waist_cm=(np.log(fli / (100 - fli)) + 15.745 - rest) / 0.053, truth=fli)


def cohort_of(table, columns=EXTRAS, **settings):
    return table_cohort(table, Settings(columns=columns, **settings))


def fit(table, features=("alt", "sleep", "site", "haemoglobin"), **settings):
    options = MarsOptions(features=features and list(features), degrees=[1], folds=2)
    return train(cohort_of(table, **settings), options)


@cache
def usual():
    return fit(people())


def frames(findings):
    return {table.name: table.frame for table in findings.tables}


def scores(model, table):
    cohort = cohort_of(table)
    plan = make_plan(cohort.layout, [file.decode(model.encode(), "saved")], scores=[])
    return score_partition(cohort.gather(plan.inputs), plan).batch().to_pandas()


def test_the_equation_finds_the_truth_from_numbers_and_text():
    model, fresh = usual().model, people(seed=1)
    knots = [f.knot for term in model.terms for f in term.factors if f.shape in ("above", "below")]
    assert pytest.approx(40, abs=2) in knots
    assert {"alt", "sleep", "site"} <= set(model.needs)
    assert np.std(scores(model, fresh).fli_mars - fresh.truth) == pytest.approx(3, abs=0.25)
    assert model.metrics["rmse"] == pytest.approx(3, abs=0.4)


def test_it_scores_a_cohort_that_lacks_flis_inputs():
    table = people(50).drop(columns=["bmi", "ggt", "waist_cm", "triglycerides_mg_dl"])
    assert scores(usual().model, table).fli_mars.notna().all()
    findings = judge(cohort_of(table), usual().model)
    assert "mars_calculator.xlsx" in findings.files and "Too few" in findings.notices[0]


def test_the_printed_equation_gives_the_scores():
    text = usual().findings.files["mars_equation.txt"].decode()
    expression, table = text.split("fli_mars = ")[1].split("\n\n")[0], people(30, seed=2)
    rows = table.rename(columns={"hb": "haemoglobin"}).to_dict("records")
    by_hand = [eval(f"({expression})", row) for row in rows]
    assert list(scores(usual().model, table).fli_mars) == pytest.approx(by_hand, rel=1e-6)


def test_linear_regression_and_the_metrics_use_the_same_held_out_fifth():
    table = people()
    test, training = np.split(np.random.default_rng(0).permutation(1200), [240])
    x = pd.get_dummies(table[["alt", "sleep", "hb", "site"]], dtype=float).to_numpy()
    error = x[test] @ np.linalg.lstsq(x[training], table.truth[training])[0] - table.truth[test]
    mars, line = frames(usual().findings)["mars_accuracy"].itertuples()
    assert (mars.participants, line.participants) == (240, 240)
    assert line.rmse == pytest.approx(np.sqrt(np.mean(error**2)), abs=0.006)
    assert mars.rmse < 0.7 * line.rmse


def test_the_held_out_people_take_no_part_in_tuning():
    table = people()
    table.loc[np.random.default_rng(0).permutation(1200)[:240], "waist_cm"] += 9
    changed, before = frames(fit(table).findings), frames(usual().findings)
    assert changed["mars_search"].equals(before["mars_search"])
    assert changed["mars_accuracy"].rmse[0] > 2 * before["mars_accuracy"].rmse[0]


def test_the_grid_runs_on_the_cohorts_runner_and_finds_an_interaction():
    table, sizes = people(), []
    table["waist_cm"] += 0.3 * (table.alt.clip(upper=60) - 30) * (table.site == "south")

    def run(work, items, label):
        sizes.append(len(items))
        return [pickle.loads(pickle.dumps(work))(item) for item in items]

    cohort = cohort_of(table)
    cohort = type(cohort)(**vars(cohort) | {"run": run})
    trained = train(cohort, MarsOptions(features="alt, site", terms=[12, 2], folds=3))
    grid = frames(trained.findings)["mars_search"]
    assert 2 * 3 in sizes and len(grid) == 4
    assert grid[grid.chosen][["degree", "terms"]].to_numpy().tolist() == [["Degree 2", 12]]


def test_the_descriptive_tables_agree_with_scipy():
    table, found = people(), frames(fit(people(), ["alt", "sex", "sleep", "haemoglobin"]).findings)
    hb = found["mars_variables"].set_index("variable").loc["haemoglobin (g/dL)"]
    expected = [table.hb.mean(), table.hb.std(), *stats.pearsonr(table.hb, table.truth)]
    assert list(hb[["mean", "sd", "r", "p"]]) == pytest.approx(expected, rel=5e-3)
    groups = found["mars_groups"].groupby("variable").first()
    sexes, sleeps = (
        [rows for _, rows in table.truth.groupby(table[by])] for by in ("sex", "sleep")
    )
    assert list(groups.test) == ["t-test", "ANOVA"]
    expected = [stats.ttest_ind(*sexes).pvalue, stats.f_oneway(*sleeps).pvalue]
    assert list(groups.p) == pytest.approx(expected, rel=5e-3, abs=0)


def test_each_predictor_has_a_curve_and_a_rank():
    found = frames(usual().findings)
    alt = found["mars_curves"].query("predictor == 'ALT (U/L)'")
    low, knee, high = np.interp([20, 45, 80], alt.value, alt.fli_mars)
    assert (knee - low, high - knee) == pytest.approx((20, 0), abs=1.5)
    site = found["mars_levels"].set_index("value").fli_mars
    assert site["south"] - site["=west"] == pytest.approx(18, abs=1)
    assert list(found["mars_importance"].variable[2:]) == ["sleep", "haemoglobin (g/dL)"]


def test_by_default_it_takes_the_papers_predictors_that_the_cohort_has():
    table = people().assign(crp_mg_l=[1.0, 2, *[None] * 1198])
    findings = fit(table, features=None).findings
    assert "Age (years), AST (U/L), ALT (U/L), haemoglobin (g/dL), sleep." in findings.methods[0]
    assert "leaves out crp" in findings.notices[0]


@pytest.mark.parametrize(
    "name",
    ["bmi", "waist", "ggt", "triglycerides", "weight", "height", "fli", "waist_hip", "lap", "hsi"],
)
def test_flis_inputs_and_their_kin_are_refused(name):
    with pytest.raises(InputError, match=f"^{name} .* circular"):
        fit(people(200), ["alt", name])


@pytest.mark.parametrize(
    ("column", "cause"),
    [("ggt", "same column as ggt"), ("tg", "copy of triglycerides"), ("truth", "copy of fli")],
)
def test_an_input_under_another_name_is_refused(column, cause):
    table = people(200).eval("other = triglycerides_mg_dl / 88.57")
    columns = {"ggt": "ggt", "disguised": "other" if column == "tg" else column}
    with pytest.raises(InputError, match=cause):
        fit(table, ["alt", "disguised"], columns=columns)


@pytest.mark.parametrize(
    ("table", "features", "cause"),
    [
        (people(200), ["alt", "ferritin"], "ferritin is not one of"),
        (people(200), ["fib4"], "fib4 is not one of"),
        (people(200), [], "has 0 predictors"),
        (people(200).drop(columns="ggt"), ["alt"], "lacks ggt"),
        (people(90), ["alt"], "needs 110 adults"),
        (people(200).assign(site=[f"s{n}" for n in range(200)]), ["site"], "over 50 different"),
        (people(200).assign(hb=14), ["haemoglobin"], "No predictor says anything"),
    ],
)
def test_what_cannot_be_fitted_is_refused_with_its_cause(table, features, cause):
    with pytest.raises(InputError, match=cause):
        fit(table, features)


def test_a_model_remembers_its_population():
    model = fit(people(), where={"sex": "female", "age": [40, float("inf")]}).model
    table = people(100, seed=3)
    inside, found = (table.sex == "female") & (table.age >= 40), scores(model, table)
    assert found.fli_mars.notna().equals(inside)
    assert set(found.qc[~inside]) == {"fli_mars is only for women aged 40 or over"}
    assert fit(people().assign(sex="male")).model.population.text == "men"


def test_unknown_missing_and_extreme_values_have_reasons():
    table = people(4).assign(alt=[30, 30, 30, 900], site=["north", "east", None, "north"], hb=14)
    found = scores(usual().model, table)
    assert list(found.fli_mars.notna()) == [True, False, False, True]
    assert list(found.qc[1:]) == [
        "site has a level unknown to fli_mars",
        "site missing",
        "outside fli_mars training range",
    ]


def test_text_where_the_model_had_numbers_is_refused():
    with pytest.raises(InputError, match="sleep holds text here"):
        scores(usual().model, people(9).assign(sleep="long"))


@pytest.mark.parametrize("limit", [10, 40])
def test_a_few_unusual_people_leave_no_trace(limit):
    table = people()
    table.loc[: limit - 1, ["alt", "waist_cm"]] = 7777, 140
    table.loc[100 : 99 + limit, ["site", "waist_cm"]] = "St Kilda", 140
    table.loc[200, "sleep"] = 7777
    trained = fit(table, disclosure=Disclosure(hide_up_to=limit))
    exported = trained.model.encode() + export.to_json(
        type(trained.findings)(**vars(trained.findings) | {"files": {}})
    )
    assert b"Kilda" not in exported and b"7777" not in exported
    alt = trained.model.predictor("alt")
    knots = [f.knot for term in trained.model.terms for f in term.factors if f.variable == "alt"]
    for value in (alt.low, alt.high, *knots):
        assert min((table.alt >= value - 0.1).sum(), (table.alt <= value + 0.1).sum()) > limit
        assert value == round(value, 1)


def test_the_same_people_in_any_order_give_the_same_model():
    options = MarsOptions(features=["alt", "sleep", "site", "haemoglobin"], degrees=[1], folds=2)
    again = train(cohort_of(people().sample(frac=1, random_state=0)), options)
    assert again.model == usual().model and again.findings.files == usual().findings.files
    recorded = usual().model.provenance.fingerprint
    assert training_fingerprint(cohort_of(people()), options) == recorded
    assert training_fingerprint(cohort_of(people()[1:]), options) != recorded


def test_judging_a_fitted_model_warns_of_overlap():
    fresh = people(500, seed=4)
    findings = judge(cohort_of(fresh), usual().model)
    error = scores(usual().model, fresh).fli_mars - fresh.truth
    row = frames(findings)["mars_accuracy"].iloc[0]
    assert (row.rmse, row.bias) == pytest.approx(
        (np.sqrt(np.mean(error**2)), error.mean()), abs=0.006
    )
    assert "flatter" in findings.answer[-1]


@pytest.mark.parametrize("bad", [{"degrees": []}, {"degrees": [5]}, {"terms": [0]}, {"folds": 1}])
def test_settings_out_of_range_are_refused(bad):
    with pytest.raises(msgspec.ValidationError):
        msgspec.convert(bad, MarsOptions)


def test_a_cohort_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr("liverfat.models.mars.training.sample.MOST_PEOPLE", 500)
    with pytest.raises(InputError, match="at most 500 adults"):
        train(table_cohort(simulate.people(1000)), MarsOptions())
