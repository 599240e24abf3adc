"""Stopping the tasks of a failed job, so that none writes after its files have been deleted.

A thread cannot be killed. Instead, each task ends when it next opens a file to write.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from liverfat.core.faults import Fault
from liverfat.storage.signals import raise_if_stopped

_current_job: ContextVar[str | None] = ContextVar("job", default=None)
_running: list[str] = []  # A job's name, once for each of its tasks under way in this process.
_abandoned: set[str] = set()


def raise_if_abandoned() -> None:
    raise_if_stopped()
    if _current_job.get() in _abandoned:
        raise Fault("This task was abandoned, because its run has stopped.")


@contextmanager
def task_of(job: str) -> Iterator[None]:
    token = _current_job.set(job)
    _running.append(job)
    try:
        raise_if_abandoned()
        yield
    finally:
        _running.remove(job)
        _current_job.reset(token)


def abandon(job: str) -> None:
    """Stop a job's tasks in this process, and wait until they have ended."""
    _abandoned.add(job)
    while job in _running:
        time.sleep(0.01)
