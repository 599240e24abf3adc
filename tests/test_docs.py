"""The manual's examples run as written, and its links and tables are current."""

import configparser
import pkgutil
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from liverfat import config, simulate
from liverfat.core.settings import Cluster, Settings, Visits, convert
from liverfat.core.variables import VARIABLES
from liverfat.pipeline.refresh import refresh
from liverfat.sources.mapping import profile
from liverfat.sources.mapping.rules import rules_of

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
WITH_EXAMPLES = [page for page in PAGES if re.search(r"\n(liverfat |```python)", page.read_text())]


def blocks(page):
    return re.findall(r"^```(.*?)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_settings_and_links_are_valid(page):
    for language, text in blocks(page):
        if language == "toml":
            settings = convert(tomllib.loads(text), Settings, page.name)
            rules_of(profile.load("ukb"), settings)
        elif language == "toml profile":
            rules_of(convert(tomllib.loads(text), profile.Profile, ""), Settings())
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
            assert heading.removesuffix("-1") in anchors, heading


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_paths_and_python_names_exist(page):
    text = page.read_text()
    folders = r"(?<![\w/.-])(?:src|tests|docs|flows|infra|benchmarks|\.ci)/[\w./*-]*"
    for path in re.findall(rf"{folders}|(?<=`)[\w/]+\.py(?=`)", text):
        places = ROOT, ROOT / "src/liverfat"
        assert any(list(place.glob(path.rstrip("./"))) for place in places), path
    names = re.findall(r"(?<![\w/.-])liverfat(?:\.\w+)+", text)
    for module, imported in re.findall(r"from (liverfat[\w.]*) import ([\w, ]+)", text):
        names += [f"{module}.{name}" for name in imported.split(", ")]
    for name in names:
        assert pkgutil.resolve_name(name) is not None


def test_the_names_in_the_manual_of_version_0_2_still_work():
    names = """score train evaluate read_scores save_model map_reference InputError FliPlusFeatures
        FliPlusRegressor MARSRegressor CompoundRegressor simulate.people config.load flows.refresh
        flows.rescore flows.withdraw"""
    for name in names.split():
        assert callable(pkgutil.resolve_name(f"liverfat.{name}")), name


def test_the_architecture_page_lists_the_layers_that_are_checked():
    contracts = configparser.ConfigParser()
    contracts.read(ROOT / ".importlinter")
    checked = contracts["importlinter:contract:layers"]["layers"].strip().splitlines()
    section = (ROOT / "docs/architecture.md").read_text().split("## Layers")[1].split("\n## ")[0]
    listed = [re.findall(r"\w+", cell) for cell in re.findall(r"^\| (`.*?) \|", section, re.M)]
    assert listed == [re.findall(r"\w+", line) for line in reversed(checked)]


def test_the_table_of_variables_is_current():
    rows = dict(
        re.findall(r"^\| `(\w+)` \|(.*)", (ROOT / "docs/inputs.md").read_text(), re.MULTILINE)
    )
    for name, variable in VARIABLES.items():
        ranges = [] if variable.levels else filter(None, [variable.plausible, variable.typical])
        facts = [f"{low:,g} to {high:,g}" for low, high in ranges]
        facts += [*variable.levels, *variable.aliases, *(unit.label for unit in variable.units)]
        assert all(fact in rows[name] for fact in facts), name


def test_every_setting_is_documented():
    manual = "".join(page.read_text() for page in PAGES)
    for shape in (Settings, Visits, Cluster, profile.Rule):
        for name in shape.__struct_fields__:
            assert re.search(rf"`\[?(\w+\.)?{name}\b", manual), name


@pytest.fixture
def study(bench, monkeypatch):
    """The files and names that the examples take for granted."""
    monkeypatch.setenv("PREFECT_HOME", str(bench.folder / "prefect"))
    simulate.write(str(bench.folder / "export"), 20_000)
    for name, more in {"cohort": "", "other": "", "men-only": 'where.sex = "male"'}.items():
        bench.write(f"{name}.toml", f'inputs = ["export"]\nstore = "store"\n{more}')
    table = simulate.people(20_000).to_pandas()
    scanned = table.dropna(subset=["attenuation_db_cm_mhz", "backscatter", "pdff_percent"])
    scanned.assign(set=scanned.index % 2).to_excel("study.xlsx", index=False)
    scanned.to_csv("clinic.csv", index=False)
    scanned.to_csv("new_pairs.csv", index=False)
    scanned.participant_id.to_csv("trial-ids.csv", index=False)
    names = {"attenuation_db_cm_mhz": "attenuation", "pdff_percent": "pdff"}
    return {"table": table, "pairs": scanned.rename(columns=names)}


@pytest.mark.slow
@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_the_examples_run(page, bench, study):
    if page.name == "operations.md":
        for _ in range(3):
            refresh(config.load(["cohort.toml"]), rebuild=True)
    for language, text in blocks(page):
        if language == "python":
            exec(text, dict(study))
        for line in text.splitlines() if language == "sh" else ():
            # The store's tests run `serve`, and FLI+'s retrain the bundled model from NHANES.
            if line.startswith("liverfat") and not re.search("serve|flows/", line):
                command = [sys.executable, "-m", "liverfat", *shlex.split(line, comments=True)[1:]]
                done = subprocess.run(command, capture_output=True, text=True)
                assert done.returncode == 0, (line, done.stderr)
