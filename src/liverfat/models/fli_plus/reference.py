"""The measure that FLI+ learns from, and its mapping onto FLI's scale."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from liverfat.core.errors import InputError
from liverfat.core.partition import Floats
from liverfat.core.settings import Record
from liverfat.core.variables import VARIABLES
from liverfat.indices.cutoffs import Cutoff, Measure
from liverfat.indices.logic import REFERENCE_BANDS, Bands
from liverfat.models.fli_plus.options import Knots

SCALE = (0, 30, 60, 100)
KNOTS: dict[Measure, Knots] = {"pdff": (0, 5, 10, 45), "cap": (100, 248, 280, 400)}


class Reference(Record, kw_only=True):
    """`knots` are the measure's values at 0, 30, 60 and 100. The middle two bound its bands."""

    measure: Measure
    knots: Knots

    def __post_init__(self) -> None:
        variable = VARIABLES[self.measure]
        low, high = variable.plausible
        rising = all(a < b for a, b in pairwise(self.knots))
        if not (rising and low <= self.knots[0] and self.knots[-1] <= high):
            raise InputError(
                f"The knots for {self.measure} must be four rising numbers from {low} to {high} "
                f"{variable.unit}, such as {list(KNOTS[self.measure])}"
            )

    @classmethod
    def at(cls, cutoff: Cutoff) -> "Reference":
        """The usual knots, with the middle two moved together until the first is at a cut-off."""
        low, usual, severe, high = KNOTS[cutoff.measure]
        knots = low, cutoff.value, round(cutoff.value + severe - usual, 9), high
        return cls(measure=cutoff.measure, knots=knots)

    def mapped(self, values: ArrayLike) -> Floats:
        return np.interp(np.asarray(values, np.float64), self.knots, SCALE)

    @property
    def bands(self) -> Bands:
        """PDFF must pass a cut-off, and CAP need only reach it."""
        usual, cuts = REFERENCE_BANDS[self.measure], self.knots[1:3]
        return replace(usual, reach=cuts) if usual.reach else replace(usual, exceed=cuts)

    @property
    def cutoff(self) -> Cutoff:
        return Cutoff(self.measure, self.knots[1])


def map_reference(values: ArrayLike, measure: Measure) -> Floats:
    """FLI+'s target, 0 to 100, from PDFF in percent or CAP in dB/m.

    Parameters
    ----------
    values : The measurements. NaN stays NaN, and a value beyond the scale's ends gives 0 or 100.
    measure : "pdff" or "cap".

    Examples
    --------
    >>> from liverfat import map_reference
    >>> map_reference([2.5, 5, 10], "pdff").tolist()
    [15.0, 30.0, 60.0]
    """
    return Reference(measure=measure, knots=KNOTS[measure]).mapped(values)
