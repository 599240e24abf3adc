"""The rules in force for a cohort: its profile's, then the user's, at the chosen visits."""

from dataclasses import dataclass

from msgspec.structs import replace

from liverfat.core.errors import InputError
from liverfat.core.settings import Settings
from liverfat.core.variables import ID, VARIABLES, squash
from liverfat.indices.registry import CONSTANTS, FORMULAS
from liverfat.sources.mapping.names import setting_name
from liverfat.sources.mapping.profile import Code, Profile, Rule, rule

RANGE_FLAG = "{}:range"


@dataclass(frozen=True)
class Rules:
    """A rule for each variable and field. One that names no column looks for its tidy name."""

    by_name: dict[str, Rule]
    id_columns: list[str]
    id_is_declared: bool
    extras: frozenset[str]
    declared: frozenset[str]  # Those that the user set, which the inputs must therefore have.


def _declared(settings: Settings) -> dict[str, object]:
    """`[columns]`, where a key such as `triglycerides_mg_dl` also states the unit."""
    declared = {}
    for key, raw in settings.columns.items():
        if squash(key) == squash(ID):
            key = ID
        elif (tidy := setting_name(key)) and not tidy.slot:
            key = tidy.variable
            if tidy.unit and raw is not False:
                given = raw if isinstance(raw, dict) else {"column": raw}
                raw = {"unit": tidy.unit.label} | given
        elif key in FORMULAS or key in CONSTANTS:
            raise InputError(f"[columns] {key}: liverfat computes that itself. Use another name.")
        declared[key] = raw
    return declared


def rules_of(profile: Profile, settings: Settings) -> Rules:
    found = {name: rule(raw, name) for name, raw in (profile.columns | profile.fields).items()}
    declared = _declared(settings)
    for name, raw in declared.items():
        if raw is False:
            found.pop(name, None)
            continue
        found[name] = each = rule(raw, name, found.get(name))
        if name not in VARIABLES and not each.says_where:
            found[name] = replace(each, column=name)
    named = found.pop(ID, Rule()).references
    id_columns = named if ID in declared else list(dict.fromkeys([*named, ID]))
    found = {name: Rule() for name in VARIABLES if name not in declared} | found
    for name, each in list(found.items()):
        if isinstance(each.visit, str):
            found[name] = each = replace(each, visit=getattr(settings.visits, each.visit))
        if each.measures and each.measures not in VARIABLES:
            raise InputError(
                f"The column setting {name} measures {each.measures}, which is unknown."
            )
        if each.range_flag:
            sides = {"below": "-1", "within": "0", "above": "1"}
            flags = profile.range_flags.items()
            codes: dict[str, Code | list[Code]] = {sides[side]: listed for side, listed in flags}
            found[RANGE_FLAG.format(name)] = Rule(
                column=each.range_flag, visit=each.visit, codes=codes
            )
    extras = (profile.columns.keys() | declared.keys()) - VARIABLES.keys() - profile.fields.keys()
    return Rules(
        by_name=found,
        id_columns=id_columns,
        id_is_declared=bool(declared.get(ID)),
        extras=frozenset(extras & found.keys()),
        declared=frozenset(declared & found.keys()),
    )
