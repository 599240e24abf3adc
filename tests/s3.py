"""S3 for tests: moto's server, or the real one at LIVERFAT_S3_ENDPOINT, with keys test/test.

Import both fixtures, `from s3 import bucket, s3_endpoint`, and ask for `bucket`.
"""

import json
import logging
import os
import socket
import subprocess
import time
import uuid
from contextlib import ExitStack

import pytest

_WEED = """
    weed server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.peers=none
    -master.volumeSizeLimitMB=64 -volume.max=2000 -volume.preStopSeconds=0 -filer -s3
    -s3.port.iceberg=0 -s3.config=identities.json
"""


def client(endpoint=None):
    import botocore.session

    return botocore.session.get_session().create_client("s3", endpoint_url=endpoint)


def free_ports(count):
    with ExitStack() as held:
        sockets = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


class Seaweed:
    """A SeaweedFS of one's own, on loopback, to stop and start again."""

    def __init__(self, folder, keys=()):
        pairs = [("test", "test"), *keys]
        identity = {
            "name": "test",
            "credentials": [{"accessKey": key, "secretKey": secret} for key, secret in pairs],
            "actions": ["Admin", "Read", "Write", "List", "Tagging"],
        }
        (folder / "identities.json").write_text(json.dumps({"identities": [identity]}))
        parts = ("s3", "master", "volume", "filer")
        names = [f"{part}.port{kind}" for part in parts for kind in ("", ".grpc")]
        ports = dict(zip(names, free_ports(len(names)), strict=True))
        self.folder, self.endpoint = folder, f"http://127.0.0.1:{ports['s3.port']}"
        self.command = _WEED.split() + [f"-{name}={port}" for name, port in ports.items()]

    def start(self, *options):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen([*self.command, *options], cwd=self.folder, **quiet)
        for _ in range(60):
            try:
                return client(self.endpoint).list_buckets()
            except Exception:
                time.sleep(0.5)
        self.stop()
        raise TimeoutError("SeaweedFS did not start")

    def stop(self):
        self.process.terminate()
        self.process.wait()


def new_bucket(versioned=False):
    name = f"test-{uuid.uuid4().hex[:12]}"
    client().create_bucket(Bucket=name)
    if versioned:
        client().put_bucket_versioning(Bucket=name, VersioningConfiguration={"Status": "Enabled"})
    return f"s3://{name}"


@pytest.fixture(scope="session")
def s3_endpoint():
    if endpoint := os.environ.get("LIVERFAT_S3_ENDPOINT"):
        yield endpoint
        return
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    server.stop()


@pytest.fixture
def bucket(s3_endpoint, monkeypatch):
    """The URL of a new, empty bucket. This process and its children are pointed at its server."""
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3_endpoint)
    return new_bucket()
