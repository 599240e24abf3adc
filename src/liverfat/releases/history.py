"""Changes to the store's history that touch no data."""

from liverfat.core.errors import InputError
from liverfat.execution.tasks import in_turn
from liverfat.releases import reserve
from liverfat.releases.drafts import Draft, transact
from liverfat.releases.log import Commit, ReleaseEntry


def rollback(store: str, name: str) -> None:
    """Make a kept release current, and with it its models."""

    def work(draft: Draft) -> None:
        if draft.head.release(name, store).side:
            raise InputError(f"{name} is a side release. Roll back to a refresh, such as r1.")
        if name != draft.head.current:
            wanted = sorted({*draft.head.rolled_back_to, name})
            draft.commit("rollback", current=name, rolled_back_to=wanted)

    transact(store, work)


def drop(store: str, name: str) -> None:
    """Delete a release that is not current."""
    from liverfat.releases import exports  # It loads pandas, which a rollback can do without.

    def work(draft: Draft) -> None:
        doomed = draft.head.release(name, store)
        if doomed.name == draft.head.current:
            raise InputError(f"{doomed.name} is current. Refresh or roll back before dropping it.")
        if not draft.head.exports:  # An older store knows its exports only from its releases.
            exports.save(draft, exports.load(draft, in_turn))
        draft.commit("drop", releases=[each for each in draft.head.releases if each != doomed])

    try:
        transact(store, work)
    except OSError as error:
        if not reserve.is_full(error):
            raise
        with reserve.spent(store):
            transact(store, work)


def retained(head: Commit, new: ReleaseEntry, keep: int | None) -> list[ReleaseEntry]:
    """The releases that stay when `new` is published. Those asked for by name always do."""
    refreshes = [each for each in head.releases if not each.side]
    # After a rollback, the current release counts as newer than those that were rejected for it.
    refreshes.sort(key=lambda each: each.name == head.current)
    refreshes.append(new)
    newest = refreshes[-keep:] if keep else refreshes
    return [
        each
        for each in (*head.releases, new)
        if each.side or each.name in head.rolled_back_to or each in newest
    ]
