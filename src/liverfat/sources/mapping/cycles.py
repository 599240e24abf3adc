"""The cycles of a repeated survey: which of them a run holds, and what pooling them takes."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatch
from posixpath import basename

from liverfat.core.settings import Settings
from liverfat.core.variables import CYCLE, SURVEY_WEIGHT, VARIABLES, in_a_sentence
from liverfat.sources.formats.base import Source
from liverfat.sources.mapping import formula, glimpse
from liverfat.sources.mapping.adjustment import Adjustment
from liverfat.sources.mapping.cells import CodeList, token
from liverfat.sources.mapping.header import FoundColumn
from liverfat.sources.mapping.matching import Match
from liverfat.sources.mapping.profile import Code, Cycle, Rule, SurveyProfile


@dataclass(frozen=True)
class Cycles:
    held: list[Cycle] = field(default_factory=list)  # In time order.
    is_unknown_mix: bool = False  # There are several cycles, and not all can be named.
    adjustments: dict[str, list[Adjustment]] = field(default_factory=dict)  # For each field.
    notes: list[str] = field(default_factory=list)  # What a paper should say of the pooling.

    @property
    def names(self) -> list[str]:
        return [cycle.name for cycle in self.held]


def add_cycles(match: Match, settings: Settings) -> Cycles:
    """Find the cohort's cycles, and give it the variable `cycle`."""
    survey = match.profile.survey
    if survey is None:
        return Cycles()
    cells = [_cells_in(source, found.get(survey.cycle_field, [])) for source, found in match.files]
    seen = sorted({cell for own in cells for cell in own})
    codes: dict[str, list[Code]] = {
        cycle.name: [cell for cell in seen if cell in CodeList.of([cycle.code, cycle.label])]
        for cycle in survey.cycles
    }
    held = [cycle for cycle in survey.cycles if codes[cycle.name]]
    unknown: list[Code] = [
        cell for cell in seen if not any(cell in each for each in codes.values())
    ]
    # What a file holds outweighs what it is called.
    in_file = [
        {name for name in codes if own.intersection(codes[name])} if own else _named(source, survey)
        for source, own in zip(match.sources, cells, strict=True)
    ]
    match.notices.extend(_without_cycle_column(survey, held, in_file))
    if not seen:
        # Weights under two names come from two kinds of cycle, which cannot then be rescaled.
        weights = match.columns_of(survey.weights[SURVEY_WEIGHT].field)
        return Cycles(is_unknown_mix=len({column.synonym for column in weights}) > 1)
    column = match.by_name[survey.cycle_field].column
    as_numbers = {str(cycle.code): codes[cycle.name] for cycle in held}
    match.by_name[survey.cycle_field] = Rule(column=column, codes={**as_numbers}, missing=unknown)
    if unknown:
        return Cycles(is_unknown_mix=len(seen) > 1)
    in_file = [names & {cycle.name for cycle in held} for names in in_file]
    if CYCLE not in match.rules.declared:
        match.offer(CYCLE, Rule(column=column, codes={c.name: codes[c.name] for c in held}))
        held = _chosen(held, settings)
    cycles = Cycles(held)
    _bridge_changes(cycles, survey, match)
    if absences := "; ".join(_absences(cycles, in_file, survey, match)):
        cycles.notes.append(
            f"A figure covers only the cycles that have its inputs. These are absent: {absences}."
        )
    return cycles


def _cells_in(source: Source, columns: list[FoundColumn]) -> set[str]:
    cells = (cell for each in columns for cell in glimpse.distinct_cells(source, each.position))
    return set(map(token, cells)) - {""}


def _without_cycle_column(
    survey: SurveyProfile, held: list[Cycle], in_file: list[set[str]]
) -> Iterator[str]:
    """A notice for each pooled cycle that only the names of files show."""
    named = [c for c in survey.cycles if c.files != "*" and any(c.name in each for each in in_file)]
    unplaced = [cycle for cycle in named if cycle not in held]
    if len(held) + len(unplaced) > 1:
        for cycle in unplaced:
            yield (
                f"Some files are named for {cycle.name}, but no input gives that cycle in "
                f"{survey.cycle_field.upper()}. Add the table that does: until then, its people "
                "have no weight, and their assays are not matched with the other cycles'."
            )


def _chosen(held: list[Cycle], settings: Settings) -> list[Cycle]:
    """Cycles that `[where]` leaves out are not pooled, so they alter no weight and no result."""
    given = settings.where.get(CYCLE, [])
    names = {str(each).strip() for each in (given if isinstance(given, list) else [given])}
    return [cycle for cycle in held if cycle.name in names] or held


def _named(source: Source, survey: SurveyProfile) -> set[str]:
    """The latest cycle whose pattern fits a file's name, if any does."""
    name = basename(source.file.url).upper()
    fitting = [cycle.name for cycle in survey.cycles if fnmatch(name, cycle.files.upper())]
    return set(fitting[-1:])


def _bridge_changes(cycles: Cycles, survey: SurveyProfile, match: Match) -> None:
    """Convert older results to the newer method, at each change that the cycles straddle."""
    order = [cycle.name for cycle in survey.cycles]
    for change in survey.changes:
        earlier = [c for c in cycles.held if order.index(c.name) < order.index(change.cycle)]
        if not earlier or earlier == cycles.held:
            continue
        converted = {}
        for name in sorted(match.fields - match.doubtful):
            for column, equation in change.equations.items():
                if match.reads(name, [column]):
                    codes = [cycle.code for cycle in earlier]
                    step = Adjustment(formula.parse(equation), survey.cycle_field, codes)
                    cycles.adjustments.setdefault(name, []).append(step)
                    converted[column] = f"{column} as {equation}"
        if converted:
            cycles.notes.append(
                f"Results from before {change.cycle} were converted to the method of that cycle "
                f"with published equations, where x is the older result: "
                f"{'; '.join(converted.values())}."
            )
        if change.note and (not change.about or match.reads_any(change.about)):
            cycles.notes.append(change.note)


def _absences(
    cycles: Cycles, in_file: list[set[str]], survey: SurveyProfile, match: Match
) -> Iterator[str]:
    """Each variable that only some of the cycles have, with the cycles that lack it."""
    for name, variable in VARIABLES.items():
        fields = set(match.behind([name])) - {survey.cycle_field}
        files = zip(in_file, match.found, strict=True)
        having = [names for names, found in files if fields & found.keys()]
        lacking = [each for each in cycles.names if not any(each in some for some in having)]
        if having and all(having) and lacking:
            yield f"{in_a_sentence(variable.title)} in {', '.join(lacking)}"
