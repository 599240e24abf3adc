"""Whether a store needs attention, for a monitor to ask. Examining it changes nothing."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Literal

import msgspec
from msgspec import Struct

from liverfat import execution, storage
from liverfat.core import versioned
from liverfat.core.errors import InputError
from liverfat.core.settings import Cluster, Settings
from liverfat.pipeline.withdraw import due_plan
from liverfat.releases import log, verify
from liverfat.releases.drafts import Draft, Folder, LogDamaged, receipt_url, signpost_url, survey
from liverfat.releases.log import ReleaseEntry
from liverfat.releases.manifest import Damaged
from liverfat.sources.identity.withdrawals import read_ids

_MOST_FILES_NAMED = 5


class Alert(Struct):
    reason: Literal["no release", "old", "unchanged", "damaged", "withdrawals", "unfinished"]
    message: str


class Status(Struct, kw_only=True):
    healthy: bool
    release: str | None = None
    published: str | None = None
    up_to_date: str | None = None  # When a refresh last published it, or found nothing changed.
    withdrawals_checked: bool = False
    problems: list[Alert]

    def lines(self) -> Iterator[str]:
        if self.release:
            yield (
                f"Release {self.release} is current. It was published at {self.published}, and "
                f"was last known to be up to date at {self.up_to_date}."
            )
        if self.release and not self.withdrawals_checked:
            yield "The withdrawal lists were not checked. For that, give the cohort file."
        yield from (f"{problem.reason}: {problem.message}" for problem in self.problems)
        if self.healthy:
            yield "Healthy."


class _UpToDate(Struct):
    release: str
    time: str


def note_up_to_date(store: str, release: ReleaseEntry) -> None:
    """Leave word of a refresh that had nothing to publish, and so left no record in the log."""
    note = _UpToDate(release.name, log.now())
    storage.write_bytes(f"{store}/up-to-date.json", versioned.to_json(note))


def _last_up_to_date(store: str, release: ReleaseEntry) -> str:
    with suppress(FileNotFoundError, msgspec.DecodeError):
        note = msgspec.json.decode(storage.read_bytes(f"{store}/up-to-date.json"), type=_UpToDate)
        if note.release == release.name:
            return note.time
    return release.created


def examine(
    store: str, settings: Settings | None, max_age: float | None, max_unchanged: float | None
) -> Status:
    """The ages are in seconds. Without `settings` there are no withdrawal lists to check."""

    def look(draft: Draft) -> Status:
        status = Status(healthy=False, withdrawals_checked=settings is not None, problems=[])
        if release := draft.head.find(None):
            status.release, status.published = release.name, release.created
            status.up_to_date = _last_up_to_date(store, release)
            if _is_older(status.up_to_date, max_age):
                message = f"No refresh has succeeded since {status.up_to_date}. Check the schedule."
                status.problems.append(Alert("old", message))
            if _is_older(release.created, max_unchanged):
                message = f"Nothing has been published since {release.created}. Check the inputs."
                status.problems.append(Alert("unchanged", message))
            status.problems += _damage(draft.folder(release))
        else:
            message = f"{store} has no current release. Check the path, or run `liverfat refresh`."
            status.problems.append(Alert("no release", message))
        status.problems += _unfinished(draft)
        if settings and draft.head.releases:
            status.problems += _behind(settings, draft)
        status.healthy = not status.problems
        return status

    try:
        while True:  # A release that is replaced as we read it only looks damaged.
            before, status = log.latest(store), survey(store, look)
            if status.healthy or log.latest(store).number == before.number:
                return status
    except (LogDamaged, log.DamagedRecord) as error:
        return Status(healthy=False, problems=[Alert("damaged", str(error))])


def _is_older(time: str, seconds: float | None) -> bool:
    age = datetime.now(UTC) - datetime.fromisoformat(time)
    return seconds is not None and age.total_seconds() > seconds


def _damage(folder: Folder) -> list[Alert]:
    try:
        with execution.runner(Cluster()) as run:
            found = verify.problems(folder, run)
    except Damaged as error:
        found = [str(error)]
    if len(found) > _MOST_FILES_NAMED:
        found[_MOST_FILES_NAMED:] = ["There is more, which `liverfat verify` lists."]
    return [Alert("damaged", line) for line in found]


def _unfinished(draft: Draft) -> list[Alert]:
    store, head = draft.store, draft.head
    expected = [receipt_url(store, head)] if head.receipt else []
    if head.current and storage.exists(f"{store}/signposts"):  # Older stores have no signposts.
        expected.append(signpost_url(store, head))
    if all(map(storage.exists, expected)):
        return []
    message = (
        f"The last change ({head.action}) is committed, but what it replaced may not be deleted "
        "yet. If it is not still running, run `liverfat refresh` or `liverfat withdraw`."
    )
    return [Alert("unfinished", message)]


def _behind(settings: Settings, draft: Draft) -> list[Alert]:
    here = msgspec.structs.replace(settings, cluster=Cluster())  # A monitor needs no cluster.
    try:
        plan = due_plan(here, read_ids(here.withdrawals, here), draft)
    except InputError as error:
        return [Alert("withdrawals", f"The lists cannot be checked. {error}")]
    if not plan:
        return []
    message = (
        f"The store is behind the withdrawal lists. Listed people still in it: "
        f"{plan.receipt.erased:,}. IDs newly listed: {plan.receipt.newly_listed:,}. IDs no longer "
        f"listed: {plan.receipt.no_longer_listed:,}. Run `liverfat withdraw`."
    )
    return [Alert("withdrawals", message)]
