"""A survey's design: its weights, strata and clusters, from `[survey]` or from the profile."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from liverfat.core import arrays
from liverfat.core.errors import InputError
from liverfat.core.partition import Partition, Problem
from liverfat.core.settings import Survey
from liverfat.core.variables import (
    PSU,
    STRATUM,
    SURVEY_WEIGHT,
    VARIABLES,
    WEIGHTS,
    is_weight,
    squash,
)
from liverfat.indices.registry import inputs_of
from liverfat.sources.mapping import formula, glimpse
from liverfat.sources.mapping.cycles import Cycles
from liverfat.sources.mapping.matching import Match
from liverfat.sources.mapping.profile import Cycle, Rule, SurveyProfile
from liverfat.sources.mapping.tally import ColumnFault

_TURN_OFF = "or set enabled = false under [survey]"


@dataclass(frozen=True)
class Design:
    """The variables that hold a design. Someone whose weight is zero or missing is outside it."""

    weights: tuple[str, ...]  # From the whole sample's to the smallest subsample's.
    units: tuple[str, ...]  # Whichever it has of `stratum` and `psu`.
    subsamples: Mapping[str, str]  # The weight of each variable that only a subsample has.

    @property
    def variables(self) -> tuple[str, ...]:
        return *self.weights, *self.units

    def weight_for(self, names: Iterable[str]) -> str:
        """The weight of the smallest subsample that some variables or formulas draw on."""
        inputs = (each for name in names for each in inputs_of(name))
        weights = (self.subsamples.get(each, SURVEY_WEIGHT) for each in inputs)
        return max(weights, key=self.weights.index, default=SURVEY_WEIGHT)


def check_weights(design: Design, people: Partition) -> None:
    """Refuse weights that cannot be used, among those that were read."""
    for name in (each for each in design.weights if each in people.values):
        weights = people.values[name]
        if (weights < 0).any() or (people.problems_of(name) > Problem.MISSING).any():
            raise ColumnFault(
                name,
                f"Some survey weights ({name}) are negative or are not numbers. Make each a "
                f"positive number, or zero or blank for someone outside the sample, {_TURN_OFF}.",
            )
        for unit in design.units:
            if unit in people.texts:
                is_placed = arrays.known(people.texts[unit])
            else:
                is_placed = ~np.isnan(people.values[unit])
            if (~is_placed & (weights > 0)).any():
                raise ColumnFault(
                    unit,
                    f"Some participants have a survey weight but no {unit} that can be read. Fill "
                    f"it in, {_TURN_OFF}.",
                )


def add_design(match: Match, given: Survey, cycles: Cycles) -> Design | None:
    """Give the cohort the variables of its design, if it has one."""
    if not given.enabled:
        return None
    keys = {SURVEY_WEIGHT: "weight", STRATUM: "strata", PSU: "psu"}
    rules = {
        name: _named(match, key, column)
        for name, key in keys.items()
        if (column := getattr(given, key))
    }
    if survey := match.profile.survey:
        rules = _with_profiles_design(rules, match, survey, cycles)
    if not rules:
        return None
    if SURVEY_WEIGHT not in rules:
        raise InputError('[survey] names strata or clusters but no weight. Add weight = "...".')
    for name, rule in rules.items():
        _offer(match, name, rule)
    weights = tuple(name for name in WEIGHTS if name in rules)
    subsamples = {
        variable: name
        for name in weights[1:]
        for variable in (*VARIABLES, *match.rules.extras)
        if survey and match.reads(variable, survey.weights[name].measured)
    }
    return Design(weights, tuple(name for name in (STRATUM, PSU) if name in rules), subsamples)


def _with_profiles_design(
    named: dict[str, Rule], match: Match, survey: SurveyProfile, cycles: Cycles
) -> dict[str, Rule]:
    """The user's rules, with the profile's for the rest. There are none if it is incomplete."""
    units = {STRATUM: survey.strata_field, PSU: survey.psu_field}
    rules = {name: match.by_name[each] for name, each in units.items() if match.has(each)} | named
    usual = match.rules.by_name.get(survey.weights[SURVEY_WEIGHT].field, Rule()).references
    own = named.get(SURVEY_WEIGHT)
    if own and not any(squash(each) in map(squash, usual) for each in own.references):
        return rules  # A weight of the user's own is taken as it is.
    needed = [each for name, each in units.items() if name not in named]
    for name in _needed_weights(match, survey):
        pooled = _pooled(survey, name, cycles)
        rules[name] = Rule(formula=pooled)
        needed += formula.names(formula.parse(pooled))
    absent = [match.by_name.get(each, Rule(column=each)) for each in needed if not match.has(each)]
    if cycles.is_unknown_mix:
        reason = "the inputs pool cycles that liverfat does not know or cannot tell apart"
    elif absent:
        reason = f"no input has {', '.join(' or '.join(rule.references) for rule in absent)}"
    else:
        return rules
    match.notices.append(f"Survey weights are not used, as {reason}.")
    return {}


def _named(match: Match, key: str, column: str) -> Rule:
    """The rule for a column that `[survey]` names, or for a variable of the user's own."""
    if column in match.rules.declared and column in match.rules.extras:
        rule = match.by_name[column]
    elif match.finds(column):
        rule = Rule(column=column)
    else:
        raise InputError(f"[survey] {key}: no input has {column!r}. Check it against the header.")
    return replace(rule, type="number") if key == "weight" else rule


def _offer(match: Match, name: str, rule: Rule) -> None:
    own = match.by_name.get(name) if name in match.rules.declared else None
    if own and (own.references, own.formula) != (rule.references, rule.formula):
        raise InputError(f"[columns] {name}: the survey's design has that name. Use another.")
    match.offer(name, rule)
    # A survey weight in a column called `weight` is not also the participant's body weight.
    for found in match.found:
        if name == SURVEY_WEIGHT and name in found and found[name] == found.get("weight"):
            del found["weight"]


def _needed_weights(match: Match, survey: SurveyProfile) -> Iterator[str]:
    """The whole sample's weight, and those of the subsamples that the cohort has results from."""
    for name, weight in survey.weights.items():
        # A weight that only some cycles have is a refinement, which a cohort can do without.
        if weight.only_in and not match.has(weight.field):
            continue
        if name == SURVEY_WEIGHT or match.reads_any(weight.measured):
            yield name


def _field_in(cycle: Cycle, survey: SurveyProfile, name: str, cycles: Cycles) -> tuple[str, float]:
    """The field that holds a weight in one cycle, and the years that the weight stands for."""
    weight = survey.weights[name]
    if weight.only_in and cycle.name not in weight.only_in:
        weight = survey.weights[SURVEY_WEIGHT]
    joint = [each for each in cycles.held if each.name in survey.joint_cycles]
    if weight.joint_field and cycle in joint and len(joint) == len(survey.joint_cycles):
        return weight.joint_field, sum(each.years for each in joint)
    return weight.field, cycle.years


def _pooled(survey: SurveyProfile, name: str, cycles: Cycles) -> str:
    """The formula of a weight, which scales each cycle by its share of the run's years."""
    if not cycles.held:
        return survey.weights[name].field
    total, terms = sum(cycle.years for cycle in cycles.held), []
    for cycle in cycles.held:
        source, years = _field_in(cycle, survey, name, cycles)
        terms.append(f"where({survey.cycle_field} == {cycle.code}, {source} * {years / total})")
    return f"first({', '.join(terms)})"


def empty_weights(design: Design, match: Match) -> dict[str, str]:
    """The fault of each field of weights in which nobody has a weight."""
    faults = {}
    for name in filter(is_weight, match.behind(design.weights)):
        places = [
            (source, column) for source, found in match.files for column in found.get(name, [])
        ]
        if not any(glimpse.has_positive(source, column.position) for source, column in places):
            faults[name] = (
                f"Column {places[0][1].name!r} is the survey weight, but holds no positive number. "
                f"Name the right column, {_TURN_OFF}."
            )
    return faults
