"""What a paper would say of a release's scores and summaries."""

from collections.abc import Sequence

from liverfat.analysis.prevalence import Prevalence
from liverfat.analysis.state import State
from liverfat.indices.logic import STIFFNESS_GRADES
from liverfat.indices.registry import INDICES
from liverfat.models.registry import KINDS
from liverfat.reporting.findings import Findings

_FLI = (
    "The Fatty Liver Index (FLI) was calculated in adults from triglycerides, body mass index, "
    "gamma-glutamyltransferase and waist circumference, and banded at 30 and 60 (Bedogni 2006). "
    "Missing and implausible values were not imputed."
)
_SLD_CLASS = (
    "Steatotic liver disease was classified by the multisociety criteria (Rinella 2023), taking "
    "steatosis from imaging where available and otherwise from an FLI of 60 or more."
)
_STIFFNESS_METHODS = {
    "fibroscan": "FibroScan (Eddowes 2019)",
    "shear-wave": "two-dimensional shear-wave elastography",
}
_ESTIMATED = (
    "The prevalence of steatosis was estimated by augmented inverse probability weighting (Robins "
    "1994): steatosis was predicted in all adults by ridge regression on {predictors}, leaving "
    "out each person's own scan, and corrected by the errors of those scanned, weighted by the "
    "inverse of their chance of a scan from a logistic regression on the same terms."
)
_PREDICTED = (
    "The mean of the model's calibrated probabilities is given as a prediction, with no interval."
)
_UNWEIGHTED = "Prevalences describe the sample, unweighted, with 95% Wilson score intervals."
_WEIGHTED = (
    "Prevalences were weighted by the survey's design, each by the weight of the smallest "
    "subsample that it needs, with subgroups as domains of the whole design. They have "
    "linearised standard errors and 95% Korn–Graubard intervals (Korn 1998), were judged by NCHS's "
    "presentation standards (Parker 2017), and were standardised to the United States population "
    "of 2000 at ages 20 to 39, 40 to 59, and 60 and over."
)
_ROBINS = "Robins JM, Rotnitzky A, Zhao LP. J Am Stat Assoc 1994;89:846-866."
_KORN = "Korn EL, Graubard BI. Survey Methodology 1998;24:193-201."
_PARKER = "Parker JD, et al. Vital Health Stat 2 2017;175:1-22."
_EDDOWES = "Eddowes PJ, et al. Gastroenterology 2019;156:1717-1730."


def stiffness_cuts(state: State) -> str:
    """How stiffness was graded, if it was."""
    if "fibrosis_grade" not in state.labels:
        return ""
    # Rows that record no method were all graded at the shear-wave cut-offs.
    method = state.fact("stiffness_method") or "shear-wave"
    f2, f3, f4 = STIFFNESS_GRADES[method].reach
    return (
        f"Liver stiffness was graded F2, F3 and F4 from {f2:g}, {f3:g} and {f4:g} kPa, the "
        f"cut-offs for {_STIFFNESS_METHODS[method]}."
    )


def methods(prevalence: Prevalence, models: Sequence[str]) -> Findings:
    """`models` describes each model that the run used."""
    state = prevalence.shares.state
    kinds = [kind for kind in KINDS if kind.band in state.labels]
    indices = [each for name, each in INDICES.items() if name in (*state.values, *state.labels)]
    sentences = [
        _FLI if "fli" in state.values else "",
        *(kind.method for kind in kinds),
        _SLD_CLASS if "sld_class" in state.labels else "",
        stiffness_cuts(state),
        state.fact("cycles") or "",
        *models,
    ]
    if "pregnant" in state.problems():
        sentences.append("Women known to be pregnant had no score that uses weight or waist.")
    if others := [each for each in indices if each.name in state.values and each.name != "fli"]:
        listed = ", ".join(f"{index.title} ({index.source})" for index in others)
        sentences.append(f"These indices were calculated as published: {listed}.")
    if measured := prevalence.meanings["measured"]:
        sentences.append(f"On a scan, steatosis was defined as {measured}.")
    if prevalence.estimator:
        sentences.append(_ESTIMATED.format(predictors=prevalence.estimator.predictors))
    if state.risk()[0]:
        sentences.append(_PREDICTED)
    sentences.append(_WEIGHTED if state.weighted else _UNWEIGHTED)
    sentences.append("Medians and quartiles are unweighted, and are exact to within 0.25%.")
    cited = [each.citation for each in indices] + [kind.citation for kind in kinds]
    if prevalence.estimator:
        cited.append(_ROBINS)
    if state.weighted:
        cited += [_KORN, _PARKER]
    if state.fact("stiffness_method") == "fibroscan":
        cited.append(_EDDOWES)
    return Findings(methods=list(filter(None, sentences)), citations=list(filter(None, cited)))
