"""Ultrasound for a referred subset, after Tables 1 and 2 of the compound-model paper."""

import numpy as np

from liverfat.simulate.traits import Array, Columns

_GRADE_CUTS = (5, 15, 20)
# Referral rises with grade, so that the grades are about as even as in the paper's training set.
_REFERRED = np.array([0.038, 0.113, 0.75, 1])
_WITHOUT_MRI = 0.1


def scan(rng: np.random.Generator, true: Columns, imaged: Array) -> Columns:
    """Each measurement for everyone: NaN for those who were not referred."""
    chance = _REFERRED[np.digitize(true["pdff"], _GRADE_CUTS)] * np.where(imaged, 1, _WITHOUT_MRI)
    referred = rng.random(len(chance)) < chance
    size = referred.sum()
    # The square root gives the plateau at high fat that the paper describes.
    fat = np.sqrt(true["pdff"][referred]) - 3.45
    shared, own, depth, vendor = rng.standard_normal((4, size))
    attenuation = 0.84 + 0.071 * fat + 0.093 * shared
    backscatter = 100.7 + 3.3 * fat + 3.6 * shared + 6.9 * own
    skin_to_liver = 2.08 * (true["bmi"][referred] / 28.8) ** 0.8 * np.exp(0.195 * depth)
    found = {
        "attenuation": attenuation.round(2),
        "backscatter": backscatter.round(1),
        "skin_to_liver": skin_to_liver.round(1),
        "stiffness": np.maximum(rng.lognormal(np.log(6.93), 0.43, size), 1.5).round(1),
        "stiffness_iqr": rng.lognormal(np.log(14), 0.4, size).round(),
        "attenuation_r2": rng.beta(14, 1.6, size).round(2),
        "usff": np.maximum(-44.3 + 41.9 * attenuation + 0.23 * backscatter + vendor, 1).round(1),
    }
    columns = {name: np.full(len(chance), np.nan) for name in found}
    for name, values in found.items():
        columns[name][referred] = values
    return columns
