"""What can be refused before any data is read."""

import re
from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from liverfat import cluster
from liverfat.config import Settings
from liverfat.errors import InputError
from liverfat.pipeline import choose
from liverfat.pipeline.withdraw import lists_of
from liverfat.releases import log
from liverfat.releases.log import Commit
from liverfat.releases.read import store_of
from liverfat.scoring import make_plan
from liverfat.sources.layout import Layout, survey
from liverfat.sources.withdrawals import read_ids
from liverfat.summaries import rows


def inputs(settings: Settings) -> tuple[Layout, pa.Array]:
    """The inputs' layout, and the withdrawn IDs."""
    layout = survey(settings)
    rows.wanted(layout)
    return layout, read_ids(settings.withdrawals, settings)


def ahead(settings: Settings, job: str, options: Mapping[str, Any]) -> None:
    """Try what is cheap, so that a command fails before it has waited for Prefect to start."""
    store = store_of(settings)
    head = log.latest(store)
    if job == "withdraw":
        lists_of(settings)
    else:
        layout, _ = inputs(settings)
        if job == "rescore":
            side_name(head, options["name"], options["replace"])
            read_ids(list(filter(None, [options["participants"]])), settings)
            models = choose.for_rescoring(store, head, settings, options["models"] or []).models
        else:
            models = [choice.model for choice in choose.given(settings.models)]
        if models:
            make_plan(layout, models)
    with cluster.runner(settings.cluster):
        pass


def side_name(head: Commit, name: str, replace: bool) -> None:
    if not re.fullmatch(r"\w[\w.-]{0,63}", name) or re.fullmatch(r"r\d+", name):
        raise InputError(
            "A side release's name has up to 64 letters, digits, dots and dashes, and is not "
            "one of r1, r2, ..., which name refreshes. Choose another."
        )
    if head.find(name) and not replace:
        raise InputError(
            f"There is already a release {name}. Choose another name, or --replace it."
        )
