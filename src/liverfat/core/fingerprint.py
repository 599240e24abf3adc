"""A short hash of plain values, which tells whether anything that a result rests on has changed."""

import hashlib

import msgspec


def fingerprint(*values: object) -> str:
    """The order of a dict's keys counts. Stores hold these hashes, so they must never change."""
    return hashlib.sha256(msgspec.json.encode(values)).hexdigest()[:32]
