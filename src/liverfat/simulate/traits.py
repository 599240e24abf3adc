"""True values: liver fat first, then everything else as a correlated function of it."""

from collections.abc import Iterable
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]  # Columns hold floats of either width, integers, booleans or dates.
Columns = dict[str, Array]

# Table 2 of Asaturyan et al. 2022 has a normal, an elevated and a severe group.
_GROUP_SIZES = np.array([20_343, 4_967, 3_486])
_GROUP_PDFF = (2.6, 6.7, 14.6)
_GROUP_MALE = (0.526, 0.696, 0.688)
# Each group's lower end and quartiles. The knots of the two tails are ours.
_PDFF_KNOTS = (
    {0: 0.8, 0.02: 1.4, 0.25: 2.1, 0.5: 2.6, 0.75: 3.4},
    {0: 5, 0.25: 5.7, 0.5: 6.7, 0.75: 8},
    {0: 10, 0.25: 11.9, 0.5: 14.6, 0.75: 19.2, 0.88: 26, 0.97: 35, 1: 45},
)


class Trait(NamedTuple):
    medians: tuple[float, float, float]  # By group.
    spread: float  # Of the logarithm, given liver fat and sex.
    male_ratio: float = 1.0
    skew: float = 0.01  # Stretches the upper tail.


_TRAITS = {
    # The medians of these are Table 2's, in corrected units.
    "bmi": Trait((25.1, 28.4, 30.4), 0.12, 1.01, 0.08),
    "waist": Trait((86, 96, 101), 0.095, 1.13),
    "hip": Trait((99, 103, 106), 0.07, 0.99, 0.1),
    "triglycerides": Trait((1.29, 1.82, 2.0), 0.47, 1.2),
    "urate": Trait((292, 345, 354), 0.18, 1.3),
    "glucose": Trait((4.84, 4.89, 4.88), 0.095),
    "hba1c": Trait((34.3, 34.9, 35.1), 0.092),
    "hdl": Trait((1.44, 1.27, 1.21), 0.21, 0.82),
    "ggt": Trait((23.3, 32.8, 37.4), 0.49, 1.4, 0.17),
    "ast": Trait((23.9, 25.6, 27.4), 0.22, 1.12, 0.17),
    "alt": Trait((18.9, 24.3, 29.4), 0.36, 1.25, 0.1),
    "platelets": Trait((243.6, 243.4, 244.5), 0.205, 0.89),
    "wbc": Trait((6.3, 6.7, 6.9), 0.24),
    # The paper does not give these. They are our choice, typical of British adults.
    "height": Trait((170, 172, 172), 0.038, 1.08),
    "ldl": Trait((3.5, 3.6, 3.5), 0.24, 0.97, -0.08),
    "albumin": Trait((45.2, 45.4, 45.5), 0.057, 1.01),
    "crp": Trait((1.0, 1.6, 2.2), 0.95, 0.85, 0.03),
    "sbp": Trait((133, 139, 141), 0.125, 1.04),
    "dbp": Trait((80, 84, 86), 0.115, 1.03),
}
# The first two are Table 2's.
_RATES = {
    "diabetes": (0.042, 0.118, 0.195),
    "liver_disease": (0.011, 0.018, 0.03),
    "bp_medication": (0.14, 0.24, 0.3),
    "lipid_medication": (0.12, 0.2, 0.25),
}
_NAMES = (*_TRAITS, *_RATES, "age", "testosterone", "thirst")
# Between people of the same liver fat and sex. Our choice: the paper gives none.
_CORRELATIONS = {
    "bmi": {"waist": 0.8, "hip": 0.8, "crp": 0.25, "urate": 0.2, "hdl": -0.2, "dbp": 0.15},
    "waist": {"hip": 0.72, "crp": 0.25, "urate": 0.2, "hdl": -0.2, "height": 0.15, "age": 0.1},
    "hip": {"crp": 0.2, "urate": 0.15, "hdl": -0.15, "height": 0.25, "dbp": 0.1},
    "triglycerides": {"hdl": -0.4, "ldl": 0.3, "ggt": 0.2, "bmi": 0.15, "waist": 0.18, "hip": 0.08},
    "alt": {"ast": 0.68, "ggt": 0.48, "liver_disease": 0.15},
    "ast": {"ggt": 0.36, "liver_disease": 0.2, "platelets": -0.1},
    "hba1c": {"glucose": 0.25, "age": 0.25, "diabetes": 0.2},
    "wbc": {"platelets": 0.28, "crp": 0.25},
    "sbp": {"dbp": 0.65, "age": 0.3, "bp_medication": 0.15},
    "age": {"bp_medication": 0.35, "lipid_medication": 0.4, "diabetes": 0.15, "albumin": -0.15},
    "lipid_medication": {"bp_medication": 0.5, "diabetes": 0.45, "ldl": -0.35},
    "diabetes": {"bp_medication": 0.3, "waist": 0.15, "bmi": 0.12, "hip": 0.08},
    "thirst": {"ggt": 0.2, "hdl": 0.25},
}


def _mixing() -> NDArray[np.float32]:
    matrix = np.eye(len(_NAMES))
    for first, others in _CORRELATIONS.items():
        for second, correlation in others.items():
            i, j = _NAMES.index(first), _NAMES.index(second)
            matrix[i, j] = matrix[j, i] = correlation
    return np.linalg.cholesky(matrix).astype(np.float32)


_MIXING = _mixing()


def _liver_fat(rng: np.random.Generator, size: int) -> NDArray[np.float64]:
    shares = _GROUP_SIZES / _GROUP_SIZES.sum()
    starts = np.cumsum(shares) - shares
    knots = {
        start + share * quantile: pdff
        for start, share, group in zip(starts, shares, _PDFF_KNOTS, strict=True)
        for quantile, pdff in group.items()
    }
    return np.interp(rng.random(size), list(knots), list(knots.values()))


def _skewed(noise: Array, skew: float) -> Array:
    stretched: Array = np.expm1(skew * noise) / skew
    return stretched


def draw(rng: np.random.Generator, size: int) -> Columns:
    """Unrounded values with none missing. `thirst` is a standard normal liking for alcohol."""
    pdff = _liver_fat(rng, size)
    level = np.log(pdff, dtype=np.float32)
    low, middle, high = np.log(_GROUP_PDFF).tolist()
    below = np.minimum(level - middle, 0) / (middle - low)
    above = np.maximum(level - middle, 0) / (high - middle)

    def through(by_group: Iterable[float]) -> Array:
        """A line in log PDFF, bent to pass through each group's value at its median PDFF."""
        normal, elevated, severe = map(float, by_group)
        line: Array = elevated + (elevated - normal) * below + (severe - elevated) * above
        return line

    share_male = through(_GROUP_MALE)
    male = rng.random(size) < share_male
    maleness: Array = male - share_male
    normals = rng.standard_normal((len(_NAMES), size), np.float32)
    noise = dict(zip(_NAMES, _MIXING @ normals, strict=True))

    true: Columns = {"pdff": pdff, "male": male, "thirst": noise["thirst"]}
    for name, trait in _TRAITS.items():
        centre = through(np.log(trait.medians)) + float(np.log(trait.male_ratio)) * maleness
        # Among people of mixed sex and liver fat, skew lifts the median a little: take that back.
        scatter = _skewed(noise[name], trait.skew) - trait.skew / 4
        true[name] = np.exp(centre + trait.spread * scatter)
    for name, rates in _RATES.items():
        true[name] = through(map(NormalDist().inv_cdf, rates)) + noise[name] > 0
    excess = true["diabetes"] * rng.exponential(0.35, size)
    true["glucose"] *= 1 + excess
    true["hba1c"] *= 1 + excess + 0.1 * true["diabetes"]
    # Table 2's ages are at the scan, nine years on. The curve keeps these within 40 to 70.
    true["age"] = 55 + 15.4 * np.tanh(0.08 + 0.65 * noise["age"])
    true["testosterone"] = np.where(
        male,
        through((12.2, 10.9, 10.5)) * np.exp(0.27 * noise["testosterone"]),
        0.88 + 0.56 * _skewed(noise["testosterone"], 0.2),
    )
    return true
