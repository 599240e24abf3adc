"""Dask's threads on this machine."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from liverfat.cluster.progress import progress
from liverfat.tasks import Item, Result, in_turn


def on_threads(
    threads: int | None, work: Callable[[Item], Result], items: Sequence[Item], label: str
) -> list[Result]:
    if len(items) < 2:
        return in_turn(work, items, label)
    if len(items) <= (threads or _cores()):
        # With a thread for each there is nothing to schedule, nor need to wait for Dask's import.
        with ThreadPoolExecutor(len(items)) as pool:
            return list(pool.map(work, items))
    from dask.system import CPU_COUNT
    from dask.threaded import get

    graph = {("part", at): (partial(work, item),) for at, item in enumerate(items)}
    # A pool of our own, so that after a failure no thread is still writing.
    with progress(label, len(items)) as tick, ThreadPoolExecutor(threads or CPU_COUNT) as pool:
        after_each = (None, None, None, lambda *_: tick(), None)
        return list(get(graph, list(graph), pool=pool, callbacks=[after_each]))


def _cores() -> int:
    """Up to four. A container may allow fewer than it shows, and only Dask can tell."""
    return min(os.cpu_count() or 1, 4)
