"""The compose file, as Compose reads it, and its commands run without containers."""

import json
import os
import re
import shutil
import subprocess
import tempfile
import time
from graphlib import TopologicalSorter
from pathlib import Path

import httpx
import pytest
from s3 import free_ports

PASSWORD = "onlyfortests"
NOBODY = 65534


def read(infra, password):
    if not shutil.which("docker-compose"):
        pytest.skip("docker-compose is not on PATH")
    command = ["docker-compose", "--file", infra / "compose.yaml", "config", "--format", "json"]
    environment = os.environ | {"LIVERFAT_PASSWORD": password}
    return subprocess.run(command, env=environment, capture_output=True, text=True)


@pytest.fixture
def services(infra):
    return json.loads(read(infra, PASSWORD).stdout)["services"]


def test_only_prefect_and_s3_are_published_and_only_on_loopback(services):
    published = {(name, p["host_ip"]) for name, s in services.items() for p in s.get("ports", [])}
    assert published == {("prefect", "127.0.0.1"), ("seaweedfs", "127.0.0.1")}


def test_the_image_is_built_once_and_never_pulled(services):
    (builder,) = [service for service in services.values() if "build" in service]
    ours = [service for service in services.values() if service["image"].startswith("liverfat")]
    assert len(ours) > 1
    assert {(each["image"], each["pull_policy"]) for each in ours} == {(builder["image"], "never")}


def test_there_is_no_default_password(infra):
    refused = read(infra, "")
    assert refused.returncode
    assert "LIVERFAT_PASSWORD" in refused.stderr


def test_the_image_is_not_root_and_is_given_every_file_that_it_copies(infra):
    dockerfile = (infra / "Dockerfile").read_text()
    assert int(re.findall(r"^USER (\d+)$", dockerfile, re.M)[-1]) > 0
    copied = " ".join(re.findall(r"^COPY (\w.*) \S+$", dockerfile, re.M)).split()
    allowed = re.findall(r"^!(.*)", (infra / "Dockerfile.dockerignore").read_text(), re.M)
    assert copied == allowed
    assert all((infra.parent / name).exists() for name in copied)


@pytest.fixture
def postgres(start):
    """Does what the Postgres image's entry point does."""
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin"))
    if not (found and shutil.which("weed") and shutil.which("wget")):
        pytest.skip("needs Debian's postgresql, and weed and wget on PATH")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        user = os.getuid() or NOBODY  # Postgres refuses root.
        os.chown(folder, user, -1)

        def run(password, port):
            Path(folder, "password").write_text(password)
            setup = ["-D", "data", "-U", "postgres", "-A", "scram-sha-256", "--pwfile", "password"]
            subprocess.run([found[-1] / "initdb", *setup], cwd=folder, user=user, check=True)
            serving = ["-D", "data", "-h", "127.0.0.1", "-p", port, "-k", ""]
            start([found[-1] / "postgres", *serving], cwd=folder, user=user)

        yield run


@pytest.mark.slow
def test_its_commands_publish_a_release(services, postgres, start, tmp_path):
    ports = dict(zip(("5432", "8333", "4200", "8786"), map(str, free_ports(4)), strict=True))

    def local(text):
        text = re.sub(rf"({'|'.join(services)})(?=:\d)|0\.0\.0\.0", "127.0.0.1", text)
        text = re.sub(r"/etc/liverfat|/home/liverfat|/data\b", str(tmp_path), text)
        return re.sub(rf"(?<![\w/-])({'|'.join(ports)})\b", lambda port: ports[port[0]], text)

    for mount in services["worker"]["volumes"]:
        Path(local(mount["target"])).write_text(local(Path(mount["source"]).read_text()))
    for service in services.values():
        service.pop("build", None)
    services = json.loads(local(json.dumps(services)))
    # Outside a container, SeaweedFS's inner ports could be in use.
    inner = [f"-{p}.port{k}" for p in ("master", "volume", "filer") for k in ("", ".grpc")]
    moved = map("{}={}".format, [*inner, "-s3.port.grpc"], free_ports(7))
    services["seaweedfs"]["command"] = ["weed", *services["seaweedfs"]["command"], *moved]

    def inside(name, *command, check=True):
        environment = os.environ | services[name].get("environment", {})
        options = {"cwd": tmp_path, "stdout": subprocess.PIPE, "text": True, "timeout": 300}
        return subprocess.run(command, env=environment, check=check, **options)

    needs = {name: service.get("depends_on", {}) for name, service in services.items()}
    for name in TopologicalSorter(needs).static_order():
        service, deadline = services[name], time.monotonic() + 180
        if name == "postgres":
            postgres(service["environment"]["POSTGRES_PASSWORD"], ports["5432"])
        elif service["restart"] == "no":
            inside(name, *service["command"])
        else:
            start(service["command"], service.get("environment", {}))
        probe = service.get("healthcheck", {}).get("test", [])[1:]
        while probe and inside(name, *probe, check=False).returncode:
            assert time.monotonic() < deadline, f"{name} never became healthy"
            time.sleep(2)

    inside("worker", "liverfat", "simulate", "s3://liverfat/inputs", "--participants", "20000")
    inside("worker", "prefect", "deployment", "run", "liverfat-refresh/refresh", "--watch")
    release = inside("worker", "liverfat", "path", str(tmp_path / "cohort.toml")).stdout
    assert release.startswith("s3://liverfat/store/releases/")
    assert httpx.get(f"http://127.0.0.1:{ports['8333']}/liverfat").status_code == 403
    assert httpx.post(f"http://127.0.0.1:{ports['4200']}/api/flows/filter").status_code == 401
