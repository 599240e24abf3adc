"""How well each score tells people apart: the paper's Figure 5 and Table 6, and every rival."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from liverfat.disclosure import Disclosure
from liverfat.evaluation.errors import AUROC
from liverfat.evaluation.tabulating import SCORE, SIDES, percent, tabulate, with_interval
from liverfat.evaluation.trial import FLI, RECALIBRATED, Trial, sides
from liverfat.findings import Chart, Table
from liverfat.partition import Floats, Mask
from liverfat.stats.intervals import UNKNOWN, ratio
from liverfat.stats.roc import auroc, auroc_difference, curve

STEATOSIS = "steatosis against normal"
# A score joins the ranking only if this share of the best-covered score's people is still left.
_LEAST_SHARED = 0.25
_CONTRAST = {"contrast": "The reference's bands that are told apart: cases against controls"}
_CUT = {"cut": "A score of this or more counts as positive"}
_POSITIVES = {
    "true_positives": "Cases at or above the cut",
    "false_positives": "Controls at or above the cut",
}
_PRINTED = {
    "score": "Score",
    "cut": "At least",
    "positive_percent": "% of people",
    "sensitivity": "Sensitivity %",
    "specificity": "Specificity %",
    "ppv": "PPV %",
    "npv": "NPV %",
    "lr_positive": "LR+",
    "lr_negative": "LR−",
}


def _contrasts(trial: Trial) -> Iterator[tuple[str, str, Mask, Floats]]:
    """Each contrast and score, with the truth and the score of the people concerned."""
    codes = trial.band.codes
    contrasts = {STEATOSIS: (codes > 0, codes == 0)}
    if trial.reference:
        contrasts["elevated against normal"] = (codes == 1, codes == 0)
        contrasts["severe against normal"] = (codes == 2, codes == 0)
        contrasts["severe against the rest"] = (codes == 2, codes < 2)
    for name, (cases, controls) in contrasts.items():
        for each in trial.candidates:
            if each.name != RECALIBRATED:  # It ranks people as FLI does.
                yield name, each.name, cases[cases | controls], each.score[cases | controls]


def by_contrast(trial: Trial) -> Table:
    return tabulate(
        trial.control,
        "auroc_by_band",
        "AUROC for steatosis and for each band",
        [
            [*names, *sides(truth), *auroc(truth, score)]
            for *names, truth, score in _contrasts(trial)
        ],
        labels=_CONTRAST | SCORE,
        counts=SIDES,
        statistics=with_interval("auroc", "Area under the ROC curve (DeLong)"),
    )


def _at_cuts(trial: Trial, cuts: range) -> list[list[Any]]:
    return [
        [contrast, name, cut, *sides(truth), *positives]
        for contrast, name, truth, score in _contrasts(trial)
        for cut, *positives in zip(cuts, *curve(truth, score, cuts), strict=True)
    ]


def roc(trial: Trial) -> Table:
    return tabulate(
        trial.control,
        "roc",
        "ROC curves",
        _at_cuts(trial, range(102, -1, -2)),
        labels=_CONTRAST | SCORE | _CUT,
        counts=SIDES | _POSITIVES,
        derived={
            "sensitivity": "Percentage of cases at or above the cut",
            "false_positive_rate": "Percentage of controls at or above the cut",
        },
        derive=lambda safe: {
            "sensitivity": 100 * ratio(safe["true_positives"], safe["cases"]),
            "false_positive_rate": 100 * ratio(safe["false_positives"], safe["controls"]),
        },
        chart=Chart(
            *("line", "ROC curve", "false_positive_rate", "sensitivity"),
            *("100 − specificity (%)", "Sensitivity (%)"),
            series="score",
            panel="contrast",
            diagonal=True,
        ),
        shown=False,
    )


def _diagnostics(safe: pd.DataFrame) -> dict[str, Floats]:
    cases, controls, hits, alarms = (safe[column] for column in (*SIDES, *_POSITIVES))
    misses, clear = cases - hits, controls - alarms
    return {
        "positive_percent": 100 * ratio(hits + alarms, cases + controls),
        **percent("sensitivity", hits, cases),
        **percent("specificity", clear, controls),
        "ppv": 100 * ratio(hits, hits + alarms),
        "npv": 100 * ratio(clear, clear + misses),
        "lr_positive": ratio(hits * controls, alarms * cases),
        "lr_negative": ratio(misses * controls, clear * cases),
    }


def cut_points(trial: Trial) -> Table:
    return tabulate(
        trial.control,
        "cut_points",
        "Detecting steatosis at each cut-point",
        [row for contrast, *row in _at_cuts(trial, range(5, 100, 5)) if contrast == STEATOSIS],
        labels=SCORE | _CUT,
        counts=SIDES | _POSITIVES,
        derived={
            "positive_percent": "Percentage of everyone at or above the cut",
            **with_interval("sensitivity", "Percentage of cases at or above the cut"),
            **with_interval("specificity", "Percentage of controls below the cut"),
            "ppv": "Percentage of those at or above the cut who are cases",
            "npv": "Percentage of those below the cut who are controls",
            "lr_positive": "Positive likelihood ratio",
            "lr_negative": "Negative likelihood ratio",
        },
        derive=_diagnostics,
        view=lambda safe: safe[list(_PRINTED)].rename(columns=_PRINTED),
    )


def _shared(known: Mapping[str, Mask]) -> tuple[list[str], Mask]:
    """The scores that can be compared on one group of people, and that group."""
    by_cover = sorted(known, key=lambda name: -int(known[name].sum()))
    names, everyone = [], known[by_cover[0]]
    least = _LEAST_SHARED * everyone.sum()
    for name in by_cover:
        if (everyone & known[name]).sum() >= least:
            names.append(name)
            everyone = everyone & known[name]
    return names, everyone


def rankings(truth: Mask, scores: Mapping[str, Floats], control: Disclosure) -> list[Table]:
    """Every steatosis score on the same people and, if that leaves some out, on all its own."""
    known = {name: ~np.isnan(score) for name, score in scores.items()}
    if not (known := {name: has for name, has in known.items() if has.any()}):
        return []

    def table(name: str, title: str, groups: Mapping[str, Mask], **options: Any) -> Table:
        rows: list[list[Any]] = []
        for each, inside in groups.items():
            score, gain = scores[each], UNKNOWN
            if each != FLI and FLI in known:
                both = inside & known[FLI]
                gain = auroc_difference(truth[both], score[both], scores[FLI][both])
            rows.append([each, *sides(truth[inside]), *auroc(truth[inside], score[inside]), *gain])
        rows.sort(key=lambda row: -np.nan_to_num(row[3]))
        gains = with_interval("gain", "Its AUROC less FLI's, in those of them who have FLI")
        options |= {"labels": SCORE, "counts": SIDES, "statistics": AUROC | gains}
        return tabulate(control, name, title, rows, **options)

    names, everyone = _shared(known)
    title = "Steatosis scores ranked on the same people"
    chart = Chart("ranks", title, "auroc", "score", "AUROC", "", low="auroc_low", high="auroc_high")
    left_out = ", ".join(name for name in known if name not in names)
    note = left_out and f"Too few of these people have {left_out}: see the next table."
    groups = dict.fromkeys(names, everyone)
    tables = [table("ranking", title, groups, chart=chart, note=note, headline=True)]
    if any((has != everyone).any() for has in known.values()):
        title = "Each steatosis score in everyone who has it"
        note = "The rows describe different people, so compare their gains and not their AUROCs."
        tables.append(table("ranking_all_available", title, known, note=note))
    return tables
