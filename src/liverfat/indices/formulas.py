"""The published indices and the ratios that models use, as functions of arrays.

Each parameter is named after a variable or another formula, and is in the registry's unit.
"""

from math import log

import numpy as np

from liverfat.core.partition import Floats
from liverfat.core.variables import GLUCOSE_MG_DL, INSULIN_PMOL_L, TRIGLYCERIDES_MG_DL
from liverfat.indices.logic import Truth, at_least


def _percent(logit: Floats) -> Floats:
    odds_against: Floats = np.exp(-logit)
    return 100 / (1 + odds_against)


def female(sex: Floats) -> Floats:
    return 1 - sex


def waist_hip(waist: Floats, hip: Floats) -> Floats:
    return waist / hip


def waist_height(waist: Floats, height: Floats) -> Floats:
    return waist / height


def ast_alt(ast: Floats, alt: Floats) -> Floats:
    return ast / alt


def alt_ast(ast: Floats, alt: Floats) -> Floats:
    return alt / ast


def ast_platelets(ast: Floats, platelets: Floats) -> Floats:
    return ast / platelets


def fli(triglycerides: Floats, bmi: Floats, ggt: Floats, waist: Floats) -> Floats:
    """Bedogni 2006. It takes triglycerides in mg/dL, so the intercept converts ours from mmol/L."""
    intercept = 0.953 * log(TRIGLYCERIDES_MG_DL) - 15.745
    return _percent(
        0.953 * np.log(triglycerides)
        + 0.139 * bmi
        + 0.718 * np.log(ggt)
        + 0.053 * waist
        + intercept
    )


def us_fli(
    black: Truth,
    of_mexican_origin: Truth,
    age: Floats,
    ggt: Floats,
    waist: Floats,
    insulin: Floats,
    glucose: Floats,
) -> Floats:
    return _percent(
        -0.8073 * black.number()
        + 0.3458 * of_mexican_origin.number()
        + 0.0093 * age
        + 0.6151 * np.log(ggt)
        + 0.0249 * waist
        + 1.1792 * np.log(insulin * INSULIN_PMOL_L)
        + 0.8242 * np.log(glucose * GLUCOSE_MG_DL)
        - 14.7812
    )


def hsi(alt_ast: Floats, bmi: Floats, female: Floats, diabetes: Floats) -> Floats:
    return 8 * alt_ast + bmi + 2 * (female + diabetes)


def zju(
    bmi: Floats, glucose: Floats, triglycerides: Floats, alt_ast: Floats, female: Floats
) -> Floats:
    return bmi + glucose + triglycerides + 3 * alt_ast + 2 * female


def fsi(
    age: Floats,
    female: Floats,
    bmi: Floats,
    triglycerides: Floats,
    hypertension: Truth,
    diabetes: Floats,
    alt_ast: Floats,
) -> Floats:
    return _percent(
        0.011 * age
        - 0.146 * female
        + 0.173 * bmi
        + 0.007 * TRIGLYCERIDES_MG_DL * triglycerides
        + 0.593 * hypertension.number()
        + 0.789 * diabetes
        + 1.1 * at_least(alt_ast, 1.33).number()
        - 7.981
    )


def nafld_lfs(
    metabolic_syndrome: Truth,
    has_metabolic_inputs: Truth,
    diabetes: Floats,
    insulin: Floats,
    ast: Floats,
    ast_alt: Floats,
) -> Floats:
    return (
        1.18 * metabolic_syndrome.unless(~has_metabolic_inputs.yes).number()
        + 0.90 * diabetes
        + 0.15 * insulin
        + 0.04 * ast
        - 0.94 * ast_alt
        - 2.89
    )


def lap(waist: Floats, female: Floats, triglycerides: Floats) -> Floats:
    """A waist under 65 cm in men or 58 cm in women gives 0, not a negative product."""
    return np.maximum(waist - (65 - 7 * female), 0) * triglycerides


def vai(waist: Floats, bmi: Floats, triglycerides: Floats, hdl: Floats, female: Floats) -> Floats:
    def by_sex(men: float, women: float) -> Floats:  # NaN where sex is not known.
        return men + (women - men) * female

    expected_waist = by_sex(39.68, 36.58) + by_sex(1.88, 1.89) * bmi
    return waist * triglycerides * by_sex(1.31 / 1.03, 1.52 / 0.81) / (expected_waist * hdl)


def tyg(triglycerides: Floats, glucose: Floats) -> Floats:
    return np.log(triglycerides * glucose * (TRIGLYCERIDES_MG_DL * GLUCOSE_MG_DL / 2))


def fib4(age: Floats, ast_platelets: Floats, alt: Floats) -> Floats:
    return age * ast_platelets / np.sqrt(alt)


def apri(ast_platelets: Floats, ast_upper_limit: float) -> Floats:
    return 100 / ast_upper_limit * ast_platelets


def nfs(
    age: Floats,
    bmi: Floats,
    impaired_glucose: Truth,
    ast_alt: Floats,
    platelets: Floats,
    albumin: Floats,
) -> Floats:
    return (
        0.037 * age
        + 0.094 * bmi
        + 1.13 * impaired_glucose.number()
        + 0.99 * ast_alt
        - 0.013 * platelets
        - 0.066 * albumin  # 0.66 per g/dL
        - 1.675
    )
