"""What an ultrasound evaluation is given, and the column names that its tables share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from liverfat.core.partition import Floats, Mask
from liverfat.indices.logic import all_measured
from liverfat.reporting.disclosure import Disclosure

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
        """The named scores (or `REFERENCE`), a row for each repeat, in people who have them all."""
        named = {**self.scores, REFERENCE: self.fat}
        arrays = np.broadcast_arrays(*(np.atleast_2d(named[name]) for name in names))
        return [array[:, self.having(*names) & among] for array in arrays]

    def having(self, *names: str) -> Mask:
        """The people who have all of these scores, in every repeat."""
        named = {**self.scores, REFERENCE: self.fat}
        return all_measured(*(repeat for name in names for repeat in np.atleast_2d(named[name])))

    def distinct(self, control: Disclosure) -> "Predictions":
        """Without the models that differ from another in few people, or in few predictions.

        The difference between two such models' rows would describe those people.
        """
        groups = control.groups(self.having(REFERENCE))
        kept: list[str] = []
        for name in sorted(self.models, key=lambda name: name != self.chosen):
            pairs = (self.columns(name, other) for other in kept)
            unlike = (~np.isclose(ours, theirs) for ours, theirs in pairs)
            alike = any(control.too_alike(each.any(axis=0).sum()) for each in unlike)
            if name == self.chosen or (not alike and groups.admit(self.having(name))):
                kept.append(name)
        scores = {name: score for name, score in self.scores.items() if name in kept}
        parts = {name: parts for name, parts in self.parts.items() if name in kept}
        return replace(self, scores=scores, parts=parts)


def left_out_note(control: Disclosure) -> str:
    if not control.enabled:
        return ""
    return (
        f" A model is left out if its people or its predictions differ from another's in 1 to "
        f"{control.limit} people."
    )
