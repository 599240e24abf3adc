"""What each column is called in a report."""

from liverfat.core.variables import VARIABLES
from liverfat.indices.registry import INDICES

_TITLES = {
    "fli": "FLI",
    "fli_plus": "FLI+",
    "fli_mars": "MARS estimate of FLI",
    "steatosis_probability": "Probability of steatosis",
    "qus_fat_percent": "Ultrasound fat fraction",
    "qus_grade": "ultrasound grade",
}
_UNITS = dict.fromkeys(("fli", "fli_plus", "fli_mars"), "points, 0 to 100")
_UNITS["qus_fat_percent"] = "%"


def title_of(name: str) -> str:
    if name in _TITLES:
        return _TITLES[name]
    if known := INDICES.get(name) or VARIABLES.get(name):
        return known.title
    score = name.removesuffix("_band")
    return f"{title_of(score)} band" if score in _TITLES or score in INDICES else name


def unit_of(name: str) -> str:
    return VARIABLES[name].unit if name in VARIABLES else _UNITS.get(name, "")
