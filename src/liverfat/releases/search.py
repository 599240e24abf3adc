"""Finding listed people in the store's releases. Nothing here writes."""

from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import or_

import pyarrow as pa

from liverfat.core.settings import Settings
from liverfat.core.variables import ID
from liverfat.execution.tasks import Runner
from liverfat.releases import manifest, partitions
from liverfat.releases.drafts import Draft
from liverfat.releases.log import ReleaseEntry
from liverfat.releases.manifest import Manifest, StoredPartition
from liverfat.releases.partitions import Location
from liverfat.sources.identity.withdrawals import Account, Sighting, account, look


@dataclass(frozen=True)
class Found:
    manifests: dict[str, Manifest]
    in_partition: dict[StoredPartition, int]  # Only the partitions that hold someone listed.
    account: Account

    def in_release(self, release: ReleaseEntry) -> int:
        stored = self.manifests[release.name].partitions
        return sum(self.in_partition.get(each, 0) for each in stored)

    def first_few(self) -> "Found":
        """Narrowed to one release, and to those that must be rewritten with it to free its space.

        Releases link to the same files, which stay on the disk until all of them are rewritten.
        """
        held = [self.in_partition.keys() & each.partitions for each in self.manifests.values()]
        tied = next(filter(None, held), set())
        while more := [others for others in held if others & tied and others - tied]:
            tied = tied.union(*more)
        return replace(self, in_partition={each: self.in_partition[each] for each in tied})


def _look(listed: pa.Array, location: Location) -> Sighting:
    """The listed IDs that a partition holds, which tells the driver no ID that it did not know."""
    return look(location.read_scores([ID])[ID].combine_chunks(), listed)


def _search(
    draft: Draft, releases: list[ReleaseEntry], listed: pa.Array, run: Runner
) -> tuple[dict[str, Manifest], dict[StoredPartition, Sighting]]:
    manifests = {}
    locations: dict[StoredPartition, Location] = {}
    for release in releases:
        folder = draft.folder(release)
        manifests[release.name] = record = manifest.read(folder)
        # Releases share most of their partitions, and each is searched once.
        for location, partition in partitions.located(folder, record.partitions):
            if partition.scores:
                locations[partition] = location
    seen = run(partial(_look, listed), list(locations.values()), "Searching") if listed else []
    return manifests, dict(zip(locations, seen, strict=False))


def find(draft: Draft, listed: pa.Array, settings: Settings, run: Runner) -> Found:
    """Search every release, and refuse an entry of the lists that may have missed someone."""
    manifests, seen = _search(draft, draft.head.releases, listed, run)
    stored = [record.partitions for record in manifests.values()]
    by_release = [[seen[each] for each in release if each in seen] for release in stored]
    counts = {partition: len(each.found) for partition, each in seen.items() if len(each.found)}
    return Found(manifests, counts, account(by_release, listed, settings.withdrawals, settings))


def recognise(draft: Draft, ids: pa.Array, run: Runner) -> tuple[int, str]:
    """How many of these IDs the current release has, and the form of its IDs in words."""
    current = draft.head.find(None)
    _, seen = _search(draft, [current] if current else draft.head.releases[-1:], ids, run)
    forms = [each.form for each in seen.values() if each.form]
    return sum(len(each.found) for each in seen.values()), str(reduce(or_, forms)) if forms else ""
