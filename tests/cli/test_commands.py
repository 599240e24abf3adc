"""The store's commands, as a user runs them."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pytest

from liverfat import config, storage
from liverfat.api import read_scores
from liverfat.core.errors import InputError
from liverfat.pipeline import demo
from liverfat.pipeline.refresh import refresh

FLOWS = Path(__file__).parents[2] / "flows"


def liverfat(*arguments, status=0):
    command = [Path(sys.executable).with_name("liverfat"), *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


@pytest.fixture(autouse=True)
def prefect_home(tmp_path, monkeypatch):
    monkeypatch.setenv("PREFECT_HOME", str(home := tmp_path / "prefect"))
    monkeypatch.delenv("PREFECT_API_URL", raising=False)
    return home


@pytest.mark.slow
def test_the_demo_runs_on_a_temporary_server(tmp_path, prefect_home):
    shown = liverfat("demo", "--participants", "1000", "--store", tmp_path / "demo").stdout
    folder = liverfat("path", tmp_path / "demo/cohort.toml").stdout.strip()
    assert f"{folder}/report.html" in shown
    assert len(pd.read_parquet(f"{folder}/scores")) == 1000
    assert (prefect_home / "prefect.db").exists()


def test_the_demo_can_be_run_again_but_not_over_real_work(bank, tmp_path):
    def run(participants):
        cohort = demo.prepare(f"{tmp_path}/demo", participants)
        return refresh(config.load([cohort]), allow_loss=True)

    assert run(500).published and not run(500).published
    assert run(300).counts["participants"] == 300
    bank.refresh()
    with pytest.raises(InputError, match="not a demo's"):
        demo.prepare(bank.store, 300)


def test_history_from_the_command_line(bank):
    first = bank.refresh().path
    bank.edit(0)
    second = bank.refresh().path

    liverfat("rollback", bank.file, "r1")
    listed = json.loads(liverfat("releases", bank.file, "--json").stdout)
    assert [(each["path"], each["current"]) for each in listed] == [(first, True), (second, False)]
    Path(second, "report.html").write_text("changed")
    verdict = liverfat("verify", bank.file, "--all", status=1).stdout
    assert verdict == f"r1: intact\nr2: altered: {second}/report.html\n"


@pytest.mark.parametrize(
    ("command", "setting", "cause"),
    [("withdraw", "", "No list"), ("path", "", "refresh"), ("refresh", "colour = 1", "colour")],
)
def test_bad_settings_are_refused_before_prefect_starts(
    bank, prefect_home, command, setting, cause
):
    bank.extra = setting
    assert cause in liverfat(command, bank.file, status=2).stderr
    assert not prefect_home.exists()


def test_a_store_that_cannot_be_reached_is_refused(bank, closed_port, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{closed_port}")
    bank.store = "s3://bucket/store"
    assert "Cannot reach s3://bucket/store" in liverfat("refresh", bank.file, status=2).stderr


@pytest.mark.parametrize("name", ["simulated", "ukb", "nhanes"])
def test_the_example_cohort_files_load(name):
    assert config.load([FLOWS / f"{name}.toml"]).store == str(FLOWS.parent / "stores" / name)


@pytest.mark.slow
def test_nhanes_from_the_example_file_to_a_folder_and_to_s3(nhanes, bucket, tmp_path):
    for folder in "flows", "data":
        (tmp_path / folder).mkdir()
    (tmp_path / "data/nhanes").symlink_to(nhanes)
    cohort = Path(shutil.copy(FLOWS / "nhanes.toml", tmp_path / "flows"))
    path = refresh(config.load([cohort])).path
    scores = read_scores(cohort)
    cohort.write_text(cohort.read_text().replace("../stores", bucket))
    refresh(config.load([cohort]))

    assert storage.exists(f"{bucket}/nhanes/log") and read_scores(cohort).equals(scores)
    assert (
        len(pd.read_parquet(f"{path}/scores")) == len(pl.read_parquet(f"{path}/scores")) == 15_560
    )
    # By a separate calculation in pandas, with the fasting triglycerides and nobody pregnant.
    query = "count(fli), round(avg(fli), 3), count_if(fli >= 60), count(fli_plus)"
    found = duckdb.read_parquet(f"{path}/scores/*").aggregate(query).fetchall()
    assert found == [(3849, 52.088, 1720, 3849)]

    other = '[columns]\ntriglycerides = { column = "LBXSTR", unit = "mg/dL" }'
    cohort.write_text(f"{cohort.read_text()}\n{other}")
    refresh(config.load([cohort]))
    fli = read_scores(cohort)["fli"].astype(float)
    assert (fli.count(), round(fli.mean(), 3), (fli >= 60).sum()) == (7777, 55.778, 3862)
