"""Kills, races, outages and full disks. Readers see one whole release; the next run mends all."""

import errno
import itertools
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from threading import Event

import pytest
from pipeline import driver
from pipeline.biobank import FIRST_ID, ID, files_holding
from s3 import Seaweed, new_bucket

from liverfat.core.faults import Fault, Unreachable
from liverfat.execution.tasks import in_turn
from liverfat.releases import history, log, partitions, reserve
from liverfat.releases.read import folder_of
from liverfat.releases.verify import problems
from liverfat.storage import local

pytestmark = pytest.mark.slow
STAGES = ["withdraw", "check", "read", "train", "score", "compare", "summarise", "publish"]


def edit_all(bank):
    for number in bank.tables:
        bank.edit(number, by=0.5)


def assert_whole(bank, scores):
    assert bank.scores().equals(scores)
    assert problems(folder_of(bank.store), in_turn) == []


def test_the_driver_is_killed_at_each_stage(anywhere):
    anywhere.extra = "[cluster]\nthreads = 1"
    anywhere.refresh()
    left_to_score = {"second partition": 2, "compare": 0, "summarise": 0, "publish": 0}
    for stage in [*STAGES, "second partition"]:
        before = anywhere.scores()
        edit_all(anywhere)
        driver.kill("refresh", anywhere.file, at=stage)
        assert_whole(anywhere, before)
        assert anywhere.refresh().counts["partitions_scored"] == left_to_score.get(stage, 4)
        anywhere.assert_equals_rebuild()
        anywhere.assert_tidy()

    edit_all(anywhere)
    driver.kill("refresh", anywhere.file, at="commit")
    assert_whole(anywhere, anywhere.rebuilt().scores())
    assert not anywhere.refresh().published
    anywhere.assert_tidy()


@pytest.mark.parametrize("at", ["second partition", "commit"])
def test_a_withdrawal_is_killed_and_repeated(anywhere, at):
    if anywhere.store.startswith("s3://"):
        anywhere.store = f"{new_bucket(versioned=True)}/store"
    anywhere.refresh()
    edit_all(anywhere)
    anywhere.refresh()
    before = anywhere.scores()
    after = before[before[ID] != FIRST_ID].reset_index(drop=True)
    anywhere.list_withdrawn([FIRST_ID])

    driver.kill("withdraw", anywhere.file, at=at)
    assert_whole(anywhere, after if at == "commit" else before)
    anywhere.withdraw()
    assert_whole(anywhere, after)
    assert files_holding(anywhere.store, FIRST_ID) == []


@contextmanager
def reading_all_along(bank):
    """Gives every distinct FLI column that a reader got."""
    seen, stop = set(), Event()

    def read():
        while not stop.wait(0.1):
            seen.add(tuple(bank.scores()["fli"]))

    with ThreadPoolExecutor(1) as pool:
        reader = pool.submit(read)
        try:
            yield seen
        finally:
            stop.set()
        reader.result()


def test_two_refreshes_race_twenty_times(anywhere):
    anywhere.extra = "keep_releases = 1"  # So that releases vanish under the reader.
    anywhere.refresh()
    cohort, published = anywhere.file, {tuple(anywhere.scores()["fli"])}
    with reading_all_along(anywhere) as seen:
        for race in range(20):
            edit_all(anywhere)
            together = {("score", "publish")[race % 2]: driver.CONTEXT.Barrier(2)}
            racers = [driver.start("refresh", cohort, barriers=together) for _ in range(2)]
            for racer in racers:
                racer.join()
            assert [racer.exitcode for racer in racers] == [0, 0]
            assert anywhere.head.current == f"r{race + 2}"
            published.add(tuple(anywhere.scores()["fli"]))
            anywhere.assert_tidy()
    assert len(seen) > 1 and seen <= published
    anywhere.assert_equals_rebuild()


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_the_disk_fills_at_any_write(bank, monkeypatch):
    unfinished = local._unfinished

    @contextmanager
    def filling(path):
        with unfinished(path) as hidden:
            if next(space) <= 0 and not path.endswith("probe"):
                hidden.symlink_to("/dev/full")
            yield hidden

    bank.refresh()
    before = bank.scores()
    for room in itertools.count(0, 4):
        edit_all(bank)
        space = itertools.count(room, -1)
        with monkeypatch.context() as patch:
            patch.setattr(local, "_unfinished", filling)
            try:
                bank.refresh()
                break
            except OSError as error:
                assert error.errno == errno.ENOSPC
        assert_whole(bank, before)
        bank.assert_tidy()  # The space is given back.
    assert room > 15
    bank.assert_equals_rebuild()
    bank.assert_tidy()


@pytest.fixture
def fill_disk(bank, monkeypatch):
    """Once this is called, the store can grow no larger than it is."""
    unfinished = local._unfinished

    def used():
        files = (path.lstat() for path in Path(bank.store).rglob("*") if path.is_file())
        return sum({each.st_ino: each.st_size for each in files}.values())

    def fill():
        @contextmanager
        def within_capacity(path):
            if path.startswith(bank.store) and used() >= capacity:
                raise OSError(errno.ENOSPC, "No space left on device")
            with unfinished(path) as hidden:
                yield hidden

        capacity = used()
        monkeypatch.setattr(local, "_unfinished", within_capacity)

    bank.extra = "[cluster]\nthreads = 1"
    monkeypatch.setattr(reserve, "_SPARE", 100_000)
    return fill


def test_a_full_disk_is_erased_from_in_steps_and_loses_no_release(bank, fill_disk):
    for number in range(5):
        edit_all(bank)
        bank.refresh()
        bank.rescore(f"side{number}")  # It shares the refresh's files.
    before = {each.name: bank.scores(each.name) for each in bank.head.releases}
    bank.list_withdrawn(gone := range(FIRST_ID, FIRST_ID + 1200, 300))
    fill_disk()

    receipt = bank.withdraw().receipt
    assert (receipt.erased, receipt.erased_by_release) == (4, dict.fromkeys(before, 4))
    assert "withdraw in part" in Path(log.record_url(bank.store, bank.head.number - 1)).read_text()
    for name, scores in before.items():
        assert bank.scores(name).equals(scores[~scores[ID].isin(gone)].reset_index(drop=True))
    assert files_holding(bank.store, FIRST_ID) == []
    bank.assert_tidy()


def test_when_the_reserve_is_too_small_a_release_can_be_dropped(bank, fill_disk, monkeypatch):
    monkeypatch.setattr(reserve, "_MOST", 10_000)
    for _ in range(3):
        edit_all(bank)
        bank.refresh()
    bank.list_withdrawn([FIRST_ID])
    fill_disk()
    with pytest.raises(Fault, match="No release was lost"):
        bank.withdraw()
    assert [len(bank.scores(name)) for name in ("r1", "r2", "r3")] == [1200] * 3
    history.drop(bank.store, "r1")
    assert bank.withdraw().receipt.erased_by_release == {"r2": 1, "r3": 1}


@pytest.fixture
def seaweed(tmp_path_factory, monkeypatch):
    if not shutil.which("weed"):
        pytest.skip("SeaweedFS's `weed` is not on PATH")
    server = Seaweed(tmp_path_factory.mktemp("seaweed"))
    monkeypatch.setenv("AWS_ENDPOINT_URL", server.endpoint)
    server.start()
    yield server
    server.stop()


def test_s3_stops_in_mid_run_and_starts_again_and_then_fills(bank, seaweed, monkeypatch):
    write, calls = partitions.write, itertools.count()

    def stop_before_the_third(*arguments):
        if next(calls) == 2:
            seaweed.stop()
        return write(*arguments)

    bank.store, bank.extra = f"{new_bucket()}/store", "[cluster]\nthreads = 1"
    bank.refresh()
    before = bank.scores()
    edit_all(bank)
    monkeypatch.setattr(partitions, "write", stop_before_the_third)
    with pytest.raises(Unreachable):
        bank.refresh()

    seaweed.start("-volume.minFreeSpace=100")  # No disk has that many per cent free.
    assert_whole(bank, before)
    with pytest.raises(Unreachable):
        bank.refresh()
    assert_whole(bank, before)

    seaweed.stop()
    seaweed.start()
    assert bank.refresh().counts["partitions_scored"] == 2
    bank.assert_equals_rebuild()
    bank.assert_tidy()
