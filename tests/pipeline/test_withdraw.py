import json
from pathlib import Path

import pandas as pd
import pytest
from pipeline.biobank import FIRST_ID, ID, files_holding
from s3 import new_bucket

from liverfat import storage
from liverfat.core.errors import InputError
from liverfat.execution.tasks import in_turn
from liverfat.releases import history
from liverfat.releases.read import folder_of
from liverfat.releases.verify import problems

GONE = FIRST_ID + 451


def stop_at_publish(stage, work):
    if stage == "publish":
        raise KeyboardInterrupt
    return work()


@pytest.mark.parametrize(
    "where", ["folder", pytest.param("versioned bucket", marks=pytest.mark.slow)]
)
def test_the_id_is_in_no_file_afterwards_and_history_stays(bank, where, request):
    if where != "folder":
        request.getfixturevalue("bucket")
        bank.store = f"{new_bucket(versioned=True)}/store"
    bank.extra = "partition_rows = 300\n[disclosure]\nenabled = false"
    bank.refresh()
    bank.rescore("side")
    bank.rescore("side", replace=True)  # A bucket keeps the first as old versions.
    bank.edit(0)
    bank.refresh()
    bank.edit(1)
    with pytest.raises(KeyboardInterrupt):
        bank.refresh(around=stop_at_publish)
    before = {name: bank.scores(name) for name in ("r1", "side", "r2")}
    assert len(files_holding(bank.store, GONE)) >= 4

    bank.list_withdrawn([GONE])
    receipt = bank.withdraw().receipt

    assert files_holding(bank.store, GONE) == []
    assert (receipt.erased, receipt.erased_by_release) == (1, {"r1": 1, "side": 1, "r2": 1})
    for name, scores in before.items():
        others = scores[scores[ID] != GONE].reset_index(drop=True)
        pd.testing.assert_frame_equal(bank.scores(name), others, check_exact=True)
        assert problems(folder_of(bank.store, name), in_turn) == []
    history.rollback(bank.store, "r1")
    assert GONE not in set(bank.scores()[ID])
    bank.assert_tidy()


def test_an_erased_release_equals_one_that_never_had_them(bank):
    bank.extra = "[disclosure]\nenabled = false"
    bank.refresh()
    bank.list_withdrawn([GONE, GONE + 1, FIRST_ID])
    bank.withdraw()
    bank.assert_equals_rebuild()


def test_a_refresh_that_sees_new_names_erases_them_too(bank):
    bank.list_withdrawn([FIRST_ID])
    assert bank.refresh().counts["participants"] == 1199
    bank.list_withdrawn([FIRST_ID, GONE])
    assert bank.refresh().receipt.erased == 1

    assert files_holding(bank.store, GONE) == files_holding(bank.store, FIRST_ID) == []
    receipt = json.loads(max(Path(bank.store, "receipts").iterdir()).read_text())
    assert (receipt["listed"], receipt["newly_listed"], receipt["erased"]) == (2, 1, 1)
    assert bank.withdraw().receipt.erased == 0
    assert not bank.refresh().published


def test_erasing_over_one_percent_must_be_confirmed(bank):
    bank.refresh()
    bank.list_withdrawn(range(FIRST_ID, FIRST_ID + 12))
    bank.withdraw()  # Exactly 1%.
    bank.list_withdrawn(range(FIRST_ID, FIRST_ID + 300))
    for job in bank.withdraw, bank.refresh:
        with pytest.raises(InputError, match=r"erase 288 people .* --confirm-withdrawals"):
            job()
    assert len(bank.scores()) == 1188
    # A quarter of the cohort goes, a whole file with them, and none counts as lost.
    assert bank.refresh(confirm_withdrawals=True).counts["participants"] == 900
    assert len(bank.scores("r1")) == 900


def test_ten_people_need_no_confirmation_in_a_small_cohort(bank):
    for number in (1, 2, 3):
        bank.remove(number)
    bank.refresh()
    bank.list_withdrawn(range(FIRST_ID, FIRST_ID + 10))
    assert bank.withdraw().receipt.erased == 10


@pytest.mark.parametrize("later", [[FIRST_ID], [FIRST_ID, GONE + 1], None])
def test_a_list_that_has_lost_a_name_stops_the_run(bank, later):
    bank.list_withdrawn([FIRST_ID, GONE])
    bank.refresh()
    bank.list_withdrawn(later or [])
    bank.listed = later  # None takes the setting out of the cohort file.
    with pytest.raises(InputError, match="shrunk"):
        bank.refresh()
    assert GONE not in set(bank.scores()[ID])
    bank.refresh(confirm_withdrawals=True)
    assert GONE in set(bank.scores()[ID])


def test_a_list_that_is_not_found_stops_the_run(bank):
    bank.listed = []
    with pytest.raises(InputError, match=r"w\*\.csv"):
        bank.refresh()
    assert storage.find(bank.store) == []


def test_a_list_that_matches_nobody_is_warned_of(bank, caplog):
    bank.list_withdrawn([7])
    bank.refresh()
    bank.list_withdrawn([7, 8])
    bank.withdraw()
    assert caplog.text.count("matched anyone") == 2


def test_a_refresh_that_a_withdrawal_overtakes_cannot_bring_them_back(bank):
    def around(stage, work):
        if stage == "publish":
            bank.list_withdrawn([GONE])
            bank.withdraw()
        return work()

    with pytest.raises(InputError, match="other withdrawal lists"):
        bank.refresh(around=around)
    assert files_holding(bank.store, GONE) == []


def test_a_withdrawal_cut_short_after_its_commit_is_finished_by_the_next_run(bank):
    bank.refresh()
    bank.list_withdrawn([GONE])
    bank.withdraw_but_stop_before_deleting()
    assert files_holding(bank.store, GONE) and not storage.exists(f"{bank.store}/receipts")

    bank.refresh()
    assert not files_holding(bank.store, GONE) and storage.exists(f"{bank.store}/receipts")
