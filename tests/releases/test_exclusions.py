"""Rules of exclusion across reuse, withdrawals and changes of the rules."""

import numpy as np
import pyarrow as pa
import pytest
from pipeline.biobank import FIRST_ID, Biobank, files_holding, people
from releases.exported import standing, tables

from liverfat.releases import models

IDS = range(FIRST_ID, FIRST_ID + 600)
EXACT = "\n[disclosure]\nenabled = false"
slow = pytest.mark.slow


def rules(**conditions):
    lines = "\n".join(f'{name} = "{text}"' for name, text in conditions.items())
    return f'[columns]\nrank = "rank"\n[exclude]\n{lines}'


def ranked(table):
    """Each has their row number as `rank`, but for every tenth from row 5."""
    rank = np.arange(len(table))
    return table.append_column("rank", pa.array(rank, mask=rank % 10 == 5))


@pytest.fixture
def bank(tmp_path):
    found = Biobank(str(tmp_path), f"{tmp_path}/store", rules(First="rank < 200"))
    return found.fill(ranked(people(600)), 3)


def counts(bank, release=None):
    first = bank.table("exclusions", release).set_index("step").loc["First"]
    return first[["entering", "left_out", "unknown"]].tolist()


def test_the_counts_survive_a_withdrawal_and_reuse(bank):
    bank.extra += EXACT
    bank.refresh()
    assert counts(bank) == [600, 180, 60]
    bank.list_withdrawn([*IDS[:20], IDS[300]])
    bank.withdraw(confirm_withdrawals=True)
    assert counts(bank) == [579, 162, 58]
    flow = bank.table("participant_flow").set_index("stage")["participants"]
    assert (flow["read"], flow["withdrawn"]) == (600, 21)
    assert bank.scores()["excluded"].notna().sum() == 162
    assert files_holding(bank.store, IDS[0]) == []
    bank.refresh()
    bank.edit(2)
    assert bank.refresh().counts["partitions_scored"] == 1
    assert counts(bank) == [579, 162, 58]
    bank.assert_equals_rebuild()


def test_a_change_of_rules_that_moves_few_people_gives_no_new_tables(bank):
    bank.refresh()
    bank.extra = rules(First="rank < 204")
    bank.refresh()
    assert standing(bank) == "withheld" and not tables(bank)
    assert bank.scores()["excluded"].notna().sum() == 184
    bank.extra = rules(First="rank < 300")
    bank.refresh()
    assert standing(bank) == "fresh" and counts(bank) == [600, 270, 60]


@slow
def test_many_changes_among_the_excluded_do_not_hide_a_few_among_the_rest(bank):
    bank.refresh()
    before = tables(bank)
    bank.list_withdrawn([*IDS[:5], *IDS[6:15], *IDS[16:25], IDS[400]])
    bank.refresh(confirm_withdrawals=True)
    assert standing(bank) == "from r1" and tables(bank) == before


@slow
def test_a_withdrawal_does_not_show_whether_the_person_was_excluded(bank):
    bank.refresh()
    before = tables(bank)
    bank.list_withdrawn([IDS[0]])
    bank.withdraw()
    assert standing(bank) == "from r1" and tables(bank) == before


@slow
def test_a_new_order_does_not_show_the_few_to_whom_two_rules_apply(bank):
    one, other = "rank < 200", "191 < rank < 260"
    bank.extra = rules(First=one, Second=other)
    bank.refresh()
    bank.extra = rules(Second=other, First=one)
    bank.refresh()
    old, new = (bank.table("exclusions", name).set_index("step") for name in ("r1", "r2"))
    assert new["left_out"].to_dict()["First"] == old["left_out"]["First"] == 180
    assert new["left_out"]["Second"] == old["left_out"]["Second"]


@slow
def test_change_tables_leave_the_excluded_out(bank):
    bank.extra += EXACT
    bank.refresh()
    bank.edit(0)
    bank.refresh()
    changed = bank.table("change_scores").set_index("score")["participants"]
    assert changed["fli"] == 20


@slow
def test_a_stored_model_is_trained_again_when_the_rules_change(tmp_path):
    bank = Biobank(str(tmp_path), f"{tmp_path}/store").fill(ranked(people(600, imaged=True)), 1)

    def trained_on(extra):
        bank.extra = extra + EXACT
        bank.refresh()
        return models.load(bank.store, *bank.manifest().method.models).provenance.participants

    assert trained_on("") == 600
    assert trained_on(rules(First="rank < 200")) == 420
