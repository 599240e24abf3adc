import numpy as np
from cohorts import people
from hypothesis import given
from hypothesis import strategies as st

import liverfat
from liverfat import CompoundRegressor
from liverfat.scoring import qc


@given(st.integers(0, 999), st.integers(0, 80), st.integers(0, 300), st.floats(0, 1))
def test_any_notes_are_joined_in_order(seed, notes, rows, share):
    masks = np.random.default_rng(seed).random((notes, rows)) < share
    named = {f"note {number}": mask for number, mask in enumerate(masks)}
    expected = [
        "; ".join(text for text in named if named[text][row]) or None for row in range(rows)
    ]
    assert qc.combine(qc.flags(named), rows).to_pylist() == expected


def test_a_gap_is_noted_only_where_it_cost_a_score():
    # With low HDL and raised triglycerides the syndrome is certain, whatever the pressure.
    blood = {"hdl_mmol_l": [1.0, 2.0, 2.0], "triglycerides_mmol_l": 2.0, "glucose_mmol_l": 5.0}
    table = people(3, sex="female", sbp=[None, None, 150], dbp=70, **blood)
    scores = liverfat.score(table).to_pydict()
    assert scores["metabolic_syndrome"] == [True, None, True]
    assert scores["qc"] == [None, "sbp missing", None]


def test_a_note_does_not_depend_on_who_else_is_in_the_table():
    model = CompoundRegressor().fit(*ultrasound_study()).to_model()
    scans = {"attenuation": [None, 0.8, None], "backscatter": [None, 99.0, None]}
    table = people(3, stiffness_kpa=[6.0, 6.0, None], **scans)
    expected = ["attenuation missing; backscatter missing", None, None]
    for rows in (2, 3):
        assert liverfat.score(table[:rows], model)["qc"].to_pylist() == expected[:rows]


def ultrasound_study():
    scans = np.random.default_rng(0).uniform([0.5, 80], [1.2, 120], (60, 2))
    return scans, scans @ [20, 0.1] - 10
