"""Making copies of the store's releases without the listed people."""

from collections import Counter
from contextlib import suppress
from functools import partial

import pyarrow as pa
from msgspec.structs import replace

from liverfat.analysis.state import State
from liverfat.core.variables import ID
from liverfat.execution.tasks import Runner
from liverfat.releases import carrying, exports, log, manifest, models, parts, publish
from liverfat.releases.census import Census
from liverfat.releases.drafts import Draft, Folder
from liverfat.releases.exports import Memory
from liverfat.releases.log import Release
from liverfat.releases.manifest import Damaged, Manifest, Part
from liverfat.releases.parts import Batch, Done, Slot
from liverfat.releases.search import Found
from liverfat.sources.identity.withdrawals import is_listed
from liverfat.sources.mapping.tally import Tally


def _without(listed: pa.Array, main: str, job: tuple[Slot, Slot, Part, bool]) -> Done:
    source, slot, part, affected = job
    if not affected:
        return parts.described((slot, parts.carry_over(source, slot, part.key).part))
    source.verify(part)  # New checksums must not vouch for old damage.
    scores, rows = parts.as_batch(source.read_scores()), parts.as_batch(source.read_rows())
    gone = is_listed(scores[ID], listed)
    flow = Counter(source.done(part.key).tally.flow)
    flow.update({f"withdrawn:{sex}": n for sex, n in State.of(rows.filter(gone)).by_sex().items()})
    batch = Batch(scores.filter(~gone), rows.filter(~gone))
    # The rest of the tally describes the inputs, with these people in them.
    return parts.write(slot, part.key, main, [batch], Tally(flow=dict(flow)))


def replacements(
    draft: Draft, found: Found, listed: pa.Array, run: Runner, *, news: bool = False
) -> list[Release]:
    """Every release, with a new folder if its old one holds anyone listed.

    If there is `news` of a withdrawal, the summaries of every sub-cohort are marked as carried
    forward, since marks on only some would tell which of them a person was in.
    """
    releases, memory = [], exports.load(draft, run)
    cleaned: dict[Part, Slot] = {}
    for release in draft.head.releases:
        read = found.manifests[release.name]
        selected = release.side or bool(read.settings["where"])
        unmarked = read.control.enabled and read.summaries.status == "fresh"
        if not (found.in_release(release) or (news and selected and unmarked)):
            releases.append(release)
            continue
        old, new = Folder(draft.store, release.folder), draft.new_folder()
        jobs = [
            (cleaned.get(part, source), Slot(new, source.index), part,
             part not in cleaned and found.in_part.get(part, 0) > 0)
            for source, part in parts.placed(old, read.parts)
        ]  # fmt: skip
        done = run(partial(_without, listed, read.method.main_score), jobs, "Erasing")
        cleaned |= {part: slot for _, slot, part, _ in jobs}
        read = _report(memory, old, new, read, done, selected)
        releases.append(publish.seal(new, read, done, side=release.side))
    if memory.exports or memory.trainings:
        memory.forget_all_but(_still_held(draft.store, releases, memory, run))
    exports.save(draft, memory)
    return releases


def _report(
    memory: Memory, old: Folder, new: Folder, read: Manifest, done: list[Done], selected: bool
) -> Manifest:
    read = replace(read, withdrawals_applied=[*read.withdrawals_applied, log.now()])
    used = models.loadable(new.store, read.method.models)
    contents = publish.Contents(new, read, done, list(used.values()))
    so_far = memory.shown_in(read, old.name)
    own = carrying.summaries(memory, contents, selected=selected, so_far=so_far)
    if own.new:
        memory.exports.append(own.new)
    read = replace(read, summaries=own.standing)
    publish.write_report(new, read, done, own.findings, publish.further_findings(old))
    return read


def _members(placed: tuple[Slot, Part]) -> Census:
    with suppress(Damaged):
        if census := parts.described(placed).census:
            return replace(census, sums={})
    return Census()


def _still_held(store: str, releases: list[Release], memory: Memory, run: Runner) -> set[bytes]:
    """Who is in each release, and who of them each model learned from, as censuses put it."""
    held: set[bytes] = set()
    counted: dict[Part, Census] = {}
    trainings = [each for each in memory.trainings if each.census.members]
    for release in releases:
        folder = Folder(store, release.folder)
        placed = parts.placed(folder, manifest.read(folder).parts)
        unseen = [(slot, part) for slot, part in placed if part not in counted]
        counted |= zip((part for _, part in unseen), run(_members, unseen, "Counting"), strict=True)
        held.add(sum((counted[part] for _, part in placed), Census()).members)
        slots = [slot for slot, part in placed if part.scores]
        for each in [each for each in trainings if each.model.name in release.models]:
            trainings.remove(each)
            with suppress(Damaged):
                held.add(exports.census_among(slots, each.having, run, whole=False).members)
    return held
