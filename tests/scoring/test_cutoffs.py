"""`[cutoffs]` is a run's one definition of steatosis."""

import numpy as np
import pyarrow as pa
import pytest
from cohorts import people
from pipeline import biobank
from pipeline.biobank import Biobank

import liverfat
from liverfat.releases import models

EXACT = {"enabled": False}
KNOTS_AT_8 = {"fli_plus": {"reference": "pdff", "knots": [0, 8, 12, 45]}}


@pytest.fixture(scope="module")
def imaged():
    return biobank.people(600, imaged=True)


@pytest.fixture(scope="module")
def model_at_8(imaged):
    return liverfat.train("fli-plus", imaged, trees=2, cutoffs={"pdff": 8}).model


def cases_in(findings):
    return next(each.frame for each in findings.tables if each.name == "accuracy")["cases"][0]


def over(table, cut):
    return (table["pdff_percent"].to_numpy() > cut).sum()


def has_steatosis(table, *models, **settings):
    classes = liverfat.score(table, models, **settings)["sld_class"].to_pylist()
    return [each != "none" for each in classes]


def scanned(**scans):
    count = len(next(iter(scans.values())))
    return people(count, sex="male", alcohol_g_week=0.0, **scans)


def test_cap_must_reach_its_cutoff_and_pdff_must_pass_it():
    by_cap = scanned(cap_db_m=[247.0, 248.0, 284.0, 285.0])
    assert has_steatosis(by_cap) == [False, True, True, True]
    assert has_steatosis(by_cap, cutoffs={"cap": 285}) == [False, False, False, True]
    by_pdff = scanned(pdff_percent=pa.array(np.float32([5.5, 6.4, 6.5])))
    assert has_steatosis(by_pdff, cutoffs={"pdff": 6.4}) == [False, False, True]


def test_training_and_evaluation_use_it_and_say_so(imaged, model_at_8):
    assert model_at_8.reference.knots == (0, 8, 13, 45)
    findings = liverfat.evaluate(imaged, cutoffs={"pdff": 8}, disclosure=EXACT)
    assert cases_in(findings) == over(imaged, 8)
    stated = [*findings.key_figures, *(table.title for table in findings.tables)]
    assert all("PDFF over 8%" in each for each in stated)


def test_where_none_is_stated_the_run_follows_its_model(imaged, model_at_8):
    table = imaged.append_column("alcohol_g_week", pa.array([0.0] * len(imaged)))
    assert sum(has_steatosis(table, model_at_8)) == over(imaged, 8)
    assert "steatosis_probability" in liverfat.score(table, model_at_8).column_names
    assert cases_in(liverfat.evaluate(imaged, model_at_8, disclosure=EXACT)) == over(imaged, 8)


def test_a_model_for_another_cutoff_is_not_passed_off(imaged, model_at_8):
    settings = {"cutoffs": {"pdff": 5}, "disclosure": EXACT}
    columns = liverfat.score(imaged, model_at_8, **settings).column_names
    assert [name for name in columns if "probability" in name] == ["steatosis_probability_pdff_8"]
    findings = liverfat.evaluate(imaged, model_at_8, **settings)
    assert cases_in(findings) == over(imaged, 5)
    assert "other cut-offs (PDFF over 8%)" in " ".join(findings.answer)
    notices = " ".join(liverfat.summarise(imaged, model_at_8, **settings).notices)
    assert "Steatosis is PDFF over 5%, but FLI+ was trained for PDFF over 8%" in notices


def test_knots_that_contradict_it_are_refused_with_the_line_to_write(imaged):
    liverfat.score(imaged, train=KNOTS_AT_8, cutoffs={"pdff": 8, "cap": 285})
    with pytest.raises(liverfat.InputError, match=r"Write `pdff = 8` under \[cutoffs\]"):
        liverfat.score(imaged, train=KNOTS_AT_8, cutoffs={"pdff": 5})


@pytest.mark.parametrize("cutoffs", [{"pdff": 0.05}, {"cap": 5}, {"cap": float("nan")}, {"ct": 40}])
def test_an_impossible_cutoff_is_refused(cutoffs):
    with pytest.raises(liverfat.InputError, match="cutoffs"):
        liverfat.score(people(), cutoffs=cutoffs)


@pytest.mark.slow
def test_a_stored_model_is_trained_again_when_cutoffs_change_but_not_when_knots_do(
    tmp_path, imaged
):
    bank = Biobank(str(tmp_path), str(tmp_path / "store")).fill(imaged, files=1)

    def cutoff_after(extra):
        bank.extra = extra
        bank.refresh()
        (stored,) = bank.manifest().method.models
        assert "steatosis_probability" in bank.scores()
        return models.load(bank.store, stored).cutoff.value

    knots = '[train.fli_plus]\nreference = "pdff"\nknots = [0, {}, 12, 45]'
    assert cutoff_after(knots.format(7)) == 7
    assert cutoff_after(knots.format(9)) == 7
    assert cutoff_after("") == 7
    assert cutoff_after("[cutoffs]\npdff = 8") == 8
    assert cutoff_after("") == 5
