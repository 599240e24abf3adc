"""Requests to an S3 server: where they go, with whose keys, and what their errors mean.

A URL may name an AWS profile, as in `s3://profile@bucket/key`. The name then travels wherever the
URL does, and each machine looks up its own endpoint and keys. s3fs is imported on first use.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from liverfat.core.errors import InputError
from liverfat.core.faults import Unreachable

if TYPE_CHECKING:
    from s3fs import S3FileSystem

SCHEME = "s3://"
Reply = dict[str, Any]  # botocore builds its replies at run time, so they have no types.


class Unsupported(InputError):
    """The server does not implement a request."""


class Address(NamedTuple):
    profile: str
    bucket: str
    key: str


def split(url: str) -> Address:
    authority, _, key = url.removeprefix(SCHEME).partition("/")
    profile, _, bucket = authority.rpartition("@")
    return Address(profile, bucket, key)


def prefix(url: str) -> str:
    """What the keys below a folder start with."""
    key = split(url).key
    return f"{key}/" if key else ""


def without_profile(url: str) -> str:
    """A URL as other programs take it. A local path is returned as it is."""
    if url.startswith(SCHEME) and (profile := split(url).profile):
        return SCHEME + url.removeprefix(f"{SCHEME}{profile}@")
    return url


@cache
def _server_of(profile: str) -> tuple[str | None, str | None]:
    """A profile's own endpoint and region, which botocore would let the environment override."""
    from botocore.session import Session

    session = Session(profile=profile)
    settings = session.get_scoped_config()
    services = session.full_config.get("services", {}).get(settings.get("services"), {})
    endpoint = services.get("s3", {}).get("endpoint_url") or settings.get("endpoint_url")
    return endpoint, settings.get("region")


def filesystem(url: str) -> "S3FileSystem":
    import s3fs

    profile = split(url).profile or None
    endpoint, region = _server_of(profile) if profile else (None, None)
    endpoint = endpoint or os.getenv("AWS_ENDPOINT_URL_S3") or os.getenv("AWS_ENDPOINT_URL")
    if endpoint and not endpoint.lower().startswith(("http://", "https://")):
        raise InputError(f"The S3 endpoint for {url} must start with https:// or http://. Add it.")
    # Read-ahead fetches far more than the columns asked for. Cached listings hide other writers.
    connection = s3fs.S3FileSystem(
        profile=profile,
        endpoint_url=endpoint,
        client_kwargs={"region_name": region},
        default_cache_type="none",
        default_block_size=16 * 2**20,
        use_listings_cache=False,
        config_kwargs={"read_timeout": 30, "retries": {"mode": "standard", "max_attempts": 1}},
    )
    connection.retries = 2  # botocore tries twice within each. The flow retries longer outages.
    return connection


def endpoint_of(url: str) -> str:
    with explained(url):
        return str(filesystem(url).s3.meta.endpoint_url).rstrip("/")


def _answer(error: BaseException) -> tuple[int, str]:
    """The HTTP status and S3's code for an error, if the server answered."""
    response = getattr(error.__cause__ or error, "response", None)
    if not isinstance(response, dict):
        return 0, ""
    status = response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
    return status, response.get("Error", {}).get("Code", "")


@contextmanager
def explained(url: str) -> Iterator[None]:
    """Turn what S3's libraries raise into one message that names the cause and the fix."""
    import aiohttp
    from botocore import exceptions as boto
    from s3fs.utils import FileExpired

    profile = split(url).profile
    endpoint = "the profile's endpoint_url" if profile else "AWS_ENDPOINT_URL"
    try:
        yield
    except boto.ProfileNotFound:
        # The name is not repeated, in case a key was written in its place.
        raise InputError(
            f"The AWS profile for {without_profile(url)} is not defined on this machine. Check "
            "the name before the @, or in AWS_PROFILE, against ~/.aws/config or AWS_CONFIG_FILE."
        ) from None
    except boto.ConfigParseError as error:
        raise InputError(f"{error.kwargs['path']} is not a valid AWS file. Correct it.") from None
    except (boto.NoCredentialsError, boto.PartialCredentialsError, boto.CredentialRetrievalError):
        fix = "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE."
        if profile:
            fix = "Give its profile both keys, in ~/.aws/credentials."
        raise InputError(f"There are no S3 credentials for {url}. {fix}") from None
    except boto.ParamValidationError:
        raise InputError(f"{url} is not a valid S3 URI. Write s3://bucket/folder.") from None
    except FileExpired:
        raise InputError(f"{url} changed while it was being read. Run again.") from None
    except (OSError, boto.BotoCoreError, boto.ClientError, aiohttp.ClientError) as error:
        status, code = _answer(error)
        if code == "NoSuchBucket":
            raise InputError(f"The bucket of {url} does not exist. Create it first.") from None
        if status in (401, 403) or isinstance(error, PermissionError):
            raise InputError(
                f"S3 refused access to {url} ({code or 'Forbidden'}). "
                "Check the credentials and the bucket's policy."
            ) from None
        if isinstance(error, FileNotFoundError):
            raise
        if status == 501 or code == "NotImplemented":
            raise Unsupported(
                f"The server of {url} does not implement a request that liverfat needs "
                f"({code}). Check {endpoint}, or use another server."
            ) from None
        if 300 <= status < 500 and status not in (408, 409, 429):
            raise InputError(
                f"S3 rejected a request for {url} ({code}). Check {endpoint} and the region."
            ) from None
        raise Unreachable(
            f"Cannot reach {url} ({code or type(error).__name__}). "
            f"Check that the S3 server is up, and check {endpoint}."
        ) from None


def call(method: str, url: str, **options: object) -> Reply:
    with explained(url):
        reply: Reply = filesystem(url).call_s3(method, Bucket=split(url).bucket, **options)
    return reply


def pages(method: str, url: str, markers: tuple[str, ...], **options: object) -> Iterator[Reply]:
    """Each page of a listing below a folder. The `markers` say where the next page starts."""
    while True:
        page = call(method, url, Prefix=prefix(url), **options)
        yield page
        if not page.get("IsTruncated"):
            return
        options |= {name: page[f"Next{name}"] for name in markers if page.get(f"Next{name}")}
