"""Sex, ethnicity and diabetes in the table of characteristics."""

import numpy as np
import pandas as pd
import pytest
from analysis.cohorts import EXACT, cohort_of, described, frames, summary

from liverfat import simulate
from liverfat.analysis.characteristics import characteristics
from liverfat.analysis.state import State


@pytest.fixture(scope="module")
def people():
    table = simulate.people(1500, seed=5).to_pandas()
    table.loc[table.index % 5 == 0, "age_years"] = 12
    return table.assign(diabetes=table["diabetes"].mask(table.index % 3 == 0))


@pytest.mark.parametrize("name", ["sex", "ethnicity", "diabetes"])
def test_shares_are_of_the_adults_in_a_band_who_have_a_value(people, name):
    cohort = cohort_of(people)
    table = frames(summary(cohort))["characteristics_by_fli_band"]
    found = table.query("variable == @name and participants > 0").set_index(["level", "band"])
    band = described(cohort)[1]["fli_band"].astype(object).fillna("unscored")
    adults = people.assign(band=band).query("age_years >= 18").dropna(subset=name)
    both = pd.concat([adults, adults.assign(band="all")], ignore_index=True)
    level = both[name].astype(object).replace({True: "yes", False: "no"})
    counts = pd.crosstab(level, both["band"])
    assert found["participants"].to_dict() == counts.stack().loc[lambda n: n > 0].to_dict()
    shares = (100 * counts / counts.sum()).stack()
    np.testing.assert_allclose(found["percent"], shares.loc[found.index])


def test_rows_that_were_stored_without_them_still_give_the_table(people):
    rows = described(cohort_of(people))[0]
    older = rows.select([name for name in rows.column_names if not name.startswith("trait:")])
    (table,) = characteristics(State.of(older), EXACT)
    assert set(table.frame["level"]) == {""} and "bmi" in set(table.frame["variable"])
