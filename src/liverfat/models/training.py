"""Fitting a model to a cohort, with the evidence for it."""

from importlib import import_module
from types import ModuleType
from typing import Any

from liverfat.models.trained import Trained
from liverfat.sources.cohort import Cohort


def trainer(kind: str) -> ModuleType:
    """The package for `fli-plus`, `mars` or `qus`. Each takes seconds to import."""
    package = {"fli-plus": "fli_plus", "mars": "mars", "qus": "ultrasound"}[kind]
    return import_module(f"liverfat.models.{package}.training")


def train(kind: str, cohort: Cohort, options: Any) -> Trained:
    from threadpoolctl import threadpool_limits

    package = trainer(kind)  # First, as the limit reaches only libraries that are loaded.
    # The fits already run side by side, and sums split between threads differ in their last bits.
    with threadpool_limits(1):
        trained: Trained = package.train(cohort, options)
    return trained
