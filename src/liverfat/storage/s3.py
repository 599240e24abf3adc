"""Storage on S3, or on any server that speaks its protocol."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import pyarrow as pa

from liverfat.core.errors import InputError
from liverfat.storage.backend import Writable
from liverfat.storage.file import File
from liverfat.storage.s3_erasure import delete
from liverfat.storage.s3_erasure import erase_versions as erase_versions
from liverfat.storage.s3_requests import (
    Reply,
    call,
    explained,
    filesystem,
    pages,
    prefix,
    split,
    without_profile,
)
from liverfat.storage.signals import uninterrupted


def _objects(url: str, **options: object) -> Iterator[Reply]:
    return pages("list_objects_v2", url, ("ContinuationToken",), **options)


def _file(url: str) -> File | None:
    if key := split(url).key:
        with suppress(FileNotFoundError):
            head = call("head_object", url, Key=key)
            # Some servers answer for a folder too, with its own type or with no ETag.
            if "directory" not in head.get("ContentType", "") and head.get("ETag", "").strip('"'):
                return File(url, head["ContentLength"], head["ETag"])
    return None


def exists(url: str) -> bool:
    return bool(next(_objects(url, MaxKeys=1)).get("Contents") or _file(url))


def _below(url: str) -> list[Reply]:
    return [each for page in _objects(url) for each in page.get("Contents", [])]


def find(url: str) -> list[File]:
    root = url.removesuffix(split(url).key).rstrip("/") + "/"
    found = [File(root + each["Key"], each["Size"], each["ETag"]) for each in _below(url)]
    if files := [file for file in found if not file.url.endswith("/")]:
        return files
    return [file] if (file := _file(url)) else []


def children(url: str) -> list[str]:
    names: list[str] = []
    for page in _objects(url, Delimiter="/"):
        names += [each["Key"] for each in page.get("Contents", [])]
        names += [each["Prefix"] for each in page.get("CommonPrefixes", [])]
    return list({name.removeprefix(prefix(url)).rstrip("/") for name in names} - {""})


def open_read(url: str) -> pa.NativeFile:
    with explained(url):
        file = filesystem(url).open(without_profile(url))
    file.read = explained(url)(file.read)
    return pa.PythonFile(file, "r")


@contextmanager
def open_write(url: str) -> Iterator[Writable]:
    with explained(url):
        file = filesystem(url).open(without_profile(url), "wb")
    file.write = explained(url)(file.write)
    try:
        yield file
        # An interrupted request would go on in the background, and could outlast the cleaning.
        with uninterrupted(), explained(url):
            file.close()
    except BaseException:
        with uninterrupted(), suppress(Exception):
            file.discard()
        file.closed = True  # Otherwise garbage collection would upload the unfinished file.
        raise


def _put_if_absent(url: str, data: bytes) -> None:
    call("put_object", url, Key=split(url).key, Body=data, IfNoneMatch="*")


def create(url: str, data: bytes) -> bool:
    # Servers refuse a loser in different ways, and a winner's reply can be lost: so read it back.
    try:
        _put_if_absent(url, data)
    except (InputError, OSError):
        if not _file(url):
            raise
        with explained(url):
            return bytes(filesystem(url).cat_file(without_profile(url))) == data
    return True


def check_writable(url: str) -> None:
    create(url, uuid.uuid4().bytes)
    if create(url, uuid.uuid4().bytes):
        raise InputError(
            f"The server of {url} ignores If-None-Match, so two runs could overwrite each other. "
            "Use a server that has conditional writes, or a folder."
        )


def link(source: str, target: str) -> None:
    with uninterrupted(), explained(source):
        filesystem(source).cp_file(without_profile(source), without_profile(target))


def flush(url: str) -> None:
    """An object is durable as soon as it is written."""


def remove(url: str) -> None:
    keys = [each["Key"] for each in _below(url)]
    if not keys and _file(url):
        keys = [split(url).key]
    delete(url, [{"Key": key} for key in keys])
