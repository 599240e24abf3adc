"""Every file under a folder or glob is read, is refused by name, or could not hold a table."""

import shutil
import subprocess

import pytest
from cohorts import HEADER, REFERENCE_FLI, people
from saving import FORMATS, PACKERS, as_csv, as_parquet, zipped


def assert_scored(bench, count, *arguments):
    scores = bench.scores(*arguments)
    assert sorted(scores["participant_id"]) == list(range(1, count + 1))
    assert scores["fli"] == [pytest.approx(REFERENCE_FLI, abs=1e-3)] * count


@pytest.mark.parametrize("kind", FORMATS)
def test_any_format_in_any_compression(bench, kind):
    def content(number):
        return FORMATS[kind](people(2, start=2 * number + 1))

    for number, (suffix, pack) in enumerate(PACKERS.items()):
        bench.write(f"in/{number}.{kind}.{suffix.upper()}", pack(content(number)))
    members = {f"a/4.{kind}": content(4), f"5.{kind}.gz": PACKERS["gz"](content(5))}
    bench.write("in/more.zip", zipped(members | {"__MACOSX/._4.csv": "x", "guide.pdf": "x"}))
    assert_scored(bench, 12, "in")
    assert "more.zip/guide.pdf" in bench.err


@pytest.mark.parametrize("suffix", [*PACKERS, "zip"])
def test_a_packed_file_that_is_cut_short_or_misnamed_is_refused(bench, suffix):
    data = as_csv(people(30_000))
    packed = zipped({"a.csv": data}) if suffix == "zip" else PACKERS[suffix](data)
    for damaged in (packed[:-30], data):
        assert f"a.csv.{suffix} is damaged" in bench.refusal(
            bench.write(f"a.csv.{suffix}", damaged)
        )


def test_a_packed_file_that_must_be_held_whole_has_a_limit(bench, monkeypatch):
    monkeypatch.setattr("liverfat.storage.compression.MAX_UNPACKED_BYTES", 2**20)
    bench.write("a.parquet.gz", PACKERS["gz"](bytes(2**21)))
    assert "holds over 1 MB. Unpack it" in bench.refusal("a.parquet.gz")


def test_a_table_is_read_whatever_its_name(bench):
    names = ["a.csv", "readme_site.csv", "_b.csv", "~c.csv", "_d/e.csv", "f", "README.txt", "g.dat"]
    for number, name in enumerate(names, start=1):
        bench.write(f"in/{name}", as_csv(people(1, start=number)))
    bench.write("in/000000_0", as_parquet(people(1, start=9)))
    bench.write("in/from_r.txt", as_csv(people(1, start=10)).replace(b",", b" "))
    assert_scored(bench, 10, "in")
    assert_scored(bench, 10, "in/*")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        *((f"b.{suffix}", "x") for suffix in ("sav", "dta", "sas7bdat", "rds", "feather", "json")),
        ("b.tar.gz", "x"),
        ("b.csv.bak", HEADER),
        ("b.log", as_csv(people(1, start=2))),
        ("b", bytes(range(256))),
        ("b.txt", ""),
        ("b.txt", "2 1.5 27 30 92\n3 1.5 27 30 92\n"),
        ("b.txt", "who,sex\nann,female\nbob,male\n"),
    ],
)
def test_a_file_that_could_be_a_table_is_never_passed_over(bench, name, content):
    bench.write("in/a.csv", as_csv(people(1)))
    bench.write(f"in/{name}", content)
    assert f"in/{name}" in bench.refusal("in")
    assert f"in/{name}" in bench.refusal("in/*")


def test_documents_logs_and_code_are_passed_over_with_a_word(bench):
    bench.write("in/a.csv", as_csv(people(1)))
    notes = {
        "README": "Columns: participant_id, bmi, and so on.\nAsk us, please, for more.\n",
        "notes.txt": "The participant_id column was checked in May 2024.\nTwo sites are late.\n",
        "export.log": "2024-05-01 10:00 12 rows\n2024-05-02 10:00 14 rows\n",
        "run.log.1": "12 rows",
        "model.json": '{"kind": "mars", "format_version": 1}',
        "codebook.pdf": "%PDF",
        "extract.R": "x <- 1",
    }
    markers = [".a.csv.crc", "_SUCCESS", "_common_metadata", "~$a.xlsx", "Thumbs.db", ".git/x.csv"]
    for name, content in (notes | dict.fromkeys(markers, "x")).items():
        bench.write(f"in/{name}", content)
    assert_scored(bench, 1, "in")
    assert all(f"in/{name}" in bench.err for name in notes)
    assert not any(name in bench.err for name in markers)
    assert "does not read" in bench.refusal("in/a.csv", "in/codebook.pdf")


def test_a_store_and_lists_among_the_inputs_are_not_input(bench):
    bench.write("a.csv", as_csv(people(1)))
    bench.write("exports/b.csv", as_csv(people(2, start=2)))
    bench.write("log/000001.json", "{}")
    bench.write("w.csv.zip", zipped({"w.csv": "3\n"}))
    bench.write("c.toml", 'inputs = ["."]\nstore = "."\nwithdrawals = ["w*"]')
    assert_scored(bench, 2, "c.toml")


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
def test_workbooks_that_libreoffice_saves(bench):
    profile = f"-env:UserInstallation={(bench.folder / '.office').as_uri()}"
    for start, kind in ((1, "xls"), (3, "ods")):
        bench.write("a.csv", as_csv(people(2, start=start)))
        bench.write("w.csv", f"eid\n{start}\n")
        command = ["soffice", profile, "--headless", "--convert-to", kind, "--outdir", "out"]
        subprocess.run([*command, "a.csv", "w.csv"], check=True, capture_output=True)
    assert_scored(bench, 4, "out/a.*")
    assert bench.scores("out/a.*", "--set", "withdrawals=['out/w.*']")["participant_id"] == [4, 2]
