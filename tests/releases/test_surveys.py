"""Weighted and corrected prevalences across reuse, withdrawals and changes of design."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pipeline.biobank import FIRST_ID, Biobank, files_holding, people
from releases.exported import standing

SURVEY = """
[survey]
weight = "wt"
strata = "region"
psu = "town"
"""


@pytest.fixture
def bank(tmp_path):
    """Half are scanned. Too few are for a model to be trained."""
    table, n = people(360, imaged=True), np.arange(360)
    scans = pa.array(table["pdff_percent"].to_numpy(), mask=n % 2 == 0)
    table = table.drop_columns("pdff_percent").append_column("pdff_percent", scans)
    design = {"wt": 1 + n % 7 / 3, "region": np.where(n < 150, "north", "south"), "town": n % 9}
    for name, column in design.items():
        table = table.append_column(name, pa.array(column))
    return Biobank(str(tmp_path), f"{tmp_path}/store", SURVEY).fill(table, 3)


def assert_as_if_rebuilt(bank):
    twin = bank.rebuilt()
    for name in ("prevalence", "prevalence_by_sex", "score_bands"):
        pd.testing.assert_frame_equal(bank.table(name), twin.table(name))


def test_a_withdrawal_and_reuse_give_the_figures_of_a_new_run(bank):
    bank.extra += '[columns]\nplace = "town"\n[where]\nplace = [0, 6]\n'
    bank.extra += "[disclosure]\nenabled = false"
    bank.refresh()
    before = bank.table("prevalence").set_index("definition").loc["Estimated"]
    bank.list_withdrawn(range(FIRST_ID, FIRST_ID + 7))
    bank.withdraw(confirm_withdrawals=True)
    after = bank.table("prevalence").set_index("definition").loc["Estimated"]
    assert (before.denominator, after.denominator) == (280, 273)
    assert files_holding(bank.store, FIRST_ID) == []
    assert_as_if_rebuilt(bank)
    bank.refresh()
    bank.edit(2)
    assert bank.refresh().counts["partitions_scored"] == 1
    assert_as_if_rebuilt(bank)


def test_summaries_are_not_carried_forward_to_another_design(bank):
    bank.refresh()
    bank.list_withdrawn([FIRST_ID])
    bank.withdraw()
    assert standing(bank) == "from r1"
    bank.extra += "enabled = false"
    bank.refresh()
    assert standing(bank) == "withheld"
