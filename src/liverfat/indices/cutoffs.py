"""What counts as steatosis on a scan."""

from typing import Literal, NamedTuple

from liverfat.core.partition import Floats
from liverfat.indices.logic import REFERENCE_BANDS, Truth, above, at_least

Measure = Literal["pdff", "cap"]
USUAL_CUTOFFS: dict[Measure, float] = {
    "pdff": REFERENCE_BANDS["pdff"].exceed[0],
    "cap": REFERENCE_BANDS["cap"].reach[0],
}


class Cutoff(NamedTuple):
    """By convention, PDFF must pass its cut-off, and CAP need only reach it."""

    measure: Measure
    value: float

    @property
    def words(self) -> str:
        if self.measure == "pdff":
            return f"PDFF over {self.value:g}%"
        return f"CAP of {self.value:g} dB/m or more"

    @property
    def setting(self) -> str:
        """Its line under [cutoffs]."""
        return f"{self.measure} = {self.value:g}"

    def met_by(self, values: Floats) -> Truth:
        return (above if self.measure == "pdff" else at_least)(values, self.value)
