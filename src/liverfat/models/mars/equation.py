"""A model as text that a reader can check by hand."""

import json
import textwrap

from liverfat.models.mars.basis import hinge_text, sum_text
from liverfat.models.mars.model import Factor, MarsModel, Term

SIMULATED = "SIMULATED: fitted on synthetic data. Do not use it for real people."


def _factor_text(factor: Factor) -> str:
    if factor.shape == "is":
        return f"({factor.variable} == {json.dumps(factor.level, ensure_ascii=False)})"
    return hinge_text(factor.variable, factor.shape, factor.knot or 0)


def term_text(term: Term) -> str:
    return " * ".join(map(_factor_text, term.factors))


def caveats(model: MarsModel) -> list[str]:
    """What must travel with the equation."""
    scope = f"An estimate of the Fatty Liver Index for {model.population.text}; not a diagnosis."
    lines = [SIMULATED if model.provenance.simulated else "", scope, model.provenance.description]
    return [line for line in lines if line]


def equation_text(model: MarsModel) -> str:
    coefficients = [term.coefficient for term in model.terms]
    total = sum_text(model.intercept, coefficients, map(term_text, model.terms))
    width = max(len(feature.name) for feature in model.features)
    legend = [
        f"  {feature.name:{width}}  {feature.label}"
        + (f": one of {json.dumps(feature.levels, ensure_ascii=False)}" if feature.levels else "")
        for feature in model.features
    ]
    rule = "Clip the result to 0-100."
    if any(feature.levels for feature in model.features):
        rule += " A comparison is 1 if true and 0 if false."
    heading = "\n".join(textwrap.fill(line, 100) for line in caveats(model))
    return "\n\n".join([heading, f"fli_mars = {total}", rule, "\n".join(legend)]) + "\n"
