"""The excluded are counted in the participant flow, and are in nothing else."""

import xml.etree.ElementTree as ET

import numpy as np
import pandas as pd
import pytest
from analysis.audit import leaks, telltales
from analysis.cohorts import frames
from hypothesis import given, settings
from hypothesis import strategies as st

import liverfat
from liverfat import simulate
from liverfat.reporting import charts

EXACT = {"enabled": False}
RULES = {"Heavy <drinking>": "alcohol > 210", "Diabetes": "diabetes", "Obese": "bmi >= 35"}


@pytest.fixture(scope="module")
def people():
    table = simulate.people(3000, seed=4).to_pandas()
    return table.assign(alcohol_g_week=table["alcohol_g_week"].mask(table.index % 7 == 0))


def by_hand(people):
    """For each rule, those who reach it, whom it excludes and for whom it is unknown."""
    tests = [("alcohol_g_week", 210.00001), ("diabetes", 1), ("bmi_kg_m2", 35)]
    counts = []
    for column, limit in tests:
        values = people[column].replace({"yes": 1, "no": 0}).astype(float)
        counts.append([len(people), (values >= limit).sum(), values.isna().sum()])
        people = people[~(values >= limit)]
    return counts, people


def summarised(people, **settings):
    return liverfat.summarise(people, scores=["fli"], **settings)


def test_each_rule_is_counted_in_order_and_every_other_table_is_of_the_rest(people):
    counts, rest = by_hand(people)
    findings = liverfat.summarise(
        people, "nhanes-cap", exclude=RULES, disclosure=EXACT, partition_rows=700
    )
    found, alone = (
        frames(findings),
        frames(liverfat.summarise(rest, "nhanes-cap", disclosure=EXACT)),
    )
    assert (
        found.pop("exclusions")[["entering", "left_out", "unknown"]][:3].to_numpy().tolist()
        == counts
    )
    flow = found.pop("participant_flow")
    assert flow["participants"][0] == len(people) == flow["participants"][1:].sum()
    assert flow.query("stage == 'excluded'")["reason"].tolist() == list(RULES)
    assert found.keys() == alone.keys() - {"participant_flow"}
    for name, frame in found.items():
        pd.testing.assert_frame_equal(frame, alone[name])

    _, heavy, unknown = counts[0]
    said = (
        f"Heavy <drinking> (alcohol > 210, alcohol in g/week; n = {heavy}, unknown for {unknown})"
    )
    assert said in " ".join(findings.methods)
    (image,) = charts.draw(findings.tables[1]).images
    drawn = list(ET.fromstring(image.svg).itertext())
    assert drawn[:4] == ["Participants read", "n = 3,000", "Heavy <drinking>", f"n = {heavy}"]
    assert drawn[drawn.index("Included") + 1] == f"n = {len(rest):,}"


def test_the_excluded_neither_train_nor_judge_a_model():
    imaged = simulate.people(12_000, seed=4).to_pandas().dropna(subset="pdff_percent")
    rest = by_hand(imaged)[1]
    model = liverfat.train("fli-plus", imaged, trees=2, exclude=RULES).model
    assert model == liverfat.train("fli-plus", rest, trees=2).model
    found = frames(liverfat.evaluate(imaged, exclude=RULES, disclosure=EXACT))
    for name, frame in frames(liverfat.evaluate(rest, disclosure=EXACT)).items():
        pd.testing.assert_frame_equal(found[name], frame)


def test_rules_that_leave_nobody_are_refused_and_that_leave_few_give_no_tables(people):
    with pytest.raises(liverfat.InputError, match="leaves nobody"):
        summarised(people, exclude={"Adults": "age > 17"})
    marked = people.assign(out=people.index >= 8)
    assert summarised(marked, columns={"out": "out"}, exclude={"Out": "out"}).tables == []


def flagged(people, **sizes):
    """The people with a rule for each size, which excludes so many of them."""
    ends = np.cumsum([0, *sizes.values()])
    flags = {
        name: (people.index >= ends[at]) & (people.index < ends[at + 1])
        for at, name in enumerate(sizes)
    }
    own = {name: name for name in sizes}
    return people.assign(**flags), {"columns": own, "exclude": own}


@settings(max_examples=6)
@given(st.lists(st.sampled_from([0, 3, 8, 10, 11, 14, 60]), min_size=1, max_size=3))
def test_the_audit_passes_and_no_total_shows_a_hidden_rule(people, sizes):
    table, rules = flagged(people[:500], **dict(zip("abc", sizes, strict=False)))
    safe, exact = summarised(table, **rules), summarised(table, **rules, disclosure=EXACT)
    assert leaks(safe, exact, len(table)) == []

    # A reader cannot tell the people of a hidden rule from nobody at all.
    few = [name for name in rules["exclude"] if table[name].sum() <= 10]
    without = summarised(table[~table[few].any(axis="columns")], **rules)
    assert telltales(safe, without) == []
    for name, frame in frames(safe).items():
        pd.testing.assert_frame_equal(frame, frames(without)[name])


def test_the_number_read_does_not_show_the_few_men_whom_a_rule_excludes(people):
    women, men = (people[people["sex"] == sex] for sex in ("female", "male"))

    def flow(men_out):
        out = pd.concat([women[: 100 - men_out], men[:men_out]]).assign(out=True)
        table = pd.concat([out, women[100:400].assign(out=False), men[100:400].assign(out=False)])
        found = summarised(table, columns={"out": "out"}, exclude={"Out": "out"})
        return frames(found)["participant_flow"]

    pd.testing.assert_frame_equal(flow(8), flow(0))


def test_the_diagram_does_not_show_a_few_who_were_scored(people):
    table = people[:300].assign(ggt_u_l=[30.0] * 7 + [np.nan] * 293)
    last = frames(summarised(table, exclude={"Obese": "bmi >= 35"}))["exclusions"].iloc[-1]
    assert last["entering"] == last["left_out"] and pd.isna(last["remaining"])
