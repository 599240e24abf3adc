"""Least-squares lines and exponentials that need no starting values."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import leastsq

from liverfat.core.partition import Floats
from liverfat.models.ultrasound.model import Curve, bend

Inputs = tuple[str, ...]

# The exponent's standard deviation. At 3 the curve grows twentyfold with each SD of its inputs:
# it is then a spike through one or two people, and says nothing about the next.
STEEPEST = 3.0
_TRIAL_STEEPNESS = np.array([-2, -1, -0.4, 0.4, 1, 2])
_OUT_OF_STEPS = 5  # MINPACK's status.


@dataclass(frozen=True)
class CurveFit:
    """A fitted curve. After a `failure`, it is the best of the simpler models nested in it."""

    curve: Curve
    rss: float
    rows: int
    parameters: int
    failure: str = ""


def log_likelihood(rss: float, rows: int) -> float:
    """With normal errors, as R's `logLik` gives for `lm` and `nls`."""
    with np.errstate(divide="ignore"):
        return float(-rows / 2 * (np.log(2 * np.pi * rss / rows) + 1))


def nested(inputs: Inputs) -> list[Inputs]:
    """The next smaller sets of inputs: either one of two, or all but the last of more."""
    if len(inputs) == 2:
        return [inputs[:1], inputs[1:]]
    return [inputs[:-1]] if len(inputs) > 2 else []


class CurveFitter:
    """Fits curves to one set of complete rows, each once."""

    def __init__(self, columns: Mapping[str, Floats], fat: Floats) -> None:
        self.columns, self.fat = columns, fat
        self._centres = {name: float(values.mean()) for name, values in columns.items()}
        # A constant column must become zeros, not its rounding error magnified.
        self._scales = {name: x.std() if np.ptp(x) else np.inf for name, x in columns.items()}
        self._fits: dict[tuple[Inputs, bool], CurveFit] = {}

    def fit(self, inputs: Inputs, *, exponential: bool) -> CurveFit:
        key = inputs, exponential
        if key not in self._fits:
            self._fits[key] = self._exponential(inputs) if exponential else self._linear(inputs)
        return self._fits[key]

    def _standardised(self, inputs: Inputs) -> Floats:
        return np.array([(self.columns[n] - self._centres[n]) / self._scales[n] for n in inputs])

    def _curve(self, inputs: Inputs, level: float, weights: Floats, curvature: float) -> Curve:
        return Curve(
            inputs=inputs,
            centres=tuple(self._centres[name] for name in inputs),
            slopes=tuple(float(w / self._scales[n]) for n, w in zip(inputs, weights, strict=True)),
            level=float(level),
            curvature=float(curvature),
        )

    def _parameters(self, curve: Curve, inputs: Inputs) -> Floats:
        """A nested curve as a point of the larger model: level, weights, curvature."""
        slopes = dict(zip(curve.inputs, curve.slopes, strict=True))
        weights = [slopes.get(name, 0.0) * self._scales[name] for name in inputs]
        return np.array([curve.level, *weights, curve.curvature])

    def _linear(self, inputs: Inputs) -> CurveFit:
        z, level = self._standardised(inputs), self.fat.mean()
        weights, _, rank, _ = np.linalg.lstsq(z.T, self.fat - level, rcond=1e-7)
        errors = level + weights @ z - self.fat
        failure = "an input is constant, or follows from the others" if rank < len(inputs) else ""
        curve = self._curve(inputs, level, weights, 0)
        return CurveFit(curve, float(errors @ errors), len(errors), rank + 1, failure)

    def _exponential(self, inputs: Inputs) -> CurveFit:
        line = self.fit(inputs, exponential=False)
        simpler = [line, *(self.fit(fewer, exponential=True) for fewer in nested(inputs))]
        best = min(simpler, key=lambda fit: fit.rss)
        if line.failure or len(self.fat) <= len(inputs) + 2:
            return replace(best, failure=line.failure or "too few people")

        z = self._standardised(inputs)
        start = self._parameters(best.curve, inputs)
        direction = self._parameters(line.curve, inputs)[1:-1]
        trial, trial_rss = _best_trial(z, self.fat, direction)
        # Levenberg-Marquardt only goes downhill, so it ends no worse than any nested model.
        found, rss, settled = _descend(z, self.fat, trial if trial_rss < best.rss else start)
        level, weights, curvature = found[0], found[1:-1], found[-1]
        if abs(curvature) * (weights @ z).std() > STEEPEST:
            return replace(best, failure="the best curve is a spike through a few people")
        if not (settled and np.isfinite(rss)):
            return replace(best, failure="the fit did not converge")
        curve = self._curve(inputs, level, weights, curvature)
        return CurveFit(curve, min(rss, best.rss), len(self.fat), len(found))


def _best_trial(z: Floats, fat: Floats, direction: Floats) -> tuple[Floats, float]:
    """The best of a few exponents along the line and each input. Given one, the fit is linear."""
    directions = np.eye(len(z))
    if len(z) > 1 and (spread := (direction @ z).std()) > 0:
        directions = np.vstack([directions, direction / spread])
    rates = (_TRIAL_STEEPNESS[:, None, None] * directions).reshape(-1, len(z))
    shapes = np.expm1(rates @ z)
    means, centred = shapes.mean(axis=1), fat - fat.mean()
    shapes -= means[:, None]
    products = shapes @ centred
    heights = products / np.einsum("ij,ij->i", shapes, shapes)
    at = np.argmax(heights * products)
    if heights[at] == 0:
        return np.zeros(len(z) + 2), np.inf
    point = [fat.mean() - heights[at] * means[at], *(heights[at] * rates[at]), 1 / heights[at]]
    return np.array(point), float(centred @ centred - heights[at] * products[at])


def _descend(z: Floats, fat: Floats, start: Floats) -> tuple[Floats, float, bool]:
    """The nearest minimum, its sum of squares, and whether it was reached."""
    nearly_straight = 1e-6 / (fat.std() or 1)

    def errors(point: Floats) -> Floats:
        return np.asarray(point[0] + bend(point[1:-1] @ z, point[-1]) - fat)

    def gradients(point: Floats) -> Floats:
        line, curvature = point[1:-1] @ z, point[-1]
        bent = bend(line, curvature)
        growth = 1 + curvature * bent
        rows = np.ones((len(point), len(fat)))
        rows[1:-1] = z * growth
        straight = abs(curvature) < nearly_straight  # Where the exact form cancels to noise.
        rows[-1] = line * line / 2 if straight else (line * growth - bent) / curvature
        return rows

    with np.errstate(all="ignore"):
        point, _, info, _, status = leastsq(
            errors, start, Dfun=gradients, col_deriv=True, full_output=True, ftol=1e-14, xtol=1e-10
        )
    return point, float(info["fvec"] @ info["fvec"]), status != _OUT_OF_STEPS
