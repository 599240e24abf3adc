"""Making copies of the store's releases without the listed people."""

from collections import Counter
from contextlib import suppress
from functools import partial

import pyarrow as pa
from msgspec.structs import replace

from liverfat.analysis.state import State
from liverfat.core.variables import ID
from liverfat.execution.tasks import Runner
from liverfat.releases import carrying, exports, log, manifest, models, partitions, publish
from liverfat.releases.census import Census
from liverfat.releases.drafts import Draft, Folder
from liverfat.releases.exports import ExportMemory
from liverfat.releases.log import ReleaseEntry
from liverfat.releases.manifest import Damaged, Manifest, StoredPartition
from liverfat.releases.partitions import Location, Note, ScoredBatch
from liverfat.releases.search import Found
from liverfat.sources.identity.withdrawals import is_listed
from liverfat.sources.mapping.tally import Tally


def _without(
    listed: pa.Array, main: str, job: tuple[Location, Location, StoredPartition, bool]
) -> Note:
    source, location, partition, affected = job
    if not affected:
        return partitions.described(
            (location, partitions.carry_over(source, location, partition.key).partition)
        )
    source.verify(partition)  # New checksums must not vouch for old damage.
    scores, rows = (
        partitions.as_batch(source.read_scores()),
        partitions.as_batch(source.read_rows()),
    )
    gone = is_listed(scores[ID], listed)
    flow = Counter(source.read_note(partition.key).tally.flow)
    flow.update({f"withdrawn:{sex}": n for sex, n in State.of(rows.filter(gone)).by_sex().items()})
    batch = ScoredBatch(scores.filter(~gone), rows.filter(~gone))
    # The rest of the tally describes the inputs, with these people in them.
    return partitions.write(location, partition.key, main, [batch], Tally(flow=dict(flow)))


def replacements(
    draft: Draft, found: Found, listed: pa.Array, run: Runner, *, news: bool = False
) -> list[ReleaseEntry]:
    """Every release, with a new folder if its old one holds anyone listed.

    If there is `news` of a withdrawal, the summaries of every sub-cohort are marked as carried
    forward, since marks on only some would tell which of them a person was in.
    """
    releases, memory = [], exports.load(draft, run)
    cleaned: dict[StoredPartition, Location] = {}
    for release in draft.head.releases:
        read = found.manifests[release.name]
        selected = release.side or bool(read.settings["where"])
        unmarked = read.control.enabled and read.summaries.status == "fresh"
        if not (found.in_release(release) or (news and selected and unmarked)):
            releases.append(release)
            continue
        old, new = Folder(draft.store, release.folder), draft.new_folder()
        jobs = [
            (cleaned.get(partition, source), Location(new, source.index), partition,
             partition not in cleaned and found.in_partition.get(partition, 0) > 0)
            for source, partition in partitions.located(old, read.partitions)
        ]  # fmt: skip
        notes = run(partial(_without, listed, read.method.main_score), jobs, "Erasing")
        cleaned |= {partition: location for _, location, partition, _ in jobs}
        read = _report(memory, old, new, read, notes, selected)
        releases.append(publish.seal(new, read, notes, side=release.side))
    if memory.exports or memory.trainings:
        memory.forget_all_but(_still_held(draft.store, releases, memory, run))
    exports.save(draft, memory)
    return releases


def _report(
    memory: ExportMemory,
    old: Folder,
    new: Folder,
    read: Manifest,
    notes: list[Note],
    selected: bool,
) -> Manifest:
    read = replace(read, withdrawals_applied=[*read.withdrawals_applied, log.now()])
    used = models.loadable(new.store, read.method.models)
    contents = publish.Contents(new, read, notes, list(used.values()))
    so_far = memory.shown_in(read, old.name)
    own = carrying.summaries(memory, contents, selected=selected, so_far=so_far)
    if own.new:
        memory.exports.append(own.new)
    read = replace(read, summaries=own.standing)
    publish.write_report(new, read, notes, own.findings, publish.further_findings(old))
    return read


def _members(located: tuple[Location, StoredPartition]) -> Census:
    with suppress(Damaged):
        if census := partitions.described(located).census:
            return replace(census, sums={})
    return Census()


def _still_held(
    store: str, releases: list[ReleaseEntry], memory: ExportMemory, run: Runner
) -> set[bytes]:
    """Who is in each release, and who of them each model learned from, as censuses put it."""
    held: set[bytes] = set()
    counted: dict[StoredPartition, Census] = {}
    trainings = [each for each in memory.trainings if each.census.members]
    for release in releases:
        folder = Folder(store, release.folder)
        located = partitions.located(folder, manifest.read(folder).partitions)
        unseen = [
            (location, partition) for location, partition in located if partition not in counted
        ]
        counted |= zip(
            (partition for _, partition in unseen), run(_members, unseen, "Counting"), strict=True
        )
        held.add(sum((counted[partition] for _, partition in located), Census()).members)
        locations = [location for location, partition in located if partition.scores]
        for each in [each for each in trainings if each.model.name in release.models]:
            trainings.remove(each)
            with suppress(Damaged):
                held.add(exports.census_among(locations, each.having, run, whole=False).members)
    return held
