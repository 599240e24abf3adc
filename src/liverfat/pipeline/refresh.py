"""Refresh and rescore: check, train if due, score, summarise, publish."""

import logging
from collections.abc import Callable
from contextlib import ExitStack, nullcontext, suppress

import pyarrow as pa

from liverfat.config import Settings
from liverfat.errors import InputError
from liverfat.pipeline import checks, choose
from liverfat.pipeline.build import Build
from liverfat.pipeline.choose import Chosen
from liverfat.pipeline.stages import Around, Outcome, Stages, directly
from liverfat.pipeline.withdraw import catch_up, is_due
from liverfat.releases import manifest
from liverfat.releases.drafts import Draft, Folder, transact
from liverfat.releases.log import Release
from liverfat.releases.read import store_of
from liverfat.sources.withdrawals import read_ids

logger = logging.getLogger(__name__)


def refresh(
    settings: Settings,
    *,
    retrain: bool = False,
    rebuild: bool = False,
    allow_loss: bool = False,
    confirm_withdrawals: bool = False,
    around: Around = directly,
) -> Outcome:
    """Publish a new current release, if anything has changed."""

    def attempt(build: Build) -> Outcome:
        head, store, stage = build.draft.head, build.draft.store, build.stage
        current = head.find(None)
        last = None
        with suppress(manifest.Damaged) if allow_loss else nullcontext():
            last = manifest.read(Folder(store, current.folder)) if current else None
        fixed = choose.given(settings.models)
        wanted = choose.to_train(settings, fixed)
        if retrain and not wanted:
            raise InputError(
                "There is nothing to retrain, as the cohort file names its `models`. "
                "Remove that line, or add a [train] section for another kind."
            )
        chosen = choose.untrained(store, fixed, [] if retrain else choose.kept(head, wanted))

        def unchanged(chosen: Chosen) -> bool:
            return bool(last and not rebuild and last.fingerprint == build.fingerprint(chosen))

        # Checked before and after training, which may well give the same model again.
        if current and not retrain and unchanged(chosen):
            return _unchanged(store, current)
        if due := choose.due(settings, chosen, wanted):
            chosen = stage("train", lambda: build.train(chosen, due, insist=retrain))
            if current and unchanged(chosen):
                return _unchanged(store, current)
        stage("read", lambda: build.read(chosen))
        name = f"r{head.refreshes + 1}"
        scored = stage("score", lambda: build.score(chosen, name, reuse=not rebuild))
        changes = stage("compare", lambda: scored.compare(last, allow_loss)) if last else None
        summary = stage("summarise", lambda: scored.summarise(changes))

        def publish() -> Outcome:
            release = scored.seal(side=False)
            releases = _retained([*head.releases, release], settings.keep_releases)
            scored.commit("refresh", releases=releases, current=name, refreshes=head.refreshes + 1)
            return scored.outcome(summary)

        return stage("publish", publish)

    return _run(settings, confirm_withdrawals, around, attempt)


def rescore(
    settings: Settings,
    name: str,
    *,
    models: list[str] | None = None,
    participants: str | None = None,
    replace: bool = False,
    confirm_withdrawals: bool = False,
    around: Around = directly,
) -> Outcome:
    """Publish a named side release. The current release stays current."""

    def attempt(build: Build) -> Outcome:
        head, store, stage = build.draft.head, build.draft.store, build.stage
        checks.side_name(head, name, replace)
        chosen = choose.for_rescoring(store, head, settings, models or [])
        stage("read", lambda: build.read(chosen))
        scored = stage("score", lambda: build.score(chosen, name, reuse=True))
        summary = stage("summarise", lambda: scored.summarise(None))

        def publish() -> Outcome:
            others = [each for each in head.releases if each.name != name]
            scored.commit("rescore", releases=[*others, scored.seal(side=True)])
            return scored.outcome(summary)

        return stage("publish", publish)

    only = read_ids([participants], settings) if participants else None
    return _run(settings, confirm_withdrawals, around, attempt, only)


def _run(
    settings: Settings,
    confirmed: bool,
    around: Around,
    attempt: Callable[[Build], Outcome],
    only: pa.Array | None = None,
) -> Outcome:
    stage = Stages(around)
    layout, listed = stage("check", lambda: checks.inputs(settings))
    logger.info("Reading with the %s profile.", layout.profile_name)
    erased = stage("withdraw", lambda: catch_up(settings, listed, confirmed))

    def work(draft: Draft) -> Outcome:
        if is_due(draft.head, listed):
            raise InputError("Another run has applied other withdrawal lists. Run this one again.")
        with ExitStack() as resources:
            return attempt(Build(layout, listed, only, draft, stage, resources))

    outcome = transact(store_of(settings), work)
    if erased:
        outcome.receipt = erased.receipt
        outcome.summary = f"{erased.summary}\n\n{outcome.summary}"
    return outcome


def _unchanged(store: str, current: Release) -> Outcome:
    return Outcome(
        summary=f"Nothing has changed since release {current.name}, so nothing was published.",
        release=current.name,
        path=Folder(store, current.folder).url,
    )


def _retained(releases: list[Release], keep: int | None) -> list[Release]:
    """Side releases were asked for by name, so they stay until they are dropped."""
    newest = [each for each in releases if not each.side][-(keep or 0) :]
    return [each for each in releases if each.side or each in newest]
