"""What a biobank would record of the true values: rounded, with gaps. A gap is NaN."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from liverfat.simulate import traits, ultrasound
from liverfat.simulate.traits import Columns

# Each block has its own random stream, so a person depends on the seed and their position alone.
_BLOCK = 25_000
_FIRST_ID = 10_000_000  # Above the range that UK Biobank uses.
_IMAGED = 0.06
TESTOSTERONE_LIMIT = 0.35

ETHNICITIES = {"white": 0.945, "asian": 0.02, "black": 0.016, "other": 0.01, "mixed": 0.006}
ETHNICITIES["chinese"] = 0.003
# Grams of alcohol in one drink of each kind, as the ukb profile counts them.
DRINKS = {"red": 12, "white": 12, "beer": 16, "spirits": 8, "fortified": 8, "other": 12}
_DRINK_SHARES = (0.34, 0.24, 0.28, 0.11, 0.02, 0.01)
_WEEKS_A_MONTH = 365.25 / 7 / 12

_DECIMALS = {
    0: ("age", "height", "waist", "hip", "platelets"),
    1: ("ggt", "ast", "alt", "urate", "hba1c", "albumin", "wbc", "pdff"),
    2: ("triglycerides", "hdl", "ldl", "glucose", "testosterone", "crp"),
}
_SERUM = ("ggt", "ast", "alt", "triglycerides", "ldl", "urate", "crp")
_LAST_ASSAYS = ("hdl", "glucose", "albumin", "testosterone")
# Values go missing together: a lost tube, too little serum, a measurement refused.
_GAPS = (
    (0.06, (*_SERUM, *_LAST_ASSAYS)),
    (0.08, _LAST_ASSAYS),
    (0.07, ("hba1c",)),
    (0.045, ("platelets", "wbc")),
    (0.004, ("ast",)),
    (0.001, ("triglycerides",)),
    (0.005, ("height", "weight", "bmi")),
    (0.004, ("waist", "hip")),
    (0.003, ("sbp", "dbp")),
    (0.005, ("ethnicity",)),
    (0.005, ("diabetes",)),
    (0.015, ("bp_medication", "lipid_medication")),
    (0.003, ("alcohol", "frequency", *DRINKS)),
)


def body_mass_index(weight: NDArray[Any], height: NDArray[Any]) -> NDArray[Any]:
    bmi: NDArray[Any] = (weight / (height / 100) ** 2).round(1)
    return bmi


def _drinking(rng: np.random.Generator, true: Columns) -> Columns:
    """How often (1 daily, to 6 never), and drinks a week; or a month, for 4 and 5."""
    thirst = true["thirst"] + 0.45 * true["male"] - 0.25
    frequency = 1 + np.digitize(-thirst, (-0.85, -0.15, 0.5, 0.87, 1.45))
    weekly = frequency <= 3
    count = np.ceil(np.where(weekly, 7 * np.exp(0.8 * thirst), 6 * np.exp(thirst))).clip(max=100)
    count[frequency == 6] = 0
    # Two thirds of a person's drinks are of one kind and the rest of another, or the same.
    first, second = rng.choice(len(DRINKS), (2, len(count)), p=_DRINK_SHARES)
    rest = count // 3
    drinks = {
        kind: ((first == at) * (count - rest) + (second == at) * rest).astype(float)
        for at, kind in enumerate(DRINKS)
    }
    grams = sum(drinks[kind] * DRINKS[kind] for kind in DRINKS)
    alcohol = np.where(weekly, grams, grams / _WEEKS_A_MONTH).round(1)
    return drinks | {"frequency": frequency.astype(float), "alcohol": alcohol}


def _block(seed: int, number: int) -> Columns:
    rng = np.random.default_rng([seed, number])
    true = traits.draw(rng, _BLOCK)
    imaged = rng.random(_BLOCK) < _IMAGED
    seen = {
        name: true[name].astype(float).round(decimals)
        for decimals, names in _DECIMALS.items()
        for name in names
    }
    seen["id"] = _FIRST_ID + 10 * (number * _BLOCK + np.arange(_BLOCK))
    seen["id"] += rng.integers(10, size=_BLOCK)
    seen["male"] = true["male"]
    seen["true_pdff"] = true["pdff"]
    seen["pdff"][~imaged] = np.nan
    seen["weight"] = (true["bmi"] * (seen["height"] / 100) ** 2).round(1)
    seen["bmi"] = body_mass_index(seen["weight"], seen["height"])
    seen["testosterone"] = np.maximum(seen["testosterone"], TESTOSTERONE_LIMIT)
    seen["crp"] = np.clip(seen["crp"], 0.08, 80)
    for name in ("sbp", "dbp"):  # The mean of two whole readings.
        seen[name] = (2 * true[name].astype(float)).round() / 2
    for name in ("diabetes", "liver_disease", "bp_medication", "lipid_medication"):
        seen[name] = true[name].astype(float)
    # About a third of liver disease is viral.
    seen["viral_hepatitis"] = seen["liver_disease"] * (seen["id"] % 3 == 0)
    shares = list(ETHNICITIES.values())
    seen["ethnicity"] = rng.choice(len(shares), _BLOCK, p=shares).astype(float)
    seen["fasting"] = np.minimum(rng.lognormal(1.2, 0.5, _BLOCK).round(), 24)
    seen |= _drinking(rng, true) | ultrasound.scan(rng, true, imaged)
    for share, names in _GAPS:
        lost = np.flatnonzero(rng.random(_BLOCK, np.float32) < share)
        for name in names:
            seen[name][lost] = np.nan
    return seen


def draw(rows: range, seed: int) -> Columns:
    """The records of the people at these positions, in order of ID."""
    numbers = range(rows.start // _BLOCK, max(rows.stop - 1, 0) // _BLOCK + 1)
    blocks = [_block(seed, number) for number in numbers]
    kept = slice(rows.start % _BLOCK, rows.start % _BLOCK + len(rows))
    return {
        name: np.concatenate([block.pop(name) for block in blocks])[kept]
        for name in list(blocks[0])
    }
