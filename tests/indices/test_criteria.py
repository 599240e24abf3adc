"""The classes, against the definitions written out plainly for one person with nothing missing."""

from itertools import product
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from indices.one_person import ASIAN, CHINESE, FEMALE, MALE, WHITE, measures, plain, value

# The first of each is healthy. The others lie on and between all the cut-offs.
LEVELS = {
    "sex": [FEMALE, MALE],
    "ethnicity": [WHITE, ASIAN, CHINESE],
    "bmi": [21, 23, 25, 30, 31],
    "waist": [70, 80, 85, 90, 92, 94, 95],
    "triglycerides": [1, 1.7],
    "hdl": [2, 1.3, 1.29, 1.1, 1.03, 1.02, 1],
    "sbp": [110, 130, 140],
    "dbp": [70, 85, 90],
    "glucose": [5, 5.6, 6.1],
    "hba1c": [35, 39],
    "diabetes": [0, 1],
    "bp_medication": [0, 1],
    "lipid_medication": [0, 1],
    "alcohol": [0, 140, 210, 350, 351, 420, 421],
    "steatosis": [1, 0],
}
WELL = {name: levels[0] for name, levels in LEVELS.items()}


def sugar(p, cut):
    fed = p.fasting is not None and p.fasting < 8
    return bool(p.diabetes or (p.hba1c >= 39 if fed else p.glucose >= cut))


def pressure(p, systolic, diastolic):
    return bool(p.sbp >= systolic or p.dbp >= diastolic or p.bp_medication)


def metabolic_syndrome(p):
    waist = 80 if p.sex == FEMALE else 94 if p.ethnicity == WHITE else 90
    others = [
        bool(p.triglycerides >= 1.7 or p.lipid_medication),
        p.hdl < (1.29 if p.sex == FEMALE else 1.03),
        pressure(p, 130, 85),
        sugar(p, 5.6),
    ]
    return (p.waist >= waist or p.bmi > 30) and sum(others) >= 2


def sld_class(p):
    waist, hdl, light, heavy = (80, 1.3, 140, 350) if p.sex == FEMALE else (94, 1.0, 210, 420)
    if p.sex == MALE and p.ethnicity != WHITE:
        waist = 90
    criteria = [
        p.bmi >= (25 if p.ethnicity == WHITE else 23) or p.waist > waist,
        sugar(p, 5.6) or p.hba1c >= 39,
        pressure(p, 130, 85),
        p.triglycerides >= 1.7 or p.lipid_medication,
        p.hdl <= hdl,
    ]
    if not p.steatosis:
        return "none"
    if p.alcohol < light:
        return "MASLD" if any(criteria) else "cryptogenic"
    return "MetALD" if any(criteria) and p.alcohol <= heavy else "ALD"


CLASSES = {"metabolic_syndrome": metabolic_syndrome, "sld_class": sld_class}
DEFINITIONS = CLASSES | {
    "hypertension": lambda p: pressure(p, 140, 90),
    "impaired_glucose": lambda p: sugar(p, 6.1),
}
names = st.sampled_from(list(LEVELS))


@st.composite
def people(draw):
    """Mostly well, since one risk factor settles a class and would hide the others."""
    changed = {
        name: draw(st.sampled_from(LEVELS[name])) for name in draw(st.sets(names, min_size=4))
    }
    return WELL | changed | {"fasting": draw(st.sampled_from([None, 7.9, 8]))}


@settings(max_examples=200)
@given(people(), st.lists(names, max_size=3, unique=True))
def test_a_class_is_unknown_only_where_a_missing_input_could_change_it(person, missing):
    guesses = product(*(LEVELS[name] for name in missing))
    could_be = [SimpleNamespace(**person | dict(zip(missing, g, strict=True))) for g in guesses]
    known = measures(person | dict.fromkeys(missing))
    for name, definition in CLASSES.items():
        answers = {definition(each) for each in could_be}
        assert plain(known.result(name)) == [answers.pop() if len(answers) == 1 else None]


@pytest.mark.parametrize("sex", [FEMALE, MALE])
def test_each_cut_off_alone_follows_the_definitions(sex):
    bases = [WELL, WELL | {"bmi": 31, "sbp": 130}, WELL | {"sbp": 130, "diabetes": 1}]
    everyone = [
        base | {"sex": sex, "ethnicity": ethnicity, "fasting": fasting, name: level}
        for base, ethnicity, fasting in product(bases, LEVELS["ethnicity"], [None, 3])
        for name, levels in LEVELS.items()
        for level in levels
    ]
    for name, definition in DEFINITIONS.items():
        expected = [definition(SimpleNamespace(**person)) for person in everyone]
        assert plain(measures(*everyone).result(name)) == expected


@pytest.mark.parametrize(
    ("person", "expected", "source"),
    [
        ({"pdff": 5, "cap": 300, "fli": 90}, "none", "imaging"),
        ({"pdff": 5.1, "fli": 10}, "MASLD", "imaging"),
        ({"cap": 248, "fli": 10}, "MASLD", "imaging"),
        ({"fli": 60}, "MASLD", "fli"),
        ({"fli": 59.9}, "none", "fli"),
        ({}, None, None),
    ],
)
def test_steatosis_comes_from_the_best_imaging_and_else_from_fli(person, expected, source):
    person = WELL | {"steatosis": None, "bmi": 31} | person
    assert (value("sld_class", **person), value("sld_source", **person)) == (expected, source)


@pytest.mark.parametrize(
    ("person", "expected"),
    [
        ({"bmi": 31, "viral_hepatitis": 1}, "MASLD with other cause"),
        ({"viral_hepatitis": 1}, "other cause"),
        ({"bmi": 31, "alcohol": 200, "viral_hepatitis": 1}, "MetALD"),
        ({"steatosis": 0, "viral_hepatitis": 1}, "none"),
        ({"sbp": None, "viral_hepatitis": 1}, None),
        ({"bmi": 31, "viral_hepatitis": 0}, "MASLD"),
        ({"bmi": 31, "viral_hepatitis": None}, "MASLD"),
        ({"viral_hepatitis": None}, "cryptogenic"),
    ],
)
def test_a_known_other_cause_is_not_plain_masld_or_cryptogenic(person, expected):
    assert value("sld_class", **WELL | person) == expected
