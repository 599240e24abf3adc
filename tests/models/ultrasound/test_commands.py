"""A study as a clinic would hold it, through the command line."""

import json

import numpy as np
import pandas as pd
import pytest
from models.ultrasound.studies import study

from liverfat.cli import main

# Two readings are averaged; one is discarded; both are; and both are far above the study's.
CLINIC = [
    ["a", 0.70, 0.90, 0.80, 0.90, 94, 96, 4.9, 29],
    ["b", 0.75, 0.70, 1.40, 0.69, 95, None, 5.0, 30],
    ["c", 0.75, 0.60, 0.75, 0.50, 95, 95, 9.0, 10],
    ["d", 1.60, 0.90, 1.60, 0.90, 120, 120, 13.0, 10],
]
HEADER = ["Participant ID", "TAI_1", "TAI R2_1", "TAI_2", "TAI R2_2", "TSI 1", "TSI 2"]
HEADER += ["Stiffness (kPa)", "Stiffness IQR (%)"]


def liverfat(*arguments):
    return main([str(each) for each in arguments])


def save(table, path):
    (table.to_excel if path.suffix == ".xlsx" else table.to_csv)(path, index=False)
    return path


@pytest.mark.parametrize("suffix", [pytest.param("csv", marks=pytest.mark.slow), "xlsx"])
def test_train_on_a_spreadsheet_and_score_ultrasound_alone(tmp_path, suffix):
    names = {
        "attenuation": "TAI",
        "backscatter": "TSI",
        "pdff_percent": "PDFF (%)",
        "set": "Study arm",
    }
    pairs = save(study().rename(columns=names), tmp_path / f"study.{suffix}")
    model, out = tmp_path / "qus.json", tmp_path / "scores.csv"
    table = pd.DataFrame(CLINIC, columns=HEADER).assign(liverfat_simulated=1)
    clinic = save(table, tmp_path / f"clinic.{suffix}")

    options = ["--set", "test_column=Study arm", "--set", "repeats=1"]
    assert liverfat("train", "qus", pairs, "-o", model, *options) == 0
    assert json.loads(model.read_text())["metrics"]["icc"] == 0.715  # reference.R has 0.7147.
    assert liverfat("score", clinic, "--model", model, "-o", out) == 0

    scores = pd.read_csv(out).fillna({"qc": "", "qus_grade": ""})
    line = -69.57839 + 57.55933 * 0.75 + 0.3638286 * 95  # R's coefficients.
    assert scores["qus_fat_percent"].tolist() == pytest.approx(
        [line, line, np.nan, 100], rel=1e-5, nan_ok=True
    )
    assert scores["qus_grade"].tolist() == ["S1", "S1", "", "S3"]
    assert scores["fibrosis_grade"].tolist() == ["F0/1", "F2", "F3", "F4"]
    assert scores["qc"].tolist() == [
        "",
        "stiffness unreliable",
        "attenuation unreliable",
        "ultrasound outside training range",
    ]
