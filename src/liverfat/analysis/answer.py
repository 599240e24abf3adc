"""The plain words that open a report: who was scored, one prevalence, and what it rests on."""

from collections.abc import Iterator

import pandas as pd

from liverfat.analysis.columns import CYCLE
from liverfat.analysis.estimated import FEWEST_SCANS, Estimator
from liverfat.analysis.excluded import EXCLUDED
from liverfat.analysis.names import title_of
from liverfat.analysis.prevalence import ESTIMATED, Prevalence, is_prediction
from liverfat.analysis.rows import SCORED
from liverfat.analysis.state import State, label_of
from liverfat.core.variables import in_a_sentence
from liverfat.reporting.disclosure import Disclosure
from liverfat.reporting.findings import Findings, Table


def how_many(flow: Table, state: State, control: Disclosure) -> Findings:
    rows = flow.frame.dropna(subset="participants")
    stages = dict(zip(rows["stage"], rows["participants"], strict=True))
    if SCORED not in stages or "read" not in stages:
        return Findings(answer=["Too few participants were scored for their number to be shown."])
    gone = rows.loc[rows["stage"] == EXCLUDED, "participants"].sum()
    then = f"{gone:,} were excluded, and of the rest " if gone else ""
    sentences = [f"Of {stages['read']:,} participants read, {then}{stages[SCORED]:,} were scored."]
    lost = rows[~rows["stage"].isin(["read", EXCLUDED, SCORED]) & (rows["participants"] > 0)]
    reasons = [
        f"{row.reason or row.stage} ({row.participants:,})"
        for row in lost.nlargest(3, "participants").itertuples()
    ]
    if reasons:
        sentences.append(f"The main reasons for no score: {', '.join(reasons)}.")
    return Findings(
        answer=[" ".join([*sentences, *_fasting(state, control)])],
        key_figures={"participants scored": f"{stages[SCORED]:,}"},
    )


def _fasting(state: State, control: Disclosure) -> Iterator[str]:
    people = state.count("status", "fasted")
    fasted, fed = control.counts([people[SCORED, "yes"], people[SCORED, "no"]])
    if fasted + fed > 0:
        yield (
            f"The scores were derived on fasting blood, and {fasted / (fasted + fed):.0%} of those "
            "scored with a known fasting time had fasted for 8 hours or more."
        )


def how_common(prevalence: Prevalence, overall: Table) -> Findings:
    """The best definition that can be shown. The others are in the table."""
    rows = overall.frame.dropna(subset="percent").set_index("definition")
    shown = (each for each in prevalence.definitions if each.sentence and each.title in rows.index)
    if (lead := next(shown, None)) is None:
        why = "Too few participants lie on one side of each cut-off for a prevalence to be shown."
        return Findings(answer=[why])
    row, state = rows.loc[lead.title], prevalence.shares.state
    percent, caption = f"{row.percent:.1f}%", lead.caption.format(**prevalence.meanings)
    cases = f"{percent} (weighted)" if state.weighted else f"{row.numerator:,.0f} ({percent})"
    words = {"cases": cases, "scored": f"{row.denominator:,.0f}", **prevalence.meanings}
    sentences = [lead.sentence.format(**words)]
    if pd.notna(row.percent_low):
        ends = f"{row.percent_low:.1f} to {row.percent_high:.1f}"
        caption += f"; 95% CI {ends}"
        sentences.append(f"The 95% interval is {ends}%.")
    if is_prediction(lead):
        sentences.append(
            "This is the model's prediction, not checked in this cohort, so it has no interval. "
            f"Checking it takes {FEWEST_SCANS} scans or more, with enough of each result."
        )
    elif lead is ESTIMATED and prevalence.estimator:
        sentences += _assumed(prevalence.estimator)
    elif lead.column == "fli_band":
        sentences.append("The interval is for that share, and FLI is only a proxy for steatosis.")
    if state.weighted and row.reliability != "reliable":
        sentences.append(f"By NCHS's standards, this figure's standing is “{row.reliability}”.")
    sentences.append(
        "Percentages are weighted to the survey's population, and counts are of the sample."
        if state.weighted
        else "The figures describe this cohort, unweighted, and not the population it came from."
    )
    return Findings(answer=[" ".join(sentences)], key_figures={caption: percent})


def _assumed(estimator: Estimator) -> Iterator[str]:
    state, control = estimator.shares.state, estimator.shares.control
    yield (
        "Steatosis is predicted for everyone, and corrected by the "
        f"{control.words(estimator.scans)} who were scanned. This assumes that among adults alike "
        f"in {estimator.predictors}, those scanned have as much steatosis as the rest."
    )
    if cycles := estimator.unscanned_bands.get(CYCLE):
        covered = sorted({label for (label,) in state.count(CYCLE)} - set(map(label_of, cycles)))
        yield f"It covers only the cycles that have scans: {', '.join(covered)}."
    if names := [name.partition(":")[2] for name in estimator.unscanned_bands if name != CYCLE]:
        predictors = " or ".join(in_a_sentence(title_of(name)) for name in names)
        yield f"Adults are left out of it where nobody of the same {predictors} was scanned."
    yield _scan_gap(state, control)


def _scan_gap(state: State, control: Disclosure) -> str:
    if "scan_gap" in state.values:
        people, (lower, median, upper) = state.quantiles("scan_gap", [0.25, 0.5, 0.75])
        if people and control.allows_quantile(people, 0.25):
            if max(abs(lower), abs(upper)) < 0.05:
                return "Blood and scan are from the same visit."
            return (
                f"The scan came a median of {median:.1f} years after the blood (quartiles "
                f"{lower:.1f} and {upper:.1f}), and the estimate is of steatosis at that time."
            )
    return (
        "The cohort does not say how many years lie between blood and scan. The estimate is of "
        "steatosis at the time of the scan."
    )
