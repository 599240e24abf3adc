"""Finding listed people in the store's releases. Nothing here writes."""

from dataclasses import dataclass
from functools import partial, reduce
from operator import or_

import pyarrow as pa

from liverfat.core.settings import Settings
from liverfat.core.variables import ID
from liverfat.execution.tasks import Runner
from liverfat.releases import manifest, partitions
from liverfat.releases.drafts import Draft, Folder
from liverfat.releases.log import ReleaseEntry
from liverfat.releases.manifest import Manifest, StoredPartition
from liverfat.releases.partitions import Location
from liverfat.sources.identity.withdrawals import Account, Sighting, account, look


@dataclass(frozen=True)
class Found:
    manifests: dict[str, Manifest]
    in_partition: dict[StoredPartition, int]
    account: Account

    @property
    def people(self) -> int:
        return self.account.matched

    def in_release(self, release: ReleaseEntry) -> int:
        return sum(
            self.in_partition.get(partition, 0)
            for partition in self.manifests[release.name].partitions
        )

    def first_group(self) -> dict[StoredPartition, int]:
        """`in_partition` for one release, and for those that have such partitions in common."""
        held = [
            set(filter(self.in_partition.get, each.partitions)) for each in self.manifests.values()
        ]
        group = next(filter(None, held), set())
        while more := [
            partitions for partitions in held if partitions & group and partitions - group
        ]:
            group = group.union(*more)
        return {partition: self.in_partition[partition] for partition in group}


def _look(listed: pa.Array, location: Location) -> Sighting:
    """The listed IDs that a partition holds, which tells the driver no ID that it did not know."""
    return look(location.read_scores([ID])[ID].combine_chunks(), listed)


def _search(
    draft: Draft, releases: list[ReleaseEntry], listed: pa.Array, run: Runner
) -> tuple[dict[str, Manifest], dict[StoredPartition, Sighting]]:
    manifests = {}
    locations: dict[StoredPartition, Location] = {}
    for release in releases:
        folder = Folder(draft.store, release.folder)
        manifests[release.name] = read = manifest.read(folder)
        # Releases share most of their partitions, and each is searched once.
        locations |= {
            partition: location
            for location, partition in partitions.located(folder, read.partitions)
            if partition.scores
        }
    seen = run(partial(_look, listed), list(locations.values()), "Searching") if listed else []
    return manifests, dict(zip(locations, seen, strict=False))


def find(draft: Draft, listed: pa.Array, settings: Settings, run: Runner) -> Found:
    """Search every release, and refuse an entry of the lists that may have missed someone."""
    manifests, seen = _search(draft, draft.head.releases, listed, run)
    groups = [
        [seen[partition] for partition in each.partitions if partition in seen]
        for each in manifests.values()
    ]
    in_partition = {partition: len(sighting.found) for partition, sighting in seen.items()}
    return Found(manifests, in_partition, account(groups, listed, settings.withdrawals, settings))


def recognise(draft: Draft, ids: pa.Array, run: Runner) -> tuple[int, str]:
    """How many of these IDs the current release has, and the form of its IDs in words."""
    current = draft.head.find(None)
    _, seen = _search(draft, [current] if current else draft.head.releases[-1:], ids, run)
    forms = [each.form for each in seen.values() if each.form]
    return sum(len(each.found) for each in seen.values()), str(reduce(or_, forms)) if forms else ""
