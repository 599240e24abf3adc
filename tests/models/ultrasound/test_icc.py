import numpy as np
import pytest

from liverfat.stats.icc import icc

JUDGES = np.array(
    [[9, 6, 8, 7, 10, 6], [2, 1, 4, 1, 5, 2], [5, 3, 6, 2, 6, 4], [8, 2, 8, 6, 9, 7]], float
)


def test_shrout_and_fleiss_table():
    assert round(icc(*JUDGES).value, 2) == 0.29
    assert icc(*JUDGES) == pytest.approx([0.2897638, 0.01878651, 0.7610844], rel=1e-6)  # R's irr


def test_an_offset_counts_against_agreement():
    assert icc(JUDGES[0], JUDGES[0]) == (1, 1, 1)
    # The variance between people is 8/3, and between the two raters 2.
    assert icc(JUDGES[0], JUDGES[0] + 2).value == pytest.approx(8 / 3 / (8 / 3 + 2))


def test_a_rounded_sample_size_changes_only_the_interval():
    exact, rounded = icc(*JUDGES), icc(*JUDGES, people=10)
    assert rounded.value == exact.value and rounded.high < exact.high


def test_too_few_people_or_no_variation_is_unknown():
    assert np.isnan(icc(*JUDGES[:, :2])).all()
    assert np.isnan(icc(np.ones(9), np.ones(9))).all()
