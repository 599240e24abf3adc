"""Finding listed people in the store's releases. Nothing here writes."""

from dataclasses import dataclass
from functools import partial, reduce
from operator import or_

import pyarrow as pa

from liverfat.core.settings import Settings
from liverfat.core.variables import ID
from liverfat.execution.tasks import Runner
from liverfat.releases import manifest, parts
from liverfat.releases.drafts import Draft, Folder
from liverfat.releases.log import Release
from liverfat.releases.manifest import Manifest, Part
from liverfat.releases.parts import Slot
from liverfat.sources.identity.withdrawals import Account, Sighting, account, look


@dataclass(frozen=True)
class Found:
    manifests: dict[str, Manifest]
    in_part: dict[Part, int]
    account: Account

    @property
    def people(self) -> int:
        return self.account.matched

    def in_release(self, release: Release) -> int:
        return sum(self.in_part.get(part, 0) for part in self.manifests[release.name].parts)

    def first_group(self) -> dict[Part, int]:
        """`in_part` for one release, and for those that are tied to it by sharing such parts."""
        held = [set(filter(self.in_part.get, each.parts)) for each in self.manifests.values()]
        group = next(filter(None, held), set())
        while more := [parts for parts in held if parts & group and parts - group]:
            group = group.union(*more)
        return {part: self.in_part[part] for part in group}


def _look(listed: pa.Array, slot: Slot) -> Sighting:
    """The listed IDs that a part holds, which tells the driver no ID that it did not know."""
    return look(slot.read_scores([ID])[ID].combine_chunks(), listed)


def _search(
    draft: Draft, releases: list[Release], listed: pa.Array, run: Runner
) -> tuple[dict[str, Manifest], dict[Part, Sighting]]:
    manifests = {}
    slots: dict[Part, Slot] = {}
    for release in releases:
        folder = Folder(draft.store, release.folder)
        manifests[release.name] = read = manifest.read(folder)
        # Releases share most of their parts, and each is searched once.
        slots |= {part: slot for slot, part in parts.placed(folder, read.parts) if part.scores}
    seen = run(partial(_look, listed), list(slots.values()), "Searching") if listed else []
    return manifests, dict(zip(slots, seen, strict=False))


def find(draft: Draft, listed: pa.Array, settings: Settings, run: Runner) -> Found:
    """Search every release, and refuse an entry of the lists that may have missed someone."""
    manifests, seen = _search(draft, draft.head.releases, listed, run)
    groups = [[seen[part] for part in each.parts if part in seen] for each in manifests.values()]
    in_part = {part: len(sighting.found) for part, sighting in seen.items()}
    return Found(manifests, in_part, account(groups, listed, settings.withdrawals, settings))


def recognise(draft: Draft, ids: pa.Array, run: Runner) -> tuple[int, str]:
    """How many of these IDs the current release has, and the form of its IDs in words."""
    current = draft.head.find(None)
    _, seen = _search(draft, [current] if current else draft.head.releases[-1:], ids, run)
    forms = [each.form for each in seen.values() if each.form]
    return sum(len(each.found) for each in seen.values()), str(reduce(or_, forms)) if forms else ""
