import io
import shutil
import subprocess

import numpy as np
import openpyxl
import pytest

from liverfat.models import file
from liverfat.models.mars.calculator import workbook
from liverfat.models.mars.equation import equation_text
from liverfat.models.mars.model import Factor, MarsFeature, MarsModel, Population, Term
from liverfat.scoring.model import Provenance

TAIWAN = file.load("mars-taiwan")
HOSTILE = '=HYPERLINK("x")*'
MIXED = MarsModel(
    provenance=Provenance(simulated=True),
    population=Population(youngest=40),
    features=[
        MarsFeature(name="alt", unit="U/L", typical=30),
        MarsFeature(name="balance", unit="points", typical=-1),
        MarsFeature(name="site", levels=["north", "North", HOSTILE, "007"]),
    ],
    intercept=20,
    terms=[
        Term(coefficient=2, factors=[Factor(variable="balance", shape="linear", knot=-2.5)]),
        Term(coefficient=7, factors=[Factor(variable="site", shape="is", level="North")]),
        Term(
            coefficient=0.5,
            factors=[
                Factor(variable="alt", shape="above", knot=25),
                Factor(variable="site", shape="is", level=HOSTILE),
            ],
        ),
    ],
)
ALT, WAIT = "ALT (U/L)", "See the checks"
# What is typed, and the result by hand.
CASES = [
    (TAIWAN, {}, 35.652),
    (TAIWAN, {ALT: 67}, 35.652 + 0.699 * 20.3 + 0.16 * 10),
    (TAIWAN, {"C-reactive protein (mg/dL)": 30}, 0),
    (TAIWAN, {ALT: 900}, 100),
    (TAIWAN, {ALT: None}, WAIT),
    (TAIWAN, {ALT: "high"}, WAIT),
    (TAIWAN, {"Glucose (mg/dL)": 5.5}, WAIT),
    (TAIWAN, {"Age (years)": 51}, WAIT),
    (TAIWAN, {"Sex": "female"}, WAIT),
    (MIXED, {}, 23),
    (MIXED, {"site": "North"}, 30),
    (MIXED, {"site": HOSTILE, ALT: 45, "balance (points)": -4}, 27),
    (MIXED, {"site": "south"}, WAIT),
    (MIXED, {"Age (years)": 39}, WAIT),
]


def opened(model, **options):
    return openpyxl.load_workbook(io.BytesIO(workbook(model)), **options)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not on PATH")
def test_libreoffice_recalculates_the_models_values(tmp_path):
    for number, (model, typed, _) in enumerate(CASES):
        book = opened(model)  # Saving it drops the stored results.
        cells = {label.value: cell for label, cell in book.active.iter_rows(max_col=2)}
        for label, value in typed.items():
            cells[label].value = value
            cells[label].data_type = "s" if isinstance(value, str) else "n"
        book.save(tmp_path / f"{number}.xlsx")
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    convert = ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", "done"]
    subprocess.run([*convert, *tmp_path.glob("*.xlsx")], cwd=tmp_path, check=True, timeout=240)
    results = [
        openpyxl.load_workbook(tmp_path / "done" / f"{number}.xlsx", data_only=True).active["B3"]
        for number in range(len(CASES))
    ]
    expected = [result for *_, result in CASES]
    assert [cell.value for cell in results] == pytest.approx(expected, abs=5e-4)


def test_the_formulas_are_live_and_open_at_the_papers_means():
    assert "=MAX(0, 43 - $B$6)" in [cell.value for cell in opened(TAIWAN).active["B"]]
    assert opened(TAIWAN, data_only=True).active["B3"].value == pytest.approx(35.652, abs=5e-4)


def test_a_level_that_looks_like_a_formula_or_a_number_stays_text():
    book = opened(MIXED)
    levels = [(cell.value, cell.data_type) for cell in book["Levels"]["C"]]
    assert levels[2:] == [(HOSTILE, "s"), ("007", "s")]
    formulas = [cell.value for row in book.active for cell in row if cell.data_type == "f"]
    assert formulas and not any("HYPERLINK" in formula for formula in formulas)


def test_a_simulated_model_says_so_in_both_forms():
    assert opened(MIXED).active["A1"].value.startswith("SIMULATED")
    assert equation_text(MIXED).startswith("SIMULATED")
    assert "SIMULATED" not in equation_text(TAIWAN)


def test_the_printed_equation_is_the_model():
    expression = equation_text(MIXED).split("fli_mars = ")[1].split("\n\n")[0]
    assert eval(f"({expression})", {"alt": 45, "balance": -4, "site": HOSTILE}) == 27
    columns = {"alt": np.array([45.0]), "balance": np.array([-4.0]), "site": np.array([2.0])}
    assert MIXED.predict(columns) == [27]
