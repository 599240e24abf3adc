"""Errors on their way to a log or to Prefect's database, where no cell value may go."""

import errno
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from liverfat.core.errors import InputError


class Unreachable(InputError):
    """A server did not answer. Either the settings are wrong, or the fault will pass."""


class Fault(Exception):
    """An unexpected error, given by its type and place only, as its text may quote the data."""


def check_platform() -> None:
    """Paths, durable writes and the handling of signals all follow POSIX."""
    if sys.platform == "win32":
        raise InputError("Windows is not supported. Run liverfat on Linux, such as under WSL 2.")


def may_pass(error: object) -> bool:
    """Whether the same run might succeed in a minute."""
    lasting = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES, errno.EPERM, errno.EROFS)
    if isinstance(error, OSError):
        return error.errno not in lasting
    return isinstance(error, Unreachable)


@contextmanager
def without_values() -> Iterator[None]:
    """Let through only errors whose text is known to be safe, with nothing chained to them."""
    safe: Exception
    try:
        yield
        return
    except (InputError, Fault) as error:
        safe = error
    except Exception as error:
        if os.environ.get("LIVERFAT_DEBUG"):
            raise
        safe = _retold(error)
    try:
        raise safe from None
    finally:
        safe.__context__ = None  # Pickling would carry the original error, even if suppressed.


def _retold(error: Exception) -> Exception:
    if isinstance(error, OSError) and error.errno:
        return OSError(error.errno, os.strerror(error.errno), error.filename)
    frames = traceback.extract_tb(error.__traceback__)
    places = [f"{os.path.basename(frame.filename)}:{frame.lineno}" for frame in frames[1:]]
    return Fault(
        f"{type(error).__name__} at {' > '.join(places[-8:])}. Its text is withheld, as it may "
        "quote the data; set LIVERFAT_DEBUG=1 to see it."
    )
