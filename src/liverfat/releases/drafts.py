"""Changing the store all or nothing, with no lock.

A run writes into folders named for the record that it means to append. Once that record exists,
every folder of its number or lower that the log does not name is dead, and any run may delete it.
"""

import logging
import re
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

from msgspec.structs import replace

from liverfat import records, storage
from liverfat.errors import InputError
from liverfat.faults import Unreachable, may_pass
from liverfat.releases import log
from liverfat.releases.log import Commit

logger = logging.getLogger(__name__)
Result = TypeVar("Result")

_AREAS = ("releases", "private", "exports", "work")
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
    def private(self) -> str:
        return f"{self.store}/private/{self.name}"


def _number(folder: str) -> int | None:
    match = re.match(r"(\d{6,})-[0-9a-f]{8}", folder)
    return int(match[1]) if match else None


@dataclass
class Draft:
    """One try at the record after `head`."""

    store: str
    head: Commit
    token: str = field(default_factory=lambda: uuid.uuid4().hex[:8])
    folders: int = 0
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

    def new_folder(self) -> Folder:
        self.folders += 1
        return Folder(self.store, f"{self.name}-{self.folders}")

    def unfinished(self) -> list[Folder]:
        """What other tries at this record have written, whether they are dead or alive."""
        names = storage.children(f"{self.store}/private")
        return [Folder(self.store, name) for name in names if _number(name) == self.head.number + 1]

    def commit(self, action: str, **changes: Any) -> Commit:
        stamp = {"number": self.head.number + 1, "time": log.now(), "writer": self.token}
        exports = self.exports or self.head.exports
        usual = {"action": action, "receipt": None, "exports": exports}
        commit = replace(self.head, **usual | stamp | changes)
        if not log.append(self.store, commit):
            raise Overtaken
        return commit


def _remove(store: str, unwanted: Callable[[str], bool], versions: bool = False) -> None:
    for area in _AREAS:
        for name in filter(unwanted, storage.children(f"{store}/{area}")):
            storage.remove(f"{store}/{area}/{name}")
        if versions:
            storage.erase_versions(f"{store}/{area}", unwanted)


def sweep(store: str, head: Commit) -> None:
    """Delete what is dead, which completes a withdrawal; its receipt is the sign of that."""
    kept = {head.exports, *(release.folder for release in head.releases)}

    def dead(name: str) -> bool:
        number = _number(name)
        return number is not None and number <= head.number and name not in kept

    _remove(store, dead, versions=head.withdrawn.revision > 0)
    if head.receipt and not storage.exists(url := receipt_url(store, head)):
        storage.write_bytes(url, records.to_json(head.receipt))


def receipt_url(store: str, head: Commit) -> str:
    return f"{store}/receipts/withdrawal-{head.number:06}.json"


def transact(store: str, work: Callable[[Draft], Result]) -> Result:
    """Do `work`, which commits last of all if at all, again for as long as it is overtaken."""
    for _ in range(_TRIES):
        draft = Draft(store, log.latest(store))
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
                _abandon(draft, keep_parts=may_pass(error))
            raise
        if (head := log.latest(store)).number > draft.head.number:
            sweep(store, head)
        else:
            _abandon(draft, keep_parts=False)
        return result
    raise Unreachable(f"Other runs changed {store} {_TRIES} times during this one. Run it again.")


def _abandon(draft: Draft, keep_parts: bool) -> None:
    storage.remove(draft.scratch)
    if (draft.folders or draft.exports) and not keep_parts:
        _remove(draft.store, lambda name: name.startswith(draft.name))
