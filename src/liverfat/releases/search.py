"""Finding listed people in the store's releases. Nothing here writes."""

from dataclasses import dataclass
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from liverfat.releases import manifest, parts
from liverfat.releases.drafts import Draft, Folder
from liverfat.releases.log import Release
from liverfat.releases.manifest import Manifest, Part
from liverfat.releases.parts import Slot
from liverfat.sources.withdrawals import is_listed
from liverfat.tasks import Runner
from liverfat.variables import ID


@dataclass(frozen=True)
class Found:
    manifests: dict[str, Manifest]
    in_part: dict[Part, int]
    people: int
    entries: frozenset[str] = frozenset()  # Those of the lists that matched someone.

    def in_release(self, release: Release) -> int:
        return sum(self.in_part.get(part, 0) for part in self.manifests[release.name].parts)

    def first_group(self) -> dict[Part, int]:
        """`in_part` for one release, and for those that are tied to it by sharing such parts."""
        held = [set(filter(self.in_part.get, each.parts)) for each in self.manifests.values()]
        group = next(filter(None, held), set())
        while more := [parts for parts in held if parts & group and parts - group]:
            group = group.union(*more)
        return {part: self.in_part[part] for part in group}


def _listed_in(listed: pa.Array, slot: Slot) -> list[str]:
    """The listed IDs that a part holds, which tells the driver no ID that it did not know."""
    ids = slot.read_scores([ID])[ID].combine_chunks()
    return list(pc.cast(ids.filter(is_listed(ids, listed)), pa.string()).to_pylist())


def find(draft: Draft, listed: pa.Array, run: Runner) -> Found:
    manifests = {}
    slots: dict[Part, Slot] = {}
    for release in draft.head.releases:
        folder = Folder(draft.store, release.folder)
        manifests[release.name] = read = manifest.read(folder)
        # Releases share most of their parts, and each is searched once.
        slots |= {part: slot for slot, part in parts.placed(folder, read.parts) if part.scores}
    hits = run(partial(_listed_in, listed), list(slots.values()), "Searching") if listed else []
    in_part = {part: len(ids) for part, ids in zip(slots, hits, strict=False)}
    names = frozenset(name for ids in hits for name in ids)
    return Found(manifests, in_part, len(names), names)
