"""A release whose partitions are scored: comparing it with the last, reporting, and publishing."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from liverfat import storage
from liverfat.analysis.state import State
from liverfat.core.errors import InputError
from liverfat.core.variables import VARIABLES
from liverfat.pipeline import accuracy
from liverfat.pipeline.choose import Chosen
from liverfat.pipeline.stages import JobOutcome
from liverfat.releases import carrying, changes, exports, losses, manifest, models, publish
from liverfat.releases.compare import Changes, Side, compare
from liverfat.releases.drafts import Draft, Folder
from liverfat.releases.exports import Export
from liverfat.releases.log import ReleaseEntry
from liverfat.releases.manifest import Damaged, Manifest
from liverfat.releases.partitions import Note, known_scores, located
from liverfat.reporting import export
from liverfat.reporting.disclosure import Disclosure
from liverfat.reporting.findings import Findings
from liverfat.sources.cohort import Cohort
from liverfat.sources.inputs import input_files


@dataclass
class Unpublished:
    draft: Draft
    cohort: Cohort
    chosen: Chosen
    folder: Folder
    manifest: Manifest
    notes: list[Note]
    flushing: Iterator[None]
    selected: bool  # Whether a list or [where] picked its people.
    fingerprint: Callable[[Chosen], str]
    _changes_from_unexported: bool = False

    @cached_property
    def _contents(self) -> publish.Contents:
        return publish.Contents(self.folder, self.manifest, self.notes, self.chosen.models)

    @cached_property
    def _have(self) -> Counter[str]:
        have = Counter[str]()
        for each in self.notes:
            have.update(each.have)
        return have

    @cached_property
    def _memory(self) -> exports.ExportMemory:
        return exports.load(self.draft, self.cohort.run)

    @cached_property
    def _on_show(self) -> Export | None:
        """The export whose tables the current release shows."""
        if found := self._read(None):
            return self._memory.shown_in(found, self._folder(found).name)
        return None

    @cached_property
    def _summaries(self) -> carrying.ShownSummaries:
        return carrying.summaries(
            self._memory, self._contents, selected=self.selected, so_far=self._on_show
        )

    def _folder(self, older: Manifest) -> Folder:
        store = self.draft.store
        return Folder(store, self.draft.head.release(older.release, store).folder)

    def _read(self, name: str | None) -> Manifest | None:
        with suppress(Damaged):
            if release := self.draft.head.find(name):
                return manifest.read(Folder(self.draft.store, release.folder))
        return None

    def _since(self, older: Manifest) -> Changes:
        with storage.scratch(self.draft.scratch) as scratch:
            return compare(
                Side(older.method, located(self._folder(older), older.partitions)),
                Side(
                    self.manifest.method,
                    located(self.folder, [each.partition for each in self.notes]),
                ),
                same_data=older.inputs_fingerprint == self.manifest.inputs_fingerprint,
                scratch=scratch,
                rows_at_once=2 * self.cohort.settings.partition_rows,
                run=self.cohort.run,
            )

    def compare(self, last: Manifest, allow_loss: bool) -> Findings:
        """What has changed since the current release. Refuses to lose too much."""
        try:
            counted = self._since(last)
        except Damaged:
            if not allow_loss:
                raise
            return Findings(notices=[f"Release {last.release} is damaged, so it is not compared."])
        if not allow_loss:
            self._guard(last, counted)
        return self._changes(last, counted)

    def _guard(self, last: Manifest, counted: Changes) -> None:
        def since(name: str) -> Changes | None:
            with suppress(Damaged):
                if older := self._read(name):
                    return self._since(older)
            return None

        names = dict.fromkeys([*self._have, *counted.lost])
        watched = [name for name in names if not self._is_meant_to_change(name, last)]
        guard = losses.Guard(last, counted, self._have, self.cohort.settings.max_loss_percent)
        self.manifest = replace(self.manifest, losses=guard.check(watched, since))

    def _is_meant_to_change(self, name: str, last: Manifest) -> bool:
        """Whether the settings or a new version of liverfat, and not the data, take it away."""
        settings, method = self.cohort.settings, self.manifest.method
        if name not in known_scores():
            unread = name in self.cohort.variables or name not in VARIABLES
            return unread and name not in self._have
        if name not in self._have and (
            known_scores()[name] or name not in (settings.scores or known_scores())
        ):
            return True
        return last.method.scoring_version != method.scoring_version and name != method.main_score

    def _changes(self, last: Manifest, counted: Changes) -> Findings:
        control, new = self.manifest.control, self._summaries.new
        before: changes.Moments = {}
        if not control.enabled:
            with suppress(Damaged):
                before = changes.moments(self._state_of(last), control)
        else:
            unexported = last.summaries.status != "fresh" or not last.control.enabled
            if not (
                new and carrying.may_show_changes(self._memory, new, from_unexported=unexported)
            ):
                words = f"What changed since release {last.release} is left out, as it might "
                return Findings(notices=[words + f"describe {control.hide_up_to} people or fewer."])
            self._changes_from_unexported = unexported
            before = self._on_show.moments if self._on_show else {}
        moments = before, new.moments if new else changes.moments(self._contents.state, control)
        return changes.findings(counted, (last, self.manifest), moments, self._have)

    def _state_of(self, older: Manifest) -> State:
        ours, locations = (
            {each.partition: each for each in self.notes},
            located(self._folder(older), older.partitions),
        )
        return publish.state_of(
            [
                ours.get(partition) or location.read_note(partition.key)
                for location, partition in locations
            ]
        )

    def summarise(self, changed: Findings | None) -> str:
        """Write the summaries and the report, and give their gist."""
        own, control = self._summaries, self.manifest.control
        self.chosen = accuracy.cleared(
            self.chosen, self._memory, self._contents, self.cohort.run, too_near=own.too_near
        )
        self.manifest = replace(
            self.manifest, summaries=own.standing, fingerprint=self.fingerprint(self.chosen)
        )
        further = Findings(notices=self.manifest.notices) + (changed or Findings())
        further += accuracy.findings(self.draft.store, self.chosen, control)
        publish.write_report(self.folder, self.manifest, self.notes, own.findings, further)
        if own.new:
            unexported = self._changes_from_unexported
            self._memory.exports.append(replace(own.new, changes_from_unexported=unexported))
        exports.save(self.draft, self._memory)
        gist = control.about(self._contents.people, own.findings + Findings(answer=further.answer))
        label = ["These results are from simulated data."] if self.cohort.simulated else []
        return export.markdown(Findings(answer=label) + gist)

    def seal(self, *, side: bool) -> ReleaseEntry:
        list(self.flushing)
        return publish.seal(self.folder, self.manifest, self.notes, side=side)

    def commit(self, action: str, **changed: Any) -> None:
        settings, layout = self.cohort.settings, self.cohort.layout
        if input_files(settings) != layout.files:
            raise InputError(
                "An input changed during the run, so nothing was published. "
                "Run again once the export is complete."
            )
        known = {each.name: each for each in self.draft.head.models}
        for model, stored, fresh in self.chosen.choices:
            if fresh or stored.name not in known:
                models.save(self.draft.store, stored, model, fresh, Disclosure.of(settings))
                known[stored.name] = stored
        self.draft.commit(action, models=list(known.values()), **changed)

    def outcome(self, gist: str) -> JobOutcome:
        return JobOutcome(
            summary=f"{gist}\n\nPublished release {self.manifest.release}.",
            published=True,
            release=self.manifest.release,
            path=storage.without_profile(self.folder.url),
            counts=self.manifest.counts | publish.counts_of(self.notes),
        )
