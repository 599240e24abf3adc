"""One try at building a release, from reading the cohort to the commit."""

import logging
import platform
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
import pyarrow as pa

from liverfat import __version__, execution, storage
from liverfat.analysis import rows
from liverfat.core.fingerprint import fingerprint
from liverfat.core.variables import REFERENCES
from liverfat.models.registry import DEFAULT, AnyKind
from liverfat.pipeline import choose
from liverfat.pipeline.choose import Chosen
from liverfat.pipeline.stages import Stages
from liverfat.pipeline.unpublished import Unpublished
from liverfat.releases import inputs, log, models, partitions, publish
from liverfat.releases.drafts import Draft, Folder
from liverfat.releases.manifest import Manifest, Method
from liverfat.releases.partitions import Location, Note, ScoredBatch
from liverfat.reporting.disclosure import Disclosure
from liverfat.scoring.plan import SCORING_VERSION, Plan, make_plan, refuse_unscored
from liverfat.scoring.scored import score_partition
from liverfat.sources.cohort import Cohort, PartitionReader, open_cohort
from liverfat.sources.layout import Layout
from liverfat.sources.mapping.tally import Tally

logger = logging.getLogger(__name__)

_LIBRARIES = ("numpy", "pyarrow", "numba", "scikit-learn", "dask", "prefect")
# Settings that do not shape a release, or that do so only by way of its models and withdrawals.
_INCIDENTAL = (
    "store", "scratch", "schedule", "schedule_timezone", "keep_releases",
    "models", "train", "withdrawals", "max_loss_percent",
)  # fmt: skip


class _Job(NamedTuple):
    reader: PartitionReader
    key: str
    location: Location
    sources: list[Location]  # Where it is already scored.


def _score(plan: Plan, layout: Layout, job: _Job) -> tuple[Note, bool]:
    """A partition's results, and whether they had to be worked out."""
    for source in job.sources:
        if note := partitions.reuse(source, job.location, job.key):
            return note, False
    tally = Tally()

    def batches() -> Iterator[ScoredBatch]:
        for people in job.reader.read(tally):
            scored = score_partition(people, plan)
            yield ScoredBatch(
                scored.batch(), inputs.added_to(rows.describe(scored, layout), people)
            )

    return partitions.write(job.location, job.key, plan.main, batches(), tally), True


@dataclass
class Build:
    layout: Layout
    withdrawn: pa.Array
    only: pa.Array | None
    draft: Draft
    stage: Stages
    resources: ExitStack
    only_from: Sequence[str] = ()  # The list that `only` was read from.
    _opened: Cohort | None = None

    def _settings(self) -> dict[str, Any]:
        """As the manifest shows them. The cluster's address and keys are no part of a release."""
        plain: dict[str, Any] = msgspec.to_builtins(self.layout.settings)
        return {name: value for name, value in plain.items() if name != "cluster"}

    def _context(self) -> tuple[object, ...]:
        """What a partition's results depend on, besides its rows and the plan."""
        # A hash of a short ID list would give the IDs away, so such a run shares no partition.
        only = None if self.only is None else self.draft.token
        versions = __version__, SCORING_VERSION, rows.VERSION
        return versions, self.draft.head.withdrawn.revision, only, self.layout.settings.summaries

    def fingerprint(self, chosen: Chosen) -> str:
        """Equal for two runs that would publish the same release."""
        settings, store = self.layout.settings, self.draft.store
        control = Disclosure.of(settings)
        shaping = {name: each for name, each in self._settings().items() if name not in _INCIDENTAL}
        used = [
            (each.stored.sha256, each.tabulated or models.has_findings(store, each.stored, control))
            for each in chosen.choices
        ]
        training = settings.retrain, chosen.lacking(settings)
        return fingerprint(self.layout.fingerprint, shaping, used, training, self._context())

    def cohort(self, wanted: list[str] | None = None) -> Cohort:
        """With these variables and formulas, or with all, as training needs. It is read once."""
        if self._opened is None:
            reach = [*(file.url for file in self.layout.files), self.draft.probe()]
            run = self.resources.enter_context(
                execution.runner(self.layout.settings.cluster, reach)
            )
            opening = open_cohort(
                self.layout,
                run,
                wanted=wanted,
                scratch=f"{self.draft.scratch}/read",
                withdrawn=self.withdrawn,
                only=self.only,
                only_from=self.only_from,
            )
            self._opened = self.resources.enter_context(opening)
        return self._opened if wanted is None else self._opened.narrowed(wanted)

    def train(self, have: Chosen, due: list[AnyKind], insist: bool) -> Chosen:
        # With no reference measure there is nothing to train, and no cause to read every column.
        futile = due == [DEFAULT] and self.layout.variables.isdisjoint(REFERENCES)
        return choose.train(self.read(have)[1] if futile else self.cohort(), have, due, insist)

    def read(self, chosen: Chosen) -> tuple[Plan, Cohort]:
        plan = make_plan(self.layout, chosen.models)
        return plan, self.cohort([*plan.inputs, *rows.wanted(self.layout)])

    def is_sound(self, release: Manifest) -> bool:
        """Whether every partition of the current release is as it was written."""
        store, settings = self.draft.store, self.layout.settings
        folder = Folder(store, self.draft.head.release(None, store).folder)
        with execution.runner(settings.cluster, [f"{folder.url}/manifest.json"]) as run:
            sound = all(
                run(
                    partitions.is_sound, partitions.located(folder, release.partitions), "Verifying"
                )
            )
        if not sound:
            logger.warning("Release %s is damaged, so a new one is made.", release.release)
        return sound

    def _already_scored(self) -> dict[str, list[Location]]:
        head, store = self.draft.head, self.draft.store
        recent = filter(None, [head.find(None), *head.releases[-1:]])
        folders = [*(Folder(store, each.folder) for each in recent), *self.draft.unfinished()]
        found: dict[str, list[Location]] = {}
        for folder in dict.fromkeys(folders):
            for key, location in partitions.finished(folder):
                found.setdefault(key, []).append(location)
        return found

    def score(self, chosen: Chosen, name: str, *, reuse: bool) -> Unpublished:
        plan, cohort = self.read(chosen)
        notices = [*self.layout.notices, *chosen.notices, *plan.notices]
        for notice in notices:
            logger.info("%s", notice)
        known = self._already_scored() if reuse else {}
        folder, context = self.draft.new_folder(), fingerprint(plan.fingerprint, self._context())
        jobs = []
        contents = cohort.run(attrgetter("fingerprint"), cohort.partitions, "Fingerprinting")
        for index, reader in enumerate(cohort.partitions):
            key = fingerprint(contents[index], context)
            jobs.append(_Job(reader, key, Location(folder, index), known.get(key, [])))
        light = replace(self.layout, sources=[], tables=[])  # It travels with every task.
        results = cohort.run(partial(_score, plan, light), jobs, "Scoring")
        notes = [each for each, _ in results]
        cohort.check([each.tally for each in notes])
        self._check_counts(plan, notes)
        worked = [each.partition.participants for each, fresh in results if fresh]
        logger.info("Partitions: %d scored, %d reused.", len(worked), len(notes) - len(worked))
        # The disk can catch up while we compare and report.
        meanwhile = self.resources.enter_context(ThreadPoolExecutor(1))
        flushing = meanwhile.map(storage.flush, [f"{folder.url}/scores", folder.private])
        manifest = Manifest(
            release=name,
            created=log.now(),
            previous=self.draft.head.current,
            simulated=cohort.simulated,
            fingerprint=self.fingerprint(chosen),
            inputs_fingerprint=self.layout.fingerprint,
            inputs=self.layout.files,
            profile=self.layout.profile_name,
            visits=cohort.visits,
            settings=self._settings(),
            method=Method(
                main_score=plan.main,
                scoring_version=SCORING_VERSION,
                summary_version=rows.VERSION,
                models=[choice.stored for choice in chosen.choices],
            ),
            versions={"liverfat": __version__, "python": platform.python_version()}
            | {library: version(library) for library in _LIBRARIES},
            notices=notices,
            counts={
                "partitions": len(notes),
                "partitions_scored": len(worked),
                "rows_scored": sum(worked),
            },
            seconds=self.stage.seconds,
        )
        selected = self.only is not None or bool(self.layout.settings.where)
        return Unpublished(
            self.draft,
            cohort,
            chosen,
            folder,
            manifest,
            notes,
            flushing,
            selected,
            self.fingerprint,
        )

    def _check_counts(self, plan: Plan, notes: list[Note]) -> None:
        counts = publish.counts_of(notes)
        found = counts["participants"]
        refuse_unscored(plan, found, counts["scored"])
        if self.only is not None and found < len(self.only):
            missed = Disclosure().words(len(self.only) - found)
            logger.warning("%s listed IDs are absent, withdrawn or outside [where].", missed)
