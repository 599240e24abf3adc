"""Jobs in a process of their own, which can be killed or raced."""

import itertools
import multiprocessing
import os
import signal

from liverfat import config
from liverfat.pipeline import refresh, withdraw
from liverfat.releases import log, partitions
from liverfat.reporting import page

# Forked from a process that has done the imports and nothing else.
CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(
    [refresh.__name__, page.__name__, "s3fs", "dask.threaded", "liverfat.models.fli_plus.training"]
)


def _die():
    os.kill(os.getpid(), signal.SIGKILL)


def _die_after(module, name, calls):
    real, count = getattr(module, name), itertools.count(1)

    def counted(*arguments):
        result = real(*arguments)
        return _die() if next(count) == calls else result

    setattr(module, name, counted)


def _main(job, cohort, environment, killed_at, barriers):
    os.environ.update(environment)
    page.render = lambda *_, **__: ""
    if killed_at == "second partition":
        _die_after(partitions, "write", 2)
    if killed_at == "commit":
        _die_after(log, "append", 1)

    def around(stage, work):
        if stage in barriers:
            barriers.pop(stage).wait(60)
        return _die() if stage == killed_at else work()

    job = {"refresh": refresh.refresh, "withdraw": withdraw.withdraw}[job]
    job(config.load([cohort]), around=around)


def start(job, cohort, killed_at=None, barriers=()):
    arguments = job, cohort, dict(os.environ), killed_at, dict(barriers)
    process = CONTEXT.Process(target=_main, args=arguments)
    process.start()
    return process


def kill(job, cohort, at):
    process = start(job, cohort, killed_at=at)
    process.join()
    assert process.exitcode == -signal.SIGKILL
