"""What a cohort's headers say: its profile, its tables and its variables."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import msgspec

from liverfat.config import Settings
from liverfat.errors import InputError
from liverfat.sources import files, profile
from liverfat.sources.binding import Binder, unit_companions
from liverfat.sources.formats import open_source
from liverfat.sources.formats.base import Source
from liverfat.sources.formats.sheets import Memory
from liverfat.sources.header import Column
from liverfat.sources.ids import POINT_ZERO
from liverfat.sources.matching import Match, best_match
from liverfat.sources.part import Part
from liverfat.sources.recipe import Recipe
from liverfat.sources.rules import rules_of
from liverfat.sources.where import Where
from liverfat.storage import File
from liverfat.variables import ID, SIMULATED_COLUMN, US_UNITS, VARIABLES, squash

# A store may lie inside an input folder, and what it holds is not input.
_STORE_FOLDERS = ("releases", "private", "work", "models")


@dataclass(frozen=True)
class Layout:
    settings: Settings
    sources: list[Source]
    profile_name: str
    tables: list[list[Part]]
    recipe: Recipe
    extras: frozenset[str]
    where: Where
    faults: dict[str, str]  # Why a field cannot be read. It matters only if the field is needed.
    notices: list[str]
    reading_key: str  # Changes with anything, but the files, that could change what is read.

    @property
    def parts(self) -> list[Part]:
        return [part for table in self.tables for part in table]

    @property
    def files(self) -> list[File]:
        return [source.file for source in self.sources]

    @property
    def variables(self) -> frozenset[str]:
        return frozenset(filter(self.recipe.has, (*VARIABLES, *US_UNITS.values(), *self.extras)))

    @property
    def stiffness_method(self) -> profile.StiffnessMethod | None:
        """As stated, or else as shown by the one device whose readings share its file."""
        if "stiffness" not in self.variables:
            return None
        if stated := self.recipe.rules["stiffness"].method:
            return stated
        beside = {name for part, _ in self.origins(["stiffness"]) for name in part.fields}
        has_cap, has_ultrasound = "cap" in beside, bool(beside & {"attenuation", "backscatter"})
        if has_cap == has_ultrasound:
            return None
        return "fibroscan" if has_cap else "shear-wave"

    @property
    def simulated(self) -> bool:
        return any(SIMULATED_COLUMN in source.names for source in self.sources)

    @property
    def fingerprint(self) -> str:
        return digest(self.reading_key, self.files)

    def faults_of(self, variables: Iterable[str]) -> list[str]:
        return [self.faults[name] for name in self.recipe.behind(variables) if name in self.faults]

    def check(self, variables: Iterable[str]) -> None:
        """Refuse variables whose columns cannot be read, such as one with no stated unit."""
        if faults := self.faults_of(variables):
            raise InputError(faults[0])

    def is_wholly_simulated(self, variables: Iterable[str]) -> bool:
        return all(SIMULATED_COLUMN in part.source.names for part, _ in self.origins(variables))

    def origins(self, variables: Iterable[str]) -> list[tuple[Part, Column]]:
        """The columns that some variables are made from."""
        names = self.recipe.behind(variables)
        fields = ((part, part.fields.get(name)) for name in names for part in self.parts)
        return [(part, column) for part, field in fields if field for column in field.columns]

    def at_training_visits(self) -> "Layout":
        visits = self.settings.visits
        if visits.training_body in (None, visits.body):
            return self
        moved = msgspec.structs.replace(visits, body=visits.training_body)
        return _lay_out(self.sources, msgspec.structs.replace(self.settings, visits=moved))


def digest(*things: Any) -> str:
    return hashlib.sha256(msgspec.json.encode(things, order="deterministic")).hexdigest()


def input_files(settings: Settings) -> list[File]:
    if not settings.inputs:
        raise InputError('The cohort file names no data. Add inputs = ["..."] to it.')
    lists = files.expand(settings.withdrawals)
    ours = tuple(f"{settings.store}/{area}/" for area in _STORE_FOLDERS)
    found = files.expand(settings.inputs)
    return [file for file in found if file not in lists and not file.url.startswith(ours)]


def survey(settings: Settings) -> Layout:
    """Read the headers of a cohort's files."""
    found = input_files(settings)
    names = [settings.profile] if settings.profile else profile.bundled()
    rules = (rules_of(profile.load(name), settings) for name in names)
    id_names = {squash(name) for each in rules for name in each.id_columns}
    return _lay_out([open_source(file, settings, id_names) for file in found], settings)


def survey_table(table: Any, settings: Settings) -> Layout:
    return _lay_out([Memory.open(table)], settings)


def _lay_out(sources: Sequence[Source], settings: Settings) -> Layout:
    match = best_match(sources, settings)
    binders = [
        Binder(source, header, settings, found)
        for source, header, found in zip(sources, match.headers, match.found, strict=True)
    ]
    texts = frozenset(name for name in match.rules.extras if _is_text(name, match, binders))
    faults: dict[str, str] = {}
    tables: list[tuple[set[str], list[Part]]] = []
    notices = list(match.notices)
    for binder in binders:
        position = _id_position(binder, match)
        some_ids = [] if position is None else list(filter(None, binder.source.sampled(position)))
        float_ids = 2 * sum(map(bool, map(POINT_ZERO.match, some_ids))) > len(some_ids)
        part = Part(binder.source, position, {}, texts, float_ids)
        if not binder.found:
            notices.append(f"Passed over {part.url}: it has no variable that liverfat knows.")
            continue
        for name in binder.found:
            try:
                part.fields[name] = binder.bind(name, match.by_name[name], name in texts)
            except InputError as error:
                faults.setdefault(name, str(error))
        part.fields.update(unit_companions(part.fields.values()))
        _place(part, set(binder.found), tables)
    if not tables:
        raise InputError(
            "No column is a variable that liverfat knows. Name the columns as docs/inputs.md "
            "shows, or map them under [columns] in a cohort file."
        )
    bound = {name for _, parts in tables for part in parts for name in part.fields}
    recipe = Recipe(match.by_name, match.fields | bound, match.formulas, texts)
    reading = [
        getattr(settings, key) for key in ("where", "decimal", "date_order", "encoding", "sheet")
    ]
    key = digest(match.by_name, match.profile, match.rules.id_columns, sorted(texts), reading)
    layout = Layout(
        settings,
        list(sources),
        match.name,
        [parts for _, parts in tables],
        recipe,
        match.rules.extras,
        Where({}),
        faults,
        notices,
        key,
    )
    return replace(layout, where=Where.parse(settings.where, layout.variables, texts))


def _is_text(name: str, match: Match, binders: Sequence[Binder]) -> bool:
    rule = match.by_name[name]
    if rule.type or rule.unit or rule.formula or rule.any_of or rule.repeats:
        return rule.type == "text" and not (rule.formula or rule.any_of)
    return bool(rule.codes) or any(name in each.found and each.holds_text(name) for each in binders)


def _id_position(binder: Binder, match: Match) -> int | None:
    for name in match.rules.id_columns:
        if columns := binder.header.find(name):
            binder.single(ID, columns)
            return columns[0].position
    needs_ids = ID in binder.settings.columns or binder.settings.withdrawals
    if isinstance(binder.source, Memory) and not needs_ids:
        return None
    raise InputError(
        f"{binder.source.file.url} has no ID column ({' or '.join(match.rules.id_columns)}). Under "
        '[columns] in a cohort file set participant_id = "...", or leave the file out.'
    )


def _place(part: Part, fields: set[str], tables: list[tuple[set[str], list[Part]]]) -> None:
    """Files that share most of their fields are parts of one table."""
    for known, parts in tables:
        if 2 * len(known & fields) > min(len(known), len(fields)):
            known |= fields
            parts.append(part)
            return
    tables.append((fields, [part]))
