"""What stops a withdrawal or a refresh, and what confirming it covers."""

import json
import pickle
from pathlib import Path

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pipeline.biobank import FIRST_ID, ID, files_holding, people

from liverfat import storage
from liverfat.core.errors import InputError
from liverfat.pipeline import checks
from liverfat.releases import ledger

GONE = FIRST_ID + 451
NOBODY = FIRST_ID + 50_000


def first(count):
    return range(FIRST_ID, FIRST_ID + count)


def test_withdraw_needs_a_store_and_creates_none(either):
    either.list_withdrawn([GONE])
    for dry_run in (False, True):
        with pytest.raises(InputError, match="no store at"):
            either.withdraw(dry_run=dry_run)
    assert not storage.exists(either.store)


def test_broken_inputs_create_no_store(bank):
    bank.list_withdrawn([GONE])
    Path(bank.root, "export/part-000.parquet").write_bytes(b"PAR1")
    with pytest.raises(InputError, match="part-000"):
        bank.refresh()
    assert not storage.exists(bank.store)


def test_a_dry_run_counts_what_a_real_run_does_and_changes_nothing(either):
    either.refresh()
    either.list_withdrawn([*first(20), NOBODY])
    before = storage.find(either.store)
    dry = either.withdraw(dry_run=True)
    assert storage.find(either.store) == before
    assert "would stop to ask" in dry.summary
    for receipt in dry.receipt, either.withdraw(confirm_withdrawals=True).receipt:
        assert (receipt.listed, receipt.erased, receipt.unmatched) == (21, 20, 1)


def test_the_wrong_file_is_told_whole_before_any_of_it_is_confirmed(either):
    either.list_withdrawn([FIRST_ID + 1000, FIRST_ID + 1001])
    either.refresh()
    either.list_withdrawn(first(900))
    whole = r" 2 IDs seen last time.* erase 900 people from a cohort of 1,198"
    for confirmed in (True, True, False):  # As a script would repeat it, and then a person.
        with pytest.raises(InputError, match=whole) as refusal:
            either.withdraw(confirm_withdrawals=confirmed)
    assert "10 or fewer IDs" in str(pickle.loads(pickle.dumps(refusal.value)))
    assert len(either.scores()) == 1198
    assert either.withdraw(confirm_withdrawals=True).receipt.erased == 900


@pytest.mark.parametrize(
    ("shown", "later"),
    [([], [GONE, *first(900)]), ([GONE, *first(20)], [GONE, *first(21)]), ([GONE, *first(20)], [])],
    ids=["an erasure", "more erasure", "a shrinking"],
)
def test_confirming_covers_no_more_than_was_shown(bank, shown, later):
    bank.list_withdrawn([GONE])
    bank.refresh()
    bank.list_withdrawn(shown)
    with pytest.raises(InputError, match="run again with --confirm-withdrawals"):
        bank.refresh()
    bank.list_withdrawn(later)
    with pytest.raises(InputError, match="covers only what"):
        bank.refresh(confirm_withdrawals=True)
    assert len(bank.scores()) == 1199


@pytest.mark.parametrize("job", ["refresh", "rescore"])
def test_a_broken_export_does_not_hold_up_an_erasure(either, job):
    either.refresh()
    Path(either.root, "export/part-000.parquet").write_bytes(b"PAR1")
    with pytest.raises(InputError, match="part-000"):
        checks.ahead(either.settings, job, {})
    either.list_withdrawn([GONE])
    checks.ahead(either.settings, job, {})
    with pytest.raises(InputError, match="part-000"):
        either.refresh() if job == "refresh" else either.rescore("side")
    assert files_holding(either.store, GONE) == []


def test_only_ids_that_never_matched_count_as_misses(bank):
    bank.list_withdrawn([FIRST_ID, NOBODY])  # Kept out from the first release on.
    outcome = bank.refresh()
    assert outcome.receipt.unmatched == outcome.counts["unmatched_ids"] == 1
    bank.list_withdrawn([FIRST_ID, NOBODY, GONE])
    assert bank.withdraw().receipt.unmatched == 1

    bank.put(0, bank.tables[0][1:])  # The provider takes the first out of the export too.
    assert bank.refresh().counts["unmatched_ids"] == 1
    bank.list_withdrawn([FIRST_ID, NOBODY, GONE, NOBODY + 1])
    assert "matched nobody: 2." in bank.withdraw().summary
    assert json.loads(max(Path(bank.store, "receipts").iterdir()).read_text())["unmatched"] == 2


def test_an_id_swapped_for_one_with_the_same_mark_is_noticed(bank):
    bank.list_withdrawn([NOBODY])
    bank.refresh()
    salt = bank.head.withdrawn.salt
    members = {ledger._marked([str(n)], salt).argmax(): n for n in first(1200)}
    twin = next(
        n for n in range(NOBODY, 2 * NOBODY) if ledger._marked([str(n)], salt).argmax() in members
    )
    member = members[ledger._marked([str(twin)], salt).argmax()]
    bank.list_withdrawn([NOBODY, twin])
    bank.refresh()
    marks = bank.head.withdrawn.marks

    bank.list_withdrawn([NOBODY, member])
    assert bank.refresh().receipt.erased == 1
    assert bank.head.withdrawn.marks == marks and files_holding(bank.store, member) == []


def test_someone_in_a_release_is_not_taken_for_someone_erased_with_their_mark():
    empty = ledger.Withdrawn(salt=b"salt")
    seen = {}
    for number in map(str, range(10_000)):
        if (other := seen.setdefault(ledger._marked([number], b"salt").argmax(), number)) != number:
            break
    erased = ledger.compare(empty, pa.array([other]), [other]).now
    assert ledger.compare(erased, pa.array([number]), [number])[1:] == (1, 1)


@given(st.lists(st.sets(st.integers(0, 19)), max_size=6))
def test_the_ledger_counts_as_one_that_kept_the_ids_would(lists):
    """Even IDs are in the store until they are erased, and odd ones belong to nobody."""
    kept, before = ledger.Withdrawn(salt=b"salt"), set()
    for now in lists:
        erased = [str(each) for each in now - before if each % 2 == 0]
        kept, added, dropped = ledger.compare(kept, pa.array(map(str, now), pa.string()), erased)
        assert (added, dropped) == (len(now - before), len(before - now))
        assert ledger.matched(kept) == sum(each % 2 == 0 for each in now)
        before = now


def rename(bank, new_id, files):
    for number in files:
        table = bank.tables[number]
        bank.put(number, table.set_column(0, ID, pa.array(map(new_id, table[ID].to_pylist()))))


@pytest.mark.parametrize(
    ("new_id", "files", "cause"),
    [
        (lambda old: old + 10**10, [1], "were whole numbers of 9 characters"),
        (lambda old: old + 10**6, [0, 1, 2, 3], "new to the store"),
        (lambda old: f"UKB{old}", [0, 1, 2, 3], "are now text|line 1"),
        (lambda old: f"00{old}", [0, 1, 2, 3], "line 1"),
    ],
    ids=["longer in one file", "renumbered", "prefixed", "padded"],
)
def test_the_withdrawn_cannot_come_back_under_other_ids(bank, new_id, files, cause):
    bank.refresh()
    bank.list_withdrawn([GONE])
    bank.withdraw()
    rename(bank, new_id, files)
    with pytest.raises(InputError, match=cause):  # Neither option was given for this.
        bank.refresh(allow_loss=True, confirm_withdrawals=True)
    with pytest.raises(InputError, match=cause):
        bank.rescore("side")
    assert [each.name for each in bank.head.releases] == ["r1"]


def test_a_newcomer_who_makes_the_ids_text_brings_nobody_back(either):
    either.refresh()
    either.list_withdrawn([f"{GONE}.0"])
    either.withdraw()
    either.put(4, people(1).set_column(0, ID, pa.array(["P0001"])))
    assert either.refresh().counts["participants"] == 1200
    assert str(GONE) not in set(either.scores()[ID])


def test_a_change_of_form_is_confirmed_once(bank):
    bank.list_withdrawn([FIRST_ID])
    bank.refresh()
    bank.put(0, bank.tables[0][1:])
    bank.put(4, people(1).set_column(0, ID, pa.array([10**12])))
    with pytest.raises(InputError, match="no longer hold 1 of the withdrawn"):
        bank.refresh()
    assert bank.refresh(confirm_withdrawals=True).published
    bank.edit(1)
    assert bank.refresh().published


def test_the_first_list_can_be_put_right_without_confirming(bank):
    bank.list_withdrawn([FIRST_ID, f"{GONE} (by phone)"])
    with pytest.raises(InputError, match="line 2"):
        bank.refresh()
    bank.list_withdrawn([FIRST_ID, GONE])
    assert bank.refresh().counts["participants"] == 1198


def test_a_refresh_gets_past_damage_when_the_lists_are_as_they_were(bank):
    bank.list_withdrawn([GONE])
    Path(bank.refresh().path, "scores/part-00000.parquet").write_bytes(b"")
    assert bank.refresh(rebuild=True, allow_loss=True).counts["participants"] == 1199
