"""What a paper would say of a release's scores and summaries."""

from collections.abc import Sequence

from liverfat.analysis.state import State
from liverfat.indices.logic import STIFFNESS_GRADES
from liverfat.indices.registry import INDICES
from liverfat.reporting.findings import Findings

# For each column that a run may have: what the methods say of it, and its source.
_METHODS = {
    "fli_band": (
        "The Fatty Liver Index (FLI) was calculated in adults from triglycerides, body mass index, "
        "gamma-glutamyltransferase and waist circumference, and banded at 30 and 60 (Bedogni "
        "2006). Missing and implausible values were not imputed.",
        "Bedogni G, Bellentani S, Miglioli L, et al. The Fatty Liver Index: a simple and accurate "
        "predictor of hepatic steatosis in the general population. BMC Gastroenterol 2006;6:33.",
    ),
    "fli_plus_band": (
        "Liver fat was predicted with FLI+ (Asaturyan 2022), and the "
        "prevalence of steatosis was estimated as the mean of its calibrated probabilities.",
        "Asaturyan et al. Improving the accuracy of fatty liver index to reflect liver fat content "
        "with predictive regression modelling. PLOS ONE 2022.",
    ),
    "fli_mars_band": ("FLI was also estimated by multivariate adaptive regression splines.", ""),
    "qus_grade": (
        "Liver fat was estimated from quantitative ultrasound and graded at 5, 15 and 20%.",
        "",
    ),
    "sld_class": (
        "Steatotic liver disease was classified by the multisociety criteria (Rinella 2023), "
        "taking steatosis from imaging where available and otherwise from an FLI of 60 or more.",
        "Rinella ME, Lazarus JV, Ratziu V, et al. A multisociety Delphi consensus statement on new "
        "fatty liver disease nomenclature. Hepatology 2023;78:1966-1986.",
    ),
}
_SOURCES = {
    "hsi": "Lee JH, et al. Dig Liver Dis 2010;42:503-508.",
    "nafld_lfs": "Kotronen A, et al. Gastroenterology 2009;137:865-872.",
    "lap": "Kahn HS. BMC Cardiovasc Disord 2005;5:26.",
    "vai": "Amato MC, et al. Diabetes Care 2010;33:920-922.",
    "tyg": "Simental-Mendía LE, et al. Metab Syndr Relat Disord 2008;6:299-304.",
    "fib4": "Sterling RK, et al. Hepatology 2006;43:1317-1325.",
    "apri": "Wai CT, et al. Hepatology 2003;38:518-526.",
    "nfs": "Angulo P, et al. Hepatology 2007;45:846-854.",
}
_STIFFNESS_METHODS = {
    "fibroscan": "FibroScan (Eddowes 2019)",
    "shear-wave": "two-dimensional shear-wave elastography",
}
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


def methods(state: State, models: Sequence[str]) -> Findings:
    """`models` describes each model that the run used."""
    said = [words for column, words in _METHODS.items() if column in state.labels]
    if cuts := stiffness_cuts(state):
        said.append((cuts, _EDDOWES if state.fact("stiffness_method") == "fibroscan" else ""))
    sentences = [*(sentence for sentence, _ in said), *models]
    if "pregnant" in state.problems():
        sentences.append("Women known to be pregnant had no score that uses weight or waist.")
    others = [INDICES[name] for name in state.values if name in INDICES and name != "fli"]
    if others:
        listed = ", ".join(f"{index.title} ({index.source})" for index in others)
        sentences.append(f"These indices were calculated as published: {listed}.")
    sentences.append(
        "Prevalences describe the sample, unweighted, with 95% Wilson score intervals. Medians and "
        "quartiles were read from histograms, to within 0.25%."
    )
    cited = [citation for _, citation in said] + [_SOURCES.get(each.name, "") for each in others]
    return Findings(methods=sentences, citations=list(filter(None, cited)))
