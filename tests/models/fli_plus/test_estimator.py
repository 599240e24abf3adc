import numpy as np
import pytest
from models.fli_plus.imaged import fli, people
from pytest import approx
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import r2_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from liverfat.core.errors import InputError
from liverfat.models.fli_plus.estimator import FliPlusRegressor
from liverfat.models.fli_plus.model import trend
from liverfat.models.fli_plus.reference import map_reference
from liverfat.models.fli_plus.transformer import FliPlusFeatures

random = np.random.default_rng(0)
X = random.normal(size=(10_000, 4))
X[:, 1] = 0.8 * X[:, 0] + 0.6 * X[:, 1]
SIGNAL = 40 + 8 * X[:, 0] + 3 * X[:, 1] ** 2 + 6 * (X[:, 0] > 0) * X[:, 2]
Y = np.clip(SIGNAL + random.normal(0, 5, len(X)), 0, 100)


@pytest.mark.slow
@pytest.mark.parametrize("recipe", ["tuned", "paper"])
def test_it_passes_scikit_learns_checks(recipe):
    # The paper's log cannot fit the negative targets that this one check uses.
    excused = {"check_regressors_train": "floors the target at 1"} if recipe == "paper" else {}
    check_estimator(FliPlusRegressor(recipe), expected_failed_checks=excused, on_skip=None)


def test_the_mapping_is_the_papers_table_1():
    assert map_reference([0, 2.5, 5, 7.5, 10, 27.5, 45, 60], "pdff") == approx(
        [0, 15, 30, 45, 60, 80, 100, 100]
    )
    assert map_reference([90, 174, 248, 280, 400], "cap") == approx([0, 15, 30, 60, 100])
    assert np.isnan(map_reference([np.nan], "pdff")).all()


def test_the_tuned_recipe_finds_bends_and_interactions():
    predicted = FliPlusRegressor().fit(X[:8000], Y[:8000]).predict(X[8000:])
    best_sum_of_curves = 40 + 8 * X[8000:, 0] + 3 * X[8000:, 1] ** 2 + 3 * X[8000:, 2]
    assert r2_score(SIGNAL[8000:], predicted) > r2_score(SIGNAL[8000:], best_sum_of_curves)


def test_the_trend_is_half_of_an_exact_cubic():
    x = np.linspace(-3, 5, 50_000).clip(-2, 4)  # So many rows that the penalty hardly shows.
    cubic = 30 + 2 * x - x**2 + 0.5 * x**3
    curves = FliPlusRegressor(trees=1).fit(x[:, None], cubic).predictor_.curves
    assert trend(curves, [x]) == approx((cubic - cubic.mean()) / 2, abs=0.05)


def test_the_paper_recipe_is_boosting_on_the_log():
    target = np.where(Y < 25, 0, Y)
    theirs = HistGradientBoostingRegressor(max_depth=3, early_stopping=False)
    expected = np.exp(theirs.fit(X, np.log(np.maximum(target, 1))).predict(X))
    assert FliPlusRegressor("paper").fit(X, target).predict(X) == approx(expected.clip(0, 100))


def test_a_value_that_was_never_missing_in_training_may_be_missing_later():
    lacking = X.copy()
    lacking[:, 2] = np.nan
    predicted = FliPlusRegressor().fit(X, Y).predict(lacking)
    without = 40 + 8 * X[:, 0] + 3 * X[:, 1] ** 2
    assert r2_score(without, predicted) > 0.9


@pytest.mark.filterwarnings("error")
def test_constant_empty_and_rare_features_do_no_harm():
    useless = np.column_stack([np.full(len(X), 7), np.full(len(X), np.nan), X[:, 3] > 3])
    rows = np.hstack([X, useless])
    assert FliPlusRegressor().fit(rows, Y).score(rows, SIGNAL) > 0.93


def test_predictions_stay_on_the_scale_however_extreme_the_inputs():
    fitted = FliPlusRegressor().fit(X, np.clip(5 * Y - 150, 0, 100))
    assert fitted.predictor_.predict(X.T * 1e200).max() > 100
    assert 0 <= fitted.predict(X * 1e200).min() < fitted.predict(X * 1e200).max() == 100


def test_an_unknown_recipe_is_refused():
    with pytest.raises(ValueError, match="use one of"):
        FliPlusRegressor("best").fit(X, Y)


def test_a_pipeline_cross_validates_from_a_tidy_table():
    table = people(1200)
    pipeline = make_pipeline(FliPlusFeatures(), FliPlusRegressor())
    found = cross_val_score(pipeline, table, map_reference(table.pdff_percent, "pdff"), cv=3)
    assert 0.25 < found.mean() < 0.55  # Near 1 would mean that PDFF had leaked in.


def test_features_keep_the_rows_as_given():
    table = people(50).assign(age=np.arange(10, 60)).sample(80, replace=True, random_state=0)
    features = FliPlusFeatures(["fli", "age", "crp"]).set_output(transform="pandas").fit(table)
    found = features.transform(table)
    assert features.left_out_ == ["crp"]
    assert found.to_numpy() == approx(np.column_stack([fli(table), table.age]))
    with pytest.raises(InputError, match="lacks ggt"):
        features.transform(table.drop(columns="ggt"))
