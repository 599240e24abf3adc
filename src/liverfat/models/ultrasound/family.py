"""The paper's ten models and two compounds, fitted together and cross-validated."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from liverfat.core.partition import Floats, Mask
from liverfat.execution.tasks import Runner, in_turn
from liverfat.indices.logic import STEATOSIS_GRADES
from liverfat.models.ultrasound.compound import exponential_inputs, fit_compounds
from liverfat.models.ultrasound.curves import CurveFit, CurveFitter, Inputs
from liverfat.models.ultrasound.model import INPUTS, Columns, Compound, percent
from liverfat.models.ultrasound.options import QusOptions
from liverfat.stats.folds import stratified_folds

THIRD_INPUTS = ("bmi", "skin_to_liver")
_SHORT = {"attenuation": "AC", "backscatter": "BSC-D", "bmi": "BMI", "skin_to_liver": "SLD"}


def label(inputs: Inputs, *, exponential: bool) -> str:
    form = "Exponential" if exponential else "Linear"
    return f"{form} {' + '.join(_SHORT[name] for name in inputs)}"


def take(columns: Mapping[str, Floats], rows: Mask) -> dict[str, Floats]:
    return {name: values[rows] for name, values in columns.items()}


@dataclass(frozen=True)
class Family:
    """A model with a third input has a fitter of its own if some people lack that input."""

    fitters: dict[Inputs, CurveFitter]
    compounds: Mapping[str, Compound]

    @classmethod
    def fit(cls, columns: Mapping[str, Floats], fat: Floats, options: QusOptions) -> "Family":
        known = {name: ~np.isnan(values) for name, values in columns.items()}
        everyone = CurveFitter({name: columns[name] for name in columns if known[name].all()}, fat)
        fitters: dict[Inputs, CurveFitter] = dict.fromkeys(
            [INPUTS[:1], INPUTS[1:], INPUTS], everyone
        )
        for third in THIRD_INPUTS:
            inputs = (*INPUTS, third)
            if third in everyone.columns:
                fitters[inputs] = everyone
            elif third in columns and (rows := known[third]).any():
                fitters[inputs] = CurveFitter(
                    {name: columns[name][rows] for name in inputs}, fat[rows]
                )
        return cls(fitters, fit_compounds(everyone, options))

    @property
    def fits(self) -> dict[str, CurveFit]:
        return {
            label(inputs, exponential=exponential): fitter.fit(inputs, exponential=exponential)
            for exponential in (False, True)
            for inputs, fitter in self.fitters.items()
        }

    @property
    def parts(self) -> dict[str, tuple[str, str]]:
        """The names of each compound's linear and exponential models."""
        line = label(INPUTS, exponential=False)
        return {
            name.upper(): (line, label(exponential_inputs(name), exponential=True))
            for name in self.compounds
        }

    def predict(self, columns: Columns) -> dict[str, Floats]:
        compounds = {name.upper(): percent(each(columns)) for name, each in self.compounds.items()}
        return compounds | {name: percent(fit.curve(columns)) for name, fit in self.fits.items()}


@dataclass(frozen=True)
class CrossValidation:
    """`folds` and each model's out-of-fold `predictions` have a row for each repeat."""

    folds: NDArray[np.intp]
    predictions: dict[str, Floats]
    failures: dict[str, int]


def _hold_out(
    columns: Mapping[str, Floats], fat: Floats, options: QusOptions, held: Mask
) -> tuple[dict[str, Floats], list[str]]:
    family = Family.fit(take(columns, ~held), fat[~held], options)
    failed = [name for name, fit in family.fits.items() if fit.failure]
    return family.predict(take(columns, held)), failed


def cross_validate(
    columns: Mapping[str, Floats], fat: Floats, options: QusOptions, run: Runner = in_turn
) -> CrossValidation:
    """Every fit, and the threshold search, sees only the rows outside the fold it predicts."""
    grades, first = STEATOSIS_GRADES(fat).codes, options.seed * options.repeats
    seeds = range(first, first + options.repeats)
    folds = np.array([stratified_folds(grades, options.folds, seed) for seed in seeds])
    tasks = [(repeat, row == k) for repeat, row in enumerate(folds) for k in range(options.folds)]
    work = partial(_hold_out, columns, fat, options)
    results = run(work, [held for _, held in tasks], "Cross-validating ultrasound models")
    predictions: dict[str, Floats] = {}
    for (repeat, held), (predicted, _) in zip(tasks, results, strict=True):
        for name, values in predicted.items():
            predictions.setdefault(name, np.full(folds.shape, np.nan))[repeat, held] = values
    failures = {name: sum(name in failed for _, failed in results) for name in predictions}
    return CrossValidation(folds, predictions, failures)
