"""Disk space held back in a store's folder, as even erasing and dropping have to write first."""

import errno
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from liverfat import storage
from liverfat.releases import log

_BLOCK = 2**20
_MOST = 256 * _BLOCK  # Several partitions' worth. An erasure copies only those that hold someone.
_FOR_REPORTS = 2 * _BLOCK


def is_full(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT)


@contextmanager
def unless_full() -> Iterator[None]:
    """For a write that the next run can make up for."""
    try:
        yield
    except OSError as error:
        if not is_full(error):
            raise


def top_up(store: str) -> None:
    """Hold back room for a copy of the largest release, or as much of that as the disk has."""
    if storage.is_s3(store) or not (releases := log.latest(store).releases):
        return
    largest = max(reversed(releases), key=lambda each: each.participants)
    # The run has done its work by now, and must not fail for want of a reserve.
    with suppress(OSError), Path(store, "reserve").open("ab", buffering=0) as reserve:
        files = (
            f
            for area in ("releases", "private")
            for f in Path(store, area, largest.folder).rglob("*")
        )
        wanted = min(sum(file.stat().st_size for file in files) + _FOR_REPORTS, _MOST)
        lacking = min(wanted - reserve.tell(), shutil.disk_usage(store).free * 9 // 10)
        for start in range(0, lacking, _BLOCK):
            reserve.write(bytes(min(_BLOCK, lacking - start)))


@contextmanager
def spent(store: str) -> Iterator[None]:
    storage.remove(f"{store}/reserve")
    try:
        yield
    finally:
        top_up(store)
