"""Converting the results of a survey's older cycles to a newer laboratory method."""

import ast
from dataclasses import dataclass

import numpy as np

from liverfat.core.errors import InputError
from liverfat.core.partition import Floats, Problem, Reading
from liverfat.core.variables import Unit
from liverfat.sources.mapping import formula


@dataclass(frozen=True)
class Adjustment:
    equation: ast.expr  # Of `x`, in the column's own unit.
    cycle_field: str
    cycles: list[int]  # The codes of those that used the older method.

    def apply(self, reading: Reading, cycle: Floats, unit: Unit, lowest: float) -> Reading:
        """A result that the equation takes below `lowest` is kept there, and marked."""
        is_known = ~np.isnan(reading.values)
        if (is_known & np.isnan(cycle)).any():
            raise InputError(
                "The inputs pool cycles whose assays differ, and some participants have results "
                f"but no cycle ({self.cycle_field.upper()}). Add the table that gives their cycle, "
                "or remove their rows."
            )
        older = np.isin(cycle, self.cycles) & is_known
        before = Reading((reading.values - unit.offset) / unit.scale, reading.problems)
        after = formula.evaluate(self.equation, lambda _: before, len(cycle)).values
        after = after * unit.scale + unit.offset
        too_low = older & (after < lowest)
        return Reading(
            np.where(older, np.maximum(after, lowest), reading.values),
            np.where(too_low, np.uint8(Problem.BELOW_RANGE), reading.problems),
        )
