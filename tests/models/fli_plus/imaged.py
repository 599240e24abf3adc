"""A small cohort with skewed PDFF, and the path from a table to a model."""

import numpy as np
import pandas as pd
from scipy.special import expit

from liverfat.core.settings import Settings, convert
from liverfat.indices.measures import Measures
from liverfat.models.fli_plus.options import FliPlusOptions
from liverfat.models.fli_plus.training import train
from liverfat.sources.cohort import table_cohort

EXACT = {"disclosure": {"enabled": False}}


def people(count, seed=0, imaged=1.0):
    random = np.random.default_rng(seed)
    size, lipids, enzymes = random.normal(size=(3, count))
    male = random.random(count) < 0.5

    def around(median, spread, cause=0):
        return median * np.exp(cause + random.normal(0, spread, count))

    fat = 0.35 * size + 0.2 * lipids + 0.3 * enzymes
    return pd.DataFrame(
        {
            "participant_id": np.arange(count),
            "sex": np.where(male, "male", "female"),
            "age": random.integers(40, 70, count),
            "bmi": around(27, 0.04, 0.14 * size),
            "waist_cm": around(85, 0.03, 0.11 * size + 0.1 * male),
            "hip_cm": around(103, 0.04, 0.06 * size),
            "triglycerides_mmol_l": around(1.4, 0.2, 0.4 * lipids + 0.15 * size),
            "ggt": around(27, 0.4, 0.2 * enzymes),
            "ast": around(25, 0.15, 0.1 * enzymes),
            "alt": around(21, 0.15, 0.4 * enzymes),
            "urate_umol_l": np.where(random.random(count) < 0.05, np.nan, around(300, 0.2)),
            "platelets": around(245, 0.2),
            "diabetes": random.random(count) < expit(size - 2),
            "liver_disease": np.arange(count) < 4,
            "pdff_percent": np.where(
                random.random(count) < imaged, np.minimum(around(3.6, 0.5, fat), 60), np.nan
            ),
        }
    )


def fli(table):
    logit = 0.953 * np.log(88.57 * table.triglycerides_mmol_l) + 0.139 * table.bmi
    return 100 * expit(logit + 0.718 * np.log(table.ggt) + 0.053 * table.waist_cm - 15.745)


def mapped(table):
    return np.interp(table.pdff_percent, [0, 5, 10, 45], [0, 30, 60, 100])


def cohort(table, **settings):
    return table_cohort(table, convert(settings, Settings, "the test"))


def trained(table, settings=None, **options):
    return train(cohort(table, **settings or {}), FliPlusOptions(**options))


def scores(model, table):
    return model.score(Measures(cohort(table).gather(model.needs)))


def frames(findings):
    return {table.name: table.frame for table in findings.tables}
