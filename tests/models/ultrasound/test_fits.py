from itertools import cycle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from models.ultrasound.studies import SHAPES, draw

from liverfat.models.ultrasound.compound import ThresholdGrid, gains
from liverfat.models.ultrasound.curves import CurveFitter, nested
from liverfat.models.ultrasound.family import Family, cross_validate
from liverfat.models.ultrasound.model import INPUTS, Curve
from liverfat.models.ultrasound.options import QusOptions

OPTIONS = QusOptions()
AC = INPUTS[:1]


@pytest.mark.parametrize(("b1", "b2", "b3"), [(0.3, 4.5, 1), (-200, -3, 35), (5000, 0.01, -5030)])
def test_an_exact_exponential_is_recovered(b1, b2, b3):
    columns, _ = draw(0)
    fit = CurveFitter(columns, b1 * np.exp(b2 * columns["attenuation"]) + b3).fit(
        AC, exponential=True
    )
    assert not fit.failure
    assert fit.curve.curvature * fit.curve.slopes[0] == pytest.approx(b2, rel=1e-6)
    assert fit.curve.level - 1 / fit.curve.curvature == pytest.approx(b3, rel=1e-6)


@pytest.mark.parametrize("noise", [0, 1e-9, 1e-3])
def test_a_straight_line_is_no_failure(noise):
    columns, fat = draw(1, noise=noise)
    fit = CurveFitter(columns, fat).fit(INPUTS, exponential=True)
    assert not fit.failure
    assert fit.curve.slopes == pytest.approx((48, 0.15), rel=1e-3)
    assert fit.curve(columns) == pytest.approx(fat, abs=0.01)


def test_a_spike_through_one_person_is_a_failure_and_the_line_stands_in():
    attenuation = np.linspace(0.6, 1.1, 60)
    fitter = CurveFitter({"attenuation": attenuation}, np.where(attenuation == 1.1, 45, 10.0))
    fit = fitter.fit(AC, exponential=True)
    assert "spike" in fit.failure
    assert fit.curve == fitter.fit(AC, exponential=False).curve


def test_a_constant_or_copied_input_is_a_failure():
    columns, fat = draw(2)
    columns |= {"bmi": np.full(60, 30.1), "skin_to_liver": 2 * columns["attenuation"]}
    failed = {name for name, fit in Family.fit(columns, fat, OPTIONS).fits.items() if fit.failure}
    forms, thirds = ("Linear", "Exponential"), ("BMI", "SLD")
    assert failed == {f"{form} AC + BSC-D + {third}" for form in forms for third in thirds}


@pytest.mark.parametrize("samples", [60, pytest.param(1000, marks=pytest.mark.slow)])
def test_samples_of_60_fit_and_never_do_worse_than_a_nested_model(samples):
    wild = {name: np.array([0.1, 2, 20, 200, 1e6, -1e6]) for name in draw(0)[0]}
    for seed, shape in zip(range(samples), cycle(SHAPES)):
        columns, fat = draw(seed, shape=shape)
        family = Family.fit(columns, fat, OPTIONS)
        for people in (columns, wild):
            predicted = np.array(list(family.predict(people).values()))
            assert len(predicted) == 12 and ((predicted >= 0) & (predicted <= 100)).all()
        for inputs, fitter in family.fitters.items():
            simpler = [fitter.fit(fewer, exponential=True) for fewer in nested(inputs)]
            simpler.append(fitter.fit(inputs, exponential=False))
            curve = fitter.fit(inputs, exponential=True).curve
            rss = np.square(curve(columns) - fat).sum()
            assert rss <= min(fit.rss for fit in simpler) * (1 + 1e-9)
        assert shape == "unrelated" or not family.fits["Exponential AC + BSC-D"].failure


@given(st.lists(st.tuples(*[st.integers(0, 3)] * 3), min_size=2, max_size=12))
def test_tiny_tied_samples_still_give_finite_predictions(rows):
    ac, bsc, fat = np.array(rows, float).T
    columns = {"attenuation": 0.7 + ac / 10, "backscatter": 90 + 5 * bsc}
    predicted = Family.fit(columns, 10 * fat, OPTIONS).predict(columns)
    assert np.isfinite(list(predicted.values())).all()


@pytest.mark.parametrize("switch", [(0.84, 105), (0.75, 89), (0.94, 108), (0.9, 93)])
def test_given_the_true_parts_the_search_finds_the_switch(switch):
    columns, _ = draw(3, people=5000)
    ac, bsc = columns["attenuation"], columns["backscatter"]
    line = Curve(inputs=INPUTS, centres=(0.84, 100), slopes=(30, 0.15), level=14)
    curve = Curve(inputs=INPUTS, centres=(0.84, 100), slopes=(40, 0.1), level=22, curvature=0.05)
    fat = np.where((ac >= switch[0]) & (bsc >= switch[1]), curve(columns), line(columns))
    fat += np.random.default_rng(0).normal(0, 2, len(fat))
    assert ThresholdGrid.of(columns, OPTIONS).best(gains(line, curve, columns, fat)) == switch


def test_the_grid_is_the_papers():
    grid = ThresholdGrid.of(draw(0)[0], OPTIONS)
    assert grid.attenuation.tolist() == [each / 100 for each in range(75, 95)]
    assert grid.backscatter.tolist() == list(range(89, 109))


def test_nobodys_own_fat_reaches_their_cross_validated_prediction():
    columns, fat = draw(4, shape="convex")
    person, changed = np.argmax(fat), fat.copy()
    changed[person] += 40  # Still S3, so the folds stay as they were.
    before, after = (cross_validate(columns, each, OPTIONS) for each in (fat, changed))
    assert before.folds.shape == (5, 60) and len({*map(tuple, before.folds)}) == 5
    for name, predicted in before.predictions.items():
        assert (predicted[:, person] == after.predictions[name][:, person]).all()
        assert (predicted != after.predictions[name]).any()
