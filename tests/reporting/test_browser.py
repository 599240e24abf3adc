import subprocess
import sys
from pathlib import Path

import pytest
from reporting.browser import CHROMIUM, chromium

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")]


def liverfat(*arguments):
    command = [Path(sys.executable).with_name("liverfat"), *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def faults(report, width):
    with chromium() as page:
        page.open(report, width)
        urls = {each["request"]["url"] for each in page.seen("Network.requestWillBeSent")}
        found = {
            "requests": [url for url in urls - {report.as_uri()} if not url.startswith("data:")],
            "console": page.seen("Log.entryAdded") + page.seen("Runtime.exceptionThrown"),
            "no figures": page.evaluate("document.images.length == 0"),
            "broken figures": page.evaluate("[...document.images].some(i => !i.naturalWidth)"),
            "too wide": page.evaluate("document.documentElement.scrollWidth") > width,
        }
    return [name for name, fault in found.items() if fault]


def check(folder):
    (report,) = folder.rglob("report.html")
    assert report.stat().st_size < 3e6
    assert faults(report, 1280) == faults(report, 375) == []


def test_the_check_sees_a_bad_page(tmp_path):
    (tmp_path / "bad.html").write_text('<img src="absent.png"><p style="width: 900px">Wide</p>')
    assert faults(tmp_path / "bad.html", 375) == [
        "requests",
        "console",
        "broken figures",
        "too wide",
    ]


def test_the_demo(tmp_path):
    liverfat("demo", "--participants", 20_000, "--store", tmp_path / "store")
    check(tmp_path)


def test_an_nhanes_release(tmp_path, nhanes):
    cohort = tmp_path / "cohort.toml"
    cohort.write_text(f"inputs = ['{nhanes}']\nstore = 'store'\n[train.fli_plus]\n[train.mars]\n")
    liverfat("refresh", cohort)
    check(Path(liverfat("path", cohort)))


def test_an_ultrasound_study(tmp_path):
    liverfat("simulate", tmp_path / "data", "--participants", 20_000, "--layout", "tidy")
    liverfat("train", "qus", tmp_path / "data", "-o", tmp_path / "model.json")
    check(tmp_path)
