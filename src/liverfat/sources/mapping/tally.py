"""What reading counts as it goes: who was read, and whether each column fits its unit."""

from collections import Counter
from collections.abc import Sequence

import msgspec
import numpy as np

from liverfat.core.errors import InputError
from liverfat.core.partition import Floats, Mask, Partition
from liverfat.core.variables import Unit, Variable

_FEWEST = 3  # Fewer values than this say nothing about a unit.
_FEW = 10  # With fewer than this, one value that fits the unit is enough.
_SAMPLE = 128
_FITS = ""  # It sorts before any other verdict.


class ColumnFault(InputError):
    """The cells of one field cannot be read as the settings say. `advice` may tell of more."""

    def __init__(self, field: str, reason: str, advice: str = "") -> None:
        super().__init__(field, reason, advice)
        self.field, self.reason, self.advice = field, reason, advice

    def __str__(self) -> str:
        return self.advice or self.reason


def _added(a: dict[str, int], b: dict[str, int]) -> dict[str, int]:
    return dict(Counter(a) + Counter(b))


class Tally(msgspec.Struct):
    """Counts only, never a value."""

    flow: dict[str, int] = {}
    # For each "FIELD: COLUMN OF A FILE", how many values lay in batches with each verdict.
    units: dict[str, dict[str, int]] = {}
    # In a survey, how many of those outside the sub-cohort each stratum and PSU has, named in JSON.
    outside: dict[str, int] = {}

    def __add__(self, other: "Tally") -> "Tally":
        merged = {
            column: _added(self.units.get(column, {}), verdicts)
            for column, verdicts in other.units.items()
        }
        return Tally(
            _added(self.flow, other.flow), self.units | merged, _added(self.outside, other.outside)
        )

    def count(self, step: str, sex: Floats) -> None:
        women, men = int(np.count_nonzero(sex == 0)), int(np.count_nonzero(sex == 1))
        counts = {"female": women, "male": men, "unknown": len(sex) - women - men}
        self.add({f"{step}:{who}": count for who, count in counts.items()})

    def add(self, flow: dict[str, int]) -> None:
        self.flow = _added(self.flow, flow)

    def count_outside(self, people: Partition, units: Sequence[str]) -> None:
        """A sub-cohort's variance depends on the whole design, and not only on its own PSUs."""
        labels = [
            people.texts[name].to_pylist() if name in people.texts else people.values[name].tolist()
            for name in units
        ]
        places = zip(*labels, strict=True) if units else [()] * len(people)
        named = (dict(zip(units, place, strict=True)) for place in places)
        counts = Counter(msgspec.json.encode(place).decode() for place in named)
        self.outside = _added(self.outside, counts)

    def weigh(self, column: str, variable: Variable, unit: Unit, raw: Floats, known: Mask) -> None:
        """Judge a batch of a column by its median."""
        step = max(int(np.count_nonzero(known)) // _SAMPLE, 1)
        sample = raw[::step][known[::step]]
        # NaN is missing, and zero and negative numbers are common codes for it.
        sample = sample[sample > 0]
        if len(sample):
            sample.sort()
            judged = sample if len(sample) < _FEW else sample[[len(sample) // 2]]
            verdict = min(_verdict(value, variable, unit) for value in judged.tolist())
            verdicts = self.units.setdefault(column, {})
            verdicts[verdict] = verdicts.get(verdict, 0) + len(sample) * step

    def check(self) -> None:
        for column, verdicts in self.units.items():
            total = sum(verdicts.values())
            if total >= _FEWEST and verdicts.get(_FITS, 0) < total / 2:
                worst = max(verdicts.keys() - {_FITS}, key=verdicts.__getitem__)
                field, _, place = column.partition(": ")
                raise ColumnFault(field, f"{place} {worst}")


def _verdict(median: float, variable: Variable, unit: Unit) -> str:
    def fits(each: Unit, limits: tuple[float, float]) -> bool:
        return limits[0] <= median * each.scale + each.offset <= limits[1]

    typical = variable.typical or variable.plausible
    if fits(unit, typical):
        return _FITS
    likely = next((each for each in variable.units if fits(each, typical)), None)
    cause = f"is declared as {variable.name} in {unit.label or 'its usual scale'}, but"
    if likely:
        return (
            f"{cause} its values look like {likely.label}. Put that unit in its name, or under "
            f'[columns] set {variable.name} = {{ unit = "{likely.label}" }}. If the unit is right, '
            "set check_unit = false there."
        )
    if fits(unit, variable.plausible):
        return _FITS  # No other unit explains the values, so the people are just unusual.
    return f"{cause} most of its values are impossible in that unit. Check the column and its unit."
