"""One person is never split or invented, however the rows are shared out."""

import pyarrow as pa
import pytest
from cohorts import HEADER, REFERENCE_FLI, people
from hypothesis import given
from hypothesis import strategies as st
from saving import FORMATS, as_parquet, rows_of, workbook

from liverfat.sources.formats import text
from liverfat.sources.identity import ids

REFERENCE = pytest.approx(REFERENCE_FLI, abs=1e-3)
NO_IDS = HEADER.removeprefix("participant_id,")


@pytest.mark.parametrize("kind", FORMATS)
def test_a_number_is_one_person_in_any_spelling_and_format(bench, kind):
    spelled = ["99999", "1e+05", "144.00", " ７", "1.0000015E7", "1.5e+07", "\ufeff8"]
    meant = [99999, 100000, 144, 7, 10000015, 15000000, 8]
    bench.write(f"body.{kind}", FORMATS[kind](people(7, participant_id=spelled).select([0, 2, 4])))
    bench.write("blood.parquet", people(7, participant_id=meant).select([0, 1, 3]))
    scores = bench.scores(f"body.{kind}", "blood.parquet", "--set", "partition_rows=4")
    assert sorted(map(int, scores["participant_id"])) == sorted(meant)
    assert scores["fli"] == [REFERENCE] * 7


def test_two_spellings_in_one_table_are_a_repeat(bench):
    bench.write("in/a.csv", f"{HEADER}\n1e+05,1.5,27,30,92")
    bench.write("in/b.csv", f"{HEADER}\n100000,1.5,27,30,92")
    assert "1 participant ID is repeated" in bench.refusal("in")


@pytest.mark.parametrize("cell", ["1.23457E+11", "1.23457e+11", "1E+11", "12.000", "1.5e+00"])
def test_a_number_that_may_have_been_rounded_is_refused_and_not_shown(bench, cell):
    message = bench.refusal(bench.write("a.csv", f"{HEADER}\n5,1.5,27,30,92\n{cell},1.5,27,30,92"))
    assert "exponent" in message and cell not in message


@pytest.mark.parametrize("rows", [2, 1000])
@pytest.mark.parametrize(("one", "other"), [("0042", "42"), ("ab1", "AB1"), ("1,234", "1234")])
def test_tables_that_spell_some_ids_differently_are_refused(bench, rows, one, other):
    shared = [str(number) for number in range(7000, 7008)]
    bench.write("body.parquet", people(9, participant_id=[*shared, one]).select([0, 2, 4]))
    bench.write("blood.parquet", people(9, participant_id=[*shared, other]).select([0, 1, 3]))
    arguments = ("body.parquet", "blood.parquet", "--set", f"partition_rows={rows}")
    assert "write some IDs differently" in bench.refusal(*arguments)
    bench.write("body.parquet", people(2, participant_id=[one, other]).select([0, 2, 4]))
    bench.write("blood.parquet", people(1, participant_id=[other]).select([0, 1, 3]))
    assert len(bench.table(*arguments)) == 2


@pytest.mark.parametrize("size", [97, 10**6])
def test_the_ids_do_not_depend_on_how_a_file_is_split(bench, monkeypatch, size):
    monkeypatch.setattr(text, "_SPLIT_BYTES", size)
    rows = HEADER + "".join(f"\n{n}{'.0' * (n > 30)},1.5,27,30,92" for n in range(40))
    assert bench.scores(bench.write("a.csv", rows))["participant_id"] == list(range(40))
    assert "a word among" in bench.refusal(bench.write("a.csv", rows + "\nFootnote,,,," * 20))


@given(st.integers(1000, 2**52), st.sampled_from(["{}", "{}.0", "{:.2f}", "{:.18e}", '="{}"']))
def test_a_whole_number_has_one_spelling(number, spelling):
    assert ids.plain(pa.array(["x", spelling.format(number)])[1:], "a").to_pylist() == [str(number)]


@given(st.lists(st.none() | st.text("019.,eE+-' \ufeffa", max_size=7), max_size=6))
def test_an_id_is_read_the_same_alone_as_among_others(cells):
    alone = [ids.plain(pa.array([cell], pa.string()))[0].as_py() for cell in cells]
    assert ids.plain(pa.array(cells, pa.string())).to_pylist() == alone


@pytest.mark.parametrize("kind", FORMATS)
def test_a_file_with_no_ids_is_numbered_from_one(bench, monkeypatch, kind):
    monkeypatch.setattr(text, "_SPLIT_BYTES", 97)
    table = people(30, participant_id=None, age=[20 + n for n in range(30)])
    data = as_parquet(table, row_group_size=4) if kind == "parquet" else FORMATS[kind](table)
    arguments = (bench.write(f"a.{kind}", data), "--set", "partition_rows=9")
    assert bench.scores(*arguments)["participant_id"] == list(range(1, 31))
    older = bench.scores(*arguments, "--set", "where.age=[45, 47]")
    assert older["participant_id"] == [26, 27, 28]


def test_titles_totals_and_blank_rows_round_a_table_with_no_ids(bench):
    header, *rows = rows_of(people(2, participant_id=None))
    sheet = [["BMI", "wave 1"], [], header, rows[0], [None] * 4, rows[1], ["Mean", 27, 30, 92]]
    bench.write("a.xlsx", workbook(cover=[["Exported", 2024]], data=sheet))
    lines = (";".join(str(cell or "").replace(".", ",") for cell in row) for row in sheet)
    bench.write("a.csv", "\n".join(lines))
    for name in ("a.xlsx", "a.csv"):
        scores = bench.scores(name)
        assert scores["participant_id"] == [1, 3]
        assert scores["fli"] == [REFERENCE] * 2
    bench.write("a.csv", f"{NO_IDS}\nmmol/L,kg/m2,U/L,cm\n1.5,27,30,92")
    assert "row of units" in bench.refusal("a.csv")
