import shutil

import pandas as pd
import pytest
from pipeline.biobank import FIRST_ID, ID, Biobank, people
from releases.exported import exported, raised, standing

from liverfat import storage
from liverfat.core.errors import InputError
from liverfat.execution.tasks import in_turn
from liverfat.releases import exports, history
from liverfat.releases.drafts import Draft


@pytest.fixture(scope="module")
def first_release(tmp_path_factory):
    root = tmp_path_factory.mktemp("trained")
    bank = Biobank(str(root), f"{root}/store").fill(people(600, imaged=True), 2)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("liverfat.reporting.page.render", lambda *_, **__: "report")
        bank.refresh()
    return bank


@pytest.fixture
def trained(first_release, tmp_path, no_report):
    """600 imaged people, and a store whose r1 trained FLI+ on them."""
    shutil.copytree(first_release.root, tmp_path, dirs_exist_ok=True)
    return Biobank(str(tmp_path), f"{tmp_path}/store", tables=dict(first_release.tables))


def models_of(bank, release=None):
    return bank.head.find(release).models


@pytest.mark.slow
def test_the_model_stays_until_asked_and_changes_are_put_down_to_their_cause(trained):
    trained.edit(0, "pdff_percent", 3.0)
    trained.refresh()
    assert models_of(trained, "r2") == models_of(trained, "r1")
    assert trained.summaries("r2").keys() == trained.summaries("r1").keys()  # Accuracy too.

    trained.edit(1)
    trained.refresh(retrain=True)
    assert models_of(trained, "r3") != models_of(trained, "r1")
    assert trained.table("change_scores").values.tolist() == [
        ["fli", "data", 300],
        ["fli_plus", "data and model", 300],
        ["fli_plus", "model", 300],
        ["lap", "data", 300],
    ]

    history.rollback(trained.store, "r2")
    trained.refresh()
    assert models_of(trained, "r4") == models_of(trained, "r1")


@pytest.mark.slow
def test_a_setting_retrains_when_the_imaged_subset_changes(trained):
    trained.extra = '[train]\nretrain = "when-imaging-changes"'
    trained.refresh()
    assert models_of(trained) == models_of(trained, "r1")

    trained.list_withdrawn([FIRST_ID])
    outcome = trained.refresh()
    assert outcome.receipt.models_they_may_have_trained == models_of(trained, "r1")
    assert models_of(trained) != models_of(trained, "r1")


def has_accuracy(bank):
    return any(name.startswith("accuracy") for name in exported(bank))


@pytest.mark.slow
def test_accuracy_is_left_out_until_enough_of_the_imaged_differ(trained):
    assert has_accuracy(trained)
    newcomers = people(700, imaged=True)[600:]
    trained.put(2, newcomers.drop_columns("pdff_percent"))
    trained.list_withdrawn([FIRST_ID])
    trained.refresh(retrain=True)
    assert models_of(trained) != models_of(trained, "r1") and standing(trained) == "fresh"
    assert not has_accuracy(trained)
    assert not trained.refresh().published

    trained.list_withdrawn(range(FIRST_ID, FIRST_ID + 12))
    trained.refresh(retrain=True, confirm_withdrawals=True)
    assert has_accuracy(trained)


@pytest.mark.slow
def test_new_options_get_accuracy_tables_after_someone_unimaged_withdraws(trained):
    trained.put(2, people(700, imaged=True)[600:].drop_columns("pdff_percent"))
    trained.refresh()
    trained.list_withdrawn(range(FIRST_ID + 600, FIRST_ID + 620))
    trained.extra = "[train.fli_plus]\nseed = 5"
    trained.refresh(retrain=True, confirm_withdrawals=True)
    assert models_of(trained) != models_of(trained, "r1") and has_accuracy(trained)


@pytest.mark.slow
def test_a_new_model_after_one_change_has_no_export_to_stand_in(trained):
    trained.put(0, raised(trained.tables[0], [FIRST_ID], "pdff_percent"))
    trained.refresh(retrain=True)
    assert list(exported(trained)) == ["WITHHELD.txt"]
    assert trained.scores()["fli_plus"].notna().all()


def test_a_models_first_release_says_what_it_is(first_release):
    (found,) = exports.load(Draft(first_release.store, first_release.head), in_turn).exports
    assert f"The model {models_of(first_release)[0]}" in " ".join(found.shown().answer)


def test_new_training_options_are_noted_but_not_acted_on(trained, caplog):
    trained.extra = "[train.fli_plus]\nseed = 5"
    trained.refresh()
    assert models_of(trained) == models_of(trained, "r1")
    assert "stays until --retrain" in caplog.text


def test_accuracy_tables_are_not_shown_under_other_disclosure_rules(trained):
    trained.extra = "[disclosure]\nhide_up_to = 50"
    trained.refresh()
    assert trained.summaries("r2").keys() < trained.summaries("r1").keys()


def test_a_sub_cohort_gets_identical_scores_from_any_stored_model(trained):
    storage.write_bytes(
        some := f"{trained.root}/some.txt", b"%d\n%d\n" % (FIRST_ID, FIRST_ID + 400)
    )
    trained.rescore("by-name", participants=some, models=models_of(trained))
    trained.extra = '[where]\nsex = "male"'
    trained.rescore("men", models=["r1"])

    assert trained.head.current == "r1"
    everyone = trained.scores().set_index(ID)
    assert list(trained.scores("by-name")[ID]) == [FIRST_ID, FIRST_ID + 400]
    assert 200 < len(trained.scores("men")) < 400
    for name in ("by-name", "men"):
        side = trained.scores(name).set_index(ID)
        pd.testing.assert_frame_equal(side, everyone.loc[side.index], check_exact=True)


@pytest.mark.parametrize("name", ["r7", "../up", "", "taken"])
def test_a_side_release_needs_a_plain_new_name(bank, name):
    bank.rescore("taken")
    with pytest.raises(InputError, match="Choose another"):
        bank.rescore(name)


def test_a_named_model_is_used_and_cannot_be_retrained(trained):
    trained.extra = f'models = ["store/models/{models_of(trained)[0]}/model.json"]'
    trained.store += "2"
    trained.refresh()
    assert trained.scores()["fli_plus"].notna().all()
    with pytest.raises(InputError, match="nothing to retrain"):
        trained.refresh(retrain=True)


def test_an_altered_model_is_refused(trained):
    url = f"{trained.store}/models/{models_of(trained)[0]}/model.json"
    storage.write_bytes(url, storage.read_bytes(url).replace(b"1", b"2"))
    with pytest.raises(InputError, match="missing or altered"):
        trained.refresh()
