"""`summarise` gives what a first refresh would, with no store."""

import subprocess
import sys

import pyarrow as pa
import pytest
from pipeline.biobank import Biobank, people

import liverfat
from liverfat import storage


def csv_files(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.csv")}


def test_its_tables_are_those_of_a_first_release(bench):
    bank = Biobank(str(bench.folder), str(bench.folder / "store"), "[where]\nage = [45, 70]")
    bank.fill(people(600, imaged=True), files=3)
    bank.refresh()
    assert bench.run("summarise", bank.file, "-o", "out") == 0, bench.err
    (released,) = bench.folder.glob("store/releases/*/summaries")
    written = csv_files(bench.folder / "out")
    assert written == csv_files(released)
    assert {"prevalence.csv", "accuracy.csv"} < written.keys()
    assert "age = [45, 70]" in (bench.folder / "out/report.html").read_text()


def test_a_table_is_counted_as_pandas_counts_it():
    table = people(400, imaged=True).to_pandas()
    findings = liverfat.summarise(table, scores=["fli"], disclosure={"enabled": False})
    frames = {each.name: each.frame for each in findings.tables}
    assert "accuracy" not in frames
    by_fli = frames["prevalence"].set_index("definition").loc["FLI ≥ 60"]
    assert by_fli["numerator"] == (liverfat.score(table)["fli"] >= 60).sum()


def test_a_second_run_leaves_none_of_the_first_ones_tables_and_a_failed_one_leaves_all(
    bench, monkeypatch
):
    bench.write("all.parquet", people(300))
    bench.write("no-sex.parquet", people(200).drop_columns("sex"))
    bench.write("out/notes.txt", "mine")
    out = bench.folder / "out"
    assert bench.run("summarise", "all.parquet", "-o", "out") == 0, bench.err
    before = {path.name: path.read_bytes() for path in out.iterdir()}
    assert "prevalence_by_sex.csv" in before

    def full_at_the_report(url, data, write=storage.write_bytes):
        if url.endswith("report.html"):
            raise OSError("No space left on device")
        write(url, data)

    with monkeypatch.context() as patched:
        patched.setattr(storage, "write_bytes", full_at_the_report)
        assert bench.run("summarise", "no-sex.parquet", "-o", "out") == 1
    assert {path.name: path.read_bytes() for path in out.iterdir()} == before

    assert bench.run("summarise", "no-sex.parquet", "-o", "out") == 0, bench.err
    assert not (out / "prevalence_by_sex.csv").exists()
    assert (out / "notes.txt").read_text() == "mine"


def test_a_refused_cohort_writes_nothing(bench):
    table = people(50)
    minors = table.set_column(2, "age_years", pa.array([12.0] * 50))
    assert bench.run("summarise", bench.write("a.parquet", minors), "-o", "out") == 2
    assert "Nobody can be given fli" in bench.err
    assert not (bench.folder / "out").exists()


@pytest.mark.slow
def test_it_does_not_import_prefect(bench):
    bench.write("a.parquet", people(50))
    code = "import liverfat, sys; liverfat.summarise('a.parquet'); print('prefect' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_a_report_among_the_inputs_is_not_read_as_input(bench):
    people(100).to_pandas().to_csv(bench.folder / "people.csv", index=False)
    for _ in range(2):
        assert bench.run("summarise", ".", "-o", ".") == 0, bench.err
        assert "Of 100 participants read" in bench.out
