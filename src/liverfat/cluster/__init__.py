"""Where parallel work runs: Dask's threads on this machine, or a dask.distributed scheduler."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial

from liverfat.cluster.threads import on_threads
from liverfat.cluster.workers import connected
from liverfat.config import Cluster
from liverfat.tasks import Runner


def runner(cluster: Cluster, reach: Sequence[str] = ()) -> AbstractContextManager[Runner]:
    """The runner that the settings ask for. Workers must see the `reach` URLs as we do."""
    if cluster.has_scheduler:
        return connected(cluster, reach)
    return nullcontext(partial(on_threads, cluster.threads))
