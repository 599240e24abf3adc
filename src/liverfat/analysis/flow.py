"""The participant flow: what became of everyone who was read, as tables, a diagram and words."""

import json
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from liverfat.analysis.excluded import EXCLUDED, UNDECIDED
from liverfat.analysis.rows import SCORED
from liverfat.analysis.state import State
from liverfat.reporting.disclosure import Disclosure
from liverfat.reporting.findings import Chart, Findings, Table

_SEXES = ["female", "male", "sex_unknown"]
_COUNTS = [*_SEXES, "participants"]
_UNSCORED = "unscored"


class _Step(NamedTuple):
    """A way in which people leave the flow before they are summarised."""

    stage: str
    rule: str
    definition: str
    by_sex: list[int]
    unknown: float = np.nan


def participant_flow(state: State, flow: Mapping[str, int], control: Disclosure) -> Findings:
    """The flow's table and, where there are rules of exclusion, theirs. `flow` is `Tally.flow`."""
    steps, inside = list(_steps(state, flow, control)), _by_status(state)
    table = _flow_table(steps, inside, control)
    if not any(step.rule for step in steps):
        return Findings([table])
    included, scored = control.total(inside["participants"]), inside["participants"].iloc[-1]
    exclusions = _exclusions(steps, included, 0 if control.hides(scored) else int(scored), control)
    return Findings([table, exclusions], methods=[_method(exclusions)])


def _steps(state: State, flow: Mapping[str, int], control: Disclosure) -> Iterator[_Step]:
    def by_sex(step: str) -> list[int]:
        """Few count as nobody, so that no total gives their number away."""
        counts = [flow.get(f"{step}:{sex}", 0) for sex in ("female", "male", "unknown")]
        return [0, 0, 0] if control.hides(sum(counts)) else counts

    yield _Step("withdrawn", "", "", by_sex("withdrawn"))
    yield _Step("outside the sub-cohort", "", "", by_sex("outside"))
    rules = json.loads(state.fact("exclusions") or "{}")
    for number, (name, definition) in enumerate(rules.items(), start=1):
        unknown = sum(by_sex(f"{UNDECIDED} {number}"))
        yield _Step(EXCLUDED, name, definition, by_sex(f"{EXCLUDED} {number}"), unknown)


def _frame(rows: list[tuple[object, ...]]) -> pd.DataFrame:
    frame = pd.DataFrame(rows, columns=["stage", "reason", *_SEXES])
    return frame.assign(participants=frame[_SEXES].sum(axis="columns"))


def _by_status(state: State) -> pd.DataFrame:
    """Those who are summarised: the unscored by their reasons, and last the scored."""
    seen = {status for (status,) in state.count("status")}
    reasons = [status for status in state.labels.get("status", []) if status in seen - {SCORED}]
    unscored = [(_UNSCORED, reason, *state.by_sex(reason).values()) for reason in reasons]
    return _frame([*unscored, (SCORED, "", *state.by_sex(SCORED).values())])


def _without_few(by_sex: list[int], control: Disclosure) -> list[int]:
    """A step's counts, with few people of one sex moved to the smallest count that is not few."""
    kept = [0 if control.hides(people) else people for people in by_sex]
    host = kept.index(min(filter(None, kept), default=0))
    kept[host] += sum(by_sex) - sum(kept)
    return kept


def _flow_table(steps: list[_Step], inside: pd.DataFrame, control: Disclosure) -> Table:
    # Other tables count the people inside, so what `read` adds to them must not show few.
    added = np.sum([_without_few(step.by_sex, control) for step in steps], axis=0).tolist()
    read = np.add([*added, sum(added)], [control.total(inside[column]) for column in _COUNTS])
    left_out = _frame([("read", "", 0, 0, 0), *((s.stage, s.rule, *s.by_sex) for s in steps)])
    frame = pd.concat([left_out, inside], ignore_index=True)
    frame.loc[0, _COUNTS] = read
    note = "Each participant is counted once, under the first reason that applies."
    if control.enabled:
        note += (
            f" Rows about {control.limit} people or fewer are left out. Where the number read "
            "would give them away, their people are left out of it too."
        )
    return control.table(
        "participant_flow",
        "Participant flow",
        "quality",
        frame,
        {
            "stage": "What became of the rows that were read",
            "reason": "The first rule that excludes them, or why the main score could not be given",
            "participants": "Participants of any sex",
            "female": "Women",
            "male": "Men",
            "sex_unknown": "Participants whose sex is not known",
        },
        counts=["participants", *_SEXES],
        sides=_SEXES,
        view=lambda safe: pd.DataFrame(
            {"Stage": (safe["stage"].str.capitalize() + ": " + safe["reason"]).str.rstrip(": ")}
            | {
                name.replace("_", " ").capitalize(): safe[name]
                for name in ["participants", *_SEXES]
            }
        ),
        note=note,
    )


def _exclusions(steps: list[_Step], included: int, scored: int, control: Disclosure) -> Table:
    rows = [
        (step.rule or step.stage.capitalize(), step.definition, sum(step.by_sex), step.unknown)
        for step in steps
        if step.rule or sum(step.by_sex)
    ]
    rows.append(("No score", "", included - scored, np.nan))
    frame = pd.DataFrame(rows, columns=["step", "rule", "left_out", "unknown"])
    frame["entering"] = scored + frame["left_out"][::-1].cumsum()
    frame["remaining"] = frame["entering"] - frame["left_out"]
    note = (
        "The rules apply in this order, so each participant is counted under the first that "
        "excludes them. Those for whom a rule is unknown stay in."
    )
    if control.enabled:
        note += f" A step that leaves out {control.limit} people or fewer is in none of the totals."
    return control.table(
        "exclusions",
        "Exclusions",
        "quality",
        frame,
        {
            "step": "A rule's name, or another way in which people leave the flow",
            "rule": "Its condition",
            "entering": "Participants who reach this step",
            "left_out": "Those of them who go no further",
            "unknown": "Those of them for whom the rule is unknown, and who stay in",
            "remaining": "Participants who go on",
        },
        counts=["entering", "left_out", "unknown", "remaining"],
        within={"unknown": "remaining"},
        fixed_rows=True,
        chart=Chart("flow", "Flow of participants", "entering", "step", "", ""),
        note=note,
    )


def _method(exclusions: Table) -> str:
    def count(people: float) -> str:
        return f"{exclusions.hidden_up_to} or fewer" if pd.isna(people) else f"{people:,.0f}"

    def counts(left_out: float, unknown: float) -> str:
        open_for = "" if pd.isna(unknown) else f", unknown for {count(unknown)}"
        return f"n = {count(left_out)}{open_for}"

    rules = exclusions.frame[exclusions.frame["rule"] != ""]
    listed = "; ".join(
        f"{row.step} ({row.rule}; {counts(row.left_out, row.unknown)})"
        for row in rules.itertuples()
    )
    return (
        f"Participants were excluded by these rules, in order: {listed}. Those for whom a rule "
        f"was unknown were kept. That left {count(rules['remaining'].iloc[-1])} for analysis."
    )
