"""Deleting from S3 for good: objects, their earlier versions, and unfinished uploads."""

import logging
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cache

from liverfat.core.errors import InputError
from liverfat.core.faults import Unreachable
from liverfat.storage.s3_requests import Unsupported, call, pages, prefix, split

logger = logging.getLogger(__name__)
Target = dict[str, str]  # A key, with the ID of one version or upload if it needs one.

_DELETE_AT_ONCE = 1000
_PAUSE_SECONDS = (0, 0.1, 0.3, 1, 2, 4)  # Before each try.
_ALREADY_GONE = {"NoSuchKey", "NoSuchVersion"}
_MAY_PASS = {
    "InternalError", "OperationAborted", "RequestTimeout", "ServiceUnavailable",
    "SlowDown", "SlowDownRead", "SlowDownWrite", "Throttling", "TooManyRequests",
}  # fmt: skip


def delete(url: str, targets: list[Target]) -> None:
    for start in range(0, len(targets), _DELETE_AT_ONCE):
        _delete_batch(url, targets[start : start + _DELETE_AT_ONCE])


def _delete_batch(url: str, targets: list[Target]) -> None:
    for pause in _PAUSE_SECONDS:
        time.sleep(pause)
        # A failure to delete one key comes back inside a successful reply.
        reply = call("delete_objects", url, Delete={"Objects": targets, "Quiet": True})
        errors = [each for each in reply.get("Errors", []) if each.get("Code") not in _ALREADY_GONE]
        if not errors:
            return
        codes = {str(each.get("Code")) for each in errors}
        if lasting := codes - _MAY_PASS:
            raise InputError(
                f"S3 would not delete {len(errors)} objects under {url} "
                f"({', '.join(sorted(lasting))}). "
                "Check the bucket's policy and object locks, then run again."
            )
        failed = {each.get("Key") for each in errors}
        if failed <= {each["Key"] for each in targets}:  # Otherwise the reply does not say which.
            targets = [each for each in targets if each["Key"] in failed]
    raise Unreachable(
        f"S3 failed {len(_PAUSE_SECONDS)} times to delete {len(targets)} objects under {url} "
        f"({', '.join(sorted(codes))}). Check the server's health, then run again."
    )


def erase_versions(url: str, unwanted: Callable[[str], bool]) -> None:
    def listed(method: str, marker: str, kind: str) -> list[Target]:
        return [
            {"Key": each["Key"], marker: each.get(marker) or "null"}
            for page in pages(method, url, ("KeyMarker", f"{marker}Marker"))
            for each in page.get(kind, [])
            if each["Key"].startswith(prefix(url))
            and unwanted(each["Key"].removeprefix(prefix(url)).partition("/")[0])
        ]

    try:
        # Delete markers go last: without its marker, a deleted object would be visible again.
        delete(url, listed("list_object_versions", "VersionId", "Versions"))
        delete(url, listed("list_object_versions", "VersionId", "DeleteMarkers"))
    except Unsupported:
        if _keeps_versions(url):
            raise InputError(
                f"The bucket of {url} keeps versions of deleted objects, but its server will not "
                "list or delete them (NotImplemented), so the erasure is not complete. Enable "
                "that, or copy the store to a bucket without versioning and destroy this one."
            ) from None
    try:
        uploads = listed("list_multipart_uploads", "UploadId", "Uploads")
    except Unsupported:
        _warn_once_of_uploads(split(url).bucket)
        return
    for upload in uploads:
        with suppress(FileNotFoundError):
            call("abort_multipart_upload", url, **upload)


def _keeps_versions(url: str) -> bool:
    try:
        # A bucket whose versioning is suspended still holds the versions from before.
        return call("get_bucket_versioning", url).get("Status") in ("Enabled", "Suspended")
    except Unreachable:
        raise
    except InputError:
        # The server will not say, so delete something and see whether it is only hidden.
        key = f"{prefix(url)}.probe-{uuid.uuid4().hex}"
        call("put_object", url, Key=key, Body=b"probe")
        return bool(call("delete_object", url, Key=key).get("DeleteMarker"))


@cache
def _warn_once_of_uploads(bucket: str) -> None:
    logger.warning(
        "The server of s3://%s cannot list unfinished uploads. If a run was ever killed while "
        "writing, only the server's own expiry of such uploads removes what it had sent.",
        bucket,
    )
