"""The scores that need no model. Adding an index is one function and one entry here."""

import inspect
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

from liverfat.core.variables import US_UNITS
from liverfat.indices import criteria, formulas
from liverfat.indices.logic import FLI_BANDS, Bands


@dataclass(frozen=True)
class Index:
    name: str
    title: str
    source: str
    measures: Literal["steatosis", "fibrosis", "class"]
    bands: Bands | None = None
    bands_from_65: Bands | None = None


def _three(low: float, high: float) -> Bands:
    return Bands(("low", "indeterminate", "high"), reach=(low,), exceed=(high,))


_TWO = ("low", "high")
# fmt: off
_ALL = (
    Index("fli", "Fatty Liver Index", "Bedogni 2006", "steatosis", FLI_BANDS),
    Index("hsi", "Hepatic Steatosis Index", "Lee 2010", "steatosis", _three(30, 36)),
    Index("zju", "ZJU index", "Wang 2015", "steatosis", _three(32, 38)),
    Index("fsi", "Framingham Steatosis Index", "Long 2016", "steatosis", Bands(_TWO, reach=(23,))),
    Index("nafld_lfs", "NAFLD liver fat score", "Kotronen 2009", "steatosis",
          Bands(_TWO, exceed=(-0.640,))),
    Index("lap", "Lipid accumulation product", "Kahn 2005", "steatosis"),
    Index("vai", "Visceral adiposity index", "Amato 2010", "steatosis"),
    Index("tyg", "Triglyceride-glucose index", "Simental-Mendía 2008", "steatosis"),
    Index("fib4", "FIB-4", "Sterling 2006", "fibrosis", _three(1.30, 2.67), _three(2.0, 2.67)),
    Index("apri", "AST to platelet ratio index", "Wai 2003", "fibrosis"),
    Index("nfs", "NAFLD fibrosis score", "Angulo 2007", "fibrosis", _three(-1.455, 0.676),
          _three(0.12, 0.676)),
    Index("metabolic_syndrome", "Metabolic syndrome", "IDF 2006", "class"),
    Index("sld_class", "Steatotic liver disease class", "Rinella 2023", "class"),
    Index("fibrosis_grade", "Fibrosis grade from stiffness", "by its method", "class"),
)
# fmt: on
INDICES = {index.name: index for index in _ALL}

# Parameters that are settings, not variables, with their defaults.
Constants = Mapping[str, float | str | None]
CONSTANTS: Constants = {"ast_upper_limit": 40.0, "stiffness_method": None}
# Pregnancy changes these, so they say nothing of a pregnant woman's fat.
BODY_SIZE = ("weight", "bmi", "waist", "hip")
# These qualify other inputs. Where one is unknown it counts as no, so its absence costs no score.
QUALIFIERS = frozenset({"pregnant", "viral_hepatitis", *US_UNITS.values()})

FORMULAS: dict[str, Callable[..., Any]] = {
    name: function
    for module in (formulas, criteria)
    for name, function in inspect.getmembers(module, inspect.isfunction)
    if function.__module__ == module.__name__ and not name.startswith("_")
}


@cache
def parameters(name: str) -> dict[str, bool]:
    """A formula's direct inputs, and whether each is required."""
    signature = inspect.signature(FORMULAS[name]).parameters
    return {key: value.kind != value.KEYWORD_ONLY for key, value in signature.items()}


@cache
def inputs_of(name: str) -> tuple[str, ...]:
    """Every variable that a formula can use. A body measure is always read with `pregnant`."""
    if name in BODY_SIZE:
        return name, "pregnant"
    if name not in FORMULAS:
        return () if name in CONSTANTS else (name,)
    return tuple(dict.fromkeys(found for each in parameters(name) for found in inputs_of(each)))


def lacking(name: str, available: Collection[str]) -> list[str]:
    """The variables that a cohort would have to add before a formula or variable can be had."""
    if name not in FORMULAS:
        return [] if name in available or name in CONSTANTS else [name]
    gaps = {each: lacking(each, available) for each in parameters(name)}
    if required := [each for each, needed in parameters(name).items() if needed]:
        return list(dict.fromkeys(gap for each in required for gap in gaps[each]))
    return min(gaps.values(), key=len)  # Any one of its inputs will do.
