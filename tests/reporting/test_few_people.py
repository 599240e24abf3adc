"""A release or an evaluation of a few people, through the commands, exports nothing about them."""

import re

import pandas as pd
import pytest

from liverfat import flows, simulate


@pytest.fixture
def people(bench):
    people = simulate.people(300, seed=1).to_pandas()
    people["clinic"] = ["Ms X's clinic"] * 10 + ["Leeds"] * 290
    people.to_parquet("people.parquet", index=False)
    settings = 'inputs = ["people.parquet"]\nstore = "store"\n[columns]\nclinic = "clinic"\n'
    bench.write("cohort.toml", settings)
    bench.write("narrow.toml", f'{settings}[where]\nclinic = "Ms X\'s clinic"\n')
    return people


@pytest.fixture
def one_server():
    """Each command would otherwise take seconds to start its own."""
    with flows.server():
        yield


def exported(folder):
    """Each file that may leave, by its name."""
    paths = [folder / "report.html", *folder.glob("summaries/*")]
    return {path.name: path.read_text() for path in paths}


def newest_release(bench):
    return max(bench.folder.glob("store/**/report.html"), key=lambda p: p.stat().st_mtime).parent


@pytest.mark.slow
@pytest.mark.usefixtures("one_server")
def test_releases_of_one_person_and_of_a_narrow_where_export_the_same_nothing(bench, people):
    assert bench.run("refresh", "cohort.toml") == 0
    assert "prevalence.csv" in exported(newest_release(bench))
    exports = []
    for number, participant in enumerate(people["participant_id"][20:22]):
        bench.write("one.csv", f"{participant}\n")
        name = f"patient-{number}"
        assert bench.run("rescore", "cohort.toml", "--participants", "one.csv", "--name", name) == 0
        exports.append(exported(newest_release(bench)))
    assert bench.run("rescore", "narrow.toml", "--name", "hers") == 0
    exports.append(exported(folder := newest_release(bench)))

    assert len(pd.read_parquet(folder / "scores")) == 10
    assert exports[0] == exports[1] == exports[2]
    assert list(exports[0]) == ["report.html"]
    assert "There are no tables" in exports[0]["report.html"]
    assert not re.search("clinic|patient", exports[0]["report.html"])


def test_an_evaluation_of_no_more_people_than_are_hidden_is_refused(bench):
    imaged = simulate.people(2000, seed=1).to_pandas().dropna(subset="pdff_percent")
    imaged[:25].to_parquet("imaged.parquet", index=False)
    asked = ["evaluate", "imaged.parquet", "-o", "out", "--set", "disclosure.hide_up_to=25"]
    assert bench.run(*asked) == 2
    assert "Fewer than 26 adults" in bench.err
    assert not (bench.folder / "out").exists()
