import numpy as np
import pyarrow as pa
import pytest
from models.ultrasound.studies import draw

from liverfat.core.partition import Partition
from liverfat.indices.measures import Measures
from liverfat.models.ultrasound.evaluation.grades import grade_counts
from liverfat.models.ultrasound.evaluation.switching import BETTER, differences, verdict
from liverfat.models.ultrasound.family import cross_validate
from liverfat.models.ultrasound.model import INPUTS
from liverfat.models.ultrasound.options import QusOptions
from liverfat.reporting.disclosure import Disclosure
from liverfat.stats.agreement import pearson, rmse
from liverfat.stats.icc import icc


def graded(*counts):
    fat = np.repeat([2.0, 5, 15, 20], counts)
    return Measures(Partition(pa.array(range(len(fat))), {"pdff": fat}))


def test_fisher_tests_give_the_papers_odds_ratios():
    sets = {"Test": graded(3, 23, 12, 19)}
    table = grade_counts(sets, None, Disclosure(enabled=False), "qus").tables[0].frame
    found = table[["odds_ratio", "odds_ratio_low", "odds_ratio_high"]][1:].to_numpy()
    published = [[0.084, 0.015, 0.3091], [0.211, 0.036, 0.848], [0.113, 0.020, 0.424]]
    assert found == pytest.approx(np.array(published), abs=6e-4)
    assert table["p_value"][2] == pytest.approx(0.024, abs=5e-4)


def test_counts_that_show_alike_give_the_same_table():
    def shown(*counts):
        sets = {"Training": graded(16, 16, 12, 16), "Test": graded(*counts)}
        return grade_counts(sets, None, Disclosure(), "qus").tables[0].frame

    assert shown(3, 23, 12, 19).equals(shown(1, 24, 11, 18))
    assert shown(3, 23, 12, 19)["p_between_sets"].count() == 3


def test_the_quick_jackknife_equals_leaving_each_person_out():
    random = np.random.default_rng(0)
    fat = np.tile(random.normal(15, 8, 30), (2, 1))
    score, rival = fat + random.normal(1, 5, (2, 2, 30))

    def slowly(rows):
        def measures(x, y):
            return np.array([rmse(x, y), pearson(x, y).value, icc(x, y).value])

        repeats = zip(fat[:, rows], score[:, rows], rival[:, rows], strict=True)
        return np.mean([measures(x, y) - measures(x, z) for x, y, z in repeats], axis=0)

    value = slowly(np.ones(30, bool))
    half = 1.959964 * np.sqrt(29 * np.var([slowly(~out) for out in np.eye(30, dtype=bool)], axis=0))
    found = np.array(differences(fat, score, rival))
    assert found == pytest.approx(np.c_[value, value - half, value + half], abs=1e-7)


def claims_a_gain(seed, people, shape):
    columns, fat = draw(seed, people, shape, noise=5)
    fat = fat.clip(0, 100)
    found = cross_validate({name: columns[name] for name in INPUTS}, fat, QusOptions()).predictions
    gain = differences(np.tile(fat, (5, 1)), found["CMT"], found["Linear AC + BSC-D"])[0]
    return verdict(gain) == BETTER


@pytest.mark.parametrize("studies", [20, pytest.param(400, marks=pytest.mark.slow)])
def test_linear_data_claims_no_gain(studies):
    # A 95% interval lies wholly on the better side by chance at most 2.5% of the time.
    assert np.mean([claims_a_gain(seed, 117, "linear") for seed in range(studies)]) <= 0.025


def test_a_true_curve_is_claimed():
    assert claims_a_gain(0, 2000, "convex")
    assert not claims_a_gain(0, 2000, "linear")
