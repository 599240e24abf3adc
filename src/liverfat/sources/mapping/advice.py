"""Everything that stops a cohort from being read, in one message that ends with the fix."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from difflib import SequenceMatcher
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from liverfat.core.variables import ID, VARIABLES, Unit, Variable, squash
from liverfat.sources.formats.base import BATCH_ROWS, Source
from liverfat.sources.mapping import cells, glimpse, names
from liverfat.sources.mapping.binding import usual_codes
from liverfat.sources.mapping.header import FoundColumn, Header
from liverfat.sources.mapping.mapped_file import MappedFile
from liverfat.sources.mapping.profile import Profile
from liverfat.sources.mapping.tally import ColumnFault, Tally

if TYPE_CHECKING:
    from liverfat.sources.layout import Layout

_NEAR = 0.75
_MOST_COLUMNS = 1_000  # Of a wider header, only these are compared with every variable's names.
# Too vague to be read unasked, but worth suggesting.
_HINTS = {
    "ethnicity": ("race",),
    "height": ("ht",),
    "weight": ("wt",),
    "waist": ("wc",),
    "sbp": ("sys bp",),
    "dbp": ("dia bp",),
    "ast": ("got",),
    "alt": ("gpt",),
    "glucose": ("glu", "fbs"),
    "albumin": ("alb",),
    "diabetes": ("dm", "t2d", "t2dm"),
    "stiffness": ("fibroscan", "swe"),
}
_WORD = re.compile(r"[A-Z]?[a-z][a-z\d]*|[A-Z][A-Z\d]*(?![a-z])|[^\W_]+")
_ID_LIKE = re.compile(
    r"[efip]?id|seqn|mrn|(participant|patient|subject|person|record|study|individual|case|user|pat"
    r"|subj|sample)(id|eid|no|nr|number|num|code|key)?"
)


class Place(NamedTuple):
    source: Source
    column: FoundColumn


def id_like(source: Source) -> list[str]:
    """The columns whose names say that they identify people."""
    return [
        name
        for name in source.names
        if _ID_LIKE.fullmatch(squash(name)) or "id" in _words(name)[-1:]
    ]


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def faults_in_first_rows(layout: "Layout") -> dict[str, str]:
    """What reading would find wrong with each field: unknown codes, or values in another unit."""
    faults: dict[str, str] = {}
    for mapped in {mapped.source.names: mapped for mapped in layout.mapped_files}.values():
        while fault := _first_fault(mapped, [name for name in mapped.fields if name not in faults]):
            faults[fault.field] = fault.reason
    return faults


def _first_fault(mapped: MappedFile, fields: Sequence[str]) -> ColumnFault | None:
    tally = Tally()
    try:
        for split in mapped.source.safe_splits(BATCH_ROWS)[:1]:
            next(mapped.read(split, fields, tally), None)
        tally.check()
    except ColumnFault as fault:
        return fault
    return None


def _nearness(variable: Variable, name: str) -> float:
    """From 0 to 1. A name that has the variable's name or its start among its words is near."""
    words, key = _words(name), squash(name)
    nearest = 0.0
    for spelling in (*names.spellings(variable), *_HINTS.get(variable.name, ())):
        wanted = squash(spelling)
        if f" {' '.join(_words(spelling))} " in f" {' '.join(words)} ":
            nearest = max(nearest, _NEAR + (1 - _NEAR) * len(wanted) / max(len(key), 1))
        elif any(len(word) > 3 and squash(variable.name).startswith(word) for word in words):
            nearest = max(nearest, _NEAR)
        elif len(wanted) > 4:
            for text in {key, *words}:
                matcher = SequenceMatcher(None, text, wanted)
                if matcher.real_quick_ratio() > 0.8 and matcher.ratio() > 0.8:
                    nearest = max(nearest, matcher.ratio() - 0.05)
    return nearest


def nearest_columns(layout: "Layout", wanted: Sequence[str]) -> dict[str, Place]:
    """For each wanted variable, the unused column with the nearest name and possible values."""
    fields = (field for mapped in layout.mapped_files for field in mapped.fields.values())
    used = {column.name for field in fields for column in field.columns}
    candidates = []
    for source in {source.names: source for source in layout.sources}.values():
        header = Header(source.names, Profile())
        for position, name in enumerate(source.names[:_MOST_COLUMNS]):
            if name in used:
                continue
            for variable in wanted:
                if (nearness := _nearness(VARIABLES[variable], name)) >= _NEAR:
                    place = Place(source, FoundColumn(position, header.label(position)))
                    candidates.append((nearness, variable, place))
    nearest: dict[str, Place] = {}
    for _, variable, place in sorted(candidates, key=lambda each: -each[0]):
        is_free = variable not in nearest and place.column.name not in used
        if is_free and _could_hold(VARIABLES[variable], place):
            nearest[variable] = place
            used.add(place.column.name)
    return nearest


def _cells(place: Place) -> pa.Array:
    return glimpse.first_rows(place.source, [place.column.position])[place.column.position]


def _labels(place: Place) -> set[str]:
    return set(map(cells.token, cells.distinct(_cells(place))[2])) - {""}


def _fitting_units(variable: Variable, place: Place) -> list[Unit]:
    """The units in which the column's median would be typical of a cohort."""
    decimal = cells.decimal_mark(place.source.sampled(place.column.position)) or "."
    values = cells.translate(_cells(place), lambda cell: cells.parse_number(cell, decimal)).values
    if not (values > 0).any():
        return []
    median = float(np.median(values[values > 0]))
    low, high = variable.typical or variable.plausible
    return [unit for unit in variable.units if low <= median * unit.scale + unit.offset <= high]


def _could_hold(variable: Variable, place: Place) -> bool:
    if pa.types.is_nested(place.source.column_type(place.column.position)):
        return False
    if variable.levels:
        return 0 < len(_labels(place)) <= 2 * len(variable.levels)
    return bool(_fitting_units(variable, place))


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _line(variable: Variable, place: Place) -> str:
    """The variable's line under [columns]. What the values cannot tell is a question mark."""
    keys, remark = [f"column = {_quoted(place.column.name)}"], "Confirm the column."
    if pa.types.is_nested(place.source.column_type(place.column.position)):
        return f"{variable.name} = false  # Or name a column of single values."
    if variable.levels and not _labels(place) <= usual_codes(variable.levels).keys():
        blanks = ", ".join(f'{level} = ["?"]' for level in variable.levels)
        keys.append(f"codes = {{ {blanks} }}")
        remark = "Fill in the codes."
    elif not variable.levels and len(variable.units) > 1:
        fitting = _fitting_units(variable, place)
        stated = [unit for unit in fitting if squash(place.column.name).endswith(unit.spellings)]
        if names.mentions_unit(place.column.name) and not place.column.unit:
            fitting = stated  # Values in a unit that liverfat lacks may well fit one that it has.
        unit = fitting[0].label if len(fitting) == 1 else "?"
        keys.append(f"unit = {_quoted(unit)}")
        remark = f"Confirm the unit: {', '.join(each.label or 'none' for each in variable.units)}."
    return f"{variable.name} = {{ {', '.join(keys)} }}  # {remark}"


def _lines(layout: "Layout", faults: Collection[str]) -> Iterator[str]:
    ids = [name for source in layout.sources for name in id_like(source)] if ID in faults else []
    if ids:
        yield f"{ID} = {_quoted(ids[0])}  # Confirm the column."
    places = {
        name: Place(mapped.source, field.columns[0])
        for mapped in layout.mapped_files
        for name, field in mapped.fields.items()
        if name in faults
    }
    places |= nearest_columns(layout, layout.unread)
    for name, variable in VARIABLES.items():
        if name in places:
            yield _line(variable, places[name])


def suggested_columns(layout: "Layout", faults: Collection[str] = ()) -> str:
    """A [columns] section for the faulty fields, and the variables that some column is near to."""
    lines = list(_lines(layout, faults))
    if not lines:
        return ""
    how = (
        "# Check these lines, and paste them into a cohort file (.toml) below its `inputs`.\n"
        "# To leave a variable out, set it to false."
    )
    return "\n".join([how, "[columns]", *lines])


def explain(layout: "Layout", causes: Sequence[str] = ()) -> str:
    """`causes`, every other fault that can be found, and settings that would mend them."""
    faults = faults_in_first_rows(layout) | layout.faults
    problems = list(dict.fromkeys([*layout.absent_visits, *causes, *faults.values()]))
    if len(problems) > 1:
        problems = [f"There are {len(problems)} problems.", *(f"- {each}" for each in problems)]
    return "\n".join([*problems, "", suggested_columns(layout, faults)]).strip()
