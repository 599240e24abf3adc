"""Three-valued logic over arrays, and comparisons with cut-offs that allow for rounding errors."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from math import copysign, inf, nextafter
from operator import and_, or_
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from liverfat.core.partition import Floats, Labels, Mask

# A value on a cut-off must stay on it after being stored as float32 or converted to another unit.
_MEASUREMENT_SLACK = 1e-7
# A score that is exactly on a cut-off in decimal arithmetic can miss it by a few bits.
_SCORE_SLACK = 1e-13

Codes = NDArray[np.int8]


class Truth(NamedTuple):
    """1 for yes, -1 for no and 0 for unknown, so that "and" is the least and "or" the greatest."""

    votes: Codes

    @classmethod
    def of(cls, yes: Mask, no: Mask) -> "Truth":
        return cls(yes.view(np.int8) - no.view(np.int8))

    def __and__(self, other: "Truth") -> "Truth":
        return Truth(np.minimum(self.votes, other.votes))

    def __or__(self, other: "Truth") -> "Truth":
        return Truth(np.maximum(self.votes, other.votes))

    def __invert__(self) -> "Truth":
        return Truth(-self.votes)

    @property
    def yes(self) -> Mask:
        return self.votes > 0

    @property
    def no(self) -> Mask:
        return self.votes < 0

    @property
    def known(self) -> Mask:
        return np.not_equal(self.votes, 0)

    def unless(self, rows: Mask) -> "Truth":
        """The same, but unknown in some rows."""
        return Truth(np.where(rows, 0, self.votes))

    def otherwise(self, other: "Truth") -> "Truth":
        """This where it is known, and else the other."""
        return Truth(self.votes + other.unless(self.known).votes)

    def choose(self, if_yes: "Truth", if_no: "Truth") -> "Truth":
        """One answer or the other; where this is unknown, whatever they agree on."""
        return (self & if_yes) | (~self & if_no) | (if_yes & if_no)

    def number(self) -> Floats:
        """1, 0 or NaN."""
        return np.where(self.known, self.yes, np.nan)


def _reaches(values: Floats, cut: float) -> Truth:
    return Truth.of(values >= cut, values < cut)  # NaN is neither.


def _reaching(cut: float, slack: float) -> float:
    """The least value that counts as being on the cut-off."""
    return cut * (1 - copysign(slack, cut))


def _exceeding(cut: float, slack: float) -> float:
    """The least value that counts as being over the cut-off."""
    return nextafter(cut * (1 + copysign(slack, cut)), inf)


def at_least(values: Floats, cut: float) -> Truth:
    return _reaches(values, _reaching(cut, _MEASUREMENT_SLACK))


def above(values: Floats, cut: float) -> Truth:
    return _reaches(values, _exceeding(cut, _MEASUREMENT_SLACK))


def flag(values: Floats) -> Truth:
    return at_least(values, 1)


def any_of_all_known(*criteria: Truth) -> Truth:
    """Yes if any criterion is met, but unknown if any is unknown, even beside a yes."""
    return reduce(or_, criteria).unless(~reduce(and_, (each.known for each in criteria)))


def all_measured(*columns: Floats) -> Mask:
    return ~reduce(or_, map(np.isnan, columns))


def two_of(a: Truth, b: Truth, c: Truth, d: Truth) -> Truth:
    return (a & b) | (c & d) | ((a | b) & (c | d))


def labelled(classes: Mapping[str, Mask]) -> Labels:
    """Name each row by the one mask that holds it."""
    codes = np.select(list(classes.values()), np.arange(len(classes), dtype=np.int8), default=-1)
    return Labels(codes, tuple(classes))


@dataclass(frozen=True)
class Bands:
    """Named ranges. A score moves up a band on reaching each of `reach`, or passing `exceed`."""

    names: tuple[str, ...]
    reach: tuple[float, ...] = ()
    exceed: tuple[float, ...] = ()
    slack: float = _SCORE_SLACK

    def __call__(self, score: Floats) -> Labels:
        cuts = [_reaching(cut, self.slack) for cut in self.reach]
        cuts += [_exceeding(cut, self.slack) for cut in self.exceed]
        codes = np.where(np.isnan(score), np.int8(-1), np.int8(0))
        for cut in cuts:
            codes += score >= cut
        return Labels(codes, self.names)


FLI_BANDS = Bands(("normal", "elevated", "severe"), reach=(30, 60))
# The reference measures' usual bands. Steatosis is anything past the first.
REFERENCE_BANDS = {
    "pdff": Bands(FLI_BANDS.names, exceed=(5, 10), slack=_MEASUREMENT_SLACK),
    "cap": Bands(FLI_BANDS.names, reach=(248, 280), slack=_MEASUREMENT_SLACK),
    "steatosis": Bands(("normal", "steatosis"), reach=(1,)),
}
STEATOSIS_GRADES = Bands(("S0", "S1", "S2", "S3"), reach=(5, 15, 20))
# Each method reads a different stiffness, in kPa, from the same liver.
STIFFNESS_GRADES = {
    "fibroscan": Bands(("F0/1", "F2", "F3", "F4"), reach=(8.2, 9.7, 13.6)),
    "shear-wave": Bands(("F0/1", "F2", "F3", "F4"), reach=(5, 9, 13)),
}
