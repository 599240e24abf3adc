from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from liverfat.reporting.disclosure import Disclosure

HIDDEN = np.nan


@pytest.mark.parametrize(
    ("control", "shown"),
    [
        (Disclosure(), [HIDDEN, HIDDEN, HIDDEN, 10, 15, 20, 20, 1000]),
        (Disclosure(hide_up_to=20), [*[HIDDEN] * 6, 20, 1000]),
        (Disclosure(enabled=False), [0, 1, 10, 11, 13, 20, 21, 1002]),
    ],
)
def test_small_counts_are_hidden_and_the_rest_rounded(control, shown):
    np.testing.assert_array_equal(control.counts([0, 1, 10, 11, 13, 20, 21, 1002]), shown)


def test_counts_in_sentences():
    assert [Disclosure().words(n) for n in (0, 7, 12_348)] == [*["10 or fewer"] * 2, "12,350"]


def test_shares_come_from_rounded_counts_and_statistics_go_with_their_count():
    exact = pd.DataFrame({"cases": [23, 4], "others": [76, 50], "mean": [100 / 3, 7.0]})
    table = Disclosure().table(
        "t",
        "T",
        "prevalence",
        exact,
        dict.fromkeys(["cases", "share", "mean"], ""),
        counts=["cases", "others"],
        statistics=["mean"],
        fixed_rows=True,
        derive=lambda safe: {"share": safe["cases"] / (safe["cases"] + safe["others"])},
    )
    assert table.frame.iloc[0].to_dict() == {"cases": 25, "share": 0.25, "mean": 33.3}
    assert table.frame.iloc[1].isna().all()


def shown(columns, **rules):
    """The cells of a table of these exact columns, with None for a blank."""
    exact = pd.DataFrame(columns)
    rules = {"counts": list(exact.select_dtypes("integer")), "fixed_rows": True} | rules
    table = Disclosure().table("t", "T", "accuracy", exact, dict.fromkeys(exact, ""), **rules)
    return table.frame.astype(object).where(table.frame.notna(), None).to_dict("list")


@pytest.mark.parametrize("rest", [0, 3, 10])
def test_everyone_but_a_few_is_as_blank_as_the_few(rest):
    sides = shown({"cases": [500], "controls": [rest]}, sides=["cases", "controls"])
    assert sides == {"cases": [None], "controls": [None]}
    part = shown({"people": [500], "with_it": [500 - rest]}, within={"with_it": "people"})
    assert part == {"people": [500], "with_it": [None]}


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ([500, 0, 0], [None, None, None]),
        ([500, 2, 1], [None, None, None]),
        ([500, 40, 0], [500, 40, None]),
        ([500, 40, 3], [500, 40, None]),  # 502 and 42 and nobody would look the same.
        ([500, 40, 4], [500, None, None]),
        ([500, 40, 10], [500, None, None]),
        ([500, 6, 5], [500, None, None]),
    ],
)
def test_a_whole_less_its_shown_parts_does_not_leave_a_few(parts, expected):
    assert shown({"of": "a", "people": parts}, wholes=["of"])["people"] == expected


def test_a_total_leaves_out_hidden_parts_unless_they_are_many_together():
    totals = [Disclosure().total(pd.Series(parts)) for parts in ([50, 20, 4, 6], [50, 20, 5, 6])]
    assert totals == [70, 81]


def test_a_row_about_a_few_is_left_out_and_order_reveals_no_blank():
    columns = {"label": list("abcd"), "cases": [3, 30, 20, 0], "mean": [9.0, 1, 2, 8]}
    rules = {"statistics": ["mean"], "ranked_by": "mean"}
    assert shown(columns, **rules, fixed_rows=False)["label"] == ["c", "b"]
    assert shown(columns | {"mean": [8.0, 1, 2, 9]}, **rules)["label"] == ["c", "b", "a", "d"]


def test_an_auroc_has_fewer_digits_than_it_has_pairs():
    columns = {"cases": [12, 120], "controls": [20, 200], "auroc": [211 / 240] * 2}
    found = shown(columns, sides=["cases", "controls"], statistics=["auroc"])
    assert found["auroc"] == [0.88, 0.879]


@pytest.mark.parametrize("seed", range(30))
def test_no_sum_or_difference_of_admitted_groups_is_of_few_people(seed):
    random, limit, people = np.random.default_rng(seed), 3, 18
    groups, admitted = Disclosure(hide_up_to=limit).groups(np.ones(people, bool)), [np.ones(people)]
    for _ in range(12):
        start, end = np.sort(random.integers(people + 1, size=2))
        group = np.isin(np.arange(people), range(start, end)) ^ (random.random(people) < 0.03)
        if groups.admit(group):
            admitted.append(group)
    # A combination is zero outside some people just if the rank falls without those people.
    rank = np.linalg.matrix_rank(admitted)
    rests = [np.delete(admitted, few, axis=1) for few in combinations(range(people), limit)]
    assert (np.linalg.matrix_rank(rests) == rank).all()


def test_ordinary_groups_are_admitted():
    random = np.random.default_rng(0)
    groups = Disclosure().groups(np.ones(1000, bool))
    labels = [random.integers(levels, size=1000) for levels in (2, 5, 4, 5, 2)]
    assert all(groups.admit(each == level) for each in labels for level in np.unique(each))
    assert not groups.admit(np.arange(1000) > 2)


@given(st.lists(st.integers(0, 99), max_size=200), st.permutations(range(5, 100, 5)))
def test_every_bin_between_cuts_holds_more_than_ten(values, wanted):
    cuts = Disclosure().cuts(wanted, np.array(values, float))
    assert not cuts or np.histogram(values, [0, *cuts, 100])[0].min() > 10


def test_knots_are_round_and_do_not_follow_one_persons_value():
    values = np.random.default_rng(0).normal(27, 4, 150)
    knots = Disclosure().knots(values)
    # The middle 90% spans about 13, and 11 people in 150 are 7% of that: the next step is 1.
    assert len(knots) > 5 and (knots % 1 == 0).all()
    assert np.histogram(values, [0, *knots, 100])[0].min() > 10


def test_pools_hold_more_than_ten_and_keep_two_sets_apart():
    values = np.random.default_rng(0).normal(size=(100, 2))
    apart = values[:, 0] > 1
    pooled = pd.DataFrame(Disclosure().pooled(values, apart)).assign(apart=apart).groupby([0, 1])
    assert 10 < pooled.size().min() <= pooled.size().max() < 22
    assert (pooled["apart"].nunique() == 1).all()


def test_a_selection_is_printed_unless_it_could_describe_a_few():
    where = {"age": [20, 50], "sex": "male", "site": ["Leeds", "Ms X's clinic"]}
    assert Disclosure().selection(10, where) == ""
    assert Disclosure().selection(11, where) == "age = [20, 50]; sex = male; site = one of 2 values"


def test_a_quantile_needs_more_than_ten_people_on_each_side():
    assert Disclosure().allows_quantile([20, 21], 0.5).tolist() == [False, True]
    assert Disclosure().allows_quantile([40, 41], 0.75).tolist() == [False, True]
    assert not Disclosure().allows_quantile(10**9, 1.0)


def test_individual_points_are_opt_in_and_lose_their_order():
    people = pd.DataFrame({"participant_id": [1, 2], "score": [9.0, 3.0]})
    arguments = ("t", "T", "accuracy", people, {"score": ""})
    assert Disclosure().points(*arguments) == []
    (table,) = Disclosure(individual_points=True).points(*arguments)
    assert table.participant_level
    assert table.frame.to_dict("list") == {"score": [3.0, 9.0]}
