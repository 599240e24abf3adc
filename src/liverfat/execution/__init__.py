"""Where parallel work runs: Dask's threads on this machine, or a dask.distributed scheduler."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from liverfat import storage
from liverfat.core.settings import Cluster
from liverfat.execution.tasks import Runner
from liverfat.execution.threads import on_threads
from liverfat.execution.workers import connected


@contextmanager
def runner(cluster: Cluster, reach: Sequence[str] = ()) -> Iterator[Runner]:
    """The runner that the settings ask for. Workers must see the `reach` URLs as we do."""
    with storage.stopping_cleanly():
        if cluster.has_scheduler:
            with connected(cluster, reach) as run:
                yield run
        else:
            yield partial(on_threads, cluster.threads)
