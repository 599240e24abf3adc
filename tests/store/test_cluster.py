import json
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from distributed import Client, LocalCluster, Security
from store.biobank import FIRST_ID, files_holding, people

from liverfat import storage
from liverfat.cluster import runner
from liverfat.config import Cluster
from liverfat.errors import InputError
from liverfat.faults import Fault, Unreachable, without_values

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}


def local_cluster(workers, processes=False, protocol="tcp://", **options):
    return LocalCluster(
        n_workers=workers, processes=processes, protocol=protocol, **LOOPBACK, **options
    )


@pytest.fixture
def one_worker():
    with local_cluster(1) as cluster:
        yield cluster.scheduler_address


def test_threads_keep_the_order_and_stop_writing_before_an_error_is_raised():
    running = set()

    def work(number):
        running.add(number)
        time.sleep(0.1 * bool(number))
        running.remove(number)
        return 1 / number

    with runner(Cluster(threads=2)) as run:
        assert run(abs, [-3, -1, -2], "") == [3, 1, 2]
        with pytest.raises(ZeroDivisionError):
            run(work, [1, 0, 1], "")
        assert not running


def test_two_worker_processes_give_the_same_release_as_threads(bank):
    with local_cluster(2, processes=True) as cluster:
        Path(bank.root, "scheduler.json").write_text(
            json.dumps({"address": cluster.scheduler_address})
        )
        bank.extra = 'partition_rows = 100\n[cluster]\nscheduler_file = "scheduler.json"'
        bank.refresh()
        bank.edit(1)
        bank.put(0, bank.tables[0][1:])
        bank.list_withdrawn([FIRST_ID + 700])
        bank.refresh()
    bank.assert_equals_rebuild()
    assert files_holding(bank.store, FIRST_ID + 700) == []


@pytest.mark.slow
def test_a_worker_is_killed_in_mid_run(anywhere):
    def kill_once_it_is_scoring(pid):
        while len(storage.find(f"{anywhere.store}/releases")) < 3:
            time.sleep(0.02)
        os.kill(pid, signal.SIGKILL)
        return len(storage.find(f"{anywhere.store}/releases"))

    anywhere.fill(people(1200), 60)
    with local_cluster(2, processes=True) as cluster, Client(cluster) as client:
        anywhere.extra = f'[cluster]\naddress = "{cluster.scheduler_address}"'
        with ThreadPoolExecutor(1) as pool:
            killing = pool.submit(kill_once_it_is_scoring, min(client.run(os.getpid).values()))
            anywhere.refresh()
    assert killing.result() < 60
    anywhere.assert_equals_rebuild()
    assert len(storage.find(f"{anywhere.store}/releases")) == len(anywhere.manifest().files) + 1


def connect(reach=(), **settings):
    with runner(Cluster(**settings), reach):
        pass


def test_it_gives_up_when_no_worker_comes():
    with local_cluster(0) as cluster, pytest.raises(Unreachable, match=r"no worker for 0\.6 s"):
        connect(address=cluster.scheduler_address, wait_seconds=0.6)


def test_it_gives_up_when_the_last_worker_goes():
    with (
        local_cluster(1) as cluster,
        runner(Cluster(address=cluster.scheduler_address, wait_seconds=1)) as run,
    ):
        cluster.sync(cluster.workers[0].close)
        with pytest.raises(Unreachable, match="no worker"):
            run(abs, [1], "")


def test_it_gives_up_on_a_scheduler_that_is_not_there(closed_port, tmp_path):
    with pytest.raises(InputError, match="Cannot connect to the Dask scheduler"):
        connect(address=f"tcp://127.0.0.1:{closed_port}", wait_seconds=0.3)
    with pytest.raises(InputError, match="No scheduler wrote"):
        connect(scheduler_file=f"{tmp_path}/scheduler.json", wait_seconds=0.3)


def test_a_worker_with_another_version_is_refused(one_worker, monkeypatch):
    monkeypatch.setattr("liverfat.cluster.workers.__version__", "9.9")
    with pytest.raises(InputError, match=r"Install liverfat 9\.9"):
        connect(address=one_worker)


def test_a_worker_that_cannot_see_the_data_is_refused(one_worker, tmp_path, monkeypatch):
    by_driver_then_worker = iter([True, False])
    monkeypatch.setattr(storage, "exists", lambda url: next(by_driver_then_worker))
    with pytest.raises(InputError, match=f"does not see {tmp_path}"):
        connect([str(tmp_path)], address=one_worker)


def test_a_workers_error_carries_no_value(one_worker, caplog):
    with runner(Cluster(address=one_worker)) as run, pytest.raises(Fault) as raised:
        run(float, ["MARKER"], "")
    assert "ValueError" in str(raised.value)
    assert "MARKER" not in str(raised.value) + caplog.text


def test_nothing_is_chained_to_a_safe_error():
    with pytest.raises(InputError) as raised, without_values():
        try:
            float("MARKER")
        except ValueError as error:
            raise InputError("Not a number.") from error
    assert raised.value.__cause__ is raised.value.__context__ is None


def test_tls(tmp_path):
    ours, theirs = Security.temporary(), Security.temporary()

    def settings(security, address):
        files = {"tls_cert": security.tls_client_cert, "tls_key": security.tls_client_key}
        for name, text in (files := files | {"tls_ca_file": ours.tls_ca_file}).items():
            (tmp_path / name).write_text(text)
        paths = {name: f"{tmp_path}/{name}" for name in files}
        return Cluster(address=address, wait_seconds=2, **paths)

    with local_cluster(1, protocol="tls://", security=ours) as cluster:
        address = cluster.scheduler_address
        with runner(settings(ours, address)) as run:
            assert run(abs, [-1], "") == [1]
        for security, at in (theirs, address), (ours, address.replace("tls", "tcp")):
            with pytest.raises(InputError, match="TLS"), runner(settings(security, at)):
                pass
