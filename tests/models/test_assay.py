"""A model is given the assay of triglycerides that it was trained on."""

import json

import pytest
from cohorts import REFERENCE_FLI, people
from pytest import approx

from liverfat.models import file
from liverfat.models.description import describe

REST = {
    "age": 50, "hip_cm": 100, "urate_umol_l": 300, "ast": 25, "alt": 25, "platelets": 250,
    "liver_disease": "no",
}  # fmt: skip


def scores(bench, model="nhanes-cap", **columns):
    path = bench.write("people.parquet", people(3, **REST | columns))
    return bench.scores(path, "--model", model)


@pytest.fixture
def without_the_key():
    plain = json.loads(file.load("nhanes-cap").encode())
    del plain["provenance"]["triglyceride_assay"]
    return json.dumps(plain).encode()


def test_the_model_takes_the_panel_and_fli_keeps_the_usual_assay(bench):
    expected = scores(bench, triglycerides_mmol_l=3.0)["fli_plus"][0]
    assert "panel" not in bench.err
    both = {"triglycerides_mmol_l": [1.5, None, 1.5], "panel_triglycerides_mmol_l": [3, 3, None]}
    found = scores(bench, **both)
    assert "chemistry panel" in bench.err
    assert found["fli_plus"] == [expected, expected, None]  # The assays are never mixed.
    assert found["fli"] == approx([REFERENCE_FLI, None, REFERENCE_FLI], abs=1e-3)
    assert found["qc"] == [None, "triglycerides missing", "panel_triglycerides missing"]


def test_a_model_that_names_no_assay_takes_the_usual_one(bench, without_the_key):
    expected = scores(bench)["fli_plus"]
    path = bench.write("plain.json", without_the_key)
    assert scores(bench, path, panel_triglycerides_mmol_l=3.0)["fli_plus"] == expected


def test_such_a_model_is_saved_as_it_was_and_keeps_its_name(without_the_key):
    model = file.decode(without_the_key, "plain")
    assert b"triglyceride_assay" not in model.encode()
    assert "nhanes-cap" in describe(model)
