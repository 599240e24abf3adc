"""Storage in folders, on a local or shared file system."""

import errno
import os
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn

import pyarrow as pa

from liverfat.core.errors import InputError
from liverfat.storage.backend import Writable
from liverfat.storage.file import File
from liverfat.storage.leftovers import temporary_name

exists = os.path.exists
open_read = pa.OSFile


def _raise(error: OSError) -> NoReturn:
    raise error


def _paths(path: str) -> list[str]:
    if not os.path.isdir(path):
        return [path] if os.path.isfile(path) else []
    # By default a folder that cannot be read is passed over, and its participants with it.
    walk = os.walk(path, onerror=_raise, followlinks=True)
    return [os.path.join(at, name) for at, _, names in walk for name in names]


def find(path: str) -> list[File]:
    try:
        stats = {each: os.stat(each) for each in _paths(path)}
    except (PermissionError, FileNotFoundError) as error:
        raise InputError(
            f"Cannot read {error.filename}: {error.strerror}. Check its permissions, or its link."
        ) from None
    return [File(at, s.st_size, f"{s.st_mtime_ns}-{s.st_ctime_ns}") for at, s in stats.items()]


def children(path: str) -> list[str]:
    try:
        return os.listdir(path)
    except FileNotFoundError:
        return []
    except (PermissionError, NotADirectoryError) as error:
        raise InputError(f"Cannot list {path}: {error.strerror}. Check the path.") from None


@contextmanager
def _unfinished(path: str) -> Iterator[Path]:
    """A hidden name beside `path`, removed afterwards."""
    hidden = Path(path).with_name(f".{temporary_name()}.tmp")
    hidden.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield hidden
    finally:
        hidden.unlink(missing_ok=True)


@contextmanager
def open_write(path: str) -> Iterator[Writable]:
    with _unfinished(path) as hidden:
        with pa.OSFile(str(hidden), "wb") as file:
            yield file
        hidden.replace(path)


def _sync(path: str | Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def flush(path: str) -> None:
    paths = [each for each in _paths(path) if not each.endswith(".tmp")]
    for each in (*paths, *{os.path.dirname(each) for each in (*paths, path)}):
        _sync(each)


def create(path: str, data: bytes) -> bool:
    with _unfinished(path) as hidden:
        hidden.write_bytes(data)
        _sync(hidden)
        try:
            os.link(hidden, path)
        except FileExistsError:
            return Path(path).read_bytes() == data  # NFS may repeat a link that worked.
    _sync(hidden.parent)
    return True


def check_writable(path: str) -> None:
    try:
        create(path, b"")
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EIO):
            raise
        raise InputError(
            f"Cannot write {path}: {error.strerror}. Choose a folder that you may write to, "
            "on a file system with hard links."
        ) from None


def link(source: str, target: str) -> None:
    with _unfinished(target) as hidden:
        try:
            os.link(source, hidden)
        except PermissionError:  # Linux lets us link only to files that we could write.
            shutil.copyfile(source, hidden)
        hidden.replace(target)


def remove(path: str) -> None:
    if os.path.islink(path) or not os.path.isdir(path):
        Path(path).unlink(missing_ok=True)
        return
    # The folder is renamed first, so that a reader finds the whole folder or none of it.
    doomed = f"{path}.{uuid.uuid4().hex[:4]}"
    with suppress(FileNotFoundError):
        os.rename(path, doomed)
    shutil.rmtree(doomed, ignore_errors=True)  # Another process may be removing it too.
    with suppress(FileNotFoundError):
        shutil.rmtree(doomed)


def erase_versions(path: str, unwanted: Callable[[str], bool]) -> None:
    """A folder keeps no earlier versions of its files."""
