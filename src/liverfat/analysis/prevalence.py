"""How common steatosis is, by each definition that the run can apply."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from liverfat.analysis.denominators import SLD_CRITERIA, UNCLASSIFIED
from liverfat.analysis.names import title_of, unit_of
from liverfat.analysis.rows import UNKNOWN
from liverfat.analysis.state import State
from liverfat.core.variables import in_a_sentence
from liverfat.models.kinds import Definition
from liverfat.models.registry import KINDS
from liverfat.reporting.disclosure import Disclosure
from liverfat.reporting.findings import Chart, Table, percent_of_whole
from liverfat.stats.intervals import ratio, wilson

RARE = "(rare labels)"

PROBABILITY = Definition(
    "Calibrated probability",
    "risk",
    caption="estimated to have {modelled}",
    sentence="Of the {scored} with FLI+, an estimated {cases} have {modelled}. That adds up each "
    "person's calibrated probability.",
)
_WITH_NO_MODEL = (
    Definition(
        "FLI ≥ 60",
        "fli_band",
        ("severe",),
        caption="have an FLI of 60 or more",
        sentence="The Fatty Liver Index (FLI) is at or above its usual cut-off of 60 in {cases}.",
    ),
    Definition(
        "Measured directly",
        "imaging",
        ("yes",),
        caption="of those measured have steatosis",
        sentence="Of the {scored} with a reference measurement, {cases} have steatosis "
        "({measured}).",
    ),
    Definition("FLI ≥ 30", "fli_band", ("elevated", "severe")),
)
_COLUMNS = {
    "definition": "What counts as steatosis",
    "numerator": "Participants who meet it; for the probability, the sum of probabilities",
    "denominator": "The numerator plus the scored participants who do not meet it",
    "unscored": "Participants to whom it cannot be applied, minors included",
    "percent": "100 × numerator / denominator, unweighted",
    "percent_low": "The lower end of its 95% Wilson interval",
    "percent_high": "The upper end",
}
_EXPLAINED = (
    "A cut-off counts everyone above it as a case and nobody below, so the result depends on the "
    "cut-off, and predicted levels crowd towards the middle. The calibrated probability adds up "
    "each person's chance of steatosis, and is the better estimate of how many have it. "
)
_UNWEIGHTED = (
    "These figures describe the sample, unweighted, and not the population it came from. The 95% "
    "intervals cover sampling error alone, not the error of a score."
)


def all_definitions() -> list[Definition]:
    """Those with a sentence come first. A group's figure draws the first three that a run has."""
    found = [PROBABILITY, *_WITH_NO_MODEL, *(each for kind in KINDS for each in kind.definitions)]
    return sorted(found, key=lambda each: not each.sentence)


def prevalence(state: State, control: Disclosure) -> list[Table]:
    """Everyone's table comes first."""
    definitions = [
        each
        for each in all_definitions()
        if each.column in state.labels or (each is PROBABILITY and control.enough(state.risk()[0]))
    ]
    if not definitions:
        return list(_classes(state, control))
    rows = [(each.title, *_tally(state, each, "")[""]) for each in definitions]
    overall = _table(
        control,
        "prevalence",
        "Steatosis, by each definition",
        rows,
        {},
        note=(_EXPLAINED if PROBABILITY in definitions else "") + _UNWEIGHTED,
        headline=True,
        fixed_rows=True,
        chart=replace(
            _chart("Steatosis, in those each definition applies to", "definition"), kind="bars"
        ),
    )
    return [overall, *_by_group(state, control, definitions), *_classes(state, control)]


def _tally(state: State, definition: Definition, group: str) -> dict[str, list[float]]:
    """For each of a group's labels, those who meet a definition, who do not, and the unscored."""
    found: dict[str, list[float]] = defaultdict(lambda: [0, 0, 0])
    by = [group] if group else []
    if definition is PROBABILITY:
        for labels, everyone in state.count(*by).items():
            people, expected = state.risk(group, *labels)
            found["".join(labels)] = [expected, people - expected, everyone - people]
        return found
    for (band, *label), people in state.count(definition.column, *by).items():
        side = 2 if band == UNKNOWN else 0 if band in definition.positive else 1
        found["".join(label)][side] += people
    return found


def _pools(state: State, control: Disclosure, group: str) -> dict[str, list[str]]:
    """A group's labels in order. One that few people have is itself a value, and is not shown."""
    sizes = Counter({label: people for (label,), people in state.count(group).items()})
    unknown = {UNKNOWN: [UNKNOWN]} if sizes.pop(UNKNOWN, 0) else {}
    if state.labels[group]:
        return {label: [label] for label in state.labels[group] if label in sizes} | unknown
    pools = defaultdict(list)
    for label in sorted(sizes, key=lambda label: (control.hides(sizes[label]), _natural(label))):
        pools[RARE if control.hides(sizes[label]) else label].append(label)
    return pools | unknown


def _natural(label: str) -> tuple[float, str]:
    number = label.removeprefix("-").replace(".", "", 1).isdecimal()
    return float(label) if number else float("inf"), label


def _by_group(state: State, control: Disclosure, definitions: list[Definition]) -> Iterator[Table]:
    for group in state.groups:
        name, pools = group.removeprefix("group:"), _pools(state, control, group)
        tallies = {each.title: _tally(state, each, group) for each in definitions}
        rows = [
            (pool, title, *map(sum, zip(*(tally[label] for label in labels), strict=True)))
            for pool, labels in pools.items()
            for title, tally in tallies.items()
        ]
        title = f"Steatosis by {in_a_sentence(title_of(name))}"
        title += f" ({unit_of(name)})" if unit_of(name) else ""
        yield _table(
            control,
            f"prevalence_by_{name}",
            title,
            rows,
            {"group": f"The participants' {in_a_sentence(title_of(name))}"},
            wholes=["definition"],
            note="A marker is left out where cases or non-cases are few." * control.enabled,
            chart=_chart(title, "group", series="definition", drawn=tuple(tallies)[:3]),
        )


def _chart(title: str, rows: str, **series: Any) -> Chart:
    label = "With steatosis (%), and 95% interval"
    return Chart(
        "ranks", title, "percent", rows, label, "", "percent_low", "percent_high", **series
    )


def _table(
    control: Disclosure,
    name: str,
    title: str,
    rows: list[Any],
    labels: dict[str, str],
    **display: Any,
) -> Table:
    def derive(safe: pd.DataFrame) -> dict[str, Any]:
        total = safe["numerator"] + safe["others"]
        low, high = wilson(safe["numerator"], total)
        shares = {
            "percent": ratio(safe["numerator"], total),
            "percent_low": low,
            "percent_high": high,
        }
        return {"denominator": total.round()} | {key: 100 * each for key, each in shares.items()}

    counts = ["numerator", "others", "unscored"]
    frame = pd.DataFrame(rows, columns=[*labels, "definition", *counts])
    return control.table(
        name,
        title,
        "prevalence",
        frame.assign(denominator=np.nan, people=frame[counts].sum(axis="columns")),
        labels | _COLUMNS,
        counts=[*counts, "denominator", "people"],
        sides=["numerator", "others"],
        derive=derive,
        **display,
    )


def _classes(state: State, control: Disclosure) -> Iterator[Table]:
    if not {"sld_class", "sld_source"} <= state.labels.keys():
        return
    people = state.count("sld_source", "sld_class")
    sizes = state.count("sld_source")
    sources = [each for each in state.labels["sld_source"][1:] if control.enough(sizes[each,])]
    if not sources:
        return
    classes = {name: name for name in state.labels["sld_class"][1:]} | {UNKNOWN: UNCLASSIFIED}
    among, held = state.among("sld_class"), state.problems()
    notes = [
        f"{among} are counted. Steatosis is from imaging where a participant has it, and otherwise "
        "from FLI of 60 or more, which is only a proxy."
    ]
    # A class that nobody could have been given has no row, since 0% would pass for a finding.
    unreachable = set()
    if absent := [name for name in SLD_CRITERIA if name not in held]:
        unreachable |= {"cryptogenic", "other cause"}
        notes.append(
            f"The cohort lacks {', '.join(absent)}, so nobody is known to meet no criterion, and "
            "some of the unclassified belong in the other classes."
        )
    if "viral_hepatitis" not in held:
        unreachable |= {"MASLD with other cause", "other cause"}
        notes.append("Other causes, such as viral hepatitis, were not looked for.")
    rows = [
        (source, name, people[source, key], among)
        for source in sources
        for key, name in classes.items()
        if name not in unreachable or control.enough(state.count("sld_class")[key,])
    ]
    yield control.table(
        "sld_class",
        "Steatotic liver disease class",
        "prevalence",
        pd.DataFrame(rows, columns=["source", "class", "participants", "among"]),
        {
            "source": "Where steatosis was taken from: imaging, or else FLI of 60 or more",
            "class": "The class; `unclassified` has steatosis but lacks an input that would decide",
            "participants": "Participants in it",
            "percent": "As a percentage of all who are counted for this source",
            "among": "Who is counted",
        },
        counts=["participants"],
        wholes=["source"],
        fixed_rows=True,
        derive=percent_of_whole,
        view=lambda safe: safe.drop(columns="among").rename(columns=str.capitalize),
        note=" ".join(notes),
    )
