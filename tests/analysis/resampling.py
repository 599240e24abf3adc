"""How often the estimate's interval holds a known truth, when most scans are taken away."""

import numpy as np
import pandas as pd
import pyarrow as pa
from analysis.cohorts import EXACT
from scipy.special import expit
from scipy.stats import binomtest

from liverfat.analysis import codes
from liverfat.analysis.estimated import Estimator
from liverfat.analysis.groups import EVERYONE, Grouping
from liverfat.analysis.shares import Shares
from liverfat.analysis.state import State

SCANNED = 0.15


def chances(rows, selective):
    """Each person's chance of keeping their scan: the same for all, or higher if young and lean."""
    if not selective:
        return np.full(len(rows), SCANNED)
    age, bmi = (codes.decode(rows[f"value:{name}"].to_numpy()) for name in ("age", "bmi"))
    older, heavier = (np.nan_to_num((x - np.nanmean(x)) / np.nanstd(x)) for x in (age, bmi))
    odds = expit(-1.8 - 0.3 * older - 0.4 * heavier)
    return odds * SCANNED / odds.mean()


def trial(rows, selective, resamples, people=None, seed=0):
    """For everyone and each ethnic group: coverage, bias and width, beside the scanned alone's.

    `rows` are summary rows. Those with a scan are the population, and its share is the truth.
    """
    rows = rows.combine_chunks().to_batches()[0]
    rows = rows.filter(pa.array(rows["imaging"].indices.to_numpy() > 0))
    chance, random = chances(rows, selective), np.random.default_rng(seed)
    wanted = [name for name in rows.schema.names if not name.startswith(("value:", "problems:"))]
    rows = rows.select(wanted)
    is_case = rows["imaging"].indices.to_numpy() == 2
    ethnicity = np.array(rows["group:ethnicity"].to_pylist())
    found = []
    for _ in range(resamples):
        drawn = random.integers(len(rows), size=people or len(rows))
        scanned = random.random(len(drawn)) < chance[drawn]
        sample = rows.take(drawn)
        results = np.where(scanned, sample["imaging"].indices, 0).astype(np.int8)
        imaging = pa.DictionaryArray.from_arrays(results, sample["imaging"].dictionary)
        sample = sample.set_column(wanted.index("imaging"), "imaging", imaging)
        for group, (share, low, high) in _estimates(State.of(sample)).items():
            members = (ethnicity == group) | (group == "")
            truth, seen = is_case[members].mean(), is_case[drawn[scanned & members[drawn]]]
            alone = binomtest(int(seen.sum()), len(seen)).proportion_ci(method="wilson")
            found.append(
                {
                    "group": group or "everyone",
                    "held": 100 * (low <= truth <= high),
                    "bias": 100 * (share - truth),
                    "width": 100 * (high - low),
                    "held_alone": 100 * (alone.low <= truth <= alone.high),
                    "bias_alone": 100 * (seen.mean() - truth),
                    "width_alone": 100 * (alone.high - alone.low),
                }
            )
    by_group = pd.DataFrame(found).groupby("group")
    return by_group.mean().assign(estimates=by_group.size())


def _estimates(state):
    shares = Shares(state, EXACT)
    estimator = Estimator.fit(shares)
    figures = estimator.figures(EVERYONE)
    figures |= estimator.figures(Grouping.of(state, EXACT, "group:ethnicity"))
    figures = pd.Series({group: each for group, each in figures.items() if not each.withheld})
    cases = figures.map(lambda each: each.numerator)
    shown = shares.shown(figures, cases, cases + figures.map(lambda each: each.others))
    return dict(zip(figures.index, np.column_stack(list(shown.values())) / 100, strict=True))
