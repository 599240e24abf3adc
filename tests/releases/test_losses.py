"""The loss guard, and what a refresh does about damaged partitions."""

from pathlib import Path

import pyarrow as pa
import pytest
from pipeline.biobank import FIRST_ID, ID, people
from releases.exported import blanked

from liverfat import simulate, storage
from liverfat.core.errors import InputError
from liverfat.execution.tasks import in_turn
from liverfat.indices.registry import INDICES
from liverfat.releases import history
from liverfat.releases.read import folder_of
from liverfat.releases.verify import problems

IDS = range(FIRST_ID, FIRST_ID + 1200)
NEWCOMERS = people(1600)[1200:]
slow = pytest.mark.slow


@pytest.fixture
def bank(bank):
    bank.extra = "[disclosure]\nenabled = false"
    return bank


def with_every_input(bank):
    table = simulate.people(1200, seed=1).drop_columns("pdff_percent")
    return bank.fill(table.set_column(0, ID, pa.array(IDS)), 4)


def lose(bank, export_file, count=100):
    bank.put(export_file, bank.tables[export_file][count:])


def test_losing_over_a_tenth_needs_the_users_word(bank):
    bank.refresh()
    lose(bank, 0, 120)
    bank.refresh()  # Exactly a tenth.
    bank.edit(1, by=float("nan"))  # Still there, but unscored.
    bank.put(4, NEWCOMERS)  # Newcomers do not make up for them.
    with pytest.raises(InputError, match=r"release r1: .* fli: 420 of 1,200.* --allow-loss"):
        bank.refresh()
    assert bank.head.current == "r2"
    assert bank.refresh(allow_loss=True).release == "r3"


def test_renamed_columns_stop_the_refresh_and_every_loss_is_counted(either):
    with_every_input(either).refresh()
    scores, columns = either.scores(), ["ast_u_l", "alt_u_l", "urate_umol_l"]
    ast = [table["ast_u_l"].drop_null().length() for table in either.tables.values()]
    for export_file in (1, 2, 3):
        table = either.tables[export_file]
        either.put(export_file, table.rename_columns({name: f"x{name[::-1]}" for name in columns}))
    with pytest.raises(InputError) as refusal:
        either.refresh()

    words = str(refusal.value)
    assert f"fib4: {scores['fib4'][300:].count():,} of {scores['fib4'].count():,}" in words
    assert f"ast: {sum(ast[1:]):,} of {sum(ast):,}" in words
    assert "alt: " in words and "fli: " not in words
    assert either.head.current == "r1"


@slow
def test_the_sentence_covers_every_score(bank):
    with_every_input(bank).refresh()
    bank.edit(0, "ast_u_l", 30.0)
    summary = bank.refresh().summary
    before, after = bank.scores("r1"), bank.scores("r2")
    changed, moved = (
        (before[n].notna() & (before[n] != after[n])).sum() for n in ("fib4", "fib4_band")
    )
    assert f"fib4 changed for {changed}, of whom {moved} changed band" in summary
    assert "fli changed" not in summary

    bank.extra = f'scores = ["fli"]\n{bank.extra}'  # Asked for, so it is no loss.
    assert "fib4 is no longer given" in bank.refresh().summary


@slow
def test_a_column_that_is_gone_from_every_file_is_a_loss(bank):
    with_every_input(bank).refresh()
    for export_file, table in list(bank.tables.items()):
        bank.put(export_file, table.drop_columns("platelets_1e9_l"))
    with pytest.raises(InputError, match=r"fib4: ([\d,]+) of \1\b") as refusal:
        bank.refresh()
    assert "platelets: " in str(refusal.value)


def test_losses_add_up_from_the_last_level_that_was_accepted(either):
    either.extra = f"keep_releases = 1\n{either.extra}"
    either.refresh()
    lose(either, 0)
    either.refresh()
    lose(either, 1)
    with pytest.raises(InputError, match="fli: 200 of 1,200"):
        either.refresh()
    either.refresh(allow_loss=True)
    lose(either, 2)
    assert either.refresh().release == "r4"


@slow
def test_newcomers_do_not_hide_a_slow_loss(bank):
    bank.refresh()
    lose(bank, 0)
    bank.put(4, NEWCOMERS[:100])
    bank.refresh()
    lose(bank, 1)
    bank.put(4, NEWCOMERS[:200])
    with pytest.raises(InputError, match="fli: 200 of 1,200"):
        bank.refresh()


@slow
def test_those_who_came_back_or_withdrew_are_not_lost(bank):
    bank.refresh()
    whole = bank.tables[0]
    for table in (whole[100:], whole, whole[100:]):
        bank.put(0, table)
        bank.refresh()
    bank.list_withdrawn(IDS[-100:])
    assert bank.refresh(confirm_withdrawals=True).counts["participants"] == 1000


@slow
def test_a_rollback_restores_the_level_too(bank):
    bank.refresh()
    lose(bank, 0, 200)
    bank.refresh(allow_loss=True)
    history.rollback(bank.store, "r1")
    with pytest.raises(InputError, match="fli: 200 of 1,200"):
        bank.refresh()


@slow
@pytest.mark.parametrize(("percent", "allowed"), [(0, 0), (2.5, 30), (20, 240)])
def test_the_limit_is_a_setting(bank, percent, allowed):
    bank.extra = f"max_loss_percent = {percent}\n{bank.extra}"
    bank.refresh()
    whole = bank.tables[0]
    bank.put(0, blanked(whole, IDS[: allowed + 1], "ggt_u_l"))
    with pytest.raises(InputError, match=f"over {percent}% .* ggt: {allowed + 1} of 1,200"):
        bank.refresh()
    bank.put(0, blanked(whole, IDS[:allowed], "ggt_u_l"))
    assert bank.refresh().published


@slow
def test_an_upgrade_that_leaves_out_a_score_is_no_loss(bank, monkeypatch):
    bank.refresh()
    without_lap = {name: index for name, index in INDICES.items() if name != "lap"}
    monkeypatch.setattr("liverfat.scoring.plan.INDICES", without_lap)
    with pytest.raises(InputError, match="lap: 1,200 of 1,200"):
        bank.refresh(rebuild=True)
    monkeypatch.setattr("liverfat.pipeline.build.SCORING_VERSION", 999)
    assert "lap is no longer given" in bank.refresh().summary


def flip_a_bit(url):
    data = bytearray(storage.read_bytes(url))
    data[len(data) // 2] ^= 1
    storage.write_bytes(url, bytes(data))


@pytest.mark.parametrize(
    ("file", "other_change"),
    [
        (".parquet", True),
        pytest.param(".parquet", False, marks=slow),
        pytest.param(".arrow", True, marks=slow),
        pytest.param(".json", False, marks=slow),
    ],
)
def test_a_damaged_partition_is_scored_again(either, file, other_change):
    either.refresh()
    found = (each.url for each in storage.find(either.store))
    flip_a_bit(next(url for url in found if "part-00002" in url and url.endswith(file)))
    if other_change:
        either.edit(0)

    assert either.refresh().counts["partitions_scored"] == 1 + other_change
    assert problems(folder_of(either.store), in_turn) == []
    either.assert_equals_rebuild()


@slow
def test_damage_that_the_comparison_needs_is_named(bank):
    flip_a_bit(str(Path(bank.refresh().path, "scores/part-00000.parquet")))
    bank.edit(0)
    with pytest.raises(InputError, match=r"part-00000\.parquet is missing or damaged"):
        bank.refresh()
    assert bank.refresh(allow_loss=True).published
