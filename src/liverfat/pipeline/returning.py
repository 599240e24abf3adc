"""Stopping a run in which withdrawn people may be coming back under other IDs."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import pyarrow as pa
from msgspec.structs import replace

from liverfat.core import arrays
from liverfat.core.partition import Partition
from liverfat.pipeline import confirmation, receipts
from liverfat.pipeline.build import Build
from liverfat.pipeline.choose import Chosen
from liverfat.releases import ledger, search
from liverfat.releases.drafts import Draft
from liverfat.releases.log import Withdrawn
from liverfat.releases.manifest import Damaged
from liverfat.reporting.disclosure import Disclosure
from liverfat.sources.cohort import Cohort

logger = logging.getLogger(__name__)

_SAMPLE = 100  # How many IDs are taken from each partition.
_FEWEST_KNOWN = 0.1  # If the store knows a smaller share of the sample, it has been renumbered.


class KeptOut(NamedTuple):
    ledger: Withdrawn
    unmatched: int


def keep_out(build: Build, chosen: Chosen, confirmed: bool) -> KeptOut:
    """Read the cohort, and check that the lists still find the people whom they have found."""
    draft, (_, cohort) = build.draft, build.read(chosen)
    now, before = cohort.withdrawn, draft.head.withdrawn
    after, missing = ledger.sighted(before, now.entries)
    if missing and (change := _change_of_ids(draft, cohort)):

        def tell(count: confirmation.Count) -> str:
            return (
                f"The inputs no longer hold {count(missing)} of the withdrawn IDs, and {change}. "
                "Those people may be back under other IDs, so nothing was published. Add their new "
                "IDs to the lists, or make sure that they have left the inputs."
            )

        control = Disclosure.of(cohort.settings)
        confirmation.require(draft, {"missing": missing}, tell, control, confirmed=confirmed)
    unmatched = max(now.unmatched - missing, 0)
    if unmatched and unmatched == now.listed:
        logger.warning(receipts.NO_MATCH.format("listed"), extra=receipts.EXACT)
    return KeptOut(replace(after, form=now.form), unmatched)


def _change_of_ids(draft: Draft, cohort: Cohort) -> str | None:
    """How the IDs differ from those that the store has seen, if they do."""
    samples = cohort.map(_first_ids, [], "Sampling", with_excluded=True)
    sample = arrays.texts([name for some in samples for name in some])
    old, new, renumbered = draft.head.withdrawn.form, cohort.withdrawn.form, False
    with suppress(Damaged):
        known, form = search.recognise(draft, sample, cohort.run)
        old, renumbered = old or form, bool(form) and known < _FEWEST_KNOWN * len(sample)
    if old and old != new:
        return f"the IDs were {old} but are now {new}"
    return "almost all their IDs are new to the store" if renumbered else None


def _first_ids(batches: Iterator[Partition]) -> list[str]:
    people = next(batches, None)
    return list(people.ids[:_SAMPLE].cast(pa.string()).to_pylist()) if people else []
