"""What changed since the last release, as tables that are safe to export."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from liverfat.analysis.state import State
from liverfat.releases.compare import Changes
from liverfat.releases.manifest import Manifest
from liverfat.releases.partitions import known_scores
from liverfat.reporting.disclosure import Disclosure
from liverfat.reporting.findings import Findings, Table

# The usual line between a negligible standardised difference and one that is worth a look.
DRIFT = 0.1
_PEOPLE = ("joined", "left", "newly scored", "no longer scored")
_CAUSE = (
    "`data` if the model is the same; `model` if it is not but the person's inputs are; "
    "`data and model` if both changed"
)

# For each score and input, the adults with a value, their mean and their standard deviation.
Moments = dict[str, tuple[float, float, float]]


def findings(
    changes: Changes,
    manifests: tuple[Manifest, Manifest],
    moments: tuple[Moments, Moments],
    have: Mapping[str, int],
) -> Findings:
    """`have` counts the people with each score in the new release."""
    before, after = manifests
    since, control = f"since release {before.release}", after.control
    people = control.table(
        "change_participants",
        f"Participants {since}",
        "change",
        pd.DataFrame({"change": _PEOPLE, "participants": [changes.people[n] for n in _PEOPLE]}),
        {"change": "What happened to them", "participants": "How many"},
        counts=["participants"],
        fixed_rows=True,
        note="Withdrawn participants are in neither release, so they do not count as having left. "
        "Someone who is newly excluded does.",
    )
    scores = control.table(
        "change_scores",
        f"Scores that changed {since}, and why",
        "change",
        _frame(changes.scores, "score", "cause"),
        {"score": "The score", "cause": _CAUSE, "participants": "People in both releases"},
        counts=["participants"],
    )
    moves = control.table(
        "change_bands",
        f"Moves between bands {since}",
        "change",
        _frame(changes.moves, "score", "cause", "from_band", "to_band"),
        {
            "score": "The score",
            "from_band": "The band in the last release",
            "to_band": "The band now",
            "cause": _CAUSE,
            "participants": "People who made this move",
        },
        counts=["participants"],
    )
    drift = _drift(*moments, since, control)
    words = (
        f"Since release {before.release}, with {_causes(before, after)}: "
        f"{control.words(changes.people['joined'])} joined and "
        f"{control.words(changes.people['left'])} left. {_scores_in_words(changes, have, control)}"
    )
    if drifted := list(drift.frame.query(f"abs(standardised_difference) >= {DRIFT}")["variable"]):
        words += f" The mean moved by {DRIFT} SD or more for {', '.join(drifted)}."
    return Findings([people, scores, moves, drift], [words])


def _scores_in_words(changes: Changes, have: Mapping[str, int], control: Disclosure) -> str:
    def people(counts: Mapping[tuple[str, ...], int], score: str) -> int:
        return control.total(pd.Series([n for key, n in counts.items() if key[0] == score]))

    clauses = []
    for score in known_scores():
        changed, moved = people(changes.scores, score), people(changes.moves, score)
        if score not in have and control.enough(changes.lost[score]):
            clauses.append(f"{score} is no longer given")
        elif control.enough(changes.gained[score]) and changes.gained[score] == have[score]:
            clauses.append(f"{score} is new for {control.words(have[score])}")
        elif control.enough(changed):
            clauses.append(f"{score} changed for {control.words(changed)}")
            if control.enough(moved):
                clauses[-1] += f", of whom {control.words(moved)} changed band"
    said = f"Of the scores, {'; '.join(clauses)}. " if clauses else ""
    few = f" for more than {control.hide_up_to} people" if control.enabled else ""
    return f"{said}No {'other ' if clauses else ''}score or band changed{few}."


def _causes(before: Manifest, after: Manifest) -> str:
    old, new = ([model.sha256 for model in each.method.models] for each in (before, after))
    changed = {
        "the data or how it is read": before.inputs_fingerprint != after.inputs_fingerprint,
        "the models": old != new,
        "the formulas": before.method.scoring_version != after.method.scoring_version,
    }
    causes = [cause for cause, differs in changed.items() if differs]
    return f"a change in {' and in '.join(causes)}" if causes else "the same data and models"


def _frame(counts: dict[tuple[str, ...], int], *columns: str) -> pd.DataFrame:
    rows = [(*key, count) for key, count in sorted(counts.items())]
    return pd.DataFrame(rows, columns=[*columns, "participants"]).astype({"participants": int})


def moments(state: State, control: Disclosure) -> Moments:
    """Rounded as for export, since the store keeps them after their people have withdrawn."""
    rows = []
    for name in state.values:
        values, people = state.distribution(name)
        if people.sum():
            mean = np.average(values, weights=people)
            spread = np.sqrt(np.average((values - mean) ** 2, weights=people))
            rows.append((name, people.sum(), mean, spread))
    names = ["variable", "known", "mean", "sd"]
    frame, columns = pd.DataFrame(rows, columns=names), dict.fromkeys(names, "")
    safe = control.table("", "", "change", frame, columns, counts=["known"], statistics=names[2:])
    return {name: (float(n), float(mean), float(sd)) for name, n, mean, sd in safe.frame.to_numpy()}


def _drift(before: Moments, after: Moments, since: str, control: Disclosure) -> Table:
    rows = []
    for name in (name for name in after if name in before):
        (had, first, spread), (has, second, later_spread) = before[name], after[name]
        deviation = np.sqrt((spread**2 + later_spread**2) / 2)
        difference = (second - first) / deviation if deviation > 0 else np.nan
        rows.append((name, had, has, first, second, difference))
    columns = {
        "variable": "A score or an input",
        "known_before": "Adults with a value in the last release's summaries",
        "known_now": "Adults with a value now",
        "mean_before": "Their mean then",
        "mean_now": "Their mean now",
        "standardised_difference": "The change in the mean, in pooled standard deviations",
    }
    names = list(columns)
    return control.table(
        "change_drift",
        f"Drift in inputs and scores {since}",
        "change",
        pd.DataFrame(rows, columns=names),
        columns,
        counts=names[1:3],
        statistics=names[3:],
    )
