"""Making copies of the store's releases without the listed people."""

from collections import Counter
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import pyarrow as pa
from msgspec.structs import replace

from liverfat.analysis import excluded
from liverfat.core.variables import ID
from liverfat.execution.tasks import Runner
from liverfat.releases import carrying, exports, log, manifest, models, partitions, publish
from liverfat.releases.census import Census
from liverfat.releases.drafts import Draft, Folder
from liverfat.releases.exports import ExportMemory
from liverfat.releases.log import ReleaseEntry
from liverfat.releases.manifest import Damaged, StoredPartition
from liverfat.releases.partitions import Located, Location, Note, ScoredBatch, as_batch
from liverfat.releases.publish import Contents
from liverfat.releases.search import Found
from liverfat.sources.identity.withdrawals import is_listed
from liverfat.sources.mapping.tally import Tally


class _Copy(NamedTuple):
    source: Location
    target: Location
    partition: StoredPartition
    holds_listed: bool


def _copy_without(listed: pa.Array, main: str, job: _Copy) -> Note:
    source, target, partition, holds_listed = job
    if not holds_listed:
        partitions.carry_over(source, target, partition.key)
        return partitions.described(Located(target, partition))
    source.verify(partition)  # New checksums must not vouch for old damage.
    scores, rows = as_batch(source.read_scores()), as_batch(source.read_rows())
    gone = is_listed(scores[ID], listed)
    tally = source.read_note(partition.key).tally
    flow = Counter(tally.flow)
    flow += excluded.by_sex("withdrawn", rows, gone)
    flow -= excluded.flow(rows.filter(gone))
    batch = ScoredBatch(scores.filter(~gone), rows.filter(~gone))
    # The rest of the tally is dropped, since it still counts these people's values.
    kept = Tally(flow=dict(flow), outside=tally.outside)
    return partitions.write(target, partition.key, main, [batch], kept)


def replacements(
    draft: Draft, found: Found, listed: pa.Array, run: Runner, *, news: bool = False
) -> list[ReleaseEntry]:
    """Every release, with a new folder if its old one holds anyone listed.

    If there is `news` of a withdrawal, the summaries of every sub-cohort are marked as carried
    forward, since marks on only some would tell which of them a person was in.
    """
    releases, memory = [], exports.load(draft, run)
    copies: dict[StoredPartition, Location] = {}  # A partition of several releases is erased once.
    for release in draft.head.releases:
        record = found.manifests[release.name]
        selected = release.side or bool(record.settings["where"] or record.settings.get("exclude"))
        unmarked = record.control.enabled and record.summaries.status == "fresh"
        if not (found.in_release(release) or (news and selected and unmarked)):
            releases.append(release)
            continue
        old, new, jobs = draft.folder(release), draft.new_folder(), []
        for source, partition in partitions.located(old, record.partitions):
            holds_listed = partition in found.in_partition and partition not in copies
            target = Location(new, source.index)
            jobs.append(_Copy(copies.get(partition, source), target, partition, holds_listed))
        notes = run(partial(_copy_without, listed, record.method.main_score), jobs, "Erasing")
        copies |= {job.partition: job.target for job in jobs}
        record = replace(record, withdrawals_applied=[*record.withdrawals_applied, log.now()])
        used = models.loadable(draft.store, record.method.models)
        contents = Contents(new, record, notes, list(used.values()))
        _report(memory, old, contents, selected)
        releases.append(publish.seal(contents, side=release.side))
    if memory.exports or memory.trainings:
        memory.forget_all_but(_still_held(draft, releases, memory, run))
    exports.save(draft, memory)
    return releases


def _report(memory: ExportMemory, old: Folder, contents: Contents, selected: bool) -> None:
    on_show = memory.shown_in(contents.manifest, old.name)
    own = carrying.summaries(memory, contents, selected=selected, on_show=on_show)
    if own.new:
        memory.exports.append(own.new)
    contents.manifest = replace(contents.manifest, summaries=own.standing)
    publish.write_report(contents, own.findings, publish.further_findings(old))


def _members(located: Located) -> Census:
    with suppress(Damaged):
        if census := partitions.described(located).census:
            return replace(census, sums={})
    return Census()


def _still_held(
    draft: Draft, releases: list[ReleaseEntry], memory: ExportMemory, run: Runner
) -> set[bytes]:
    """The `Census.members` of each release, and of those in it whom each model learned from."""
    held: set[bytes] = set()
    counted: dict[StoredPartition, Census] = {}
    trainings = [each for each in memory.trainings if each.census.members]
    for release in releases:
        folder = draft.folder(release)
        located = partitions.located(folder, manifest.read(folder).partitions)
        unseen = [each for each in located if each.partition not in counted]
        for each, census in zip(unseen, run(_members, unseen, "Counting"), strict=True):
            counted[each.partition] = census
        held.add(sum((counted[each.partition] for each in located), Census()).members)
        for training in [each for each in trainings if each.model.name in release.models]:
            trainings.remove(training)  # Only the first release with the model is counted.
            with suppress(Damaged):
                held.add(exports.census_among(located, training.having, run, whole=False).members)
    return held
