"""What a biobank would record of the true values: rounded, with gaps. A gap is NaN."""

import numpy as np

from liverfat.simulate import traits, ultrasound
from liverfat.simulate.traits import Array, Columns

# Each batch has its own random stream, so a person depends on the seed and their position alone.
_BATCH = 25_000
_FIRST_ID = 10_000_000  # Above the range that UK Biobank uses.
_IMAGED = 0.06
TESTOSTERONE_LIMIT = 0.35

ETHNICITIES = ("white", "asian", "black", "other", "mixed", "chinese")
_ETHNIC_SHARES = (0.945, 0.02, 0.016, 0.01, 0.006, 0.003)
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


def body_mass_index(weight: Array, height: Array) -> Array:
    bmi: Array = (weight / (height / 100) ** 2).round(1)
    return bmi


def _drinking(rng: np.random.Generator, true: Columns) -> Columns:
    """How often people drink (1 is daily, 6 never), and drinks a week, or a month for 4 and 5."""
    thirst = true["thirst"] + 0.45 * true["male"] - 0.25
    frequency = 1 + np.digitize(-thirst, (-0.85, -0.15, 0.5, 0.87, 1.45))
    weekly = frequency <= 3
    count = np.ceil(np.where(weekly, 7 * np.exp(0.8 * thirst), 6 * np.exp(thirst))).clip(max=100)
    count[frequency == 6] = 0
    # Two thirds of a person's drinks are of one kind and the rest of another, or the same.
    first, second = rng.choice(len(DRINKS), (2, len(count)), p=_DRINK_SHARES)
    rest = count // 3
    drinks = {
        kind: np.where(first == at, count - rest, 0.0) + np.where(second == at, rest, 0.0)
        for at, kind in enumerate(DRINKS)
    }
    grams = sum(drinks[kind] * DRINKS[kind] for kind in DRINKS)
    alcohol = np.where(weekly, grams, grams / _WEEKS_A_MONTH).round(1)
    return drinks | {"frequency": frequency.astype(float), "alcohol": alcohol}


def _batch(seed: int, number: int) -> Columns:
    rng = np.random.default_rng([seed, number])
    true = traits.draw(rng, _BATCH)
    imaged = rng.random(_BATCH) < _IMAGED
    seen = {
        name: true[name].astype(float).round(decimals)
        for decimals, names in _DECIMALS.items()
        for name in names
    }
    seen["id"] = _FIRST_ID + 10 * (number * _BATCH + np.arange(_BATCH))
    seen["id"] += rng.integers(10, size=_BATCH)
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
    seen["ethnicity"] = rng.choice(len(ETHNICITIES), _BATCH, p=_ETHNIC_SHARES).astype(float)
    seen["fasting"] = np.minimum(rng.lognormal(1.2, 0.5, _BATCH).round(), 24)
    seen |= _drinking(rng, true) | ultrasound.scan(rng, true, imaged)
    for share, names in _GAPS:
        lost = np.flatnonzero(rng.random(_BATCH, np.float32) < share)
        for name in names:
            seen[name][lost] = np.nan
    return seen


def draw(rows: range, seed: int) -> Columns:
    """The records of the people at these positions, in order of ID."""
    numbers = range(rows.start // _BATCH, max(rows.stop - 1, 0) // _BATCH + 1)
    batches = [_batch(seed, number) for number in numbers]
    kept = slice(rows.start % _BATCH, rows.start % _BATCH + len(rows))
    return {
        name: np.concatenate([batch.pop(name) for batch in batches])[kept]
        for name in list(batches[0])
    }
