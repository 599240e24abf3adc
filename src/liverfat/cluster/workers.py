"""A dask.distributed scheduler: connecting, checking its workers, and never waiting for ever."""

import json
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from liverfat import __version__, storage
from liverfat.cluster.progress import progress
from liverfat.config import Cluster
from liverfat.errors import InputError
from liverfat.faults import Unreachable, without_values
from liverfat.tasks import Item, Result, Runner

_CONNECT_SECONDS = 20
_POLL_SECONDS = 0.02  # For finished tasks, which costs no request.
_ASK_SECONDS = 0.5  # For workers, which does.


@contextmanager
def connected(cluster: Cluster, reach: Sequence[str]) -> Iterator[Runner]:
    with _connect(cluster) as client:
        _check_workers(client, cluster.wait_seconds, reach)
        yield partial(_on_workers, client, cluster.wait_seconds)


def _security(cluster: Cluster) -> Any:
    """TLS from the cohort file, or None, which leaves it to Dask's own configuration."""
    from distributed import Security

    files = {name: getattr(cluster, name) for name in ("tls_ca_file", "tls_cert", "tls_key")}
    if not any(files.values()):
        return None
    if not (cluster.tls_ca_file and cluster.tls_cert):
        raise InputError("TLS needs `tls_ca_file` and `tls_cert` under [cluster]. Set both.")
    for name, path in files.items():
        if path and not storage.exists(path):
            raise InputError(f"{path} does not exist. Check `{name}` under [cluster].")
    return Security(
        require_encryption=True,
        tls_ca_file=cluster.tls_ca_file,
        tls_client_cert=cluster.tls_cert,
        tls_client_key=cluster.tls_key,
    )


def _address(cluster: Cluster) -> str:
    if cluster.address and cluster.scheduler_file:
        raise InputError("[cluster] has both `address` and `scheduler_file`. Keep one.")
    if not cluster.scheduler_file:
        return str(cluster.address)
    # Dask itself would wait for this file for ever.
    deadline = time.monotonic() + cluster.wait_seconds
    while time.monotonic() < deadline:
        with suppress(FileNotFoundError, ValueError, KeyError):
            return str(json.loads(storage.read_bytes(cluster.scheduler_file))["address"])
        time.sleep(0.2)
    raise InputError(
        f"No scheduler wrote {cluster.scheduler_file} within {cluster.wait_seconds:g} s. "
        "Start the scheduler, or check `scheduler_file` under [cluster]."
    )


def _connect(cluster: Cluster) -> Any:
    from distributed import Client

    security, address = _security(cluster), _address(cluster)
    seconds = min(cluster.wait_seconds, _CONNECT_SECONDS)
    try:
        return Client(address, security=security, timeout=seconds, set_as_default=False)
    except OSError as error:
        fault: type[InputError] = Unreachable
        cause = str(error)
    except (TypeError, ValueError, RuntimeError) as error:
        fault, cause = InputError, str(error)
    raise fault(
        f"Cannot connect to the Dask scheduler at {address} ({cause}). Check that it is running, "
        "and check the address and the TLS files under [cluster]."
    )


def _check_workers(client: Any, patience: float, reach: Sequence[str]) -> None:
    # These are nested so that they travel whole, to a worker that may not have liverfat.
    def version() -> str:
        try:
            import liverfat
        except ImportError:
            return "no liverfat"
        return f"liverfat {liverfat.__version__}"

    def unseen(urls: list[str]) -> str:
        from liverfat import errors, storage

        try:
            return next((f"It does not see {url}." for url in urls if not storage.exists(url)), "")
        except errors.InputError as error:
            return str(error)

    # A task, because an adaptive cluster starts no worker until it has one.
    _gather(client, patience, [client.submit(version, pure=False)], "")
    for worker, found in client.run(version).items():
        if found != f"liverfat {__version__}":
            raise InputError(_other_version(f"The worker at {worker}", found, __version__))
    one_in_each_folder = {storage.parent(url): url for url in reach}.values()
    urls = [url for url in one_in_each_folder if storage.exists(url)]
    for worker, fault in client.run(unseen, urls).items():
        if fault:
            raise InputError(
                f"The worker at {worker} cannot reach the data. {fault} "
                "Give every worker the same paths and S3 settings as this machine."
            )


def _other_version(worker: str, found: str, wanted: str) -> str:
    return f"{worker} has {found}. Install liverfat {wanted} on every worker."


def _task(item: Item, work: Callable[[Item], Result], version: str) -> Result:
    if version != __version__:  # It joined after the check.
        raise InputError(_other_version("A worker", f"liverfat {__version__}", version))
    with without_values():  # Workers log what their tasks raise.
        return work(item)


def _on_workers(
    client: Any, patience: float, work: Callable[[Item], Result], items: Sequence[Item], label: str
) -> list[Result]:
    # Bound into partials, the items are neither searched for keys nor printed in Dask's logs.
    tasks = [partial(_task, item, work, __version__) for item in items]
    name = f"liverfat-{uuid.uuid4().hex}"
    futures = [client.submit(task, key=(name, at)) for at, task in enumerate(tasks)]
    return _gather(client, patience, futures, label)


def _gather(client: Any, patience: float, futures: list[Any], label: str) -> list[Any]:
    """The results in order. Dask would wait for ever for a worker; this gives up."""
    pending = dict(enumerate(futures))
    results: dict[int, Any] = {}
    last_seen = time.monotonic()
    with _stopping(client, futures), progress(label, len(futures)) as tick:
        while pending:
            ready = {at: f for at, f in pending.items() if f.status not in ("pending", "lost")}
            if not ready:
                time.sleep(_POLL_SECONDS)
            else:
                with suppress(TimeoutError):  # Their worker died before handing them over.
                    results |= client.sync(client.gather, ready, callback_timeout=patience)
            for at in ready.keys() & results.keys():
                del pending[at]
                tick()
            if pending and (alone := time.monotonic() - last_seen) > _ASK_SECONDS:
                if client.nthreads():
                    last_seen = time.monotonic()
                elif alone > patience:
                    raise Unreachable(
                        f"The Dask scheduler had no worker for {patience:g} s. "
                        "Start workers, or raise `wait_seconds` under [cluster]."
                    )
    return [results[at] for at in range(len(futures))]


@contextmanager
def _stopping(client: Any, futures: list[Any]) -> Iterator[None]:
    """After a failure, cancel the rest; and tell the cluster's faults from the work's."""
    from distributed import KilledWorker
    from distributed.comm.core import CommClosedError

    try:
        yield
    except BaseException as error:
        if connected := client.status == "running":
            with suppress(OSError):
                client.cancel(futures)
        if isinstance(error, KilledWorker):
            raise Unreachable(
                "Dask workers kept dying on one partition. Give them more memory, or lower "
                "`partition_rows`."
            ) from None
        if isinstance(error, CancelledError | CommClosedError) or not connected:
            raise Unreachable("The Dask scheduler went away. Start it and run again.") from None
        raise
