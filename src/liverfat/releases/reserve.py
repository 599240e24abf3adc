"""Disk space held back in a store's folder, as even erasing and dropping have to write first."""

import errno
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from liverfat import storage
from liverfat.releases import log
from liverfat.releases.log import Commit

_MEGABYTE = 2**20
_MOST = 256 * _MEGABYTE  # An erasure copies only the few partitions that hold someone listed.
_SPARE = _MEGABYTE  # For log records, and for disks that round up the size of each small file.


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


def _wanted(store: str, head: Commit) -> int:
    """Room for the largest release's rows, and a new report for each that may share them."""
    largest = max(reversed(head.releases), key=lambda each: each.participants).folder
    total = _SPARE + sum(file.stat().st_size for file in Path(store, "exports").rglob("*"))
    for area in ("releases", "private"):
        for file in Path(store, area, largest).rglob("*"):
            copies = 1 if file.suffix in (".parquet", ".arrow") else len(head.releases)
            total += copies * file.stat().st_size
    return min(total, _MOST)


def top_up(store: str) -> None:
    """Hold back what an erasure needs, or as much of that as the disk has."""
    if storage.is_s3(store) or not (head := log.latest(store)).releases:
        return
    # The run has done its work by now, and must not fail for want of a reserve.
    with suppress(OSError), Path(store, "reserve").open("ab", buffering=0) as reserve:
        free = shutil.disk_usage(store).free
        lacking = min(_wanted(store, head) - reserve.tell(), free * 9 // 10)
        for start in range(0, lacking, _MEGABYTE):
            reserve.write(bytes(min(_MEGABYTE, lacking - start)))


@contextmanager
def spent(store: str) -> Iterator[None]:
    storage.remove(f"{store}/reserve")
    try:
        yield
    finally:
        top_up(store)
