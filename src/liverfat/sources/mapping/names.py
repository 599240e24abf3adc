"""What a column's name says: the variable that it holds, its unit, and its place among repeats."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from liverfat.core.variables import VARIABLES, Unit, Variable, squash

# What laboratories, clinics and statistics packages call each variable, besides its short names.
# fmt: off
_LONG_NAMES = {
    "sex": ("sex at birth", "biological sex"),
    "ethnicity": ("ethnic group", "ethnic background"),
    "alcohol": ("alcohol intake", "alcohol consumption"),
    "fasting": ("fasting time", "fasting duration"),
    "height": ("body height", "standing height"),
    "weight": ("body weight",),
    "bmi": ("body mass index",),
    "waist": ("waist circ", "waist girth"),
    "hip": ("hip circ", "hip girth"),
    "sbp": ("systolic", "systolic bp", "systolic pressure", "systolic blood pressure"),
    "dbp": ("diastolic", "diastolic bp", "diastolic pressure", "diastolic blood pressure"),
    "ggt": ("gamma gt", "γ-gt", "ggtp", "gamma gtp", "γ-gtp", "gamma glutamyltransferase",
            "γ-glutamyltransferase", "gamma glutamyl transpeptidase"),
    "ast": ("aspartate aminotransferase", "aspartate transaminase", "sgot", "asat"),
    "alt": ("alanine aminotransferase", "alanine transaminase", "sgpt", "alat"),
    "triglycerides": ("trig", "trigs", "triacylglycerol"),
    "hdl": ("hdl chol", "high-density lipoprotein", "high-density lipoprotein cholesterol"),
    "ldl": ("ldl chol", "low-density lipoprotein", "low-density lipoprotein cholesterol"),
    "glucose": ("blood sugar", "fpg", "fbg"),
    "testosterone": ("total testosterone",),
    "hba1c": ("a1c", "haemoglobin a1c", "hemoglobin a1c", "glycated haemoglobin",
              "glycated hemoglobin", "glycohemoglobin"),
    "crp": ("c-reactive protein", "hs-crp", "high-sensitivity c-reactive protein"),
    "platelets": ("platelet", "plt", "thrombocytes"),
    "wbc": ("white cells", "white blood cells", "white cell", "white blood cell", "leukocytes"),
    "diabetes": ("diabetes mellitus",),
    "bp_medication": ("blood pressure medication", "antihypertensive medication"),
    "lipid_medication": ("lipid-lowering medication", "cholesterol medication"),
    "pdff": ("liver pdff", "proton density fat fraction"),
    "cap": ("controlled attenuation parameter", "fibroscan cap"),
    "steatosis": ("hepatic steatosis", "fatty liver"),
    "attenuation": ("attenuation coefficient",),
    "stiffness": ("liver stiffness measurement", "fibroscan stiffness", "fibroscan lsm",
                  "swe stiffness", "shear-wave stiffness"),
}
_REPEATED = ("sbp", "dbp", "attenuation", "attenuation_r2", "backscatter", "skin_to_liver",
             "stiffness", "usff")
# fmt: on

_SAMPLE = "(?:fasting|serum|plasma|blood)*?"
_FILLER = "(?:count|levels?|concentration)?"
_NUMBERED_FIT = re.compile(r"(?:attenuation|tai|ac)(\d+)r2")  # As in `TAI 1 R²`.

# Words that may stand beside a variable's name and leave it the same measurement.
_UNIT_WORDS = "[mnpuµμ]?g|[mnpuµμ]?mol|[dm]?l|i?u|ft|feet|st|stones?|units?|drinks|per|week|day"
_OCCASION_WORDS = (
    r"base(?:line)?|bl|(?:visit|wave|exam|v|t|w)?\d+|visit|wave|exam|first|last|latest|final|"
    "mean|avg|average|median|calc|calculated|derived|measured|value|result|lab"
)
_EDGES = "(?<![^\\W_])(?:{})(?![^\\W_])"
_QUALIFIERS = re.compile(_EDGES.format(f"{_UNIT_WORDS}|{_OCCASION_WORDS}") + r"|\d+$", re.MULTILINE)
_UNIT_WORD = re.compile(_EDGES.format(_UNIT_WORDS))

# What R, pandas, Polars and DuckDB add to tell two columns of one name apart.
_RENAMED_COPY = re.compile(r"(?:[._][xy])+$|\.\.\.\d+$")
_SECOND_COPY = re.compile(r"(?:_right|[.:]\d+)$")


class TidyName(NamedTuple):
    variable: str
    unit: Unit | None
    slot: int


def spellings(variable: Variable) -> list[str]:
    """Every name that says this variable on its own."""
    return [variable.name, *variable.aliases, *_LONG_NAMES.get(variable.name, ())]


def _any_of(names: Sequence[str]) -> str:
    return "|".join(sorted(map(squash, names), key=len, reverse=True))


def _pattern(variable: Variable) -> re.Pattern[str]:
    """Such as `serum alanine aminotransferase (ALT) level`, or initials, and then the rest."""
    names = _any_of(spellings(variable))
    whole = f"{_SAMPLE}(?:{names}){{1,2}}{_FILLER}"
    initials = f"|(?P<initials>{_any_of(variable.initials)})" if variable.initials else ""
    return re.compile(f"(?:{whole}{initials})(?P<rest>.*)")


_PATTERNS = {name: _pattern(variable) for name, variable in VARIABLES.items()}
# The first two letters of any name that can match, so that most columns need no pattern tried.
_OPENINGS = {"fa", "se", "pl", "bl", "rs"} | {
    squash(name)[:2] for each in VARIABLES.values() for name in (*spellings(each), *each.initials)
}


def _read_rest(variable: Variable, rest: str, needs_unit: bool) -> TidyName | None:
    number = r"(\d{0,2})" if variable.name in _REPEATED else "()"
    units: list[tuple[str, Unit | None]] = [] if needs_unit else [("", None)]
    units += [(text, unit) for unit in variable.units for text in unit.spellings if text]
    for text, unit in units:
        if match := re.fullmatch(f"{number}{text}|{text}{number}", rest):
            return TidyName(variable.name, unit, int(match[1] or match[2] or 0))
    return None


def tidy_name(key: str) -> TidyName | None:
    """What a squashed name such as that of `Triglycerides (mg/dL)` or `TAI 3` says."""
    if key[:2] not in _OPENINGS:
        return None
    key = key.replace("rsquared", "r2")
    if fit := _NUMBERED_FIT.fullmatch(key):
        return TidyName("attenuation_r2", None, int(fit[1]))
    for name, pattern in _PATTERNS.items():
        if match := pattern.fullmatch(key):
            needs_unit = bool(match.groupdict().get("initials"))
            if found := _read_rest(VARIABLES[name], match["rest"], needs_unit):
                return found
    return None


def setting_name(key: str) -> TidyName | None:
    """The same for a key of the settings, where the long names are left for users' own columns."""
    key = squash(key)
    found = tidy_name(key)
    if found is None:
        return None
    variable = VARIABLES[found.variable]
    short = map(squash, (variable.name, *variable.aliases, *variable.initials))
    rests = (key.removeprefix(name) for name in short if key.startswith(name))
    return found if any(_read_rest(variable, rest, needs_unit=False) for rest in rests) else None


def without_qualifiers(names: Sequence[str]) -> tuple[str, ...]:
    """`BMI (baseline)` and `bmi_v1` become BMI. A name that has no such word becomes empty."""
    lowered = [name.lower().replace("\n", " ") for name in names]
    plain = _QUALIFIERS.sub("", "\n".join(lowered)).split("\n")
    return tuple("" if new == old else new for new, old in zip(plain, lowered, strict=False))


def mentions_unit(name: str) -> bool:
    return _UNIT_WORD.search(name.lower()) is not None


def before_merging(names: Sequence[str]) -> tuple[str, ...]:
    """What each column was called before a merge gave it a suffix, or empty if it has none."""
    present = set(names)

    def original(name: str) -> str:
        if (renamed := _RENAMED_COPY.sub("", name)) != name:
            return renamed
        first = _SECOND_COPY.sub("", name)
        return first if first != name and first in present else ""

    return tuple(map(original, names))
