"""The cycles of a repeated survey: which of them a run holds, and what pooling them takes."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatch
from posixpath import basename

from liverfat.core.settings import Settings
from liverfat.core.variables import CYCLE, SURVEY_WEIGHT, VARIABLES, in_a_sentence
from liverfat.sources.mapping import formula, glimpse
from liverfat.sources.mapping.adjustment import Adjustment
from liverfat.sources.mapping.cells import CodeList, token
from liverfat.sources.mapping.matching import Match
from liverfat.sources.mapping.profile import Cycle, Rule, SurveyProfile


@dataclass(frozen=True)
class Cycles:
    held: list[Cycle] = field(default_factory=list)  # In time order.
    in_file: list[set[str]] = field(default_factory=list)  # Each file's cycles, if they are known.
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
    if not match.has(survey.cycle_field):
        # Weights under two names come from two kinds of cycle, which cannot then be rescaled.
        weights = match.columns_of(survey.weights[SURVEY_WEIGHT].field)
        return Cycles(is_unknown_mix=len({column.synonym for column in weights}) > 1)
    cells = [
        {
            token(cell)
            for column in found.get(survey.cycle_field, [])
            for cell in glimpse.distinct_cells(source, column.position)
        }
        - {""}
        for source, found in zip(match.sources, match.found, strict=True)
    ]
    seen: list[str] = sorted(set().union(*cells))
    codes = {
        cycle.name: [cell for cell in seen if cell in CodeList.of([cycle.code, cycle.label])]
        for cycle in survey.cycles
    }
    held = [cycle for cycle in survey.cycles if codes[cycle.name]]
    unknown = [cell for cell in seen if not any(cell in each for each in codes.values())]
    column = match.by_name[survey.cycle_field].column
    match.by_name[survey.cycle_field] = Rule(
        column=column,
        codes={str(cycle.code): [*codes[cycle.name]] for cycle in held},
        missing=[*unknown],
    )
    if unknown or not held:
        return Cycles(is_unknown_mix=len(seen) > 1)
    if CYCLE not in match.rules.declared:
        match.offer(CYCLE, Rule(column=column, codes={c.name: [*codes[c.name]] for c in held}))
        held = _chosen(held, settings)
    in_file = [
        {name for name in codes if own.intersection(codes[name])}
        or _named_for(source.file.url, survey) & {cycle.name for cycle in held}
        for source, own in zip(match.sources, cells, strict=True)
    ]
    cycles = Cycles(held, in_file)
    _bridge_changes(cycles, survey, match)
    if absences := "; ".join(_absences(cycles, survey, match)):
        cycles.notes.append(
            f"A figure covers only the cycles that have its inputs. These are absent: {absences}."
        )
    return cycles


def _chosen(held: list[Cycle], settings: Settings) -> list[Cycle]:
    """Cycles that `[where]` leaves out are not pooled, so they alter no weight and no result."""
    given = settings.where.get(CYCLE, [])
    names = {str(each).strip() for each in (given if isinstance(given, list) else [given])}
    return [cycle for cycle in held if cycle.name in names] or held


def _named_for(url: str, survey: SurveyProfile) -> set[str]:
    """The latest cycle whose pattern fits a file's name."""
    name = basename(url).upper()
    return set([each.name for each in survey.cycles if fnmatch(name, each.files.upper())][-1:])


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


def _absences(cycles: Cycles, survey: SurveyProfile, match: Match) -> Iterator[str]:
    """Each variable that only some of the cycles have, with the cycles that lack it."""
    for name, variable in VARIABLES.items():
        fields = set(match.behind([name])) - {survey.cycle_field}
        files = zip(cycles.in_file, match.found, strict=True)
        having = [in_file for in_file, found in files if fields & found.keys()]
        lacking = [each for each in cycles.names if not any(each in some for some in having)]
        if having and all(having) and lacking:
            yield f"{in_a_sentence(variable.title)} in {', '.join(lacking)}"
