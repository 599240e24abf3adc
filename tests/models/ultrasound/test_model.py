import subprocess
import sys

import msgspec
import numpy as np
import pyarrow as pa
import pytest
from models.ultrasound.studies import draw, study
from sklearn.utils.estimator_checks import check_estimator

from liverfat.core.errors import InputError
from liverfat.core.partition import Partition
from liverfat.indices.measures import Measures
from liverfat.models import file
from liverfat.models.ultrasound.estimator import CompoundRegressor
from liverfat.models.ultrasound.model import INPUTS, Compound, Curve, QusModel
from liverfat.models.ultrasound.options import QusOptions
from liverfat.scoring.model import Feature

MODEL = QusModel(
    features=[Feature(name="attenuation", low=0.5, high=1.2), Feature(name="backscatter")],
    compound="cac",
    curve=Compound(
        linear=Curve(inputs=INPUTS, centres=(0.75, 100), slopes=(40, 0.5), level=10),
        # 10 exp(5 (attenuation - 0.84)) + 12
        exponential=Curve(
            inputs=INPUTS[:1], centres=(0.84,), slopes=(50,), level=22, curvature=0.1
        ),
        thresholds={"attenuation": 0.84, "backscatter": 105},
    ),
)


def score(model, attenuation, backscatter):
    values = {
        "attenuation": np.array(attenuation, float),
        "backscatter": np.array(backscatter, float),
    }
    return model.score(Measures(Partition(pa.array(range(len(attenuation))), values)))


@pytest.mark.parametrize(
    ("attenuation", "backscatter", "fat", "grade", "outside"),
    [
        (0.75, 89, 4.5, "S0", False),
        (0.75, 90, 5, "S1", False),
        (0.75, 110, 15, "S2", False),
        (0.75, 120, 20, "S3", False),
        (1.0, 104, 22, "S3", False),  # Only one threshold is reached.
        (0.84, 105, 22, "S3", False),
        (np.float32(0.84), 105, 22, "S3", False),  # Just under 0.84.
        (1.04, 110, 10 * np.e + 12, "S3", False),
        (0.3, 80, 0, "S0", True),
        (2.0, 200, 100, "S3", True),
    ],
)
def test_scoring(attenuation, backscatter, fat, grade, outside):
    scores = score(MODEL, [attenuation], [backscatter])
    codes, names = scores.columns["qus_grade"]
    assert scores.columns["qus_fat_percent"][0] == pytest.approx(fat)
    assert names[codes[0]] == grade
    assert scores.notes["ultrasound outside training range"][0] == outside


def test_either_reading_missing_leaves_a_person_unscored():
    scores = score(MODEL, [1.5, np.nan], [np.nan, 110])
    assert np.isnan(scores.columns["qus_fat_percent"]).all()
    assert scores.columns["qus_grade"].codes.tolist() == [-1, -1]


def test_a_score_does_not_depend_on_the_other_rows():
    ac, bsc, *_ = draw(0, 101)[0].values()
    alone = [score(MODEL, [a], [b]).columns["qus_fat_percent"][0] for a, b in np.c_[ac, bsc]]
    assert score(MODEL, ac, bsc).columns["qus_fat_percent"].tolist() == alone


@pytest.mark.parametrize(
    ("was", "now"),
    [(b'"backscatter":105', b'"bmi":105'), (b"[40,0.5]", b"[40]"), (b'"cac"', b'"other"')],
)
def test_a_damaged_model_file_is_refused(was, now):
    text = msgspec.json.encode(MODEL)
    assert file.decode(text, "qus.json") == MODEL
    with pytest.raises(InputError):
        file.decode(text.replace(was, now), "qus.json")


@pytest.mark.parametrize(
    "options",
    [
        {"thresholds": [105, 0.84]},
        {"attenuation_grid": [0.9, 0.7, 0.01]},
        {"attenuation_grid": [0.7, 0.9, 0]},
        {"backscatter_grid": [89, 108, 1e-6]},
        {"test_value": 2},
        {"folds": 1},
    ],
)
def test_senseless_options_are_refused(options):
    with pytest.raises(msgspec.ValidationError, match=next(iter(options))):
        msgspec.convert(options, QusOptions)


def test_scoring_imports_no_scientific_library_but_numpy():
    code = "import sys; from liverfat.models.ultrasound import model, options; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"scipy", "pandas", "sklearn", "numba"} & set(loaded)


def test_the_estimator_meets_scikit_learns_checks():
    check_estimator(CompoundRegressor(), on_skip=None)


def test_the_estimator_finds_rs_thresholds_and_saves_as_a_model():
    people = study()[:60]
    X, y = people[list(INPUTS)], people["pdff_percent"]
    assert CompoundRegressor("cac").fit(X, y).thresholds_ == (0.89, 102)
    assert CompoundRegressor(thresholds="paper").fit(X, y).thresholds_ == (0.84, 105)
    assert CompoundRegressor(thresholds=np.array([0.8, 99])).fit(X, y).thresholds_ == (0.8, 99)
    fitted = CompoundRegressor().fit(X, y)
    assert np.sqrt(np.mean((fitted.predict(X) - y) ** 2)) == pytest.approx(5.475068)
    saved = file.decode(fitted.to_model().encode(), "qus.json")
    assert (score(saved, *X.T.to_numpy()).columns["qus_fat_percent"] == fitted.predict(X)).all()


def test_the_estimator_refuses_swapped_columns():
    with pytest.raises(ValueError, match="Swap"):
        CompoundRegressor().fit(study()[["backscatter", "attenuation"]], study()["pdff_percent"])
