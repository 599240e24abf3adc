"""FLI+ as plain data: a smooth trend, trees that correct it, and tables for its uncertainty."""

from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta, Struct

from liverfat.core.partition import Floats
from liverfat.core.settings import Record
from liverfat.core.variables import REFERENCES, VARIABLES
from liverfat.indices.cutoffs import Cutoff
from liverfat.indices.logic import FLI_BANDS
from liverfat.indices.measures import Measures
from liverfat.indices.registry import FORMULAS
from liverfat.models.fli_plus.options import Recipe
from liverfat.models.fli_plus.reference import Reference
from liverfat.models.fli_plus.trees import Forest
from liverfat.scoring.model import Model, Scores

INTERVAL_LEVEL = 0.9
GRID = np.arange(101.0)
_DEVICES = {"pdff": "MRI liver fat (PDFF)", "cap": "FibroScan's controlled attenuation (CAP)"}

Finite = Annotated[float, Meta(gt=-1e100, lt=1e100)]


def can_be_feature(name: str) -> bool:
    """Whether a variable or formula is one number, and one that does not give the answer away."""
    if name in FORMULAS:
        # APRI depends on a setting, which could differ between training and scoring.
        return FORMULAS[name].__annotations__["return"] == Floats and name != "apri"
    return name not in REFERENCES and (name not in VARIABLES or len(VARIABLES[name].levels) <= 2)


class Cubic(Struct, kw_only=True, frozen=True, forbid_unknown_fields=True):
    """A cubic in a feature's position, 0 to 1, between `low` and `high`, and flat beyond them.

    It averages zero over the training rows, and a missing value adds zero.
    """

    low: Finite
    high: Finite
    coefficients: tuple[Finite, Finite, Finite, Finite]

    def __post_init__(self) -> None:
        if not self.high - self.low > 1e-100:
            raise ValueError("a curve's `high` must be above its `low`")

    def __call__(self, values: Floats) -> Floats:
        at = ((values - self.low) * (1 / (self.high - self.low))).clip(0, 1)
        a, b, c, d = self.coefficients
        curve: Floats = a + at * (b + at * (c + at * d))
        curve[np.isnan(values)] = 0
        return curve


def trend(curves: Sequence[Cubic], columns: list[Floats]) -> Floats:
    return reduce(add, (curve(column) for curve, column in zip(curves, columns, strict=True)))


class TrendAndTrees(Record, kw_only=True):
    """With curves, their sum is both added to the forest and given to it as its last feature."""

    curves: list[Cubic]
    forest: Forest
    log_target: bool

    def __post_init__(self) -> None:
        if self.curves and len(self.curves) != self.feature_count:
            raise ValueError("there must be one curve for each feature, or none")

    @property
    def feature_count(self) -> int:
        return self.forest.feature_count - bool(self.curves)

    def predict(self, columns: Sequence[Floats] | Floats) -> Floats:
        """From one array for each feature, not yet clipped to the scale."""
        if self.curves:
            total = trend(self.curves, list(columns))
            total += self.forest.predict([*columns, total])
        else:
            total = self.forest.predict(columns)
        return np.exp(total) if self.log_target else total


class Calibration(Record, kw_only=True):
    """The interval's ends and the probability of steatosis, at each whole FLI+ from 0 to 100."""

    low: list[float]
    high: list[float]
    probability: list[float]

    def __post_init__(self) -> None:
        if {len(self.low), len(self.high), len(self.probability)} != {len(GRID)}:
            raise ValueError(f"each calibration table has {len(GRID)} values")
        for at, low, high, chance in zip(GRID, self.low, self.high, self.probability, strict=True):
            if not (0 <= low <= at <= high <= 100 and 0 <= chance <= 1):
                raise ValueError("a calibration table holds a value outside its range")

    def apply(self, predicted: Floats, fli: Floats) -> Floats:
        """Four rows: FLI+, low, high and probability. All are NaN where FLI is."""
        score = np.where(np.isnan(fli), np.nan, predicted.clip(0, 100))
        whole = np.nan_to_num(score).astype(np.intp)
        fraction, results = score - whole, [score]
        # Straight lines between whole scores. `np.interp` is several times slower, as it searches.
        for table in map(np.array, (self.low, self.high, self.probability)):
            rises = np.diff(table, append=table[-1])
            results.append(table[whole] + fraction * rises[whole])
        return np.array(results, np.float64)


class FliPlusModel(Model, kw_only=True, tag="fli-plus"):
    title: ClassVar[str] = "FLI+"
    score_name: ClassVar[str] = "fli_plus"

    reference: Reference
    recipe: Recipe
    predictor: TrendAndTrees
    calibration: Calibration

    def __post_init__(self) -> None:
        if len(self.features) != self.predictor.feature_count:
            raise ValueError("the features do not match the trees")
        if not all(can_be_feature(feature.name) for feature in self.features):
            raise ValueError("a feature is not a number that FLI+ can use")
        if any(f.name in VARIABLES and f.unit != VARIABLES[f.name].unit for f in self.features):
            raise ValueError("a feature is not in the unit that liverfat holds it in")

    @property
    def estimates(self) -> str:
        device, definition = _DEVICES[self.reference.measure], self.reference.cutoff.words
        return f"gives FLI+, which estimates {device}, and takes steatosis to be {definition}"

    @property
    def cutoff(self) -> Cutoff:
        return self.reference.cutoff

    @property
    def references(self) -> tuple[str, ...]:
        return (self.reference.measure,)

    @property
    def needs(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(["fli", *(feature.name for feature in self.features)]))

    @property
    def required(self) -> tuple[str, ...]:
        return ("fli",)

    def columns(self, measures: Measures) -> list[Floats]:
        return [measures[feature.name] for feature in self.features]

    def score(self, measures: Measures) -> Scores:
        predicted = self.predictor.predict(self.columns(measures))
        score, low, high, probability = self.calibration.apply(predicted, measures["fli"])
        return Scores(
            {
                "fli_plus": score,
                "fli_plus_band": FLI_BANDS(score),
                "fli_plus_low": low,
                "fli_plus_high": high,
                "steatosis_probability": probability,
            },
            {
                "outside fli_plus training range": self.outside_training_range(measures)
                & ~np.isnan(score)
            },
        )
