"""What an ultrasound evaluation is given, and the column names that its tables share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from liverfat.partition import Floats, Mask

REFERENCE = "PDFF"
VENDOR = "USFF"
MODEL = {"model": "The model. AC: attenuation. BSC-D: backscatter. SLD: skin-to-liver distance"}


def over_repeats(statistic: Callable[..., object], *columns: Floats) -> Floats:
    """A statistic's mean over the repeats of cross-validation.

    Averaging the predictions instead would judge an ensemble, which no one will score with.
    """
    found = [statistic(*repeat) for repeat in zip(*columns, strict=True)]
    return np.asarray(np.mean(np.array(found, np.float64), axis=0))


@dataclass(frozen=True)
class Predictions:
    """Each model's fat fractions for the people in `fat`: one row, or one for each repeat."""

    fat: Floats
    scores: Mapping[str, Floats]
    parts: Mapping[str, tuple[str, str]]  # Each compound's linear and exponential models.
    chosen: str  # The compound that is saved.
    setting: str  # Such as "in the test set".

    @property
    def models(self) -> list[str]:
        return [name for name, score in self.scores.items() if not np.isnan(score).all()]

    def columns(self, *names: str, among: Mask | bool = True) -> list[Floats]:
        """The named scores (or `REFERENCE`), as repeats by the people who have them all."""
        named = {**self.scores, REFERENCE: self.fat}
        arrays = np.broadcast_arrays(*(np.atleast_2d(named[name]) for name in names))
        rows = ~np.isnan(arrays).any(axis=(0, 1)) & among
        return [array[:, rows] for array in arrays]
