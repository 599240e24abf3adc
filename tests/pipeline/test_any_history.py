"""Whatever has happened to a store, its next refresh equals a rebuild from nothing."""

import uuid

import pyarrow as pa
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pipeline.biobank import FIRST_ID, Biobank, files_holding, people

from liverfat.releases import history

EVERYONE = people(900)
ACTIONS = ["edit", "add", "remove", "list", "withdraw", "refresh", "rollback"]
STEPS = st.lists(st.tuples(st.sampled_from(ACTIONS), st.integers(0, 299)), min_size=3, max_size=8)


def play(bank, steps):
    bank.fill(EVERYONE[:300], 3).refresh()
    for turn, (action, number) in enumerate(steps):
        export_file = sorted(bank.tables)[number % len(bank.tables)]
        newcomers = EVERYONE[300 + 50 * turn :][:50]
        if action == "edit":
            bank.edit(export_file, by=1.0)
        elif action == "add" and number % 2:
            bank.put(export_file, pa.concat_tables([newcomers, bank.tables[export_file]]))
        elif action == "add":
            bank.put(10 + turn, newcomers)
        elif action == "remove" and number % 2 and len(bank.tables) > 1:
            bank.remove(export_file)
        elif action == "remove":
            bank.put(export_file, bank.tables[export_file][3:])
        elif action in ("list", "withdraw"):
            bank.list_withdrawn({*(bank.listed or []), FIRST_ID + number})
            if action == "withdraw":
                bank.withdraw()
        elif action == "refresh":
            bank.refresh(allow_loss=True)
        else:
            kept = bank.head.releases
            history.rollback(bank.store, kept[number % len(kept)].name)
    bank.refresh(allow_loss=True)
    bank.assert_equals_rebuild()
    bank.assert_tidy()
    assert not [name for person in bank.listed or [] for name in files_holding(bank.store, person)]


def new_bank(tmp_path, place):
    name = uuid.uuid4().hex
    return Biobank(f"{tmp_path}/{name}", f"{place}/store-{name}", "[disclosure]\nenabled = false")


@settings(max_examples=1)
@example([("edit", 0), ("refresh", 0), ("withdraw", 5), ("rollback", 0), ("add", 1)])
@given(STEPS)
def test_incremental_equals_rebuild(tmp_path, no_report, steps):
    play(new_bank(tmp_path, tmp_path), steps)


@pytest.mark.slow
@settings(max_examples=8)
@given(STEPS)
def test_incremental_equals_rebuild_at_length(tmp_path, place, no_report, steps):
    play(new_bank(tmp_path, place), steps)
