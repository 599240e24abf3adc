"""The flows on a real `prefect server`."""

import os
import re
import sqlite3
import subprocess
import sys
import threading
import time
from base64 import b64decode
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import pairwise
from pathlib import Path

import httpx
import pyarrow.compute as pc
import pytest
from examples import WITH_PREFECT
from pipeline.biobank import FIRST_ID, ID, Biobank, files_holding, people
from s3 import free_ports

pytestmark = pytest.mark.slow
BIN = Path(sys.executable).parent
ROOT = Path(__file__).parents[1]


def eventually(find, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := find()):
        assert time.monotonic() < deadline
        time.sleep(0.5)
    return found


class Server:
    def __init__(self, home):
        self.home, (self.port,) = home, free_ports(1)
        self.url = f"http://127.0.0.1:{self.port}/api"
        self.environment = os.environ | {
            "PREFECT_HOME": str(home),
            "PREFECT_API_URL": self.url,
            "PREFECT_RUNNER_POLL_FREQUENCY": "1",
        }

    @contextmanager
    def background(self, program, *arguments):
        command = [BIN / program, *arguments]
        with subprocess.Popen(command, env=self.environment, stdout=subprocess.DEVNULL) as process:
            try:
                yield
            finally:
                process.terminate()

    def run(self, program, *arguments, status=0, **environment):
        done = subprocess.run(
            [BIN / program, *arguments],
            env=self.environment | environment,
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    def all(self, things):
        try:
            return httpx.post(f"{self.url}/{things}/filter").raise_for_status().json()
        except httpx.TransportError:
            return None

    def runs_of(self, cohort):
        return [run for run in self.all("flow_runs") if run["parameters"].get("cohort") == cohort]

    def graph(self, run):
        """The names of a run's tasks or subflows, each with the names of those that it follows."""
        found = httpx.get(f"{self.url}/flow_runs/{run['id']}/graph-v2").raise_for_status().json()
        nodes = dict(found["nodes"])
        names = {key: re.sub(r"-\w{3}$| / .*", "", node["label"]) for key, node in nodes.items()}
        return {
            names[key]: {names[p["id"]] for p in node["parents"]} for key, node in nodes.items()
        }

    def database(self):
        with closing(sqlite3.connect(self.home / "prefect.db", timeout=60)) as database:
            return "\n".join(database.iterdump())


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("prefect"))
    where = "--host", "127.0.0.1", "--port", str(server.port)
    with server.background("prefect", "server", "start", "--no-ui", *where):
        eventually(lambda: server.all("flows") is not None)
        yield server


def test_serve_runs_a_scheduled_refresh_that_leaves_an_artifact(server, bank):
    bank.extra = 'schedule = "* * * * *"'
    cohort = bank.file
    with server.background("liverfat", "serve", cohort):
        (run, *_) = eventually(
            lambda: [run for run in server.runs_of(cohort) if run["state_type"] == "COMPLETED"]
        )
    assert run["auto_scheduled"] and bank.head.current == "r1"
    (artifact,) = [each for each in server.all("artifacts") if each["flow_run_id"] == run["id"]]
    assert "1,200" in artifact["data"]


def test_the_deployments_run_on_a_worker(server, bank):
    bank.refresh()
    bank.list_withdrawn([FIRST_ID])
    server.run("prefect", "work-pool", "create", "liverfat", "--type", "process")
    deploy = "--no-prompt", "deploy", "--prefect-file", ROOT / "flows/prefect.yaml", "--all"
    server.run("prefect", *deploy, LIVERFAT_COHORT=bank.file)
    assert {each["name"] for each in server.all("deployments")} >= {
        "refresh",
        "rescore",
        "withdraw",
    }

    server.run("prefect", "deployment", "run", "liverfat-withdraw/withdraw")
    server.run("prefect", "worker", "start", "--pool", "liverfat", "--run-once")
    assert len(bank.scores()) == 1199


def test_a_run_from_python_shows_its_stages_in_order(server, bank):
    bank.refresh()
    bank.list_withdrawn([FIRST_ID])
    bank.put(7, people(50).set_column(0, ID, [range(FIRST_ID + 5000, FIRST_ID + 5050)]))
    assert "Release r2 has" in server.run("python", ROOT / "flows/run.py", bank.file)
    (run,) = server.runs_of(bank.file)
    stages = ["withdraw", "check", "train", "read", "score", "compare", "summarise", "publish"]
    expected = {"all stages of refresh": set(), "withdraw": set()}
    expected |= {later: {earlier} for earlier, later in pairwise(stages)}
    eventually(lambda: "publish" in server.graph(run), 30)  # The server lags behind the run.
    assert server.graph(run) == expected


@pytest.fixture
def alerts(server):
    """The messages that reach the notification block of flows/weekly.py."""
    messages = []

    class Listener(BaseHTTPRequestHandler):
        def do_POST(self):
            messages.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Listener) as listener:
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        script = f"""
from prefect.blocks.notifications import CustomWebhookNotificationBlock
CustomWebhookNotificationBlock(
    name="alerts",
    url="http://127.0.0.1:{listener.server_port}",
    json_data={{"text": "{{{{body}}}}"}}
).save("liverfat-alerts")
"""
        server.run("python", "-c", script)
        yield messages
        listener.shutdown()


def test_a_users_own_flow_withdraws_refreshes_and_notifies_on_failure(server, bank, alerts):
    bank.refresh()
    bank.list_withdrawn([FIRST_ID])
    weekly = "python", ROOT / "flows/weekly.py", bank.file
    server.run(*weekly)
    assert len(bank.scores()) == 1199 and alerts == []
    run = min(server.runs_of(bank.file), key=lambda run: run["start_time"])
    order = {"liverfat-withdraw": set(), "liverfat-refresh": {"liverfat-withdraw"}}
    assert server.graph(run) == order

    bank.list_withdrawn([FIRST_ID, FIRST_ID + 1])
    Path(bank.root, "export/part-001.parquet").write_bytes(b"PAR1")
    server.run(*weekly, status=1)
    assert files_holding(bank.store, FIRST_ID + 1) == []
    (alert,) = alerts
    assert "ended as Failed" in alert and "part-001" not in alert


def test_deployments_made_in_python_run_on_a_worker(server, bank):
    server.run("prefect", "work-pool", "create", "from-python", "--type", "process")
    server.run("python", ROOT / "flows/deploy.py", bank.file, "--pool", "from-python")
    server.run("prefect", "deployment", "run", "liverfat-refresh/refresh")
    server.run("prefect", "worker", "start", "--pool", "from-python", "--run-once")
    assert len(bank.scores()) == 1200


@pytest.mark.parametrize("name", WITH_PREFECT)
def test_a_docstrings_example_runs(name, server, bench):
    Path("example.txt").write_text(WITH_PREFECT[name])
    assert "Test passed" in server.run("python", "-m", "doctest", "-v", "example.txt")


def test_prefect_gets_no_exact_count_of_a_withdrawal(server, bank):
    bank.extra = "[disclosure]\nenabled = false"
    bank.refresh()
    bank.list_withdrawn([FIRST_ID, FIRST_ID + 1])
    assert "erased: 2." in server.run("liverfat", "withdraw", bank.file)
    bank.list_withdrawn(range(FIRST_ID + 1, FIRST_ID + 779))
    script = f"""
from liverfat import flows
flows.withdraw({bank.file!r}, dry_run=True)
flows.withdraw({bank.file!r})
"""
    server.run("python", "-c", script, status=1)
    for number, table in bank.tables.items():
        bank.put(number, table.set_column(0, ID, pc.add(table[ID], 10**6)))
    bank.list_withdrawn([FIRST_ID, FIRST_ID + 1])
    assert "hold 2 of the" in server.run("liverfat", "refresh", bank.file, status=2)

    kept = server.database()
    assert "erased: 10 or fewer." in kept and "would erase 775 " in kept
    assert not re.search(r"erased: (2|777)\b|erase 777|: 1 IDs|hold 2 of|rewritten", kept)


def test_the_command_erases_and_then_fails_on_a_broken_export(server, bank):
    bank.refresh()
    bank.list_withdrawn([FIRST_ID])
    Path(bank.root, "export/part-001.parquet").write_bytes(b"PAR1")
    assert "part-001" in server.run("liverfat", "refresh", bank.file, status=2)
    assert files_holding(bank.store, FIRST_ID) == []


def test_a_schedule_cannot_confirm_a_withdrawal(server, bank):
    bank.refresh()
    bank.list_withdrawn(range(FIRST_ID, FIRST_ID + 900))
    cohort = bank.file
    script = f"""
from liverfat import flows
flows.withdraw.serve(
    "standing", interval=5, limit=1, entrypoint_type=flows.EntrypointType.MODULE_PATH,
    parameters={{"cohort": {cohort!r}, "confirm_withdrawals": True}},
)
"""
    with server.background("python", "-c", script):
        (run, *_) = eventually(lambda: [run for run in server.runs_of(cohort) if run["end_time"]])
    assert "would erase 900" in run["state"]["message"] and len(bank.scores()) == 1200


def with_a_fault(server, cohort, fault, status):
    """Run `refresh` with the first try at the report failing."""
    script = f"""
import sys
from liverfat import cli, flows
from liverfat.reporting import page

def render(*_, **__):
    page.render = lambda *_, **__: ""
    {fault}

page.render, flows.RETRY_SECONDS = render, [0.1]
sys.argv[1:] = ["refresh", {cohort!r}]
sys.exit(cli.main())
"""
    return server.run("python", "-c", script, status=status)


def test_a_passing_fault_is_retried_from_the_finished_partitions(server, bank):
    output = with_a_fault(server, bank.file, "raise ConnectionResetError(104, 'reset')", status=0)
    assert output.count("Trying again") == 1
    assert bank.manifest().counts["partitions_scored"] == 0


def test_markers_reach_no_log_error_manifest_model_or_database(server, tmp_path):
    marker_id, marker_value, marker_text = str(FIRST_ID + 7), "97.531864", "MARKERTEXT"
    table = people(600, imaged=True).to_pandas()
    table.loc[7, "waist_cm"] = float(marker_value)
    bank = Biobank(str(tmp_path), f"{tmp_path}/store")
    (tmp_path / "export").mkdir()

    def refresh(frame, status, tail=""):
        (tmp_path / "export/all.csv").write_text(frame.to_csv(index=False) + tail)
        output = server.run("liverfat", "refresh", bank.file, status=status)
        assert "Trying again" not in output and "Traceback" not in output
        return output

    output = refresh(table, 0)
    output += refresh(
        table.assign(ggt_u_l=table["ggt_u_l"].where(table.index != 7, marker_text)), 0
    )
    output += refresh(table.iloc[[*range(600), 7]], 2)
    output += refresh(table, 2, tail=f"{marker_id},{marker_text}" + f",{marker_value}" * 20 + "\n")
    (tmp_path / "export/all.csv").write_text(table.to_csv(index=False))
    output += with_a_fault(server, bank.file, f"int('{marker_text} {marker_id}')", status=1)
    bank.list_withdrawn([marker_id])
    output += server.run("liverfat", "withdraw", bank.file)

    assert len(server.runs_of(bank.file)) >= 4
    kept = [
        path for path in Path(bank.store).rglob("*") if path.suffix in (".json", ".csv", ".html")
    ]
    assert any(path.name == "model.json" for path in kept)
    everything = output + server.database() + "".join(path.read_text() for path in kept)
    # Prefect pickles a failed run's error, even with results not persisted.
    everything += "".join(
        str(b64decode(path.read_bytes())) for path in server.home.glob("storage/*")
    )
    assert "Its text is withheld" in server.database()
    assert [each for each in (marker_id, marker_value, marker_text) if each in everything] == []


def test_a_server_that_is_down_and_a_schedule_without_one_are_refused(server, bank, closed_port):
    down = {"PREFECT_API_URL": f"http://127.0.0.1:{closed_port}/api"}
    assert "Prefect server" in server.run("liverfat", "refresh", bank.file, status=2, **down)
    bank.extra = 'schedule = "weekly"'
    assert "cron line" in server.run("liverfat", "serve", bank.file, status=2)
    bank.extra = 'schedule = "0 3 * * 1"'
    unset = {"PREFECT_API_URL": ""}
    assert "prefect server start" in server.run("liverfat", "serve", bank.file, status=2, **unset)
