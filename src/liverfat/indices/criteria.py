"""Clinical criteria, and the classes that they make.

A class is unknown only where a missing input could change it. A criterion that is a term of a score
is unknown wherever any input is missing. Otherwise, among people with a missing input, only those
who meet the criterion would get the score, and its mean would be biased.

Keyword-only parameters are optional: a cohort without that column has it unknown for everyone.
"""

from collections.abc import Callable

import numpy as np

from liverfat.core.partition import Floats, Labels
from liverfat.core.variables import VARIABLES
from liverfat.indices.cutoffs import Cutoff
from liverfat.indices.logic import (
    FLI_BANDS,
    STIFFNESS_GRADES,
    Truth,
    above,
    all_measured,
    any_of_all_known,
    at_least,
    flag,
    labelled,
    two_of,
)

FASTED_HOURS = 8


def _by_sex(sex: Floats, criterion: Callable[[bool], Truth]) -> Truth:
    return flag(sex).choose(criterion(True), criterion(False))


def _as_published(
    compare: Callable[[Floats, float], Truth],
    name: str,
    values: Floats,
    in_us_units: Floats,
    *,
    si: float,
    us: float,
) -> Truth:
    """Compare each value with the cut-off for the unit that it was measured in.

    The two published cut-offs are not exact conversions: 100 mg/dL of glucose is 5.55 mmol/L.
    """
    _, unit = VARIABLES[name].units
    by_us, by_si = compare(values, us * unit.scale + unit.offset), compare(values, si)
    return Truth(np.where(in_us_units == 1, by_us.votes, by_si.votes))


def _if_fasted(fasting: Floats, by_glucose: Truth, raised_hba1c: Truth) -> Truth:
    """HbA1c stands in for the glucose of those known not to have fasted."""
    return Truth(np.where(fasting < FASTED_HOURS, raised_hba1c.votes, by_glucose.votes))


def _is_one_of(ethnicity: Floats, *levels: str) -> Truth:
    yes = np.isin(ethnicity, [VARIABLES["ethnicity"].levels.index(level) for level in levels])
    return Truth.of(yes, ~(yes | np.isnan(ethnicity)))


def asian(*, ethnicity: Floats) -> Truth:
    return _is_one_of(ethnicity, "asian", "chinese")


def black(ethnicity: Floats) -> Truth:
    return _is_one_of(ethnicity, "black")


def of_mexican_origin(ethnicity: Floats, *, mexican_american: Floats) -> Truth:
    """Only Hispanic participants need to have been asked."""
    return _is_one_of(ethnicity, "hispanic") & flag(mexican_american)


def hypertension(sbp: Floats, dbp: Floats, bp_medication: Floats) -> Truth:
    return any_of_all_known(at_least(sbp, 140), at_least(dbp, 90), flag(bp_medication))


def raised_pressure(sbp: Floats, dbp: Floats, *, bp_medication: Floats) -> Truth:
    return at_least(sbp, 130) | at_least(dbp, 85) | flag(bp_medication)


def raised_triglycerides(
    triglycerides: Floats, *, triglycerides_in_us_units: Floats, lipid_medication: Floats
) -> Truth:
    raised = _as_published(
        at_least, "triglycerides", triglycerides, triglycerides_in_us_units, si=1.7, us=150
    )
    # The sources do not name the drug, so lipid medication counts here and not also for HDL.
    return raised | flag(lipid_medication)


def raised_hba1c(hba1c: Floats, *, hba1c_in_us_units: Floats) -> Truth:
    return _as_published(at_least, "hba1c", hba1c, hba1c_in_us_units, si=39, us=5.7)


def raised_glucose(
    glucose: Floats, *, glucose_in_us_units: Floats, fasting: Floats, raised_hba1c: Truth
) -> Truth:
    raised = _as_published(at_least, "glucose", glucose, glucose_in_us_units, si=5.6, us=100)
    return _if_fasted(fasting, raised, raised_hba1c)


def impaired_glucose(
    glucose: Floats,
    diabetes: Floats,
    *,
    glucose_in_us_units: Floats,
    fasting: Floats,
    raised_hba1c: Truth,
) -> Truth:
    impaired = _as_published(at_least, "glucose", glucose, glucose_in_us_units, si=6.1, us=110)
    return any_of_all_known(_if_fasted(fasting, impaired, raised_hba1c), flag(diabetes))


def metabolic_syndrome(
    sex: Floats,
    waist: Floats,
    raised_triglycerides: Truth,
    hdl: Floats,
    raised_pressure: Truth,
    raised_glucose: Truth,
    *,
    hdl_in_us_units: Floats,
    diabetes: Floats,
    bmi: Floats,
    asian: Truth,
    pregnant: Floats,
) -> Truth:
    """The International Diabetes Federation's definition."""
    obese, sugar = above(bmi, 30), raised_glucose | flag(diabetes)

    def criterion(male: bool) -> Truth:
        central = (
            at_least(waist, 94) | (asian & at_least(waist, 90)) if male else at_least(waist, 80)
        )
        si, us = (1.03, 40) if male else (1.29, 50)
        low_hdl = ~_as_published(at_least, "hdl", hdl, hdl_in_us_units, si=si, us=us)
        return (central | obese) & two_of(raised_triglycerides, low_hdl, raised_pressure, sugar)

    return _by_sex(sex, criterion).unless(flag(pregnant).yes)


def has_metabolic_inputs(
    sex: Floats,
    waist: Floats,
    bmi: Floats,
    triglycerides: Floats,
    lipid_medication: Floats,
    hdl: Floats,
    sbp: Floats,
    dbp: Floats,
    bp_medication: Floats,
    raised_glucose: Truth,
    diabetes: Floats,
) -> Truth:
    """Yes for those with every input of the metabolic syndrome, and unknown for the rest."""
    measured = raised_glucose.known & all_measured(
        sex, waist, bmi, triglycerides, lipid_medication, hdl, sbp, dbp, bp_medication, diabetes
    )
    return Truth(measured.astype(np.int8))


def imaged_steatosis(
    pdff_cutoff: float, cap_cutoff: float, *, pdff: Floats, cap: Floats, steatosis: Floats
) -> Truth:
    """From the best reference measure that each person has."""
    by_pdff = Cutoff("pdff", pdff_cutoff).met_by(pdff)
    by_cap = Cutoff("cap", cap_cutoff).met_by(cap)
    return by_pdff.otherwise(by_cap).otherwise(flag(steatosis))


def any_steatosis(*, imaged_steatosis: Truth, fli: Floats) -> Truth:
    """From imaging, else from FLI of 60 or more as a proxy."""
    band = FLI_BANDS(fli).codes
    return imaged_steatosis.otherwise(Truth.of(band == 2, (band == 0) | (band == 1)))


def steatosis_to_classify(any_steatosis: Truth, *, pregnant: Floats) -> Truth:
    """The classes use BMI and waist, so a pregnant woman has none even if she was imaged."""
    return any_steatosis.unless(flag(pregnant).yes)


def sld_source(imaged_steatosis: Truth, steatosis_to_classify: Truth) -> Labels:
    known, imaged = steatosis_to_classify.known, imaged_steatosis.known
    return labelled({"imaging": known & imaged, "fli": known & ~imaged})


def sld_class(
    steatosis_to_classify: Truth,
    sex: Floats,
    alcohol: Floats,
    *,
    bmi: Floats,
    waist: Floats,
    hdl: Floats,
    hdl_in_us_units: Floats,
    diabetes: Floats,
    viral_hepatitis: Floats,
    asian: Truth,
    raised_hba1c: Truth,
    raised_glucose: Truth,
    raised_pressure: Truth,
    raised_triglycerides: Truth,
) -> Labels:
    """Rinella 2023's classes of steatotic liver disease."""
    risk_in_either_sex = (
        at_least(bmi, 25)
        | (asian & at_least(bmi, 23))
        | raised_hba1c
        | raised_glucose
        | flag(diabetes)
        | raised_pressure
        | raised_triglycerides
    )
    # The classes ask whether another cause has been identified, so an untested person has none.
    identified = flag(viral_hepatitis).yes
    other_cause = Truth.of(identified, ~identified)

    def classes(male: bool) -> dict[str, Truth]:
        wide = above(waist, 94) | (asian & above(waist, 90)) if male else above(waist, 80)
        si, us = (1.0, 40) if male else (1.3, 50)
        low_hdl = ~_as_published(above, "hdl", hdl, hdl_in_us_units, si=si, us=us)
        risk = risk_in_either_sex | wide | low_hdl
        light = ~at_least(alcohol, 210 if male else 140)
        heavy = above(alcohol, 420 if male else 350)
        return {
            "MASLD": risk & light & ~other_cause,
            "MetALD": risk & ~light & ~heavy,
            "ALD": heavy | (~risk & ~light),
            "cryptogenic": ~risk & light & ~other_cause,
            "MASLD with other cause": risk & light & other_cause,
            "other cause": ~risk & light & other_cause,
        }

    male, men, women = flag(sex), classes(True), classes(False)
    found = {
        name: (steatosis_to_classify & male.choose(men[name], women[name])).yes for name in men
    }
    return labelled({"none": steatosis_to_classify.no} | found)


def fibrosis_grade(stiffness: Floats, stiffness_method: str) -> Labels:
    return STIFFNESS_GRADES[stiffness_method](stiffness)
