"""The rules of `[exclude]`, through the scores table's `excluded` column."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from cohorts import REFERENCE_FLI, people
from hypothesis import given
from hypothesis import strategies as st

import liverfat
from liverfat.sources.mapping.conditions import Condition

FOUR = people(
    4,
    sex=["male", "female", "male", None],
    age=["<18", "18", "40", "40"],
    alcohol_g_day=[30.0, 30.0, None, 31.0],
    ethnicity=["white", "asian", None, "black"],
    diabetes=["yes", "no", None, "no"],
    glucose_mg_dl=[126.0, 125.0, 100.0, None],
    pdff_percent=pa.array(np.float32([5.6, 5.5, 6.4, 6.5])),
    blood=["A+", "A-", None, " a+"],
    day=[20100101, 20100102, 20100100, 20100101],
)
OWN = {"blood": "blood", "day": "day"}


def excluded(rules, table=FOUR):
    return liverfat.score(table, columns=OWN, exclude=rules)["excluded"].to_pylist()


@pytest.mark.parametrize(
    ("rule", "who"),
    [
        ("alcohol > 210", [3]),
        ("alcohol_g_day >= 30", [0, 1, 3]),
        ('alcohol > where(sex == "male", 210, 140)', [1]),
        ("where(sex == 1, alcohol > 210, alcohol > 140)", [1]),
        ('(sex == "Female" and alcohol > 140) or alcohol > 210', [1, 3]),
        ("any(diabetes, alcohol > 210)", [0, 3]),
        ("diabetes", [0]),
        ("not diabetes", [1, 3]),
        ("diabetes == false", [1, 3]),
        ('ethnicity != "white"', [1, 3]),
        ("missing(ethnicity) or missing(glucose)", [2, 3]),
        ("glucose_mg_dl >= 126", [0]),
        ("5.6 <= pdff <= 6.4", [0, 2]),
        ("age < 18", [0]),
        ('blood == "A+"', [0, 3]),
        ("missing(blood)", [2]),
        ("day > 20100101", [1]),
    ],
)
def test_whom_a_rule_excludes(rule, who):
    assert excluded({"Out": rule}) == ["Out" if row in who else None for row in range(4)]


def test_the_first_rule_names_a_person_who_keeps_their_scores():
    rules = {"Drink, heavily": "alcohol > 210", "Older": "age > 30"}
    scores = liverfat.score(FOUR, exclude=rules)
    assert scores["excluded"].to_pylist() == [None, None, "Older", "Drink, heavily"]
    assert scores["fli"][3].as_py() == pytest.approx(REFERENCE_FLI, abs=1e-3)
    assert excluded({"Out": 'blood == "A+"'}, FOUR[:0]) == []


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ("alcohl > 210", "alcohl, which is no variable"),
        ("any(diabetes, viral_hepatitis)", "viral_hepatitis, which is no variable"),
        ("participant_id == 3", "participant_id, which is no variable"),
        ("alcohol", "alcohol is not yes or no"),
        ("sex", "sex is not yes or no"),
        ("day", "holds other numbers than 1 and 0"),
        ("blood > 1", "holds text other than"),
        ("sex == male", 'write "male"'),
        ("sex == 2", "never 2"),
        ('sex == "man"', "Use female, male"),
        ("ethnicity == 1", "holds labels"),
        ('age == "old"', "holds numbers"),
        ("glucose > 126", "write glucose_mg_dl or glucose_mmol_l"),
        ("age > 30 & diabetes", "not a valid condition"),
        ("age = 30", "not a valid condition"),
        ("", "not a valid condition"),
        ("1 > 0", "names no variable"),
        ("age > 1 or " * 200 + "age > 1", "longer than"),
    ],
)
def test_a_bad_rule_is_refused_by_name(rule, cause):
    with pytest.raises(liverfat.InputError, match=r"^\[exclude\] 'Out': ") as refusal:
        excluded({"Out": rule})
    assert cause in str(refusal.value)


@pytest.mark.parametrize("name", ["", "=1+1", "two\nlines", "x" * 81])
def test_a_name_that_is_not_plain_text_is_refused(name):
    with pytest.raises(liverfat.InputError, match="needs a name"):
        excluded({name: "diabetes"})


LOGIC = st.recursive(
    st.sampled_from("abc"),
    lambda inner: (
        inner.map("(not {})".format)
        | st.builds("({} {} {})".format, inner, st.sampled_from(["and", "or"]), inner)
    ),
    max_leaves=6,
)


@given(LOGIC)
def test_unknown_values_combine_as_in_pandas(rule):
    frame = pd.MultiIndex.from_product([[0, 1, None]] * 3, names=list("abc")).to_frame(index=False)
    table = people(
        27, **{name: pa.array(frame[name], pa.float64(), from_pandas=True) for name in frame}
    )
    in_pandas = rule.replace("not ", "~").replace("and", "&").replace("or", "|")
    truth = eval(in_pandas, dict(frame.astype("Float64").astype("boolean").items()))
    own = {name: name for name in frame}
    found = liverfat.score(table, columns=own, exclude={"yes": rule, "no": f"not {rule}"})
    assert found["excluded"].to_pylist() == [
        None if pd.isna(each) else "yes" if each else "no" for each in truth
    ]


WORDS = [
    "age",
    "sex",
    "any(",
    "where(",
    "missing(",
    "not",
    "or",
    "(",
    ")",
    ",",
    "-",
    "*",
    ">",
    "==",
]


@given(st.lists(st.sampled_from([*WORDS, "1", "1e999", '"male"', "None", "1j"]), max_size=7))
def test_any_text_is_a_condition_or_is_refused(words):
    with suppress(liverfat.InputError):
        assert Condition.parse(" ".join(words), ["age", "sex"], []).variables
