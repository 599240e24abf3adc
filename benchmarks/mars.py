"""MARSRegressor against R's earth, each with its defaults: accuracy, speed and memory."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
from sklearn import datasets
from threadpoolctl import threadpool_limits

from benchmarks import harness
from liverfat.core.partition import Floats
from liverfat.core.settings import Settings
from liverfat.execution.tasks import in_turn
from liverfat.indices.measures import Measures
from liverfat.models.mars.estimator import MARSRegressor
from liverfat.sources.cohort import open_cohort
from liverfat.sources.layout import survey
from liverfat.stats.agreement import rmse

Row = Sequence[object]
VARIABLES, TEST_ROWS, DRAWS, DEGREES = 25, 5_000, 10, (1, 2)
PATIENCE = 60  # Seconds. At degree 2, earth can take many minutes over 200,000 rows.
# With the usual noise: a third of the signal in functions 2 and 3.
FRIEDMAN = {
    "Friedman 1": partial(datasets.make_friedman1, noise=1),
    "Friedman 2": partial(datasets.make_friedman2, noise=125),
    "Friedman 3": partial(datasets.make_friedman3, noise=0.1),
}
NHANES = "age sbp dbp wbc platelets hba1c ast alt urate hdl crp albumin fli"


def sparse(rows: int) -> tuple[Floats, Floats]:
    """Friedman's first function: five variables matter, and twenty are noise."""
    return datasets.make_friedman1(rows, VARIABLES, noise=1, random_state=harness.SEED)


def dense(rows: int) -> tuple[Floats, Floats]:
    """Like blood tests: skewed, correlated, rounded, and all of some use."""
    random = np.random.default_rng(harness.SEED)
    x = random.normal(size=(rows, VARIABLES))
    x += 0.5 * random.normal(size=(rows, 1))
    logit = x @ (0.7 / np.arange(2, VARIABLES + 2) ** 0.7) + random.normal(size=rows)
    return np.exp(x / 2, out=x).round(2, out=x), 100 / (1 + np.exp(-logit))


def earth(
    tables: Sequence[Floats], rows: int, degree: int, repeats: int = 1, limit: float | None = None
) -> Floats:
    """Test RMSE, terms and seconds for each table, fitted on its first `rows`."""
    with TemporaryDirectory() as folder:
        paths = [Path(folder, str(number)) for number in range(len(tables))]
        for table, path in zip(tables, paths, strict=True):
            table.tofile(path)
        script = Path(__file__).with_name("peers") / "earth.R"
        command = ["Rscript", script, degree, repeats, rows, tables[0].shape[1], *paths]
        one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        output = subprocess.check_output(
            list(map(str, command)), text=True, env=one_thread, timeout=limit
        )
    return np.loadtxt(output.splitlines(), ndmin=2)


def ours(table: Floats, rows: int, degree: int, repeats: int = 1, threads: int = 1) -> Floats:
    model, seconds = MARSRegressor(degree, n_jobs=threads), []
    x, y = table[:rows, :-1].copy(), table[:rows, -1].copy()
    with threadpool_limits(1):
        for _ in range(repeats):
            start = time.perf_counter()
            model.fit(x, y)
            seconds.append(time.perf_counter() - start)
    error = rmse(table[rows:, -1], model.predict(table[rows:, :-1]))
    return np.array([error, len(model.basis_) + 1, median(seconds)])


def nhanes(folder: str) -> tuple[Floats, int]:
    """Complete rows from age 20, with every fifth SEQN held out at the end."""
    columns = {"triglycerides": {"column": "LBXSTR", "unit": "mg/dL"}}
    settings = Settings(inputs=[os.path.abspath(folder)], columns=columns, where={"age": [20, 120]})
    with open_cohort(survey(settings), in_turn) as cohort:
        people = cohort.gather(NHANES.split(), having=NHANES.split())
    held = people.ids.to_numpy().astype(int) % 5 == 0
    table = np.column_stack([Measures(people)[name] for name in NHANES.split()])
    return np.concatenate([table[~held], table[held]]), int((~held).sum())


def accuracy() -> Iterator[Row]:
    cases = []
    if folder := os.environ.get("LIVERFAT_NHANES_DIR"):
        table, rows = nhanes(folder)
        cases.append(("NHANES", rows, [table]))
    else:
        print("NHANES is skipped: LIVERFAT_NHANES_DIR is not set.")
    for name, make in FRIEDMAN.items():
        for rows in (200, 1_000, 5_000):
            draws = (make(rows + TEST_ROWS, random_state=harness.SEED + n) for n in range(DRAWS))
            cases.append((name, rows, [np.column_stack(draw) for draw in draws]))
    for name, rows, tables in cases:
        for degree in DEGREES:
            theirs = earth(tables, rows, degree)[:, 0]
            mine = np.array([ours(table, rows, degree)[0] for table in tables])
            ratios = mine.mean() / theirs.mean(), (mine / theirs).max()
            errors = f"{theirs.mean():.4g}", f"{mine.mean():.4g}"
            yield name, rows, degree, *errors, *(f"{ratio:.3f}" for ratio in ratios)


def speed(make: Callable[[int], tuple[Floats, Floats]], rows: int, repeats: int) -> Iterator[Row]:
    table = np.column_stack(make(rows + TEST_ROWS))
    for degree in DEGREES:
        try:
            [theirs] = earth([table], rows, degree, repeats if rows < 50_000 else 1, PATIENCE)
        except subprocess.TimeoutExpired:
            theirs = np.full(3, np.nan)
        one, two = (ours(table, rows, degree, repeats, threads) for threads in (1, 2))
        times = theirs[2], one[2], two[2], theirs[2] / one[2], theirs[2] / two[2]
        fits = f"{theirs[1]:.0f}, {one[1]:.0f}", f"{one[0] / theirs[0]:.3f}"
        yield make.__name__, rows, degree, *times, *fits


def memory(rows: int) -> Iterator[Row]:
    for degree in DEGREES:
        fit = (
            f"from benchmarks.mars import *; MARSRegressor({degree}, n_jobs=2).fit(*dense({rows}))"
        )
        yield rows, degree, *harness.measure([sys.executable, "-c", fit])


def main() -> None:
    parser = harness.options(__doc__, [5_496, 200_000])
    parts = ("accuracy", "speed", "memory")
    parser.add_argument("--only", choices=parts, nargs="+", default=parts)
    options = parser.parse_args()
    wanted = set(options.only)
    check = ["Rscript", "-e", "library(earth)"]
    if not shutil.which("Rscript") or subprocess.run(check, capture_output=True).returncode:
        print("The comparison with earth is skipped: it needs Rscript on PATH, with earth.")
        wanted &= {"memory"}
    MARSRegressor().fit(*sparse(100))  # Compile before timing.
    case = ["Data", "Rows", "Degree"]
    if "accuracy" in wanted:
        title = f"MARS: test RMSE (for Friedman's functions, the mean of {DRAWS} draws)"
        harness.print_table(title, [*case, "earth", "liverfat", "Ratio", "Worst draw"], accuracy())
    if "speed" in wanted:
        header = [*case, "earth", "1 thread", "2 threads", "Speed-up, 1", "Speed-up, 2"]
        runs = (speed(m, rows, options.repeats) for m in (sparse, dense) for rows in options.rows)
        harness.print_table(
            f"MARS: seconds to fit {VARIABLES} variables (nan: earth was stopped at {PATIENCE} s)",
            [*header, "Terms (earth, ours)", "RMSE ratio"],
            (row for run in runs for row in run),
        )
    if "memory" in wanted:
        title = f"MARS: a whole process that makes and fits {VARIABLES} variables"
        harness.print_table(title, ["Rows", "Degree", "Seconds", "Peak MB"], memory(10**6))


if __name__ == "__main__":
    main()
