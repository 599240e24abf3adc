from pathlib import Path

import numpy as np
import pytest
from pytest import approx

from liverfat import config
from liverfat.execution.tasks import in_turn
from liverfat.indices.measures import Measures
from liverfat.models import file
from liverfat.models.fli_plus.kind import FLI_PLUS
from liverfat.sources.cohort import open_cohort
from liverfat.sources.layout import survey


@pytest.mark.slow
def test_the_cohort_file_trains_the_bundled_model_and_it_beats_fli(nhanes):
    settings = config.load([Path(__file__).parents[3] / "flows" / "nhanes-cap.toml"])
    settings.inputs = [str(nhanes.resolve())]
    with open_cohort(survey(settings), in_turn) as cohort:
        fresh, bundled = FLI_PLUS.train(cohort).model, file.load("nhanes-cap")
        people = Measures(cohort.gather(bundled.needs, having=["fli"]))
    assert fresh.provenance.fingerprint == bundled.provenance.fingerprint
    ours, theirs = (model.score(people).columns["fli_plus"] for model in (fresh, bundled))
    assert np.abs(ours - theirs).mean() < 0.5  # Another processor may choose another split.
    found = fresh.metrics
    assert found["fli_auroc"] == approx(0.828, abs=0.001)  # From a separate pandas calculation.
    assert found["auroc"] >= 0.839 and found["r2"] >= 0.45
    assert found["mae"] <= 0.75 * found["fli_mae"]
    assert 88 <= found["coverage_percent"] <= 92
    assert 0.9 <= found["calibration_slope"] <= 1.1
