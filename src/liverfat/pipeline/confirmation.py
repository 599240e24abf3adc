"""Stopping for a person's consent, which covers what they were shown and no more."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import msgspec

from liverfat import storage
from liverfat.core.errors import InputError
from liverfat.releases.drafts import Draft
from liverfat.reporting.disclosure import Disclosure

Count = Callable[[int], str]  # Puts a number of people into words.
exactly: Count = "{:,}".format

_FIRST = "If that is right, run again with --confirm-withdrawals."
_AGAIN = (
    "--confirm-withdrawals covers only what a run without it has reported. If all this is right, "
    "run once without it, and then with it."
)


def controlled(control: Disclosure) -> Count:
    """Round counts for Prefect's database, even if the store exports exact ones."""
    return msgspec.structs.replace(control, enabled=True).words


class Unconfirmed(InputError):
    """A refusal that can be told with exact counts, or under disclosure control."""

    def __init__(self, exact: str, exportable: str) -> None:
        super().__init__(exact)
        self.exact, self._exportable = exact, exportable

    def withhold_counts(self) -> None:
        self.args = (self._exportable,)

    def __reduce__(self) -> tuple[type[InputError], tuple[str]]:
        return InputError, (self._exportable,)  # Prefect pickles a failed run's error.


def require(
    draft: Draft,
    counts: dict[str, int],
    tell: Callable[[Count], str],
    control: Disclosure,
    *,
    confirmed: bool,
    in_advance: bool = False,
) -> None:
    """Stop, unless these consequences are confirmed.

    With `in_advance`, confirming also counts if no earlier run has shown any consequences.
    """
    # The note lies among the scratch folders, so the next commit removes it and ends the consent.
    url = f"{replace(draft, token='00000000').scratch}/shown.json"
    if not confirmed:
        with suppress(OSError, InputError):  # The refusal matters more than the note of it.
            storage.write_bytes(url, msgspec.json.encode(counts))
    elif storage.exists(url):
        shown = msgspec.json.decode(storage.read_bytes(url), type=dict[str, int])
        if all(count <= shown.get(name, 0) for name, count in counts.items()):
            return
    elif in_advance:
        return
    advice = _AGAIN if confirmed else _FIRST
    raise Unconfirmed(f"{tell(exactly)} {advice}", f"{tell(controlled(control))} {advice}")
