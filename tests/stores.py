"""Fixtures for the tests that need a store."""

import socket

import pytest
from pipeline.biobank import Biobank, people
from s3 import bucket, s3_endpoint  # noqa: F401


@pytest.fixture(params=["folder", "s3"])
def place(request, tmp_path):
    """The URL of an empty place, once in a folder and once on S3."""
    root = str(tmp_path) if request.param == "folder" else request.getfixturevalue("bucket")
    return f"{root}/store"


@pytest.fixture
def closed_port():
    """A port of our own on which nothing listens."""
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        yield ours.getsockname()[1]


@pytest.fixture
def no_report(monkeypatch):
    """Drawing the report takes most of a small refresh, and has tests of its own."""
    monkeypatch.setattr("liverfat.reporting.page.render", lambda *_, **__: "report")


@pytest.fixture
def bank(tmp_path, no_report):
    """1,200 people in four files, with a store in a folder."""
    return Biobank(str(tmp_path), f"{tmp_path}/store").fill(people(1200), 4)


@pytest.fixture
def anywhere(bank, place):
    """The same, with the store in a folder and then on S3."""
    bank.store = place
    return bank


@pytest.fixture(params=["folder", pytest.param("s3", marks=pytest.mark.slow)])
def either(bank, request):
    """As `anywhere`, but on S3 only among the slow tests."""
    if request.param == "s3":
        bank.store = f"{request.getfixturevalue('bucket')}/store"
    return bank
