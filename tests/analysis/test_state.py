import numpy as np
import pandas as pd
import pytest
from analysis.cohorts import EXACT, cohort_of, described, frames
from hypothesis import given
from hypothesis import strategies as st

from liverfat import simulate
from liverfat.analysis.state import State
from liverfat.analysis.summary import summarise
from liverfat.core.errors import InputError

PEOPLE = simulate.people(600, seed=1).to_pandas()
BY_SITE = {"columns": {"site": "site"}, "summaries": {"by": ["site"]}}


@pytest.fixture(scope="module")
def rows():
    sites = np.random.default_rng(0).choice(["north", "south", "east", None], len(PEOPLE))
    found, _, _ = described(cohort_of(PEOPLE.assign(site=sites), **BY_SITE))
    return found.append_column("risk", [np.arange(-1, len(PEOPLE) - 1, dtype=np.int32) ** 3])


@given(st.integers(1, 5), st.integers(0, 99), st.floats(0.01, 1))
def test_any_partitioning_gives_the_same_state(rows, parts, seed, evenness):
    random = np.random.default_rng(seed)
    part_of = random.choice(parts, len(rows), p=random.dirichlet([evenness] * parts))
    states = [State.of(rows.filter(part_of == part)).to_bytes() for part in range(parts)]
    assert sum(map(State.from_bytes, states), State()) == State.of(rows)


def test_one_person_changes_the_state(rows):
    assert State.of(rows.slice(1)) != State.of(rows)


def test_filtered_rows_give_the_summaries_of_a_cohort_that_never_held_them():
    kept = np.arange(len(PEOPLE)) % 3 > 0
    everyone, rebuilt = (described(cohort_of(table))[0] for table in (PEOPLE, PEOPLE[kept]))
    assert State.of(everyone.filter(kept)) == State.of(rebuilt)


def test_nobody_can_be_summarised(rows):
    for state in (State(), State.of(rows.slice(0, 0))):
        flow = frames(summarise(state, {}, EXACT))["participant_flow"]
        assert flow["participants"].tolist() == [0, 0, 0, 0]


def test_only_people_whose_inputs_changed_get_a_new_digest():
    changed = PEOPLE.assign(waist_cm=PEOPLE["waist_cm"] + 0.1 * (PEOPLE.index < 50))
    changed["pdff_percent"] = 5.0  # A new scan is no score's input.
    before, after = (described(cohort_of(t))[0]["inputs"].to_numpy() for t in (PEOPLE, changed))
    expected = (PEOPLE.index < 50) & PEOPLE["waist_cm"].between(40, 250)
    assert (before != after).tolist() == expected.tolist()


@pytest.mark.parametrize("cut", [0, 300])
def test_too_many_labels_are_refused_however_they_are_partitioned(cut):
    sites = pd.Series([f"secret {number}" for number in PEOPLE.index])
    rows, _, _ = described(cohort_of(PEOPLE.assign(site=sites), **BY_SITE))
    State.of(rows.slice(0, 500))
    with pytest.raises(InputError, match="site has more than 500 labels") as error:
        State.of(rows.slice(0, cut)) + State.of(rows.slice(cut))
    assert "secret" not in str(error.value)
