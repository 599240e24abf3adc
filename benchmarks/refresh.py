"""`refresh` on a running Prefect server: against `score`, with one part changed, and on workers."""

import os
import shutil
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks.harness import DATA, LIVERFAT, compare, measure, options, print_table, simulated
from benchmarks.peers.server import prefect_server
from liverfat.releases import history, log, manifest
from liverfat.releases.read import folder_of

PARTS = 100
# The same tasks and artifact as a refresh, around no work.
_EMPTY_FLOW = """
from liverfat import flows
from liverfat.pipeline.stages import JobOutcome

def nothing(settings, around, **options):
    for stage in "check withdraw read train score compare summarise publish".split():
        around(stage, lambda: None)
    return JobOutcome(summary="")

flows.refreshing.refresh = nothing
with flows.server():
    flows.refresh({cohort!r})
"""


class Bench:
    """A cohort of 100 parts that we may edit, with a store that has trained its model."""

    def __init__(self, folder: Path, rows: int, repeats: int, environment: dict[str, str]) -> None:
        self.folder, self.rows, self.repeats, self.environment = folder, rows, repeats, environment
        data = simulated(rows, part_rows=rows // PARTS)
        shutil.copytree(data, folder / "export", copy_function=os.link)
        self.store = str(folder / "store")
        measure(
            [
                LIVERFAT,
                "train",
                "fli-plus",
                simulated(min(rows, 200_000)),
                "-o",
                folder / "model.json",
            ]
        )
        self.cohort = self.cohort_file("cohort")
        measure([LIVERFAT, "refresh", self.cohort], environment)

    def cohort_file(self, name: str, more: str = "") -> Path:
        path = self.folder / f"{name}.toml"
        settings = 'inputs = ["export"]\nstore = "store"\nmodels = ["model.json"]'
        path.write_text(f"{settings}\n{more}\n")
        return path

    def last(self) -> manifest.Manifest:
        return manifest.read(folder_of(self.store))

    def clear(self) -> None:
        """Delete the last run's output, untimed, for `score` and for `refresh` alike."""
        shutil.rmtree(self.folder / "scores", ignore_errors=True)
        for release in log.latest(self.store).releases[:-1]:
            history.drop(self.store, release.name)

    def change_one_part(self) -> None:
        path = self.folder / "export" / "part-00050.parquet"
        table = pq.read_table(path)
        at = table.column_names.index("waist_cm")
        path.unlink()  # It is a link to the cached data.
        pq.write_table(table.set_column(at, "waist_cm", pc.add(table[at], 0.5)), path)

    def against_score(self) -> None:
        commands = {
            "score": [LIVERFAT, "score", self.cohort, "-o", self.folder / "scores"],
            "rebuild": [LIVERFAT, "refresh", self.cohort, "--rebuild"],
            "one part": [LIVERFAT, "refresh", self.cohort],
            "no change": [LIVERFAT, "refresh", self.cohort],
            "empty flow": [sys.executable, "-c", _EMPTY_FLOW.format(cohort=str(self.cohort))],
        }
        reports, scored = [], {}

        def before(name: str) -> None:
            self.clear()
            if name == "one part":
                reports.append(self.last().seconds["summarise"])
                scored["rebuild"] = self.last().counts["rows_scored"]
                self.change_one_part()
            if name == "no change":
                scored["one part"] = self.last().counts["rows_scored"]

        costs = compare(commands, self.repeats, before=before, environment=self.environment)
        report = median(reports)
        beyond = costs["rebuild"].seconds - costs["empty flow"].seconds - report
        titles = {
            "score": "`score`",
            "rebuild": "`refresh --rebuild`",
            "one part": f"`refresh`, 1 of {PARTS} parts changed",
            "no change": "`refresh`, nothing changed",
            "empty flow": "An empty flow",
        }
        scored["score"] = self.rows
        rows = [(titles[name], scored.get(name, 0), *cost) for name, cost in costs.items()]
        title = f"Refresh, {self.rows:,} simulated rows, on a running Prefect server"
        print_table(title, ["Job", "Rows scored", "Seconds", "Peak MB"], rows)
        print(
            f"\nThe report takes {report:.2f} s. Less that and the empty flow, a rebuild takes "
            f"{beyond:.2f} s, which is {beyond / costs['score'].seconds:.2f} times `score`."
        )

    def on_workers(self) -> None:
        from distributed import LocalCluster

        loopback = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
        rows = []
        for workers in (1, 2):
            with LocalCluster(n_workers=workers, threads_per_worker=1, **loopback) as cluster:
                cohort = self.cohort_file(
                    "dask", f'[cluster]\naddress = "{cluster.scheduler_address}"'
                )
                runs = []
                for _ in range(1 + self.repeats):  # The first warms the workers.
                    self.clear()
                    cost = measure([LIVERFAT, "refresh", cohort, "--rebuild"], self.environment)
                    runs.append((cost.seconds, self.last().seconds["score"]))
            whole, scoring = map(median, zip(*runs[1:], strict=True))
            each = 1000 * scoring * workers / self.last().counts["partitions"]
            rows.append((workers, whole, scoring, each))
        header = ["Worker processes", "Seconds", "Of which scoring", "Worker ms a partition"]
        print_table(f"Rebuild on a Dask scheduler, {self.rows:,} simulated rows", header, rows)


def main() -> None:
    arguments = options(__doc__, [10_000_000]).parse_args()
    DATA.mkdir(exist_ok=True)
    for rows in arguments.rows:
        with TemporaryDirectory(dir=DATA) as folder, prefect_server(Path(folder, "home")) as server:
            bench = Bench(Path(folder), rows, arguments.repeats, server)
            bench.against_score()
            bench.on_workers()


if __name__ == "__main__":
    main()
