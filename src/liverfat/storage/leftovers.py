"""Temporary names that say which process made them, so that a killed run's files can be found."""

import os
import re
import uuid
import zlib
from contextlib import suppress
from functools import cache


@cache
def _machine() -> str:
    """A tag that two processes share only if each can see whether the other is running."""
    identity = os.uname().nodename
    with suppress(OSError):  # On Linux, containers can share a host name but not their processes.
        identity += os.readlink("/proc/self/ns/pid")
    return f"{zlib.crc32(identity.encode()):08x}"


def temporary_name() -> str:
    return f"liverfat-{_machine()}-{os.getpid()}-{uuid.uuid4().hex[:16]}"


def is_leftover(name: str) -> bool:
    """Whether this is a temporary name, hidden or not, from a process here that has ended."""
    match = re.match(rf"\.?liverfat-{_machine()}-(\d{{1,9}})-[0-9a-f]{{16}}", name)
    if not match:
        return False
    try:
        os.kill(int(match[1]), 0)  # Signal 0 only asks whether the process exists.
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False
