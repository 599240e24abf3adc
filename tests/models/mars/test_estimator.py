import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn import datasets
from sklearn.utils.estimator_checks import check_estimator

from liverfat.models.mars.basis import combine
from liverfat.models.mars.estimator import MARSRegressor
from liverfat.models.mars.forward import Limits, grow
from liverfat.models.mars.knots import KnotCandidates

# Ryan, Joiner and Ryan's 31 cherry trees (R's `trees`).
# fmt: off
TREES = pd.DataFrame({
    "Girth": [8.3, 8.6, 8.8, 10.5, 10.7, 10.8, 11, 11, 11.1, 11.2, 11.3, 11.4, 11.4, 11.7, 12, 12.9,
              12.9, 13.3, 13.7, 13.8, 14, 14.2, 14.5, 16, 16.3, 17.3, 17.5, 17.9, 18, 18, 20.6],
    "Height": [70, 65, 63, 72, 81, 83, 66, 75, 80, 75, 79, 76, 76, 69, 75, 74, 85, 86, 71, 64, 78,
               80, 74, 72, 77, 81, 82, 80, 80, 80, 87],
})
VOLUME = [10.3, 10.3, 10.2, 16.4, 18.8, 19.7, 15.6, 18.2, 22.6, 19.9, 24.2, 21, 21.4, 21.3, 19.1,
          22.2, 33.8, 27.4, 25.7, 24.9, 34.5, 31.7, 36.3, 38.3, 42.6, 55.4, 55.7, 58.3, 51.5,
          51, 77]
# fmt: on


def h(values):
    return np.maximum(values, 0)


def friedman(rows=600, seed=0):
    return datasets.make_friedman1(rows, 6, noise=1, random_state=seed)


def columns_of(model, x):
    return [combine([term], np.ones(1), x) for term in model.basis_]


def least_rss(columns, y):
    design = np.column_stack([np.ones(len(y)), *columns])
    return np.square(y - design @ np.linalg.lstsq(design, y)[0]).sum()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("degree", [1, 2])
def test_passes_scikit_learns_checks(degree):
    check_estimator(MARSRegressor(degree))


def test_the_plain_method_gives_earths_model_of_the_trees():
    """earth 5.3.5, whose forward pass ends at five terms."""
    model = MARSRegressor(max_terms=5, refine=False).fit(TREES, VOLUME)
    assert model.equation().splitlines() == [
        "29.06",
        "  + 6.22951 * max(0, Girth - 14.2)",
        "  - 3.41981 * max(0, 14.2 - Girth)",
        "  + 0.581364 * max(0, Height - 75)",
    ]
    assert (model.intercept_, model.rss_, model.gcv_) == pytest.approx(
        (29.05995, 209.1139, 11.25439), rel=1e-6
    )
    assert list(model.importance_["nsubsets"]) == [3, 1]
    assert model.importance_["gcv"] == pytest.approx([100, 10.72941])
    assert model.importance_["rss"] == pytest.approx([100, 11.4522], rel=1e-5)


def test_the_default_fits_the_trees_at_least_as_well_as_earth():
    assert MARSRegressor().fit(TREES, VOLUME).gcv_ <= 11.25439


def test_fast_updates_take_the_steps_that_refitting_every_candidate_takes():
    x, y = friedman(60)
    x, y = x[:, :4], y + 400 * h(x[:, 0] - 0.4) * (x[:, 1] - 0.3)
    y -= y.mean()
    parents, columns = [(np.ones(60), set())], []
    for _ in range(3):
        candidates = [
            ([parent * h(x[:, v] - knot), parent * h(knot - x[:, v])], used | {v})
            for parent, used in parents
            for v in set(range(4)) - used
            for knot in np.sort(x[parent > 0, v])[5:-5]
        ]
        pair, used = min(candidates, key=lambda each: least_rss(columns + each[0], y))
        columns += pair
        parents += [(column, used) for column in pair]
    span = grow(
        KnotCandidates(x), y, Limits(3, 7, minspan=1, endspan=1, min_support=5, refine=False)
    )
    assert len(span.terms) == 7 and max(map(len, span.terms)) > 1
    assert span.rss == pytest.approx(least_rss(columns, y))


@pytest.mark.parametrize("rows", [300, 5000])
@pytest.mark.parametrize(
    ("degree", "truth", "knots"),
    [
        (1, lambda a, b: 2 * h(a - 0.3) - 3 * h(0.6 - b), [(0, 0.3), (1, 0.6)]),
        (1, lambda a, b: 2 * h(a - 0.3) - 4 * h(a - 0.7) + b, [(0, 0.3), (0, 0.7)]),
        (2, lambda a, b: 1 + 5 * h(a - 0.3) * h(0.6 - b), [(0, 0.3), (1, 0.6)]),
        (2, lambda a, b: 3 * a - b, []),
    ],
)
def test_known_knots_are_recovered_from_noise_free_data(degree, truth, knots, rows):
    x, fresh = np.random.default_rng(1).random((2, rows, 4))
    model = MARSRegressor(degree).fit(x, truth(*x.T[:2]))
    hinges = [each for term in model.basis_ for each in term if each.shape != "linear"]
    assert sorted({(each.column, round(each.knot, 6)) for each in hinges}) == knots
    assert model.predict(fresh) == pytest.approx(truth(*fresh.T[:2]), abs=1e-6)


def test_finds_an_interaction_that_has_no_main_effects():
    x = np.random.default_rng(0).uniform(-1, 1, (1000, 4))
    assert MARSRegressor(2).fit(x, x[:, 0] * x[:, 1]).score(x, x[:, 0] * x[:, 1]) > 0.99


@pytest.mark.parametrize(
    ("make", "noise", "earths"),
    [
        (datasets.make_friedman1, 1, (1.679572, 1.061651)),
        (datasets.make_friedman2, 125, (185.1352, 125.414)),
        (datasets.make_friedman3, 0.1, (0.1619599, 0.116961)),
    ],
)
def test_is_as_accurate_as_earth_on_friedmans_functions(make, noise, earths):
    """earth 5.3.5's test RMSE on these rows, at degrees 1 and 2."""
    x, y = make(7000, noise=noise, random_state=0)
    for degree, theirs in enumerate(earths, 1):
        error = MARSRegressor(degree).fit(x[:2000], y[:2000]).predict(x[2000:]) - y[2000:]
        assert np.sqrt(np.mean(error**2)) <= 1.01 * theirs


@pytest.mark.parametrize("degree", [1, 2])
def test_units_and_redundant_columns_do_not_change_the_fit(degree):
    x, y = friedman()
    settings = {"degree": degree, "minspan": 5, "endspan": 10}
    expected = MARSRegressor(**settings).fit(x, y).predict(x)
    scaled = x * [1e-30, 1e30, 1, 1, 1e-3, 1e9] + [0, 0, 1e6, -1e5, 0, 0]
    fitted = MARSRegressor(**settings).fit(scaled, 1e12 * y + 1e15).predict(scaled)
    assert (fitted - 1e15) / 1e12 == pytest.approx(expected, abs=1e-5)

    padded = np.column_stack([x, x[:, 0], 2 * x[:, 3] + 1, np.full(len(x), 7.0)])
    model = MARSRegressor(**settings).fit(padded, y)
    assert np.sqrt(np.mean((model.predict(padded) - expected) ** 2)) < 0.4  # The noise is 1.
    assert np.abs(model.coef_).max() < 1e3
    assert model.feature_importances_[-1] == 0


def test_threads_do_not_change_the_fit():
    x, y = friedman()
    one, three = (MARSRegressor(2, n_jobs=jobs).fit(x, y) for jobs in (1, 3))
    assert one.basis_ == three.basis_ and np.array_equal(one.coef_, three.coef_)


def test_limits_on_degree_and_size_hold():
    x, y = friedman()
    assert max(map(len, MARSRegressor(1).fit(x, y).basis_)) == 1
    assert len(MARSRegressor(2, max_kept=6).fit(x, y).basis_) == 5
    assert len(MARSRegressor(2, max_terms=4).fit(x, y).basis_) <= 3


def test_minspan_and_endspan_count_rows():
    x = np.arange(101.0)[:, None]
    model = MARSRegressor(minspan=10, endspan=20, refine=False).fit(x, np.sin(x[:, 0] / 8))
    knots = {term[0].knot for term in model.basis_}
    assert len(knots) > 3 and knots <= set(range(20, 81, 10))


@pytest.mark.parametrize("seed", range(5))
def test_no_knot_or_term_rests_on_a_few_extreme_rows(seed):
    random = np.random.default_rng(seed)
    x = np.column_stack([random.lognormal(size=(400, 3)), np.arange(400) < 3])
    y = x[:, 0] + h(x[:, 1] - np.sort(x[:, 1])[-4]) + 50 * x[:, 3] + x[:, 0] * h(x[:, 2] - 3)
    model = MARSRegressor(2, min_support=30).fit(x, y)
    assert min(map(np.count_nonzero, columns_of(model, x))) >= 30
    for column, _, knot in {each for term in model.basis_ for each in term}:
        assert min((x[:, column] > knot).sum(), (x[:, column] < knot).sum()) >= 30


def test_knots_can_be_round_numbers():
    x, y = friedman()
    knots = [term[0].knot for term in MARSRegressor(knot_digits=2).fit(x, y).basis_]
    assert len(knots) > 4 and knots == [round(knot, 2) for knot in knots]


@given(
    table=st.tuples(st.integers(1, 80), st.integers(2, 5)).flatmap(
        lambda shape: arrays(
            float, shape, elements=st.sampled_from([0, 1, 2, -1e9]) | st.floats(-9, 9, width=16)
        )
    ),
    degree=st.integers(1, 3),
    endspan=st.sampled_from([None, 1]),
)
@pytest.mark.filterwarnings("error")
def test_any_table_gives_a_least_squares_fit_no_worse_than_the_mean(table, degree, endspan):
    x, y = table[:, 1:], table[:, 0]
    model = MARSRegressor(degree, endspan=endspan).fit(x, y)
    total, rss = np.square(y - y.mean()).sum(), np.square(model.predict(x) - y).sum()
    slack = 1e-6 * total + 1e-9
    assert rss <= total + slack
    assert model.rss_ == pytest.approx(rss, abs=slack)
