"""A gap in the inputs must not tilt a share, and a report must say how its figures were made."""

import numpy as np
import pandas as pd
import pytest
from analysis.cohorts import EXACT, cohort_of, described, frames, summary

from liverfat import simulate
from liverfat.analysis.state import State
from liverfat.analysis.summary import summarise
from liverfat.models import file

FIBROSCAN = {"stiffness": {"method": "fibroscan"}}


@pytest.fixture(scope="module")
def people():
    table = simulate.people(1500).to_pandas()
    return table.assign(insulin_mu_l=10.0, stiffness_kpa=6.0).drop(columns="fasting_hours")


def shares(table, score):
    found = frames(summary(cohort_of(table)))
    if score == "sld_class":
        return found["sld_class"]
    return found["score_bands"].query("score == @score").reset_index(drop=True)


@pytest.mark.parametrize(
    ("score", "column"),
    [
        ("fsi_band", "sbp_mmhg"),
        ("nfs_band", "glucose_mmol_l"),
        ("nafld_lfs_band", "hdl_mmol_l"),
        ("metabolic_syndrome", "sbp_mmhg"),
        ("metabolic_syndrome", "lipid_medication"),
        ("sld_class", "alcohol_g_week"),
        ("sld_class", "glucose_mmol_l"),
    ],
)
def test_people_with_a_gap_count_for_nothing_whether_sick_or_well(people, score, column):
    gap = people.index % 2 == 0
    with_gaps = shares(people.assign(**{column: people[column].mask(gap)}), score)
    pd.testing.assert_frame_equal(with_gaps, shares(people[~gap], score))
    assert with_gaps["participants"].sum() > 400
    assert with_gaps["among"].str.startswith("Adults").all()


def test_an_empty_column_gives_no_share_and_says_so(people):
    found = summary(cohort_of(people.assign(sbp_mmhg=np.nan)))
    tables = frames(found)
    assert {"fsi_band", "metabolic_syndrome"}.isdisjoint(tables["score_bands"]["score"])
    assert "sld_class" not in tables
    assert "fsi, nafld_lfs, metabolic_syndrome, sld_class" in found.notices[0]


def test_a_class_that_nobody_could_be_given_has_no_row(people):
    found = summary(cohort_of(people.drop(columns="lipid_medication")))
    (table,) = (each for each in found.tables if each.name == "sld_class")
    assert {"MASLD", "unclassified"} <= set(table.frame["class"])
    assert "cryptogenic" not in set(table.frame["class"])
    assert "lacks lipid_medication" in table.note
    assert "metabolic_syndrome" not in set(frames(found)["score_bands"]["score"])


def test_the_report_prints_the_cut_offs_that_graded_stiffness(people):
    rows, _, flow = described(cohort_of(people, columns=FIBROSCAN))
    assert "8.2, 9.7 and 13.6 kPa" in " ".join(summarise(State.of(rows), flow, EXACT).methods)
    # Rows from before the method was recorded were all graded as shear-wave.
    later = ("fact:", "level:")
    earlier = rows.drop_columns([name for name in rows.column_names if name.startswith(later)])
    assert "5, 9 and 13 kPa" in " ".join(summarise(State.of(earlier), flow, EXACT).methods)


def test_the_report_names_each_model_with_its_reference_and_population(people):
    models = [file.load("nhanes-cap"), file.load("mars-taiwan")]
    panel = people.assign(panel_triglycerides_mmol_l=2.0)
    found = summary(cohort_of(panel), models=models)
    for text in (" ".join(found.answer), " ".join(found.methods)):
        for fact in ("nhanes-cap", "CAP of 248 dB/m", "US adults (NHANES", "chemistry panel"):
            assert fact in text
        assert "mars-taiwan" in text and "men aged 20 to 50" in text
        assert "fatty liver." not in text
    assert "chemistry panel" not in " ".join(summary(cohort_of(people), models=models).answer)
