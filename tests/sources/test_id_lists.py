"""Each listed person is left out or the run stops, and nobody else is touched."""

import re
import tempfile
from pathlib import Path

import pyarrow as pa
import pytest
from cohorts import people
from hypothesis import given, settings
from hypothesis import strategies as st
from saving import ID_FORMS, as_parquet, sent_lists, workbook

import liverfat
from liverfat.core.errors import InputError
from liverfat.core.settings import Settings
from liverfat.sources.cohort import table_cohort
from liverfat.sources.identity import id_lists
from liverfat.sources.identity.withdrawals import is_listed, read_ids

NUMBERS = list(range(10_000_011, 10_000_019))
CODES = [f"AB{number}" for number in range(11, 19)]


def left_out(bench, ids, content, name="w.csv", **options):
    table = people(len(ids), participant_id=ids)
    if column := options.get("columns", {}).get("participant_id"):
        table = table.rename_columns({"participant_id": column})
    bench.write(f"lists/{name}", content)
    kept = liverfat.score(table, withdrawals=["lists"], partition_rows=3, **options)
    return [each for each in ids if each not in kept["participant_id"].to_pylist()]


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff10000011\r\n\ufeff10000013\r\n\ufeff10000015\r\n",
        "\ufeffeid\n10000011\n\ufeffeid\n10000013\n\ufeffeid\n10000015\n",
        '10000011\u200b\n\'10000013\n="10000015"\n\x1a',
        "Withdrawn\n10000011.00\n010000013\n1.0000015E7\n10000099\n",
        '10000011\ndate,eid\n2024-01-31,10000013\neid,why\n10000015,"moved, abroad"\n',
        "sep=;\neid;why\n10000011;a, b, c\n10000013;d, e, f\n10000015\n",
    ],
)
def test_a_list_as_programs_write_it(bench, content):
    assert left_out(bench, NUMBERS, content) == [10000011, 10000013, 10000015]


@pytest.mark.parametrize(
    ("ids", "line"),
    [
        *(
            (NUMBERS, line)
            for line in ("10000015 (by phone)", '"10000015', '10000015"', "Jo Smith")
        ),
        *(
            (NUMBERS, line)
            for line in ("1000001510000016", "10000015\ufeff10000016", "1.00000E+07")
        ),
        *((CODES, line) for line in ("ab15", "AB15 (by phone)", "AB15x", "AB15AB16", "AB-15")),
        (list(range(1, 30)), "1516"),
        (["0000123", "0000124"], "123.0"),
        (["007", "7"], "7"),
        (["ab1", "AB1"], "Ab1"),
    ],
)
def test_a_line_that_could_miss_someone_is_refused_by_its_number(bench, ids, line):
    with pytest.raises(InputError, match=r"lists/w\.csv, line 3: ") as error:
        left_out(bench, ids, f"eid\n\n{line}\n")
    assert line not in str(error.value).partition("line 3")[2]


def test_a_row_of_a_workbook_is_numbered_as_the_workbook_shows_it(bench):
    rows = [[], [], [None, "eid"], [None, 10000011], [None, "10000015?"]]
    with pytest.raises(InputError, match=r"w\.xlsx, row 5: "):
        left_out(bench, NUMBERS, workbook(list=rows), "w.xlsx")


@pytest.mark.parametrize("error", ["#N/A", "#REF!"])
def test_a_failed_look_up_is_neither_a_blank_nor_a_heading(bench, error):
    with pytest.raises(InputError, match="row 1: "):
        left_out(bench, NUMBERS, workbook(list=[[error], [10000011]]), "w.xlsx")


def test_a_workbook_may_have_a_cover_sheet_but_not_a_second_list(bench):
    rows = [["eid"], [10000011]]
    content = workbook(cover=[["Sent by the access team on 2024-01-31"]], list=rows)
    assert left_out(bench, NUMBERS, content, "w.xlsx") == [10000011]
    with pytest.raises(InputError, match="several sheets"):
        left_out(bench, NUMBERS, workbook(list=rows, staying=[[10000012]]), "w.xlsx")


def test_a_cell_that_reads_id_does_not_make_its_row_a_header(bench):
    assert left_out(bench, NUMBERS, "eid,state\n10000011,ID\n10000012,TX\n") == NUMBERS[:2]


def test_a_stray_quotation_mark_in_a_long_list_is_found(bench):
    lines = [str(20_000_000 + number) for number in range(29_000)]
    lines[4] = '"' + lines[4]
    with pytest.raises(InputError, match="line 5: a quotation mark"):
        left_out(bench, NUMBERS, "\n".join(lines))


def test_ids_that_differ_only_in_zeros_or_case_are_different_people(bench):
    ids = ["007", "7", "ab1", "AB1"]
    assert left_out(bench, ids, "007\nab1\n") == ["007", "ab1"]
    assert left_out(bench, ids, "7 (exact)\n") == ["7"]
    with pytest.raises(InputError, match="line 1"):
        left_out(bench, ids[1:], "007\nab1\n")
    assert left_out(bench, ids[1:], "007 (exact)\nab1\n") == ["ab1"]


def test_a_number_stays_out_when_a_newcomer_makes_the_ids_text(bench):
    assert left_out(bench, ["122", "123", "P0001"], "123.0\n") == ["123"]


def test_the_mapped_column_is_used_and_two_candidates_are_refused(bench):
    ids, content = [1, 2, 1500, 1600], "ID,Patient Number\n1,1500\n2,1600\n"
    mapped = {"participant_id": "Patient Number"}
    assert left_out(bench, ids, content, columns=mapped) == [1500, 1600]
    with pytest.raises(InputError, match="line 1: columns 1 and 2 could each hold the IDs"):
        left_out(bench, ids, content)


@pytest.mark.parametrize("row", [",2024-01-31", "10000012,x,10000013"])
def test_a_row_that_does_not_fit_its_header_is_refused(bench, row):
    with pytest.raises(InputError, match="line 3"):
        left_out(bench, NUMBERS, f"eid,date\n10000011,2024-01-31\n{row}\n")


def test_every_file_in_a_folder_of_lists_is_read_or_refused(bench):
    bench.write("lists/README.txt", "Ask the access team.")
    bench.write("lists/may", "10000011\n")
    bench.write("lists/_june.xlsx", workbook(list=[["eid", "why"], [10000012, "moved"]]))
    table = pa.table({"site": ["x"], "eid": [10000013.0]})
    assert left_out(bench, NUMBERS, as_parquet(table), "july.parquet") == NUMBERS[:3]
    with pytest.raises(InputError, match=r"letter\.pdf is of a kind"):
        left_out(bench, NUMBERS, "%PDF", "letter.pdf")


def test_a_list_past_a_limit_is_refused(bench, monkeypatch):
    monkeypatch.setattr(id_lists, "MAX_LIST_LINES", 10)
    with pytest.raises(InputError, match="over 10 lines"):
        left_out(bench, NUMBERS, "1\n" * 11)
    with (bench.folder / "lists/w.csv").open("wb") as file:
        file.truncate(288 * 10**6)
    with pytest.raises(InputError, match="holds over 200 MB"):
        read_ids(["lists"], Settings())


def test_entries_are_kept_as_written_because_stores_hold_their_hashes(bench):
    listed = read_ids([bench.write("w.csv", "Gone\n7.0\n007\n ab1 \n10\n10\n")], Settings())
    assert listed.to_pylist() == ["007", "10", "7.0", "Gone", "ab1"]


def test_ids_that_a_store_holds_as_an_export_spelled_them_are_matched():
    stored = pa.array(["143", "144.00", "1e+05"])
    assert is_listed(stored, pa.array(["100000", "144"])).tolist() == [False, True, True]


def test_people_who_match_nobody_are_counted(bench):
    bench.write("w.csv", "Withdrawn\n10000011\n10000011.0\n10000098\n10000099\n")
    table = people(8, participant_id=NUMBERS)
    found = table_cohort(table, Settings(withdrawals=["w.csv"])).withdrawn
    assert (found.listed, found.matched, found.unmatched) == (3, 1, 2)
    assert found.form == "whole numbers of 8 characters"


@settings(max_examples=100)
@given(st.sampled_from(sorted(ID_FORMS)), st.data())
def test_lists_in_every_shape(form, data):
    ids = list(map(ID_FORMS[form], range(12)))
    meant, name, content, is_clean = data.draw(sent_lists(ids))
    table = people(12, participant_id=list(map(int, ids)) if form == "numbers" else ids)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, name).write_bytes(content)
        try:
            kept = table_cohort(table, Settings(withdrawals=[folder])).gather([]).ids
        except InputError as error:
            assert not is_clean
            assert re.match(rf"{folder}/list\S*, (line|row) \d+: ", str(error))
            assert not any(each in str(error) for each in ids)
        else:
            assert set(map(str, kept.to_pylist())) == set(ids) - meant
