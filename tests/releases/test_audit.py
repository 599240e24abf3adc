"""A reader knows that one named person joined, left or changed, and who else did, and keeps every
table that a store ever exports. They learn something if two versions of a table differ while the
people behind them differ in few, the named person among them."""

import random
import shutil
from dataclasses import dataclass, field
from itertools import combinations

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from pipeline.biobank import FIRST_ID, ID, Biobank, people
from releases.exported import exported, raised, side, tables

from liverfat.releases import history
from liverfat.reporting.disclosure import Disclosure

FEW = 10
EVERYONE = people(500)
FOUNDERS, STRANGER, NEWCOMERS = EVERYONE[:240], EVERYONE[240:241], EVERYONE[241:]
OTHER_SETTINGS = [
    'scores = ["fli"]',
    "[summaries.cuts]\nage = [55]",
    "[disclosure]\nhide_up_to = 5",
]
BLIND_TO_WAIST = ("participant_flow.csv", "missingness.csv")


def rows_of(table):
    return {row[ID]: row for row in table.to_pylist()}


def differing(first, second, table):
    """The people who differ in anything that a table can show."""
    unseen = {"waist_cm": None} if table in BLIND_TO_WAIST else {}

    def seen(row):
        return row and row | unseen

    return {each for each in first | second if seen(first.get(each)) != seen(second.get(each))}


@dataclass
class History:
    bank: Biobank
    dice: random.Random
    named: int
    truth: dict = field(default_factory=lambda: {"r1": rows_of(FOUNDERS)})  # Of each release.
    versions: dict = field(default_factory=dict)  # Of each table, with the people behind them.
    gists: list = field(default_factory=list)
    learned: set = field(default_factory=set)

    @property
    def table(self):
        return self.bank.tables[0]

    @property
    def cohort(self):
        listed = self.bank.listed or []
        return {each: row for each, row in rows_of(self.table).items() if each not in listed}

    def read_exports(self):
        for release in self.bank.head.releases:
            for name, data in tables(self.bank, release.name).items():
                self.versions.setdefault(name, {}).setdefault(data, self.truth[release.name])

    def refresh(self, table):
        self.bank.put(0, table)
        last = self.truth[self.bank.head.current]
        outcome = self.bank.refresh(allow_loss=True)
        self.gists.append(outcome.summary)
        self.truth[outcome.release] = self.cohort
        moves = exported(self.bank).get("change_bands.csv", b"").splitlines()[1:]
        if moves and len(differing(last, self.cohort, "")) <= FEW:
            self.learned.add("change_bands.csv")

    def withdraw(self, ids):
        self.bank.list_withdrawn({*(self.bank.listed or []), *ids})
        self.bank.withdraw(confirm_withdrawals=True)
        for name, rows in self.truth.items():
            self.truth[name] = {each: row for each, row in rows.items() if each not in ids}

    def rescore(self, ids, setting=""):
        name, usual = f"side-{len(self.truth)}", self.bank.extra
        self.bank.extra = f"{usual}\n{setting}"
        self.gists.append(side(self.bank, name, ids).summary)
        self.bank.extra = usual
        self.truth[name] = {each: row for each, row in self.cohort.items() if each in ids}

    def others(self, count):
        return self.dice.sample(sorted(self.cohort.keys() - {self.named}), count)

    def named_event(self, event, stranger=STRANGER, by=45.0):
        table = self.table
        if self.dice.random() < 0.3 and event not in ("withdraws", "is left out"):
            table = raised(table, self.others(100))
        if event == "joins":
            self.refresh(pa.concat_tables([table, stranger]))
        elif event == "leaves":
            self.refresh(table.filter(pc.field(ID) != self.named))
        elif event == "changes":
            self.refresh(raised(table, [self.named], "ggt_u_l", by))
        elif event == "withdraws":
            self.withdraw([self.named])
        else:
            setting = self.dice.choice(["", *OTHER_SETTINGS])
            self.rescore(self.cohort.keys() - {self.named}, setting)

    def other_event(self):
        head, event = self.bank.head, self.dice.randrange(8)
        older = [each.name for each in head.releases if each.name != head.current and not each.side]
        if event == 0:
            self.refresh(raised(self.table, self.others(self.dice.choice([3, 100]))))
        elif event == 1:
            joining = NEWCOMERS[30 * len(self.truth) :][: self.dice.choice([3, 30])]
            self.refresh(pa.concat_tables([self.table, joining]))
        elif event == 2:  # Everyone else goes back to how they began.
            theirs = self.table.filter(pc.field(ID) == self.named)
            self.refresh(pa.concat_tables([FOUNDERS.filter(pc.field(ID) != self.named), theirs]))
        elif event == 3:
            self.withdraw(self.others(self.dice.choice([2, 12])))
        elif event == 4:
            self.rescore({each for each in self.cohort if each % 2 == self.named % 2})
        elif event == 5:
            self.rescore(self.cohort.keys(), self.dice.choice(OTHER_SETTINGS))
        elif older:
            change = history.rollback if event == 6 else history.drop
            change(self.bank.store, self.dice.choice(older))

    def play(self, event, **values):
        turn = self.dice.randrange(2)
        self.read_exports()
        for step in range(3):
            if step == turn:
                self.named_event(event, **values)
            else:
                self.other_event()
            self.read_exports()
        return self

    def leaks(self):
        for name, versions in self.versions.items():
            for first, second in combinations(versions.values(), 2):
                who = differing(first, second, name)
                if self.named in who and len(who) <= FEW:
                    self.learned.add(name)
        return self.learned


@pytest.fixture(scope="module")
def founded(tmp_path_factory):
    root = tmp_path_factory.mktemp("founded")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("liverfat.reporting.page.render", lambda *_, **__: "report")
        patch.setattr("liverfat.releases.log.now", lambda: "2000-01-01T00:00:00Z")
        Biobank(str(root), f"{root}/store").fill(FOUNDERS, 1).refresh()
    return root


@pytest.fixture
def play(founded, tmp_path_factory, no_report):
    def play(seed, event=None, **values):
        root, dice = tmp_path_factory.mktemp("history"), random.Random(seed)
        shutil.copytree(founded, root, dirs_exist_ok=True)
        keep = dice.choice(["", "keep_releases = 1"])
        bank = Biobank(str(root), f"{root}/store", keep, tables={0: FOUNDERS})
        events = ["joins", "leaves", "changes", "withdraws", "is left out"]
        event = event or events[seed % len(events)]
        named = FIRST_ID + (len(FOUNDERS) if event == "joins" else dice.randrange(len(FOUNDERS)))
        return History(bank, dice, named).play(event, **values)

    return play


@pytest.mark.parametrize("seed", range(3))
def test_the_reader_learns_nothing(play, seed):
    assert play(seed).leaks() == set()


@pytest.mark.slow
@pytest.mark.parametrize("first", range(1000, 1200, 20))
def test_the_reader_learns_nothing_from_200_histories(play, first):
    leaks = {seed: play(seed).leaks() for seed in range(first, first + 20)}
    assert {seed: found for seed, found in leaks.items() if found} == {}


@pytest.mark.slow
def test_rounding_alone_gives_the_person_away(play, monkeypatch):
    monkeypatch.setattr(Disclosure, "too_alike", lambda *_: False)
    assert sum(bool(play(seed).leaks()) for seed in range(10)) >= 7


@pytest.mark.slow
@pytest.mark.parametrize("event", ["joins", "changes"])
def test_twins_that_differ_only_in_one_persons_values_export_the_same(play, event, monkeypatch):
    monkeypatch.setattr("liverfat.releases.log.now", lambda: "2000-01-01T00:00:00Z")
    monkeypatch.setattr(History, "other_event", lambda self: self.withdraw(self.others(2)))
    heavier = raised(
        raised(STRANGER, STRANGER[ID].to_pylist(), by=50.0), [FIRST_ID + 240], "bmi_kg_m2"
    )
    twins = play(1, event, stranger=STRANGER, by=0.5), play(1, event, stranger=heavier, by=300.0)

    assert not twins[0].bank.scores().equals(twins[1].bank.scores())
    first, second = (
        (twin.gists, [exported(twin.bank, each.name) for each in twin.bank.head.releases])
        for twin in twins
    )
    assert first == second
