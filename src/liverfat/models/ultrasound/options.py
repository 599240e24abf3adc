"""The `[train.qus]` settings."""

from typing import Annotated, Literal

from msgspec import Meta

from liverfat.core.settings import Record
from liverfat.core.variables import VARIABLES

PAPER_THRESHOLDS = (0.84, 105.0)
# First value, last value and step.
ATTENUATION_GRID = (0.75, 0.94, 0.01)
BACKSCATTER_GRID = (89.0, 108.0, 1.0)
MOST_GRID_STEPS = 200


class QusOptions(Record, kw_only=True):
    compound: Literal["cmt", "cac"] = "cmt"
    thresholds: Literal["search", "paper"] | tuple[float, float] = "search"
    attenuation_grid: tuple[float, float, float] = ATTENUATION_GRID
    backscatter_grid: tuple[float, float, float] = BACKSCATTER_GRID
    test_column: str | None = None
    test_value: bool | float | str | None = None
    folds: Annotated[int, Meta(ge=2, le=10)] = 3
    repeats: Annotated[int, Meta(ge=1, le=100)] = 5
    seed: Annotated[int, Meta(ge=0)] = 0

    def __post_init__(self) -> None:
        if self.test_value is not None and self.test_column is None:
            raise ValueError("`test_value` needs `test_column`")
        grids = {"attenuation": self.attenuation_grid, "backscatter": self.backscatter_grid}
        for place, (name, (first, last, step)) in enumerate(grids.items()):
            low, high = VARIABLES[name].plausible
            if not (low <= first <= last <= high and last - first < step * MOST_GRID_STEPS < 1e9):
                raise ValueError(
                    f"`{name}_grid` must be [first, last, step], rising within {low:g} to {high:g} "
                    f"in under {MOST_GRID_STEPS} steps"
                )
            if self.fixed and not low <= self.fixed[place] <= high:
                raise ValueError(
                    f"`thresholds` must be [attenuation, backscatter], with {name} from {low:g} "
                    f"to {high:g}"
                )

    @property
    def fixed(self) -> tuple[float, float] | None:
        """The thresholds, unless they are to be searched for."""
        if isinstance(self.thresholds, str):
            return PAPER_THRESHOLDS if self.thresholds == "paper" else None
        return self.thresholds
