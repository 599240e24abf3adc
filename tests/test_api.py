"""The public names are typed, documented, and imported only when they are used."""

import doctest
import inspect
import os
import re
import subprocess
import sys
from operator import attrgetter

import pytest
from examples import SOURCE, WITHOUT_PREFECT

import liverfat

PUBLIC = [name for name in liverfat.__all__ if name != "InputError"]
PUBLIC += ["simulate.people", "simulate.write", "flows.refresh", "flows.rescore", "flows.withdraw"]


@pytest.mark.parametrize("name", WITHOUT_PREFECT)
def test_an_example_runs_as_it_would_if_pasted(name, bench):
    example = doctest.DocTestParser().get_doctest(WITHOUT_PREFECT[name], {}, name, None, 0)
    report = []
    results = doctest.DocTestRunner(verbose=False).run(example, out=report.append)
    assert results.attempted and not results.failed, "".join(report)


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_describes_its_parameters_and_has_an_example(name):
    public = attrgetter(name)(liverfat)
    description, _, example = public.__doc__.partition(">>> ")
    assert example
    for parameter in inspect.signature(getattr(public, "fn", public)).parameters:
        assert re.search(rf"^ +\**(\w+, )*{parameter}(, \w+)* ?:", description, re.M), parameter


def test_a_plain_import_loads_nothing_and_reaches_the_simulator():
    script = """
import sys, liverfat
assert not {"numpy", "pyarrow", "liverfat.api"} & set(sys.modules)
assert not hasattr(liverfat, "scoer") and "score" in dir(liverfat)
print(len(liverfat.simulate.people(7)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "7\n"


def test_type_checkers_are_shown_the_names_that_exist_at_run_time():
    source = (SOURCE / "__init__.py").read_text()
    shown = re.findall(r"from (\S+) import (\w+) as \2", source)
    assert {name for _, name in shown} == {*liverfat.__all__, "flows", "simulate"}
    for module, name in shown:
        assert module == "liverfat" or getattr(liverfat, name).__module__ == module


@pytest.mark.slow
def test_mypy_knows_the_real_types_and_refuses_a_misspelling(tmp_path):
    (tmp_path / "user.py").write_text(
        """import liverfat
reveal_type(liverfat.score)
reveal_type(liverfat.train("mars", "export").model)
reveal_type(liverfat.flows.refresh("cohort.toml"))
liverfat.scoer
liverfat.simulate.people("many")
"""
    )
    # On Python's path and not mypy's, the package counts as installed, and so needs py.typed.
    environment = os.environ | {"PYTHONPATH": str(SOURCE.parent)}
    command = [sys.executable, "-m", "mypy", "--strict", "user.py"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    said = dict(re.findall(r"^user.py:(\d): (.*)", done.stdout, re.M)[::-1])
    assert said.keys() == set("23456"), done.stdout
    assert "scores: str | " in said["2"]
    assert "liverfat.scoring.model.Model" in said["3"]
    assert "liverfat.pipeline.stages.JobOutcome" in said["4"]
    assert 'has no attribute "scoer"' in said["5"]
    assert 'expected "int"' in said["6"]
