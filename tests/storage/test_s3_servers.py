"""Servers that lack a request or fail on some keys, and two servers in one run."""

import http.client
import os
import re
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest
from execution.test_cluster import local_cluster
from pipeline.biobank import FIRST_ID, Biobank, files_holding, people
from s3 import Seaweed, client, new_bucket

from liverfat import cli, read_scores, storage
from liverfat.core.errors import InputError
from liverfat.core.faults import Unreachable

NOT_IMPLEMENTED = b"<Error><Code>NotImplemented</Code></Error>"


class Relay(BaseHTTPRequestHandler):
    """Passes each request to the real server, unless the test has another answer for it."""

    protocol_version = "HTTP/1.1"  # So that it answers an upload's "Expect: 100-continue".

    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        query = parse_qs(urlsplit(self.path).query, keep_blank_values=True)
        if self.command == "GET" and self.server.lacking & query.keys():
            return self.reply(*self.server.refusal)
        if "delete" in query and self.server.key_errors:
            keys = re.findall(rb"<Key>.*?</Key>", body)
            code = self.server.key_errors.pop(0).encode()
            errors = b"".join(b"<Error>%b<Code>%b</Code></Error>" % (key, code) for key in keys)
            return self.reply(200, b"<DeleteResult>%b</DeleteResult>" % errors)
        real = http.client.HTTPConnection(self.server.behind)
        real.request(self.command, self.path, body, dict(self.headers))
        response = real.getresponse()
        self.reply(response.status, response.read(), response.getheaders())
        return real.close()

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = answer

    def reply(self, status, body, headers=()):
        self.send_response_only(status)
        for name, value in headers:
            if name.lower() not in ("transfer-encoding", "connection"):
                self.send_header(name, value)
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(body)


class Proxy(ThreadingHTTPServer):
    request_queue_size = 64
    lacking, key_errors, refusal = set(), [], (501, NOT_IMPLEMENTED)


@pytest.fixture
def proxy(s3_endpoint, monkeypatch):
    monkeypatch.setattr("liverfat.storage.s3_erasure._PAUSE_SECONDS", [0] * 4)
    with Proxy(("127.0.0.1", 0), Relay) as server:
        server.behind = urlsplit(s3_endpoint).netloc
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def erase(url):
    storage.write_bytes(f"{url}/in/gone/file", b"rows")
    storage.remove(f"{url}/in/gone")
    storage.erase_versions(f"{url}/in", lambda name: name == "gone")


@pytest.mark.slow
def test_a_withdrawal_finishes_with_no_version_listing_and_a_passing_error(proxy, bank):
    bank.store = f"{new_bucket()}/store"
    proxy.lacking = {"versions", "uploads"}
    bank.refresh()
    bank.list_withdrawn([FIRST_ID + 7])
    proxy.key_errors = ["InternalError"]
    bank.withdraw()
    proxy.lacking = set()
    assert not proxy.key_errors
    assert files_holding(bank.store, FIRST_ID + 7) == []
    assert len(storage.children(f"{bank.store}/receipts")) == 1
    bank.assert_tidy()


@pytest.mark.parametrize(
    ("lacking", "refusal"),
    [
        ({"versions", "uploads"}, (501, b"")),
        ({"versions", "uploads", "versioning"}, (400, NOT_IMPLEMENTED)),
    ],
)
def test_with_no_version_listing_only_a_bucket_without_versions_is_erased(
    proxy, lacking, refusal, caplog, monkeypatch
):
    monkeypatch.setattr("liverfat.storage.s3_erasure.logger.handlers", [caplog.handler])
    plain, versioned = new_bucket(), new_bucket(versioned=True)
    proxy.lacking, proxy.refusal = lacking, refusal
    erase(plain)
    assert storage.find(plain) == []
    assert "cannot list unfinished uploads" in caplog.text
    with pytest.raises(InputError, match=r"keeps versions.*not complete"):
        erase(versioned)


def test_suspended_versioning_still_holds_versions(proxy):
    url = new_bucket(versioned=True)
    client().put_bucket_versioning(Bucket=url[5:], VersioningConfiguration={"Status": "Suspended"})
    proxy.lacking = {"versions"}
    with pytest.raises(InputError, match="keeps versions"):
        erase(url)


def test_a_forbidden_listing_is_not_taken_for_a_missing_one(proxy):
    proxy.lacking, proxy.refusal = {"versions"}, (403, b"<Error><Code>AccessDenied</Code></Error>")
    with pytest.raises(InputError, match="AccessDenied"):
        erase(new_bucket())


def test_passing_errors_of_single_keys_are_tried_again_and_lasting_ones_named(proxy):
    storage.write_bytes(url := f"{new_bucket()}/file", b"rows")
    proxy.key_errors = ["InternalError"] * 4
    with pytest.raises(Unreachable, match=r"InternalError.*server's health"):
        storage.remove(url)
    proxy.key_errors = ["SlowDown", "AccessDenied"]
    with pytest.raises(InputError, match=r"AccessDenied.*policy"):
        storage.remove(url)
    assert storage.exists(url)
    proxy.key_errors = ["InternalError", "SlowDown"]
    storage.remove(url)
    assert not storage.exists(url)


@pytest.fixture
def profile(tmp_path, monkeypatch):
    """Defines an AWS profile, and gives its name. The environment's endpoint leads nowhere."""
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "aws-config"))

    def define(endpoint, key="test", secret="test", in_services=False):
        name = f"p{uuid.uuid4().hex[:6]}"
        server = f"endpoint_url = {endpoint}"
        if in_services:
            server = f"services = {name}\n[services {name}]\ns3 =\n  {server}"
        with open(tmp_path / "aws-config", "a") as file:
            keys = f"aws_access_key_id = {key}\naws_secret_access_key = {secret}"
            file.write(f"[profile {name}]\n{keys}\n{server}\n")
        return name

    return define


def test_a_profile_chooses_the_server_whatever_the_environment_says(
    s3_endpoint, closed_port, profile
):
    client(s3_endpoint).create_bucket(Bucket=(name := f"test-{uuid.uuid4().hex[:12]}"))
    nowhere = profile(f"http://127.0.0.1:{closed_port}")
    one, same, other = (
        f"s3://{each}@{name}"
        for each in (profile(s3_endpoint), profile(s3_endpoint, in_services=True), nowhere)
    )
    storage.write_bytes(f"{one}/a/file", b"rows")
    storage.link(f"{one}/a/file", f"{one}/a/twin")
    assert [file.url for file in storage.find(same)] == [f"{same}/a/file", f"{same}/a/twin"]
    assert storage.read_bytes(f"{same}/a/twin") == b"rows"
    assert storage.absolute("../b", f"{one}/a") == f"{one}/b"
    assert storage.without_profile(f"{one}/x@y") == f"s3://{name}/x@y"
    assert storage.is_within(f"{one}/a/file", f"{same}/a")
    assert not storage.is_within(f"{one}/ab", f"{same}/a")
    assert not storage.is_within(f"{one}/a/file", f"{other}/a")


def test_an_unknown_profile_is_refused_without_being_repeated(profile):
    with pytest.raises(InputError, match="profile for s3://bucket/x is not defined") as refused:
        storage.find("s3://hunter2@bucket/x")
    assert "hunter2" not in str(refused.value)
    with pytest.raises(InputError, match="must start with https://"):
        storage.find(f"s3://{profile('127.0.0.1:9')}@bucket/x")


@pytest.mark.slow
@pytest.mark.skipif("LIVERFAT_S3_ENDPOINT" not in os.environ, reason="needs SeaweedFS")
@pytest.mark.usefixtures("bench", "no_report")
def test_inputs_and_store_in_buckets_of_one_name_on_two_servers(
    s3_endpoint, profile, tmp_path, capfd
):
    secret, name = uuid.uuid4().hex, f"test-{uuid.uuid4().hex[:12]}"
    (tmp_path / "second").mkdir()
    second = Seaweed(tmp_path / "second", keys=[("writer", secret)])
    second.start()
    try:
        for endpoint in s3_endpoint, second.endpoint:
            client(endpoint).create_bucket(Bucket=name)
        inputs = f"s3://{profile(s3_endpoint)}@{name}"
        store = f"s3://{profile(second.endpoint, 'writer', secret)}@{name}/store"
        bank = Biobank(inputs, store).fill(people(600), 1)
        with local_cluster(1, processes=True) as cluster:
            bank.extra = f'[cluster]\naddress = "{cluster.scheduler_address}"'
            bank.list_withdrawn([FIRST_ID])
            bank.refresh()
        assert len(read_scores(bank.file)) == len(read_scores(store)) == 599
        assert cli.main(["path", bank.file]) == 0
        assert capfd.readouterr().out.startswith(f"s3://{name}/store/releases/")
        assert "store" not in storage.children(inputs)
        assert storage.children(storage.parent(store)) == ["store"]
        kept = storage.find(store)
        assert not [file.url for file in kept if secret.encode() in storage.read_bytes(file.url)]
    finally:
        second.process.kill()  # An orderly stop takes many seconds.
        second.process.wait()
