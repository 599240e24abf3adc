"""What summaries add to a scoring pass, and the size and time of a release's report."""

import sys
import tempfile
import time
from pathlib import Path

from benchmarks import harness
from liverfat.core.settings import Cluster

TRAINING_ROWS = 100_000
VARIANTS = ("score", "and summarise", "and keep the rows, for withdrawals")


def scoring_pass(variant: str, data: str, model: str, folder: str) -> None:
    """Read, score, write and checksum as a refresh does. Each variant adds to the last."""
    import pyarrow as pa

    from liverfat import config, execution
    from liverfat.analysis import rows
    from liverfat.analysis.state import State
    from liverfat.models import file
    from liverfat.releases.manifest import Summing
    from liverfat.scoring.plan import make_plan
    from liverfat.scoring.scored import score_partition
    from liverfat.scoring.scores_file import opened_by_first
    from liverfat.sources.cohort import open_cohort
    from liverfat.sources.layout import survey
    from liverfat.sources.mapping.tally import Tally

    layout = survey(config.load([data]))
    plan = make_plan(layout, [file.load(model)])
    summarised, kept = variant != VARIANTS[0], variant == VARIANTS[2]

    def work(numbered) -> bytes:
        number, partition = numbered
        state, scores, private = State(), *(Summing(f"{folder}/{number}-{n}") for n in (0, 1))
        with (
            opened_by_first(scores.open) as append_scores,
            opened_by_first(private.open, pa.ipc.new_file) as append_rows,
        ):
            for people in partition.read(Tally()):
                scored = score_partition(people, plan)
                append_scores(scored.batch())
                if summarised:
                    coded = rows.describe(scored, layout)
                    state += State.of(coded)
                if kept:
                    append_rows(coded)
        return state.to_bytes()

    wanted = [*plan.inputs, *(rows.wanted(layout) if summarised else [])]
    with (
        execution.runner(Cluster()) as run,
        open_cohort(layout, run, wanted=wanted) as cohort,
    ):
        states = run(work, list(enumerate(cohort.partitions)), "Scoring")
    Path(folder, "state").write_bytes(sum(map(State.from_bytes, states), State()).to_bytes())


def report_cost(state: Path, findings: Path, folder: Path) -> tuple[float, float]:
    """Seconds and megabytes, from the merged state and the model's findings to every file."""
    from liverfat.analysis.state import State
    from liverfat.analysis.summary import summarise
    from liverfat.reporting import (
        export,
        page,  # noqa: F401  Imports are not timed.
    )
    from liverfat.reporting.disclosure import Disclosure

    start = time.perf_counter()
    found = summarise(State.from_bytes(state.read_bytes()), {}, Disclosure())
    found += export.from_json(findings.read_bytes())
    export.write(found, str(folder), title="", simulated=True, provenance={}, tables_in="summaries")
    return time.perf_counter() - start, (folder / "report.html").stat().st_size / 1e6


def main() -> None:
    options = harness.options(__doc__, [500_000, 10_000_000]).parse_args()
    costs, reports = [], []
    with tempfile.TemporaryDirectory() as scratch:
        model, out = Path(scratch, "model", "model.json"), Path(scratch, "out")
        training = harness.simulated(TRAINING_ROWS)
        harness.measure([harness.LIVERFAT, "train", "fli-plus", training, "-o", model])
        (findings,) = model.parent.rglob("findings.json")

        def empty(_: str) -> None:
            harness.remove(out)
            out.mkdir()

        for rows in options.rows:
            start = [sys.executable, "-m", "benchmarks.summaries", "--pass"]
            commands = {
                name: [*start, name, harness.simulated(rows), model, out] for name in VARIANTS
            }
            found = harness.compare(commands, options.repeats, before=empty)
            for name, cost in found.items():
                added = f"{cost.seconds / found[VARIANTS[0]].seconds - 1:+.0%}"
                costs.append((rows, name, cost.seconds, added, cost.megabytes))
            state = out / "state"
            reports.append((rows, state.stat().st_size / 1e3, *report_cost(state, findings, out)))
    header = ["Rows", "Pass", "Seconds", "Against scoring", "Peak MB"]
    harness.print_table(
        "Summaries in the scoring pass (simulated; FLI+ and indices)", header, costs
    )
    header = ["Rows", "Merged state, kB", "Seconds", "report.html, MB"]
    harness.print_table("A release's summaries and report", header, reports)


if __name__ == "__main__":
    scoring_pass(*sys.argv[2:]) if sys.argv[1:2] == ["--pass"] else main()
