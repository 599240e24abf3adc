"""Liver fat estimates for whole biobanks. Research software, not a diagnostic device."""

__version__ = "0.2.0"

# Each is imported when first used, so that the command line starts at once.
_HOMES = {
    "score": "api",
    "train": "api",
    "evaluate": "api",
    "read_scores": "api",
    "save_model": "api",
    "InputError": "core.errors",
    "FliPlusRegressor": "models.fli_plus.estimator",
    "FliPlusFeatures": "models.fli_plus.transformer",
    "map_reference": "models.fli_plus.reference",
    "MARSRegressor": "models.mars.estimator",
    "CompoundRegressor": "models.ultrasound.estimator",
}
__all__ = list(_HOMES)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def __getattr__(name: str) -> "Any":
    from importlib import import_module

    if name not in _HOMES:
        raise AttributeError(f"module 'liverfat' has no attribute {name!r}")
    return getattr(import_module(f"liverfat.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *_HOMES]
