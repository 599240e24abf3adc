"""What can be refused before any data is read."""

import re
from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from liverfat import execution
from liverfat.analysis import rows
from liverfat.core.errors import InputError
from liverfat.core.settings import Settings
from liverfat.pipeline import choose
from liverfat.pipeline.withdraw import is_due, to_withdraw
from liverfat.releases.drafts import head_of, is_store
from liverfat.releases.log import Commit
from liverfat.releases.read import store_of
from liverfat.scoring.plan import make_plan
from liverfat.sources.identity.withdrawals import read_ids
from liverfat.sources.layout import Layout, survey


def inputs(settings: Settings, participants: str | None) -> tuple[Layout, pa.Array | None]:
    """The inputs' layout, and the IDs to score if there is a list of them."""
    layout = survey(settings)
    rows.wanted(layout)  # This refuses [summaries] settings that the inputs cannot meet.
    return layout, read_ids([participants], settings) if participants else None


def ahead(settings: Settings, job: str, options: Mapping[str, Any]) -> None:
    """Try what is cheap, so that a command fails before it has waited for Prefect to start."""
    store = store_of(settings)
    head = head_of(store)
    withdrawing = job == "withdraw"
    listed = to_withdraw(settings) if withdrawing else read_ids(settings.withdrawals, settings)
    if is_store(store) and is_due(settings, listed, options.get("confirm_withdrawals", False)):
        return  # The erasure must go ahead, whatever is wrong with the inputs.
    if not withdrawing:
        layout, _ = inputs(settings, options.get("participants"))
        if job == "rescore":
            side_name(head, options["name"], options["replace"])
            models = choose.for_rescoring(store, head, settings, options["models"] or []).models
        else:
            models = [choice.model for choice in choose.given(settings.models)]
        if models:
            make_plan(layout, models)  # This refuses a model whose inputs are missing.
    with execution.runner(settings.cluster):  # This refuses a cluster that cannot be used.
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
