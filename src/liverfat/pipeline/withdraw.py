"""Erasing withdrawn participants from everything in the store."""

import logging
from functools import partial

import pyarrow as pa
from msgspec.structs import replace

from liverfat import cluster, config
from liverfat.config import Settings
from liverfat.errors import InputError
from liverfat.pipeline.stages import Around, Outcome, directly
from liverfat.releases import erasure, ledger, log, search
from liverfat.releases.drafts import Draft, receipt_url, transact
from liverfat.releases.log import Commit, Receipt
from liverfat.releases.models import TRAINED
from liverfat.releases.read import store_of
from liverfat.sources.withdrawals import read_ids

logger = logging.getLogger(__name__)

# A list that would newly erase more than both of these is more likely the wrong file.
MOST_SHARE, MOST_PEOPLE = 0.01, 10
NO_MATCH = "No listed ID matched anyone. Check that the withdrawal lists use this cohort's IDs."
_CONFIRM = "If the lists are right, run again with --confirm-withdrawals."


def withdraw(
    settings: Settings, *, confirm_withdrawals: bool = False, around: Around = directly
) -> Outcome:
    """Search the whole store, whether or not the lists have changed."""
    store, listed = store_of(settings), lists_of(settings)
    erase = partial(_erase, settings, listed, confirm_withdrawals)
    commit: Commit = around("withdraw", lambda: transact(store, erase))
    return Outcome(summary=_words(store, commit), receipt=commit.receipt)


def lists_of(settings: Settings) -> pa.Array:
    if not settings.withdrawals:
        raise InputError('No list is set. Add withdrawals = ["w*.csv"] to the cohort file.')
    return read_ids(settings.withdrawals, settings)


def catch_up(settings: Settings, listed: pa.Array, confirmed: bool) -> Outcome | None:
    """Apply the lists if they have changed since the store last saw them."""
    store = store_of(settings)

    def erase_if_due(draft: Draft) -> Commit | None:
        return _erase(settings, listed, confirmed, draft) if is_due(draft.head, listed) else None

    if commit := is_due(log.latest(store), listed) and transact(store, erase_if_due):
        logger.info("Withdrawals applied: %s", receipt_url(store, commit))  # Whatever comes next.
        return Outcome(summary=_words(store, commit), receipt=commit.receipt)
    return None


def is_due(head: Commit, listed: pa.Array) -> bool:
    return ledger.compare(head.withdrawn, listed).now.marks != head.withdrawn.marks


def _erase(settings: Settings, listed: pa.Array, confirmed: bool, draft: Draft) -> Commit:
    head = draft.head
    now, added, dropped = ledger.compare(head.withdrawn, listed)
    if dropped and not confirmed:
        raise InputError(
            f"The withdrawal lists have shrunk: {dropped:,} IDs seen last time are gone, and "
            f"the next refresh would score those people again. Restore the lists. {_CONFIRM}"
        )
    with cluster.runner(settings.cluster, reach=[draft.probe()]) as run:
        found = search.find(draft, listed, run)
        current = head.find(None)
        sizes = [each.participants for each in ([current] if current else head.releases)]
        size = max(sizes, default=0)
        if found.people > max(MOST_PEOPLE, MOST_SHARE * size) and not confirmed:
            raise InputError(
                f"The withdrawal lists would erase {found.people:,} people from a cohort of "
                f"{size:,}, which is over {MOST_SHARE:.0%} and cannot be undone. {_CONFIRM}"
            )
        releases = erasure.replacements(draft, found, listed, run)
    if added and head.releases and not found.people:
        logger.warning(NO_MATCH.replace("No listed", "No newly listed"))
    news = bool(added or found.people)
    ours = [m for m in head.models if m.source == TRAINED or not config.is_bundled(m.source)]
    receipt = Receipt(
        time=log.now(),
        listed=len(listed),
        newly_listed=added,
        no_longer_listed=dropped,
        erased=found.people,
        erased_by_release={each.name: found.in_release(each) for each in head.releases},
        models_they_may_have_trained=[model.name for model in ours if news],
    )
    now = replace(now, revision=now.revision + (news or dropped > 0))
    return draft.commit("withdraw", releases=releases, withdrawn=now, receipt=receipt)


def _words(store: str, commit: Commit) -> str:
    receipt = commit.receipt
    assert receipt
    touched = sum(count > 0 for count in receipt.erased_by_release.values())
    words = (
        f"Withdrawals: {receipt.listed:,} listed, {receipt.newly_listed:,} of them new. "
        f"Participants erased: {receipt.erased:,}. Releases rewritten: {touched}."
    )
    if models := receipt.models_they_may_have_trained:
        words += (
            f" They may have helped to train {', '.join(models)}. "
            "Models hold aggregates only; `refresh --retrain` trains without them."
        )
    return f"{words}\n\nReceipt: {receipt_url(store, commit)}"
