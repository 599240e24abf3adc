import hashlib

from liverfat.core.fingerprint import fingerprint


def test_it_is_the_hash_that_stores_of_format_1_hold():
    as_stored = hashlib.sha256(b'[{"b":1,"a":null},"x",[2.5]]').hexdigest()[:32]
    assert fingerprint({"b": 1, "a": None}, "x", (2.5,)) == as_stored
