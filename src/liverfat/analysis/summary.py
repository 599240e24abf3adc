"""A release's summaries: its tables, its answer in plain words, and its methods."""

from collections.abc import Collection, Iterator, Mapping, Sequence

import pandas as pd

from liverfat.analysis import prevalence, quality
from liverfat.analysis.distributions import distributions, without_shares
from liverfat.analysis.excluded import EXCLUDED
from liverfat.analysis.flow import participant_flow
from liverfat.analysis.methods import methods
from liverfat.analysis.rows import SCORED
from liverfat.analysis.state import State
from liverfat.models.description import describe
from liverfat.models.fli_plus.model import FliPlusModel
from liverfat.reporting.disclosure import Disclosure
from liverfat.reporting.findings import Findings, Table
from liverfat.scoring.model import Model

_MEASURED = {
    "pdff": "PDFF over 5%",
    "cap": "CAP of 248 dB/m or more",
    "steatosis": "the cohort's own yes or no",
}


def summarise(
    state: State,
    flow: Mapping[str, int],
    control: Disclosure,
    models: Sequence[Model] = (),
    trained_here: Collection[str] = (),
) -> Findings:
    """`flow` is `Tally.flow`: those read, withdrawn and outside the sub-cohort, by sex.

    `models` are those that gave the scores. `trained_here` lists the kinds, such as "fli-plus",
    that were trained on this cohort.
    """
    people = participant_flow(state, flow, control)
    common = prevalence.prevalence(state, control)
    tables = [*quality.missingness(state, control), *distributions(state, control), *common]
    findings = people + Findings(tables, notices=without_shares(state, control))
    findings.answer.append(
        " ".join([*_how_many(people.tables[0], findings), *_fasting(state, control)])
    )
    described = [
        describe(
            model,
            trained_here=model.kind() in trained_here,
            takes_panel=state.fact(f"{model.score_name}_triglycerides") == "panel",
        )
        for model in models
    ]
    if common and common[0].headline:
        findings.answer += [
            " ".join(_how_fatty(common[0], findings, _meanings(state, models))),
            *described,
            "These figures describe this sample, unweighted. Their intervals cover sampling error "
            "alone: a score can be wrong by more than that, and none is a diagnosis.",
        ]
    return control.about(state.count()[()], findings + methods(state, described))


def _meanings(state: State, models: Sequence[Model]) -> dict[str, str]:
    """What steatosis means where it is modelled, and where it is measured."""
    modelled = (model.cutoff.words for model in models if isinstance(model, FliPlusModel))
    held = state.problems()
    return {
        "modelled": next(modelled, "steatosis as the model's reference defines it"),
        "measured": ", or else ".join(text for name, text in _MEASURED.items() if name in held),
    }


def _how_many(flow: Table, findings: Findings) -> Iterator[str]:
    rows = flow.frame.dropna(subset="participants")
    stages = dict(zip(rows["stage"], rows["participants"], strict=True))
    if SCORED not in stages or "read" not in stages:
        yield "Too few participants were scored for their number to be shown."
        return
    findings.key_figures["participants scored"] = f"{stages[SCORED]:,}"
    gone = rows.loc[rows["stage"] == EXCLUDED, "participants"].sum()
    then = f"{gone:,} were excluded, and of the rest " if gone else ""
    yield f"Of {stages['read']:,} participants read, {then}{stages[SCORED]:,} were scored."
    lost = rows[~rows["stage"].isin(["read", EXCLUDED, SCORED]) & (rows["participants"] > 0)]
    reasons = [
        f"{row.reason or row.stage} ({row.participants:,})"
        for row in lost.nlargest(3, "participants").itertuples()
    ]
    if reasons:
        yield f"The main reasons for no score: {', '.join(reasons)}."


def _fasting(state: State, control: Disclosure) -> Iterator[str]:
    people = state.count("status", "fasted")
    fasted, fed = control.counts([people[SCORED, "yes"], people[SCORED, "no"]])
    if fasted + fed > 0:
        yield (
            f"The scores were derived on fasting blood, and {fasted / (fasted + fed):.0%} of those "
            "scored with a known fasting time had fasted for 8 hours or more."
        )


def _how_fatty(overall: Table, findings: Findings, meanings: Mapping[str, str]) -> Iterator[str]:
    rows = overall.frame.set_index("definition")
    for definition in prevalence.all_definitions():
        if not definition.sentence or definition.title not in rows.index:
            continue
        caption, sentence = definition.caption, definition.sentence
        if pd.notna((row := rows.loc[definition.title]).percent):
            interval = f"95% CI {row.percent_low:.1f} to {row.percent_high:.1f}"
            findings.key_figures[f"{caption.format(**meanings)} ({interval})"] = (
                f"{row.percent:.1f}%"
            )
            cases = f"{row.numerator:,.0f} people ({row.percent:.1f}%)"
            yield sentence.format(cases=cases, scored=f"{row.denominator:,.0f}", **meanings)
    if len(findings.key_figures) < 2:
        yield "Too few participants lie on one side of each cut-off for a prevalence to be shown."
