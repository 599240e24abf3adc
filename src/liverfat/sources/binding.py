"""From a rule and the columns that it found in one file to a way of reading them."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import pyarrow as pa

from liverfat.config import Settings
from liverfat.errors import InputError
from liverfat.partition import Problem
from liverfat.sources import cells, fields
from liverfat.sources.cells import token
from liverfat.sources.formats.base import Source
from liverfat.sources.header import Column, Header
from liverfat.sources.profile import Code, Rule
from liverfat.variables import US_UNITS, VARIABLES, YES_NO, Unit, Variable, squash

# Labels that need no `codes`, besides each level's own name. Bare numbers never say a sex.
_USUAL_LABELS = {
    "yes": ("1", "y", "true", "t"),
    "no": ("0", "n", "false", "f"),
    "female": ("f", "woman"),
    "male": ("m", "man"),
    "white": ("white british", "non-hispanic white", "caucasian", "european"),
    "black": ("black or black british", "black or african american", "non-hispanic black"),
    "asian": ("asian or asian british", "south asian", "east asian", "non-hispanic asian"),
    "hispanic": ("hispanic or latino", "latino", "mexican american", "other hispanic"),
    "mixed": ("multiracial",),
    "other": ("other ethnic group",),
}
_PADDED = re.compile(r"0\d+")


def _tokens(codes: Iterable[Code]) -> frozenset[str]:
    return frozenset(map(token, codes))


@dataclass(frozen=True)
class Binder:
    source: Source
    header: Header
    settings: Settings
    found: dict[str, list[Column]]

    @cached_property
    def _decimal(self) -> cells.Decimal:
        positions = {column.position for name in self.found for column in self.found[name][:5]}
        sample = (cell for position in positions for cell in self.source.sampled(position))
        return self.settings.decimal or cells.decimal_mark(sample)

    def holds_text(self, name: str) -> bool:
        """Whether an extra variable's column holds anything but numbers."""
        position = self.found[name][0].position
        if self.source.sample is None:
            kind = self.source.column_type(position)
            return not (cells.is_number(kind) or pa.types.is_null(kind))
        return any(
            _PADDED.fullmatch(cell) or cells.parse_number(cell, ".")[1] == Problem.UNREADABLE
            for cell in self.source.sampled(position)
        )

    def single(self, name: str, columns: Sequence[Column], repeats: bool = False) -> None:
        """Refuse to choose between columns that claim the same thing."""
        slots = [column.slot for column in columns]
        averaged_already = 0 in slots and any(column.visit is None for column in columns)
        if len(slots) > 1 and (not repeats or averaged_already or len(set(slots)) < len(slots)):
            self._refuse_twins(name, columns)

    def _refuse_twins(self, name: str, columns: Sequence[Column]) -> None:
        listed = " and ".join(f"{c.name!r} (column {c.position + 1})" for c in columns[:6])
        raise InputError(
            f"In {self.source.file.url}, {listed} could each be {name}. Choose one under "
            "[columns], "
            f'as in {name} = {{ column = "{columns[0].name}", unit = "..." }}.'
        )

    def bind(self, name: str, rule: Rule, as_text: bool) -> fields.Field:
        columns, order = tuple(self.found[name]), self.settings.date_order
        common = (name, self.source.file.url, columns, _tokens(rule.missing))
        variable = VARIABLES.get(rule.measures or name, Variable(name, name))
        if rule.any_of:
            if len({column.slot for column in columns}) < len(columns):
                self._refuse_twins(name, columns)
            starred = [code for code in rule.any_of if str(code).endswith("*")]
            wanted = _tokens(code for code in rule.any_of if code not in starred)
            others = None if rule.others is None else _tokens(rule.others)
            dates = tuple(self.header.find(rule.dated_by, rule.instance)) if rule.dated_by else ()
            prefixes = tuple(squash(str(code)) for code in starred)
            return fields.Mention(*common, wanted, prefixes, others, dates, order)
        is_number = not (rule.codes or variable.levels or as_text or rule.type == "date")
        self.single(name, columns, repeats=is_number)
        if rule.type == "date":
            return fields.Date(*common, order)
        if rule.codes or variable.levels:
            levels = tuple(rule.codes) if as_text else variable.levels
            return fields.Category(*common, _codes(name, rule, levels), levels, as_text)
        if as_text:
            return fields.Words(*common)
        units = tuple(self._unit(name, variable, rule, column) for column in columns)
        fit = None
        if name == "attenuation" and self.found.get("attenuation_r2"):
            fit = cast(fields.Number, self.bind("attenuation_r2", Rule(), as_text=False))
            self._check_pairs(columns, fit.columns)
        return fields.Number(*common, variable, units, self._decimal, rule.check_unit, fit)

    def _check_pairs(self, readings: Sequence[Column], fits: Sequence[Column]) -> None:
        if not {fit.slot for fit in fits} <= {0, *(reading.slot for reading in readings)}:
            raise InputError(
                f"In {self.source.file.url}, the R² columns do not pair with the attenuation "
                "readings. Number both alike, or under [columns] set attenuation_r2 = false."
            )

    def _unit(self, name: str, variable: Variable, rule: Rule, column: Column) -> Unit:
        known = " or ".join(repr(unit.label) for unit in variable.units)
        if variable.name not in VARIABLES:
            return variable.units[0]
        if rule.unit is not None:
            if unit := variable.find_unit(rule.unit):
                return unit
            raise InputError(f"{rule.unit!r} is not a unit of {variable.name}. Use {known}.")
        if column.unit and column.unit in variable.units:
            return column.unit
        if variable.unit_optional:
            return variable.units[0]
        raise InputError(
            f"Column {column.name!r} of {self.source.file.url} does not state its unit, and "
            f"liverfat never guesses one. Rename it, as in {variable.tidy_name}, or under "
            f'[columns] in a cohort file set {name} = {{ column = "{column.name}", unit = '
            f'"{variable.unit}" }}. Its units are {known}; {name} = false leaves it out.'
        )


def unit_companions(bound: Iterable[fields.Field]) -> dict[str, fields.Field]:
    """A field for each variable that a file holds in US units."""
    companions: dict[str, fields.Field] = {}
    for field in bound:
        if isinstance(field, fields.Number) and field.units[0] != field.variable.units[0]:
            if name := US_UNITS.get(field.variable.name):
                companions[name] = fields.Always(name, field.url, (), frozenset())
    return companions


def _codes(name: str, rule: Rule, levels: tuple[str, ...]) -> dict[str, float]:
    """The number that each code or label stands for."""
    if not levels and rule.codes.keys() <= set(YES_NO):
        levels = YES_NO
    position = {token(level): float(number) for number, level in enumerate(levels)}
    if levels == YES_NO:
        position |= {"false": 0.0, "true": 1.0}
    # With codes given, a bare number means only what they say.
    codes = {
        token(label): position[token(level)]
        for level in levels
        for label in (level, *_USUAL_LABELS.get(level, ()))
        if not (rule.codes and label.isdigit())
    }
    stated: dict[str, float] = {}
    for level, listed in rule.codes.items():
        number = position.get(token(level))
        if not levels:
            with suppress(ValueError):
                number = float(level)
        if number is None:
            raise InputError(
                f"The codes of {name} name {level!r}. Use {', '.join(levels) or 'numbers'}."
            )
        for key in _tokens(listed if isinstance(listed, list) else [listed]):
            if stated.setdefault(key, number) != number:
                raise InputError(f"The codes of {name} give one code two meanings. List it once.")
    return codes | stated
