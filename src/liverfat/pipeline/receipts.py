"""A withdrawal in words: exact for the person who runs it, and controlled for Prefect."""

from liverfat import storage
from liverfat.pipeline.confirmation import Count, controlled, exactly
from liverfat.releases.log import Receipt
from liverfat.reporting.disclosure import Disclosure

EXACT = {"exact": True}  # For `extra`, to keep a message out of Prefect's log.
NO_MATCH = "No {} ID matched anyone. Check that the withdrawal lists use this cohort's IDs."
_CARRIED = (
    "Summaries and reports that would differ by only a few people are carried forward, and say so. "
    "The scores are exact."
)
_DRY_RUN = "Dry run: nothing was changed."


def consequences(receipt: Receipt, count: Count) -> str:
    """Everything that confirming would agree to, and not only what stopped the run."""
    words = "The withdrawal lists"
    if receipt.no_longer_listed:
        words += (
            f" have shrunk: {count(receipt.no_longer_listed)} IDs seen last time are gone, and "
            "the next refresh would score those people again. They"
        )
    words += (
        f" would erase {count(receipt.erased)} people from a cohort of {count(receipt.cohort)}. "
        "An erasure cannot be undone."
    )
    if count is exactly and receipt.unmatched:
        words += f" Of the {receipt.listed:,} listed IDs, {receipt.unmatched:,} match nobody."
    return f"{words} Check that these are the right lists, and whole."


def exact(receipt: Receipt, control: Disclosure, url: str | None = None) -> str:
    """One paragraph, which `flows` relies on. `url` is where the receipt is kept."""
    touched = sum(count > 0 for count in receipt.erased_by_release.values())
    to_be = "to be " if receipt.dry_run else ""
    sentences = [_DRY_RUN] if receipt.dry_run else []
    sentences.append(
        f"Withdrawals: {receipt.listed:,} listed, {receipt.newly_listed:,} of them new. "
        f"Participants {to_be}erased: {receipt.erased:,}. Releases {to_be}rewritten: {touched}."
    )
    if receipt.unmatched is not None:
        sentences.append(f"Listed IDs that matched nobody: {receipt.unmatched:,}.")
    if receipt.no_longer_listed:
        sentences.append(f"IDs no longer listed: {receipt.no_longer_listed:,}.")
    if receipt.dry_run and receipt.needs_confirming:
        sentences.append(f"A real run would stop to ask. {consequences(receipt, exactly)}")
    if control.enabled and receipt.erased and not receipt.dry_run:
        sentences.append(_CARRIED)
    if models := receipt.models_they_may_have_trained:
        sentences.append(
            f"They may have helped to train {', '.join(models)}. "
            "Models hold aggregates only; `refresh --retrain` trains without them."
        )
    words = " ".join(sentences)
    return f"{words}\nReceipt: {storage.without_profile(url)}" if url else words


def exportable(receipt: Receipt, control: Disclosure) -> str:
    """Give only the total, as counts by release would tell which sub-cohorts someone was in."""
    erased = controlled(control)(receipt.erased)
    if receipt.dry_run:
        stop = " A real run would stop to ask." if receipt.needs_confirming else ""
        return f"{_DRY_RUN} Participants to be erased: {erased}.{stop}"
    words = f"Withdrawals applied. Participants erased: {erased}. The receipt is in the store."
    return f"{words} {_CARRIED}" if control.enabled else words
