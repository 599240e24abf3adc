import numpy as np
import pytest
from sklearn.metrics import mean_absolute_percentage_error, r2_score

from liverfat.stats.relative import mape, rae, rrse, smape

REFERENCE, SCORE = np.array([10.0, 20, 60]), np.array([30.0, 20, 40])


def test_by_hand():
    assert smape(REFERENCE, SCORE) == pytest.approx(100 * (20 / 20 + 0 + 20 / 50) / 3)
    assert rae(REFERENCE, SCORE) == pytest.approx(40 / 60)


def test_against_scikit_learn():
    assert mape(REFERENCE, SCORE) == pytest.approx(
        100 * mean_absolute_percentage_error(REFERENCE, SCORE)
    )
    assert rrse(REFERENCE, SCORE) == pytest.approx((1 - r2_score(REFERENCE, SCORE)) ** 0.5)


def test_a_reference_of_zeros_has_only_a_symmetric_error():
    zeros, score = np.zeros(2), np.array([0.0, 5])
    assert smape(zeros, score) == 100
    assert np.isnan([error(zeros, score) for error in (mape, rae, rrse)]).all()
