"""What an earlier version stored still opens whole. Add an archive for each new format.

Each holds 100 simulated people, a model of each kind, and the store of one refresh with those.
"""

import shutil
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest

import liverfat
from liverfat import config
from liverfat.pipeline.refresh import refresh
from liverfat.pipeline.withdraw import withdraw
from liverfat.releases import history

ARCHIVES = sorted(Path(__file__).parent.glob("format-*.zip"))


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.stem)
def test_models_and_a_store(bench, archive):
    shutil.unpack_archive(archive, bench.folder)
    assert bench.run("verify", "cohort.toml") == 0
    stored = liverfat.read_scores("cohort.toml")
    modelled = ["fli_plus", "fli_plus_low", "steatosis_probability", "fli_mars", "qus_fat_percent"]
    assert len(stored) == 100 and stored[modelled].notna().any().all()
    pd.testing.assert_frame_equal(
        bench.table("cohort.toml").to_pandas()[modelled], stored[modelled]
    )

    # A withdrawal rebuilds the old release from its private rows, and a refresh compares with it.
    bench.write("withdrawn.csv", f"{stored.participant_id[0]}\n")
    settings = config.override(config.load(["cohort.toml"]), {"withdrawals": ["withdrawn.csv"]})
    withdraw(settings)
    assert refresh(settings).release == "r2"
    assert (
        liverfat.read_scores("cohort.toml", "r1").participant_id.tolist()
        == stored.participant_id.tolist()[1:]
    )


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.stem)
@pytest.mark.parametrize("first", ["kept", pytest.param("dropped", marks=pytest.mark.slow)])
def test_what_an_earlier_version_exported_still_counts(bench, archive, first, monkeypatch):
    monkeypatch.setattr("liverfat.reporting.page.render", lambda *_, **__: "report")
    shutil.unpack_archive(archive, bench.folder)
    settings, people = config.load(["cohort.toml"]), pq.read_table("people.parquet")
    if first == "dropped":
        pq.write_table(people[30:], "people.parquet")
        refresh(config.override(settings, {"disclosure": {"enabled": False}}), allow_loss=True)
        history.drop(settings.store, "r1")
    pq.write_table(people[1:], "people.parquet")
    assert "carried forward from release r1" in refresh(settings).summary

    pq.write_table(people, "people.parquet")
    assert "carried forward" not in refresh(settings).summary
