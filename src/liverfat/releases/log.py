"""The store's log. Each record holds its whole state, and is written with create-if-absent."""

import re
from datetime import UTC, datetime

import msgspec
from msgspec import Struct, field

from liverfat import storage
from liverfat.core import versioned
from liverfat.core.errors import InputError

FORMAT_VERSION = 1


class StoredModel(Struct, frozen=True, kw_only=True):
    name: str  # Its folder under models/.
    kind: str
    sha256: str
    source: str  # "trained", or the name or path that the settings gave.
    excluding: tuple[str, ...] = ()  # The conditions of [exclude] when it was trained.
    options: str = ""  # Its training options, in JSON.


class ReleaseEntry(Struct, frozen=True, kw_only=True):
    name: str
    folder: str
    created: str
    side: bool = False
    participants: int
    scored: int
    models: list[str]


class Withdrawn(Struct, frozen=True, kw_only=True):
    """What the store remembers of the withdrawal lists: see `ledger`."""

    revision: int = 0
    salt: bytes = b""
    marks: bytes = b""
    unmatched: bytes | None = None  # The marks that have never matched anyone, if that is known.
    form: str = ""  # The form of the inputs' IDs, in words, when they were last scored.


class Receipt(Struct, frozen=True, kw_only=True):
    """What a withdrawal did."""

    time: str
    listed: int
    newly_listed: int
    no_longer_listed: int
    erased: int
    erased_by_release: dict[str, int]
    models_they_may_have_trained: list[str]
    unmatched: int | None = None  # Listed IDs that have never matched anyone, once any are scored.
    cohort: int = 0  # The number of participants before the erasure.
    needs_confirming: bool = False
    dry_run: bool = False


class DamagedRecord(InputError):
    """A record is not the JSON that was written."""


class Commit(Struct, frozen=True, kw_only=True):
    format_version: int = FORMAT_VERSION
    number: int = 0
    time: str = ""
    action: str = ""
    writer: str = ""
    current: str | None = None
    refreshes: int = 0  # Names the next release, so that no name is used twice.
    releases: list[ReleaseEntry] = []
    rolled_back_to: list[str] = []  # Like side releases, these stay until they are dropped.
    models: list[StoredModel] = []
    withdrawn: Withdrawn = field(default_factory=Withdrawn)
    receipt: Receipt | None = None
    exports: str = ""  # The folder under exports/ that remembers what has been exported.

    def find(self, name: str | None) -> ReleaseEntry | None:
        """The release of this name, or the current one."""
        return next((each for each in self.releases if each.name == (name or self.current)), None)

    def release(self, name: str | None, store: str) -> ReleaseEntry:
        if found := self.find(name):
            return found
        if not (name and self.releases):
            raise InputError(f"{store} has no current release. Run `liverfat refresh` first.")
        names = ", ".join(each.name for each in self.releases[-20:])
        raise InputError(f"{store} has no release of that name. Choose from: {names}.")


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def record_url(store: str, number: int) -> str:
    return f"{store}/log/{number:06}.json"


def latest(store: str) -> Commit:
    names = storage.children(f"{store}/log")
    numbers = [int(name[:-5]) for name in names if re.fullmatch(r"\d{6,}\.json", name)]
    if not numbers:
        return Commit()
    data = storage.read_bytes(url := record_url(store, max(numbers)))
    try:
        record: Commit = versioned.from_json(data, Commit, "store", FORMAT_VERSION, url)
    except msgspec.DecodeError:
        raise DamagedRecord(f"{url} is damaged. Restore it from a backup.") from None
    return record


def append(store: str, commit: Commit) -> bool:
    """Write the next record, unless another run has."""
    return storage.create(record_url(store, commit.number), versioned.to_json(commit))
