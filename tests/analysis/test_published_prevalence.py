"""The cohort files in flows/ reproduce R's `survey` package and a published study."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from pytest import approx

FLOWS = Path(__file__).parents[2] / "flows"
FIGURES = ["denominator", "percent", "percent_low", "percent_high", "standard_error"]
MEASURED = "Measured directly"
# From svyciprop(method = "beta") in survey 4.1.1: a table, one of its rows, and FIGURES.
FROM_R = [
    ("cap_cut_offs", "CAP of 248 dB/m or more", [7767, 56.45, 54.20, 58.67, 1.07]),
    ("prevalence", MEASURED, [7767, 35.83, 33.71, 37.99, 1.03]),
    ("prevalence_by_sex", ("female", MEASURED), [3906, 30.40, 28.07, 32.80, 1.13]),
    ("prevalence_by_ethnicity", ("asian", MEASURED), [943, 31.90, 28.23, 35.75, 1.79]),
    ("fibrosis", "Stiffness of 8.2 kPa or more", [7768, 8.37, 6.92, 10.01, 0.73]),
    ("prevalence", "FLI ≥ 60", [3677, 44.37, 41.59, 47.18, 1.34]),
]

pytestmark = pytest.mark.slow


def summarise(bench, cohort_file, data):
    """Run a cohort file as it stands, with `data` where it looks for its inputs."""
    for folder in ("flows", "data"):
        (bench.folder / folder).mkdir()
    for name, folder in data.items():
        (bench.folder / "data" / name).symlink_to(folder)
    copy = shutil.copy(FLOWS / cohort_file, bench.folder / "flows")
    assert bench.run("summarise", copy, "-o", "out") == 0, bench.err


def row(table, key):
    index = ["group", "definition"] if isinstance(key, tuple) else "definition"
    return pd.read_csv(f"out/{table}.csv", index_col=index).loc[key]


def test_2017_to_2020_matches_r(bench, nhanes):
    summarise(bench, "nhanes-prevalence.toml", {"nhanes": nhanes})
    for table, key, expected in FROM_R:
        assert row(table, key)[FIGURES].tolist() == approx(expected, abs=0.01), key


def test_2017_to_2023_matches_unalp_arida_and_ruhl(bench, nhanes, nhanes_cycles):
    data = {"nhanes": nhanes, "nhanes-2021-2023": nhanes_cycles / "2021-2023"}
    summarise(bench, "nhanes-2017-2023.toml", data)
    assert row("prevalence", MEASURED).percent == approx(28.7, abs=0.2)
    assert row("prevalence", "Estimated").percent == approx(28.7, abs=0.2)
    assert row("fibrosis", "Stiffness of 8.1 kPa or more").percent == approx(11.3, abs=0.2)
