"""A release whose partitions are scored: comparing it with the last, reporting, and publishing."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from liverfat.errors import InputError
from liverfat.findings import Findings
from liverfat.pipeline.choose import Chosen
from liverfat.pipeline.stages import Outcome
from liverfat.releases import changes, models, publish
from liverfat.releases.compare import Side, compare
from liverfat.releases.drafts import Draft, Folder
from liverfat.releases.log import Release
from liverfat.releases.manifest import Damaged, Manifest
from liverfat.releases.parts import Done, placed
from liverfat.report import export
from liverfat.sources.cohort import Cohort
from liverfat.sources.inputs import input_files
from liverfat.summaries.state import State

logger = logging.getLogger(__name__)

MOST_LOST = 0.10


@dataclass
class Unpublished:
    draft: Draft
    cohort: Cohort
    chosen: Chosen
    folder: Folder
    manifest: Manifest
    done: list[Done]
    flushing: Iterator[None]

    @cached_property
    def _state(self) -> State:
        return publish.state_of(self.done)

    def compare(self, last: Manifest, allow_loss: bool) -> Findings:
        """What has changed since the current release. Refuses to lose too many of its scored."""
        settings, store = self.cohort.settings, self.draft.store
        old = placed(Folder(store, self.draft.head.release(None, store).folder), last.parts)
        new = placed(self.folder, [each.part for each in self.done])
        ours, earlier = {each.part for each in self.done}, set(last.parts)
        try:
            counted = compare(
                Side(last.method, old),
                Side(self.manifest.method, new),
                same_data=last.inputs_fingerprint == self.manifest.inputs_fingerprint,
                scratch=f"{self.draft.scratch}/compare",
                rows_at_once=2 * settings.partition_rows,
                run=self.cohort.run,
            )
            gone = [slot.done(part.key) for slot, part in old if part not in ours]
        except Damaged:
            if not allow_loss:
                raise
            return Findings(notices=[f"Release {last.release} is damaged, so it is not compared."])
        lost, had = counted.people["lost"], last.counts["scored"]
        if lost > MOST_LOST * had and not allow_loss:
            raise InputError(
                f"This refresh would lose {lost:,} of the {had:,} scored participants of release "
                f"{last.release}, which stays current. Check that the inputs are complete. "
                "If the loss is meant, run again with --allow-loss."
            )
        # Most partitions are usually in both releases, and those are added up only once.
        shared = publish.state_of([each for each in self.done if each.part in earlier])
        self._state = shared + publish.state_of([d for d in self.done if d.part not in earlier])
        manifests, states = (last, self.manifest), (shared + publish.state_of(gone), self._state)
        return changes.findings(counted, manifests, states, settings.disclosure)

    def summarise(self, changed: Findings | None) -> str:
        """Write the summaries and the report, and give their gist."""
        control, store = self.cohort.settings.disclosure, self.draft.store
        further = Findings(notices=self.manifest.notices) + (changed or Findings())
        for _, stored, fresh in self.chosen.choices:
            if found := fresh or models.findings(store, stored, control):
                further += models.shown(found)
            elif stored.source == models.TRAINED:
                further.notices.append(
                    f"The accuracy of {stored.name} is left out, as it was tabulated under other "
                    "disclosure settings. `refresh --retrain` brings it back."
                )
        own = publish.write_report(self.folder, self.manifest, self.done, self._state, further)
        label = Findings(answer=["These results are from simulated data."] * self.cohort.simulated)
        return export.markdown(label + own + Findings(answer=further.answer))

    def seal(self, *, side: bool) -> Release:
        list(self.flushing)
        return publish.seal(self.folder, self.manifest, self.done, side=side)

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
                models.save(self.draft.store, stored, model, fresh, settings.disclosure)
                known[stored.name] = stored
        self.draft.commit(action, models=list(known.values()), **changed)

    def outcome(self, gist: str) -> Outcome:
        return Outcome(
            summary=f"{gist}\n\nPublished release {self.manifest.release}.",
            published=True,
            release=self.manifest.release,
            path=self.folder.url,
            counts=self.manifest.counts | publish.counts_of(self.done),
        )
