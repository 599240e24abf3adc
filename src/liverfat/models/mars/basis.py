"""Hinges, and the basis functions that are their products."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from liverfat.core.partition import Floats

Shape = Literal["above", "below", "linear"]


class Hinge(NamedTuple):
    """max(0, x - knot) if above, max(0, knot - x) if below, and x - knot if linear."""

    column: int
    shape: Shape
    knot: float


Basis = tuple[Hinge, ...]  # The intercept is the empty product.


def hinge(values: Floats, shape: Shape, knot: float) -> Floats:
    distance = knot - values if shape == "below" else values - knot
    return distance if shape == "linear" else np.maximum(distance, 0, out=distance)


def combine(terms: Sequence[Basis], coefficients: Floats, x: Floats) -> Floats:
    """The sum of the terms for each row of `x`."""
    total = np.zeros(len(x))
    for term, coefficient in zip(terms, coefficients, strict=True):
        product = coefficient
        for column, shape, knot in term:
            product = product * hinge(x[:, column], shape, knot)
        total += product
    return total


def significant(value: float, digits: int = 6) -> float:
    return float(f"{value:.{digits}g}")


def hinge_text(name: str, shape: Shape, knot: float) -> str:
    """A hinge as Python and spreadsheets both read it."""
    if shape == "below":
        return f"max(0, {knot:.15g} - {name})"
    distance = f"{name} {'+' if knot < 0 else '-'} {abs(knot):.15g}"
    if shape == "above":
        return f"max(0, {distance})"
    return f"({distance})" if knot else name


def sum_text(intercept: float, coefficients: Iterable[float], terms: Iterable[str]) -> str:
    lines = (
        f"  {'-' if coefficient < 0 else '+'} {abs(coefficient):.15g} * {term}"
        for coefficient, term in zip(coefficients, terms, strict=True)
    )
    return "\n".join([f"{intercept:.15g}", *lines])
