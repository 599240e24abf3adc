"""A model as a workbook with live formulas, like the paper's Table 7."""

import io
from datetime import datetime

import numpy as np
from xlsxwriter import Workbook
from xlsxwriter.format import Format
from xlsxwriter.utility import xl_range_abs, xl_rowcol_to_cell
from xlsxwriter.worksheet import Worksheet

from liverfat.core.variables import ADULT_AGE, VARIABLES
from liverfat.models.mars.basis import hinge_text
from liverfat.models.mars.equation import caveats, term_text
from liverfat.models.mars.model import Factor, MarsFeature, MarsModel

RESULT_ROW, FIRST_INPUT_ROW = 2, 5
# The user's names and levels stay text, whatever they look like.
_OPTIONS = {"in_memory": True, "strings_to_formulas": False, "strings_to_urls": False}


def workbook(model: MarsModel) -> bytes:
    """One sheet of inputs, terms and the result; another lists the levels of any categories."""
    data, inputs = io.BytesIO(), _inputs(model)
    with Workbook(data, _OPTIONS) as book:
        book.set_properties({"created": datetime(2000, 1, 1)})  # The same model, the same bytes.
        sheet = book.add_worksheet("Calculator")
        bold = book.add_format({"bold": True})
        heading = book.add_format({"bold": True, "bottom": 1})
        number = book.add_format({"num_format": "0.000"})
        entry = book.add_format({"bg_color": "#FFF8DC", "border": 1, "align": "right"})
        sheet.fit_to_pages(1, 0)
        sheet.set_column(0, 0, 58)
        sheet.set_column(1, 3, 20)
        wrapped = book.add_format({"text_wrap": True, "valign": "top"})
        sheet.merge_range(0, 0, 0, 3, " ".join(caveats(model)), wrapped)
        sheet.set_row(0, 64)

        sheet.write_row(FIRST_INPUT_ROW - 1, 0, ["Type each value", "Value", "Check"], heading)
        lists = book.add_worksheet("Levels") if any(each.levels for each in inputs) else None
        for place, each in enumerate(inputs):
            _write_input(sheet, lists, place, each, _limits(model, each), entry)

        top = FIRST_INPUT_ROW + len(inputs) + 2
        sheet.write_row(top - 1, 0, ["Basis function", "Value", "Coefficient", "Product"], heading)
        sheet.write_row(top, 0, ["Intercept", 1, model.intercept])
        sheet.write_formula(top, 3, f"=C{top + 1}", number, model.intercept)
        for index, term in enumerate(model.terms, 1):
            row, value = top + index, float(model.basis(term, model.typical())[0])
            formula = "*".join(_formula(factor, inputs) for factor in term.factors)
            sheet.write_string(row, 0, f"B{index} = {term_text(term)}")
            sheet.write_formula(row, 1, f"={formula}", number, value)
            sheet.write_number(row, 2, term.coefficient)
            sheet.write_formula(row, 3, f"=B{row + 1}*C{row + 1}", number, value * term.coefficient)

        # A blank cell would count as zero, so the result waits for every check.
        checks = xl_range_abs(FIRST_INPUT_ROW, 2, FIRST_INPUT_ROW + len(inputs) - 1, 2)
        total = f"MAX(0,MIN(100,SUM({xl_range_abs(top, 3, top + len(model.terms), 3)})))"
        result = f'=IF(COUNTIF({checks},"ok")={len(inputs)},{total},"See the checks")'
        large = book.add_format({"bold": True, "font_size": 14, "num_format": "0.0"})
        sheet.write_string(RESULT_ROW, 0, "Estimated FLI (0 to 100)", bold)
        sheet.write_formula(RESULT_ROW, 1, result, large, float(model.predict(model.typical())[0]))
    return data.getvalue()


def _inputs(model: MarsModel) -> list[MarsFeature]:
    """The predictors, and whatever else tells whether a person is in the model's population."""
    population = model.population
    others = {
        "sex": MarsFeature(name="sex", levels=[population.sex or "male"]),
        "age": MarsFeature(name="age", unit="years", typical=max(population.ages[0], ADULT_AGE)),
    }
    known = others | {feature.name: feature for feature in model.features}
    return [known[name] for name in model.needs]


def _limits(model: MarsModel, each: MarsFeature) -> tuple[float, float]:
    """The values that `liverfat score` accepts, in the predictor's unit."""
    plausible = VARIABLES[each.name].plausible if each.name in VARIABLES else (-np.inf, np.inf)
    low, high = each.converted(np.array(plausible))
    if each.name == "age":
        low, high = max(model.population.ages[0], ADULT_AGE), min(model.population.ages[1], high)
    return low, high


def _write_input(
    sheet: Worksheet,
    lists: Worksheet,
    place: int,
    each: MarsFeature,
    limits: tuple[float, float],
    style: Format,
) -> None:
    row, (low, high) = FIRST_INPUT_ROW + place, limits
    cell = xl_rowcol_to_cell(row, 1)
    sheet.write_string(row, 0, each.label)
    if each.levels:
        for line, level in enumerate(each.levels):
            lists.write_string(line, place, level)
        levels = f"Levels!{xl_range_abs(0, place, len(each.levels) - 1, place)}"
        sheet.write_string(row, 1, each.levels[int(each.typical)], style)
        sheet.data_validation(cell, {"validate": "list", "source": f"={levels}"})
        test, advice = f"SUMPRODUCT(--EXACT({levels},{cell}))>0", "pick from the list"
    else:
        sheet.write_number(row, 1, each.typical, style)
        test, advice = f"ISNUMBER({cell})", "needs a number"
        if np.isfinite(low):
            test = f"AND({test},{cell}>={low:.15g},{cell}<={high:.15g})"
            advice = f"needs {low:.4g} to {high:.5g}"
    sheet.write_formula(row, 2, f'=IF({test},"ok","{advice}")', None, "ok")


def _formula(factor: Factor, inputs: list[MarsFeature]) -> str:
    place = [each.name for each in inputs].index(factor.variable)
    cell = xl_rowcol_to_cell(FIRST_INPUT_ROW + place, 1, row_abs=True, col_abs=True)
    if factor.shape != "is":
        return hinge_text(cell, factor.shape, factor.knot or 0).upper()
    level = xl_rowcol_to_cell(inputs[place].levels.index(str(factor.level)), place)
    return f"IF(EXACT({cell},Levels!{level}),1,0)"
