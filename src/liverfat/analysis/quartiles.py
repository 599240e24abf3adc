"""Medians and quartiles, as far as they may be shown."""

import numpy as np
import pandas as pd

from liverfat.analysis.state import State
from liverfat.reporting.disclosure import Disclosure

SHARES = {"median": 0.5, "lower_quartile": 0.25, "upper_quartile": 0.75}
COLUMNS = {
    "participants": "Adults with a value",
    "median": "The median, within 0.25%; blank if too few people lie on either side",
    "lower_quartile": "The 25th percentile, likewise",
    "upper_quartile": "The 75th percentile, likewise",
}


def of(state: State, control: Disclosure, name: str, *band: str) -> list[float]:
    """The `COLUMNS` of a score or an input, in everyone or in one band of a banding."""
    people, found = state.quantiles(name, list(SHARES.values()), *band)
    allowed = [control.allows_quantile(people, share) for share in SHARES.values()]
    return [people, *np.where(allowed, found, np.nan)]


def printed(safe: pd.DataFrame) -> list[str]:
    """Each row as 'median (lower to upper)'."""

    def cell(median: float, lower: float, upper: float) -> str:
        if np.isnan(median):
            return "–"
        places = 1 if abs(median) >= 10 else 2
        if abs(median) >= 100 or not any(each % 1 > 0 for each in (median, lower, upper)):
            places = 0
        ends = "" if np.isnan(lower) else f" ({lower:.{places}f} to {upper:.{places}f})"
        return f"{median:.{places}f}{ends}"

    return [cell(*row) for row in safe[list(SHARES)].to_numpy(float)]
