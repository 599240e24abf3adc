"""`liverfat status`, as a monitor runs it."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from pipeline.biobank import FIRST_ID

from liverfat import storage
from liverfat.releases import log


@pytest.fixture
def reasons(bench):
    def ask(*arguments):
        status = bench.run("status", *arguments, "--json")
        found = json.loads(bench.out)
        assert status == (0 if found["healthy"] else 1)
        return [problem["reason"] for problem in found["problems"]]

    return ask


def test_a_refresh_that_finds_nothing_changed_keeps_the_store_young(either, reasons, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(log, "now", lambda: "2020-01-01T00:00:00Z")
        either.refresh()
    assert reasons(either.file) == []
    assert reasons(either.file, "--max-age", "8d") == ["old"]
    assert not either.refresh().published
    assert reasons(either.file, "--max-age", "1h") == []
    assert reasons(either.store, "--max-unchanged", "52w") == ["unchanged"]


def test_every_reason_is_given_and_nothing_changes(either, reasons, bench):
    assert reasons(either.file) == ["no release"]
    assert not storage.exists(either.store)
    report = f"{either.refresh().path}/report.html"
    storage.write_bytes(report, b"altered")
    either.list_withdrawn([FIRST_ID])
    before = storage.find(either.store)
    assert reasons(either.file) == ["damaged", "withdrawals"]
    assert bench.run("status", either.file) == 1
    assert report in bench.out and "still in it: 1." in bench.out
    assert storage.find(either.store) == before

    storage.remove(f"{either.store}/log")
    assert reasons(either.file) == ["damaged"]


def test_a_withdrawal_counts_only_once_it_is_finished(bank, reasons):
    bank.refresh()
    bank.list_withdrawn([FIRST_ID])
    bank.withdraw_but_stop_before_deleting()
    assert reasons(bank.file) == ["unfinished"]
    bank.withdraw()
    assert reasons(bank.file) == []
    Path(bank.root, "w1.csv").unlink()
    assert reasons(bank.file) == ["withdrawals"]


@pytest.mark.slow
def test_status_and_a_dry_run_need_no_prefect(bank):
    bank.list_withdrawn([FIRST_ID])
    bank.refresh()
    script = f"""
import sys
sys.modules["prefect"] = None
from liverfat.cli import main
sys.exit(main(["status", {bank.file!r}]) or main(["withdraw", {bank.file!r}, "--dry-run"]))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0 and "Healthy." in done.stdout and "Dry run" in done.stdout
