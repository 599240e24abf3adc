"""JSON that carries the version of its format, as model files and the store's records do."""

from typing import TypeVar

import msgspec

from liverfat.core.errors import InputError

Shape = TypeVar("Shape")


class _Envelope(msgspec.Struct):
    format_version: int


def to_json(record: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(record)) + b"\n"


def from_json(data: bytes, shape: type[Shape], kind: str, version: int, origin: str) -> Shape:
    """The version is read first, so that a newer file is not taken for a damaged one."""
    found = msgspec.json.decode(data, type=_Envelope).format_version
    if found != version:
        raise InputError(
            f"{origin} has {kind} format {found}, and this liverfat reads format {version}. "
            "Upgrade liverfat."
        )
    return msgspec.json.decode(data, type=shape)
