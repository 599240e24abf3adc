"""Changing the store all or nothing, with no lock.

A run writes into folders named for the record that it means to append. Once that record exists,
every folder of its number or lower that the log does not name is dead, and any run may delete it.
That holds only while the log is whole, which `head_of` checks before anything is deleted.
"""

import logging
import re
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeVar

from msgspec.structs import replace

from liverfat import storage
from liverfat.core import versioned
from liverfat.core.errors import InputError
from liverfat.core.faults import Unreachable, may_pass
from liverfat.releases import log, reserve
from liverfat.releases.log import Commit, Receipt, ReleaseEntry

logger = logging.getLogger(__name__)
Result = TypeVar("Result")

_AREAS = ("releases", "private", "exports", "work")  # Scratch goes last: see `_was_committed`.
_TRIES = 10


class Overtaken(Exception):
    """Another run appended the record that this one was preparing."""


@dataclass(frozen=True)
class Folder:
    """A release's files: those for users, and beside them those that only liverfat reads."""

    store: str
    name: str

    @property
    def url(self) -> str:
        return f"{self.store}/releases/{self.name}"

    @property
    def path(self) -> str:
        """The URL as users are given it, which other programs can open."""
        return storage.without_profile(self.url)

    @property
    def private(self) -> str:
        return f"{self.store}/private/{self.name}"


class LogDamaged(InputError):
    """The store holds the results of records that its log does not have."""


def _number(folder: str) -> int | None:
    match = re.match(r"(\d{6,})-[0-9a-f]{8}", folder)
    return int(match[1]) if match else None


@dataclass
class Draft:
    """One try at the record after `head`."""

    store: str
    head: Commit
    token: str = field(default_factory=lambda: uuid.uuid4().hex[:8])
    folders: int = 0  # How many release folders it has begun.
    exports: str | None = None  # Its folder under exports/, once that is written.

    @property
    def name(self) -> str:
        return f"{self.head.number + 1:06}-{self.token}"

    @property
    def scratch(self) -> str:
        return f"{self.store}/work/{self.name}"

    def probe(self) -> str:
        """Check that we may write here, and leave a file that workers must be able to see."""
        storage.check_writable(url := f"{self.scratch}/probe")
        return url

    def folder(self, release: ReleaseEntry) -> Folder:
        return Folder(self.store, release.folder)

    def new_folder(self) -> Folder:
        self.folders += 1
        return Folder(self.store, f"{self.name}-{self.folders}")

    def unfinished(self) -> list[Folder]:
        """What other tries at this record have written, whether they are dead or alive."""
        names = storage.children(f"{self.store}/private")
        return [Folder(self.store, name) for name in names if _number(name) == self.head.number + 1]

    def commit(self, action: str, receipt: Receipt | None = None, **changes: object) -> Commit:
        """Append the head again, with `changes` to its fields."""
        commit = replace(
            replace(self.head, **changes),
            number=self.head.number + 1,
            time=log.now(),
            action=action,
            writer=self.token,
            receipt=receipt,
            exports=self.exports or self.head.exports,
        )
        if not log.append(self.store, commit):
            raise Overtaken
        return commit


def _shows_a_later_record(store: str, head: Commit) -> bool:
    """Whether the store holds something that only a record after `head` can have left."""
    following = head.number + 1
    for name in storage.children(f"{store}/receipts") + storage.children(f"{store}/signposts"):
        match = re.fullmatch(r"(?:withdrawal-)?(\d{6,})\.json", name)
        if match and int(match[1]) >= following:
            return True
    for name in storage.children(f"{store}/releases"):
        number = _number(name) or 0
        if number > following or (number == following and _was_committed(Folder(store, name))):
            return True
    return False


def _was_committed(folder: Folder) -> bool:
    """A run keeps its scratch folder until it has committed, or has removed its other folders."""
    manifest = f"{folder.url}/manifest.json"
    scratch = f"{folder.store}/work/{folder.name.rpartition('-')[0]}"
    being_removed = "." in folder.name  # `storage.remove` renames a folder before deleting it.
    # The manifest is looked for twice, as its run may be giving up just now.
    return (
        not being_removed
        and storage.exists(manifest)
        and not storage.exists(scratch)
        and storage.exists(manifest)
    )


def head_of(store: str) -> Commit:
    """The latest record, provided that no later one has been lost."""
    head = log.latest(store)
    while _shows_a_later_record(store, head):
        before, head = head, log.latest(store)
        if head.number == before.number:
            lack = f"its log stops at record {head.number}" if head.number else "it has no log"
            raise LogDamaged(
                f"The store {store} is damaged: {lack}, but it holds releases or receipts from "
                f"later records. Nothing was deleted, and nobody was erased. Restore {store}/log "
                "from a backup, or else refresh into a new store and delete all of this one."
            )
    return head


def is_store(store: str) -> bool:
    """Whether any run has written here, if only a first refresh that was killed."""
    names = (name for area in _AREAS for name in storage.children(f"{store}/{area}"))
    return head_of(store).number > 0 or any(map(_number, names))


def _remove(store: str, unwanted: Callable[[str], bool], versions: bool = False) -> None:
    for area in _AREAS:
        for name in filter(unwanted, storage.children(f"{store}/{area}")):
            storage.remove(f"{store}/{area}/{name}")
    if versions:  # S3 may refuse this, so it waits until every live file is gone.
        for area in _AREAS:
            storage.erase_versions(f"{store}/{area}", unwanted)


def signpost_url(store: str, head: Commit) -> str:
    return f"{store}/signposts/{head.number:06}.json"


def _put_up_signpost(store: str, head: Commit) -> None:
    """Name the current release for those who may not read the log, which has exact counts.

    Each record has a signpost of its own, so a slow run cannot overwrite a later one's.
    """
    if (release := head.find(None)) and not storage.exists(url := signpost_url(store, head)):
        folder = f"releases/{release.folder}"
        tables = storage.children(f"{store}/{folder}/summaries")
        signpost = {
            "release": release.name,
            "created": release.created,
            "report": f"{folder}/report.html",
            "summaries": [f"{folder}/summaries/{name}" for name in tables],
        }
        storage.write_bytes(url, versioned.to_json(signpost))


def sweep(store: str, head: Commit) -> None:
    """Delete what is dead, which completes a withdrawal; its receipt is the sign of that."""
    kept = {head.exports, *(release.folder for release in head.releases)}

    def dead(name: str) -> bool:
        number = _number(name)
        return number is not None and number <= head.number and name not in kept

    # The signpost goes up first, so that the latest always names a folder that is there. A full
    # disk must not hold up the deletions, though, so it is tried again after them.
    with reserve.unless_full():
        _put_up_signpost(store, head)
    _remove(store, dead, versions=head.withdrawn.revision > 0)
    with reserve.unless_full():
        _put_up_signpost(store, head)
    if head.receipt and not storage.exists(url := receipt_url(store, head)):
        storage.write_bytes(url, versioned.to_json(head.receipt))


def receipt_url(store: str, head: Commit) -> str:
    return f"{store}/receipts/withdrawal-{head.number:06}.json"


def transact(store: str, work: Callable[[Draft], Result]) -> Result:
    """Do `work`, and repeat it while other runs overtake it. It may commit, as its last step."""
    for _ in range(_TRIES):
        draft = Draft(store, head_of(store))
        sweep(store, draft.head)
        try:
            result = work(draft)
        except Unreachable:
            raise
        except Exception as error:
            # The winner's sweep takes our files away, so any error can mean that we lost.
            if isinstance(error, Overtaken) or log.latest(store).number > draft.head.number:
                logger.info("Another run changed the store first. Starting again from its result.")
                continue
            with suppress(OSError, InputError):
                _abandon(draft, keep_partitions=may_pass(error))
            raise
        if (head := log.latest(store)).number > draft.head.number:
            sweep(store, head)
        else:
            _abandon(draft, keep_partitions=False)
        return result
    raise Unreachable(f"Other runs changed {store} {_TRIES} times during this one. Run it again.")


def survey(store: str, look: Callable[[Draft], Result]) -> Result:
    """Do `look`, which only reads, and repeat it if it fails because the store has changed."""
    while True:
        draft = Draft(store, head_of(store))
        try:
            return look(draft)
        except (InputError, OSError):
            if log.latest(store).number == draft.head.number:
                raise


def _abandon(draft: Draft, keep_partitions: bool) -> None:
    if draft.folders and keep_partitions:  # The probe stays too, to show they are unpublished.
        for name in set(storage.children(draft.scratch)) - {"probe"}:
            storage.remove(f"{draft.scratch}/{name}")
    elif draft.folders or draft.exports:
        _remove(draft.store, lambda name: name.startswith(draft.name))
    else:
        storage.remove(draft.scratch)
