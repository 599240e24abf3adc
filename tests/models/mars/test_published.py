import subprocess
import sys

import msgspec
import numpy as np
import pyarrow as pa
import pytest

from liverfat.core.errors import InputError
from liverfat.core.partition import Partition
from liverfat.indices.measures import Measures
from liverfat.models import file
from liverfat.models.mars.equation import equation_text

TAIWAN = file.load("mars-taiwan")
# The paper's Table 3, converted from mg/dL by hand.
MEANS = {
    "sex": 1, "age": 36.8, "sbp": 121.34, "wbc": 6.23, "ast": 25.44, "alt": 36.7, "crp": 2.2,
    "glucose": 100.2 / 18.016, "urate": 6.58 * 59.48, "hdl": 51.49 / 38.67, "ldl": 125.1 / 38.67,
}  # fmt: skip


def score(**changes):
    values = {name: np.array([value], float) for name, value in (MEANS | changes).items()}
    scores = TAIWAN.score(Measures(Partition(pa.array([1]), values)))
    return scores.columns["fli_mars"][0], [note for note, who in scores.notes.items() if who[0]]


def test_the_papers_means_give_35_652():
    assert score() == (pytest.approx(35.652, abs=5e-4), [])


def test_the_hinges_that_the_means_leave_out():
    value, _ = score(age=48, wbc=4.07, ast=61, alt=67, hdl=66 / 38.67, crp=14)
    by_hand = 65.224 - 0.49 * 5 + 0.252 * 16.34 - 2.962 - 0.292 * 46.8 - 3.61 + 1.6
    assert value == pytest.approx(by_hand - 2.715 * 3.62 - 1.53 + 0.084 * 24.1 - 4.424)


@pytest.mark.parametrize("person", [{"sex": 0}, {"age": 19}, {"age": 51}])
def test_others_get_no_score_and_a_reason(person):
    value, notes = score(**person)
    assert np.isnan(value) and notes == ["fli_mars is only for men aged 20 to 50"]


@pytest.mark.parametrize("age", [20, 50])
def test_both_ends_of_the_ages_are_scored(age):
    assert 0 < score(age=age)[0] < 100


@pytest.mark.parametrize("name", MEANS)
def test_a_missing_input_gives_no_score(name):
    assert name in TAIWAN.needs
    assert np.isnan(score(**{name: np.nan})[0])


def test_scores_stay_between_0_and_100():
    assert (score(crp=300)[0], score(alt=900)[0]) == (0, 100)


def test_the_text_states_the_units_and_who_it_is_for():
    text = equation_text(TAIWAN)
    assert "men aged 20 to 50" in text
    assert "  - 35.274 * max(0, 0.4 - crp)\n" in text
    assert "C-reactive protein (mg/dL)" in text


@pytest.mark.parametrize(
    "damage",
    [
        lambda model: model["features"].pop(),
        lambda model: model["features"].append(model["features"][0]),
        lambda model: model["features"][3].update(unit="g/dL"),
        lambda model: model["features"][3].update(levels=["a"]),
        lambda model: model["terms"][0]["factors"][0].update(shape="is"),
        lambda model: model["terms"][0]["factors"][0].pop("knot"),
        lambda model: model["terms"][0].update(factors=[]),
        lambda model: model["terms"][0].update(coefficient=None),
        lambda model: model["population"].update(youngest=60),
    ],
)
def test_a_damaged_file_is_refused(damage):
    raw = msgspec.json.decode(TAIWAN.encode())
    assert file.decode(msgspec.json.encode(raw), "copy") == TAIWAN
    damage(raw)
    with pytest.raises(InputError, match="copy is damaged"):
        file.decode(msgspec.json.encode(raw), "copy")


def test_scoring_imports_no_fitting_library():
    code = (
        "import sys, liverfat.models.mars.model;"
        "assert not {'pandas', 'scipy', 'sklearn', 'numba'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
