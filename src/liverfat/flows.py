"""The Prefect flows. Each stage of the pipeline is a task; partitions run on Dask inside them.

Prefect's database keeps parameters, errors and artifacts in clear. So flows take paths, tasks take
and return nothing, no result is persisted, and errors lose any text that might quote the data.
"""

import os

# Prefect reads these as it is imported.
os.environ.setdefault("DO_NOT_TRACK", "1")
os.environ.setdefault("PREFECT_SERVER_ANALYTICS_ENABLED", "false")
os.environ.setdefault("PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY", "false")

import logging
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import PurePath
from typing import Any

import locket
from prefect import flow, get_client, runtime, task
from prefect import serve as serve_deployments
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE
from prefect.context import FlowRunContext
from prefect.events.worker import EventsWorker
from prefect.exceptions import TerminationSignal
from prefect.logging.handlers import APILogHandler, APILogWorker
from prefect.schedules import Cron
from prefect.settings import PREFECT_API_URL, get_current_settings, temporary_settings
from prefect.types.entrypoint import EntrypointType

from liverfat import config, storage
from liverfat.core.errors import InputError
from liverfat.core.faults import Unreachable, may_pass, without_values
from liverfat.core.fingerprint import fingerprint
from liverfat.core.variables import squash
from liverfat.pipeline import receipts
from liverfat.pipeline import refresh as refreshing
from liverfat.pipeline import withdraw as withdrawing
from liverfat.pipeline.confirmation import Unconfirmed
from liverfat.pipeline.stages import JobOutcome, Result
from liverfat.reporting.disclosure import Disclosure
from liverfat.storage.signals import Stopped, end_soon

logger = logging.getLogger(__name__)

RETRY_SECONDS = [5.0, 20.0, 60.0]
_SERVER_START_SECONDS = 180  # Its first start builds a database, which can outlast Prefect's 20 s.
_STOP_WHEN_ORPHANED = "import os, sys; sys.stdin.read(); os.kill(int(sys.argv[1]), 15)"


def _as_task(name: str, work: Callable[[], Result], **options: Any) -> Result:
    results = []

    def stage() -> None:
        with without_values():
            try:
                results.append(work())
            except Unconfirmed as refusal:
                refusal.withhold_counts()
                raise

    options.setdefault("retries", 0)  # Whatever the user's default for tasks.
    task(name=name, cache_policy=NO_CACHE, persist_result=False, **options)(stage)()
    return results[-1]


def _worth_retrying(_task: Any, _run: Any, state: Any) -> bool:
    error = state.data if isinstance(state.data, BaseException) else state.result(False)
    if may_pass(error):
        logger.warning("%s Trying again.", error)
    return may_pass(error)


@contextmanager
def _logging_to_prefect() -> Iterator[None]:
    ours, handler, run = logging.getLogger("liverfat"), APILogHandler(), runtime.flow_run.id
    # Dask's threads are outside the flow's context, so they cannot tell which run this is.
    handler.addFilter(lambda record: record.__dict__.setdefault("flow_run_id", run))
    handler.addFilter(lambda record: not hasattr(record, "exact"))
    ours.setLevel(ours.level or logging.INFO)
    ours.addHandler(handler)
    try:
        yield
    finally:
        ours.removeHandler(handler)


def _artifact(outcome: JobOutcome, control: Disclosure) -> str:
    paragraphs, rest = [], outcome.summary
    if outcome.receipt:  # The summary then opens with a paragraph of exact counts.
        paragraphs, rest = (
            [receipts.exportable(outcome.receipt, control)],
            rest.partition("\n\n")[2],
        )
    if outcome.published and not control.enabled:
        rest = f"Published release {outcome.release}."
    return "\n\n".join([*paragraphs, rest]).strip()


def _in_person(confirmed: bool) -> bool:
    """A schedule cannot confirm a withdrawal, as nobody has seen what this run would do."""
    context = FlowRunContext.get()
    if confirmed and context and context.flow_run and context.flow_run.auto_scheduled:
        logger.warning("A scheduled run cannot confirm withdrawals, so that parameter is ignored.")
        return False
    return confirmed


def _run(name: str, cohort: str, job: Callable[..., JobOutcome], confirmed: bool) -> JobOutcome:
    def whole() -> JobOutcome:
        settings = config.load([cohort])
        outcome = job(settings, confirm_withdrawals=_in_person(confirmed), around=_as_task)
        create_markdown_artifact(
            _artifact(outcome, Disclosure.of(settings)), key=f"liverfat-{name}"
        )
        return outcome

    # A retry starts from the top, and finds the finished partitions in the store.
    retrying = {"retry_delay_seconds": RETRY_SECONDS, "retry_condition_fn": _worth_retrying}
    with _logging_to_prefect():
        try:
            return _as_task(name, whole, retries=len(RETRY_SECONDS), **retrying)
        except (Stopped, TerminationSignal) as stop:
            # The same signal may have ended Prefect's server, which it would call for minutes.
            end_soon(stop.signal)
            raise


@flow(name="liverfat-refresh", persist_result=False)
def refresh(
    cohort: str,
    retrain: bool = False,
    rebuild: bool = False,
    allow_loss: bool = False,
    confirm_withdrawals: bool = False,
) -> Any:
    """Erase, check, train if due, score, summarise, and publish a release."""
    job = partial(refreshing.refresh, retrain=retrain, rebuild=rebuild, allow_loss=allow_loss)
    return _run("refresh", cohort, job, confirm_withdrawals)


@flow(name="liverfat-rescore", persist_result=False)
def rescore(
    cohort: str,
    name: str,
    models: list[str] | None = None,
    participants: str | None = None,
    replace: bool = False,
    confirm_withdrawals: bool = False,
) -> Any:
    """Publish a named side release. `participants` is the path of a list of IDs."""
    job = partial(
        refreshing.rescore,
        name=name,
        models=models,
        participants=participants and storage.absolute(participants),
        replace=replace,
    )
    return _run("rescore", cohort, job, confirm_withdrawals)


@flow(name="liverfat-withdraw", persist_result=False)
def withdraw(cohort: str, confirm_withdrawals: bool = False, dry_run: bool = False) -> Any:
    """Erase the listed participants from everything in the store."""
    job = partial(withdrawing.withdraw, dry_run=dry_run)
    return _run("withdraw", cohort, job, confirm_withdrawals)


def _check_server() -> None:
    with get_client(sync_client=True) as client:
        if error := client.api_healthcheck():
            raise Unreachable(
                f"Cannot reach the Prefect server at {client.api_url.copy_with(userinfo=b'')} "
                f"({type(error).__name__}). Start it, or check PREFECT_API_URL and your profile."
            )


@contextmanager
def server() -> Iterator[None]:
    """For a command: the user's Prefect server or else a temporary one, with its chatter off."""
    if "PREFECT_LOGGING_LEVEL" not in os.environ:
        logging.getLogger("prefect").propagate = False
        logging.getLogger("prefect").addHandler(logging.NullHandler())
    settings = get_current_settings()
    if settings.api.url:
        _check_server()
        yield
        return
    from prefect.server.api.server import SubprocessASGIServer

    logger.info("Starting a temporary Prefect server. Set PREFECT_API_URL to use your own.")
    temporary = SubprocessASGIServer()
    with ExitStack() as running:
        running.callback(temporary.stop)
        settings.home.mkdir(parents=True, exist_ok=True)
        # Two servers that build one database at once break it.
        with locket.lock_file(settings.home / "liverfat.lock"):
            asked = settings.server.ephemeral.startup_timeout_seconds
            temporary.start(timeout=max(asked, _SERVER_START_SECONDS))
        assert temporary.server_process
        # Or the server would outlive us if we were killed.
        command = [sys.executable, "-Sc", _STOP_WHEN_ORPHANED, str(temporary.server_process.pid)]
        watcher = running.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE))
        running.callback(watcher.kill)
        running.enter_context(temporary_settings({PREFECT_API_URL: temporary.api_url}))
        try:
            yield
        finally:
            APILogWorker.drain_all()
            EventsWorker.drain_all()


def serve(cohort: str) -> None:
    """Deploy `refresh` on the cohort file's schedule, and run it until stopped."""
    settings = config.load([cohort])
    if not settings.schedule:
        raise InputError(f'{cohort} has no schedule. Add a line such as schedule = "0 3 * * 1".')
    try:
        schedule = Cron(settings.schedule, timezone=settings.schedule_timezone or "UTC")
        # Two cohort files of one name must not replace each other's deployment.
        name = f"{squash(PurePath(cohort).stem)}-{fingerprint(cohort)[:6]}"
        deployment: Any = refresh.to_deployment(
            name,
            schedule=schedule,
            parameters={"cohort": cohort},
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
    except ValueError:
        raise InputError(
            f'{cohort}: `schedule` must be a cron line such as "0 3 * * 1", and '
            '`schedule_timezone` a name such as "Europe/London". Correct them.'
        ) from None
    if not get_current_settings().api.url:
        raise InputError(
            "A schedule needs a running Prefect server. Start one with `prefect server start`, "
            "and set PREFECT_API_URL=http://127.0.0.1:4200/api."
        )
    _check_server()
    serve_deployments(deployment, limit=1)
