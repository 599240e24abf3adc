"""The whole evaluation, of fresh predictions or of a saved model."""

from collections.abc import Iterable

import pandas as pd

from liverfat.indices.measures import Measures
from liverfat.indices.registry import lacking
from liverfat.models.ultrasound.evaluation.accuracy import agreement, discrimination
from liverfat.models.ultrasound.evaluation.grades import grade_counts
from liverfat.models.ultrasound.evaluation.plots import limits, plots
from liverfat.models.ultrasound.evaluation.predictions import VENDOR, Predictions
from liverfat.models.ultrasound.evaluation.switching import BETTER, TRIVIAL, WORSE, comparisons
from liverfat.models.ultrasound.family import label
from liverfat.models.ultrasound.model import INPUTS, QusModel, percent
from liverfat.reporting.disclosure import Disclosure
from liverfat.reporting.findings import Findings, Table
from liverfat.scoring.model import fingerprint
from liverfat.sources.cohort import Cohort

PAIRED = (*INPUTS, "pdff")
FEWEST_JUDGED = 10
_METHODS = (
    "Ultrasound estimates were compared with MRI PDFF by Pearson's r, the intraclass correlation "
    "(two-way, absolute agreement, single measure), Bland–Altman limits and AUROC at 5, 15 and "
    "20% fat, with 95% intervals. Paired differences between models have jackknife intervals."
)


def gather_pairs(cohort: Cohort, extra: Iterable[str] = ()) -> Measures:
    """Everyone with both ultrasound and MRI, and whichever of `extra` the cohort has."""
    wanted = (*PAIRED, "usff", "stiffness", *extra)
    names = [name for name in dict.fromkeys(wanted) if not lacking(name, cohort.variables)]
    return Measures(cohort.gather(names, having=PAIRED))


def fingerprint_of(people: Measures) -> str:
    return fingerprint(people[name] for name in PAIRED)


def _accuracy_in_words(predicted: Predictions, table: Table, control: Disclosure) -> str:
    row = table.frame[table.frame["model"] == predicted.chosen].iloc[0]
    people = control.words(len(predicted.fat))
    if pd.isna(row["rmse"]):
        return f"Too few people ({people}) to show the ultrasound model's accuracy."
    return (
        f"Against MRI {predicted.setting} ({people} people), the {predicted.chosen} ultrasound fat "
        f"fraction has r {row['r']:.2f} (95% CI {row['r_low']:.2f} to {row['r_high']:.2f}), ICC "
        f"{row['icc']:.2f} ({row['icc_low']:.2f} to {row['icc_high']:.2f}) and an RMSE of "
        f"{row['rmse']:.1f} percentage points."
    )


def _verdicts_in_words(predicted: Predictions, table: Table) -> list[str]:
    rows = table.frame[table.frame["model"] == predicted.chosen].dropna(subset="rmse_difference")
    linear, exponential = predicted.parts[predicted.chosen]
    rivals = {
        linear: "the linear model alone",
        exponential: "the exponential model alone",
        VENDOR: "the vendor's USFF",
    }
    said = {
        BETTER: "is more accurate than",
        WORSE: "is less accurate than",
        TRIVIAL: "barely differs from",
    }
    return [
        f"{predicted.chosen} {said.get(row.verdict, 'shows no clear gain over')} "
        f"{rivals[row.rival]}: its RMSE differs by {row.rmse_difference:+.2f} points "
        f"({row.rmse_difference_low:+.2f} to {row.rmse_difference_high:+.2f})."
        for row in rows.itertuples()
    ]


def assess(
    predicted: Predictions, control: Disclosure, prefix: str, *, fair: bool = True
) -> Findings:
    """`fair` says that the predictions are not known to be of the models' own training rows."""
    predicted = predicted.distinct(control)
    accuracy = agreement(predicted, control, prefix)
    paired = comparisons(predicted, control, prefix, fair=fair)
    tables = [
        accuracy,
        paired,
        limits(predicted, control, prefix),
        *plots(predicted, control, prefix),
        discrimination(predicted, control, prefix),
    ]
    answer = [_accuracy_in_words(predicted, accuracy, control)]
    if fair:
        answer += _verdicts_in_words(predicted, paired)
    return Findings(tables, answer, [_METHODS])


def judge(cohort: Cohort, model: QusModel) -> Findings:
    """A saved model, its two parts and the vendor's figure against the cohort's PDFF."""
    control, prefix = Disclosure.of(cohort.settings), "qus_saved"
    if not cohort.variables.issuperset(PAIRED):
        return Findings()
    people = gather_pairs(cohort)
    if len(people) < FEWEST_JUDGED or control.hides(len(people)):
        return Findings(notices=["Too few people have both ultrasound and PDFF to compare them."])
    curve, chosen = model.curve, model.compound.upper()
    parts = label(INPUTS, exponential=False), label(curve.exponential.inputs, exponential=True)
    scores = {chosen: percent(curve(people)), parts[0]: percent(curve.linear(people))}
    if curve.exponential.curvature:
        scores[parts[1]] = percent(curve.exponential(people))
    scores[VENDOR] = people["usff"]
    seen = fingerprint_of(people) == model.provenance.fingerprint
    setting = "in the study that trained it" if seen else "in this cohort"
    predicted = Predictions(people["pdff"], scores, {chosen: parts}, chosen, setting)
    findings = assess(predicted, control, prefix, fair=not seen)
    findings += grade_counts({"All": people}, cohort.layout.stiffness_method, control, prefix)
    findings.answer.append(
        "That flatters the ultrasound model. Its training report has its accuracy in new people."
        if seen
        else "These ultrasound figures flatter the model if any of these people trained it."
    )
    return findings
