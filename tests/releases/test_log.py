"""A log with records missing, the signposts to the current release, and retention."""

import json

import pytest
from pipeline.biobank import FIRST_ID, files_holding

from liverfat import storage
from liverfat.core.errors import InputError
from liverfat.releases import history, log
from liverfat.releases.read import folder_of


def publish(bank, times):
    for _ in range(times):
        bank.edit(0)
        bank.refresh()


def names(bank):
    return [each.name for each in bank.head.releases]


def assert_damaged(bank):
    bank.list_withdrawn([FIRST_ID + 1])
    before = storage.find(bank.store)
    for job in (
        bank.refresh,
        bank.withdraw,
        bank.scores,
        lambda: bank.rescore("side"),
        lambda: history.drop(bank.store, "r1"),
        lambda: history.rollback(bank.store, "r1"),
    ):
        with pytest.raises(InputError, match=r"is damaged.* Nothing was deleted"):
            job()
    assert storage.find(bank.store) == before


@pytest.mark.parametrize("signposts", [True, False], ids=["new", "from before signposts"])
def test_nothing_is_deleted_from_a_store_that_has_lost_records(either, signposts):
    publish(either, 2)
    if not signposts:
        storage.remove(f"{either.store}/signposts")
    for number in (2, 1):
        storage.remove(log.record_url(either.store, number))
        assert_damaged(either)


def test_one_release_with_no_log_is_not_taken_for_a_killed_run(bank):
    bank.refresh()
    for area in ("log", "signposts"):
        storage.remove(f"{bank.store}/{area}")
    assert_damaged(bank)


@pytest.mark.parametrize("fault", [KeyboardInterrupt, ConnectionResetError])
def test_a_first_refresh_that_stopped_just_before_its_commit_is_resumed(either, monkeypatch, fault):
    def stop(*_):
        raise fault

    with monkeypatch.context() as patch, pytest.raises(fault):
        patch.setattr(log, "append", stop)
        either.refresh()
    assert either.refresh().counts["partitions_scored"] == 0
    either.assert_tidy()


def test_a_killed_first_refresh_can_be_withdrawn_from(bank, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(log, "append", stop)
        bank.refresh()
    assert files_holding(bank.store, FIRST_ID)
    bank.list_withdrawn([FIRST_ID])
    bank.withdraw()
    assert files_holding(bank.store, FIRST_ID) == []


def test_retention_keeps_the_release_that_was_rolled_back_to(either):
    either.extra = "keep_releases = 2"
    publish(either, 2)
    history.rollback(either.store, "r1")
    publish(either, 1)
    assert names(either) == ["r1", "r3"]
    publish(either, 2)
    assert names(either) == ["r1", "r4", "r5"]
    history.drop(either.store, "r1")
    assert names(either) == ["r4", "r5"]


def signpost(bank):
    """What a reader who may not see the log finds, with every file that it names opened."""
    latest = storage.children(f"{bank.store}/signposts")[-1]
    found = json.loads(storage.read_bytes(f"{bank.store}/signposts/{latest}"))
    assert found.keys() == {"release", "created", "report", "summaries"} and found["summaries"]
    for path in found["report"], *found["summaries"]:
        assert storage.read_bytes(f"{bank.store}/{path}")
    return f"{bank.store}/{found['report']}".removesuffix("/report.html")


def test_the_signpost_follows_the_current_release_and_never_dangles(either, monkeypatch):
    def append_and_die(*arguments):
        append(*arguments)
        raise KeyboardInterrupt

    publish(either, 2)
    history.rollback(either.store, "r1")
    before, append = folder_of(either.store).url, log.append
    assert signpost(either) == before

    either.list_withdrawn([FIRST_ID])
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(log, "append", append_and_die)
        either.withdraw()
    assert signpost(either) == before
    history.rollback(either.store, "r1")  # Any run finishes the last one's work.
    assert signpost(either) == folder_of(either.store).url != before
