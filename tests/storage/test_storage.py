import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from s3 import client, new_bucket

from liverfat import storage
from liverfat.core.errors import InputError
from liverfat.core.faults import Unreachable


def test_files_are_written_listed_read_linked_and_removed(place):
    storage.write_bytes(f"{place}/a/one [1]*.txt", b"0123456789")
    storage.write_bytes(f"{place}/ab", b"other")
    storage.link(f"{place}/a/one [1]*.txt", f"{place}/a/b/two")

    assert [(file.url, file.size) for file in storage.find(f"{place}/a")] == [
        (f"{place}/a/b/two", 10),
        (f"{place}/a/one [1]*.txt", 10),
    ]
    assert [file.url for file in storage.find(f"{place}/ab")] == [f"{place}/ab"]
    assert storage.children(place) == ["a", "ab"]
    assert storage.read_bytes(f"{place}/a/b/two", 2, 5) == b"234"
    assert storage.exists(f"{place}/a") and storage.exists(f"{place}/ab")

    storage.remove(f"{place}/a")
    storage.remove(f"{place}/never")
    assert [file.url for file in storage.find(place)] == [f"{place}/ab"]
    assert not storage.exists(f"{place}/a")
    with pytest.raises(FileNotFoundError):
        storage.read_bytes(f"{place}/a/b/two")


def test_a_version_changes_with_content_of_the_same_size(place):
    storage.write_bytes(f"{place}/file", b"one")
    before = storage.find(place)
    storage.write_bytes(f"{place}/file", b"two")
    assert storage.find(place) != before


def test_a_failed_write_leaves_the_old_file_and_nothing_else(place):
    storage.write_bytes(f"{place}/file", b"old")
    with pytest.raises(KeyError), storage.open_write(f"{place}/file") as file:
        file.write(b"half")
        raise KeyError
    assert storage.children(place) == ["file"]
    assert storage.read_bytes(f"{place}/file") == b"old"


def test_one_of_many_racers_creates_a_file(place):
    with ThreadPoolExecutor(6) as pool:
        won = list(pool.map(lambda n: storage.create(f"{place}/record", b"%d" % n), range(6)))
    assert sum(won) == 1
    assert storage.read_bytes(f"{place}/record") == b"%d" % won.index(True)


def test_a_server_that_ignores_conditional_writes_is_refused(bucket, monkeypatch):
    storage.check_writable(f"{bucket}/probe")
    monkeypatch.setattr(storage.s3, "_put_if_absent", storage.write_bytes)
    with pytest.raises(InputError, match="ignores If-None-Match"):
        storage.check_writable(f"{bucket}/probe")


def test_erasing_reaches_old_versions_and_unfinished_uploads(bucket):
    url = new_bucket(versioned=True)
    name = url.removeprefix("s3://")
    for folder in ("kept", "gone"):
        storage.write_bytes(f"{url}/in/{folder}/file", b"first")
        storage.write_bytes(f"{url}/in/{folder}/file", b"second")
    client().create_multipart_upload(Bucket=name, Key="in/gone/large")
    storage.remove(f"{url}/in/gone")

    storage.erase_versions(f"{url}/in", lambda folder: folder == "gone")

    left = client().list_object_versions(Bucket=name)
    assert [each["Key"] for each in left["Versions"]] == ["in/kept/file"] * 2
    assert not left.get("DeleteMarkers")
    assert not client().list_multipart_uploads(Bucket=name).get("Uploads")


def test_a_missing_bucket_is_named(bucket):
    with pytest.raises(InputError, match=r"bucket of s3://no-such-bucket/x does not exist"):
        storage.find("s3://no-such-bucket/x")


def test_a_server_that_is_down_gives_one_clear_error(closed_port, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{closed_port}")
    with pytest.raises(Unreachable, match=r"Cannot reach s3://bucket/x.*AWS_ENDPOINT_URL"):
        storage.find("s3://bucket/x")


def test_keys_in_a_uri_are_refused_without_being_repeated():
    with pytest.raises(InputError) as refused:
        storage.absolute("s3://key:hunter2@bucket/x")
    assert "hunter2" not in str(refused.value)


def test_folders_need_no_fsspec(tmp_path):
    code = (
        "import sys; from liverfat import storage as s; at = sys.argv[1] + '/a/b';"
        "s.write_bytes(at, b'x'); s.read_bytes(at); s.remove(s.parent(at));"
        "sys.exit('fsspec' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path], check=True)
