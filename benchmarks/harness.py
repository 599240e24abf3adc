"""What every benchmark needs: cached data, whole-process measurements and a Markdown table."""

import argparse
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

from liverfat.core.settings import Cluster

Command = Sequence[str | Path]

ROOT = Path(__file__).parents[1]
DATA = ROOT / "benchmarks" / ".data"
LIVERFAT = Path(sys.executable).with_name("liverfat")
SEED = 2027  # Not one that tests or tuning use.

# A child's peak memory starts from its parent's, so a bare Python stands between us and it.
_STOPWATCH = """
import os, sys, time
start = time.perf_counter()
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
child = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet)
_, status, usage = os.wait4(child, 0)
peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(time.perf_counter() - start, peak_bytes / 1e6)
sys.exit(status != 0)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # The peak resident memory of the largest process.


def measure(command: Command, environment: Mapping[str, str] = {}) -> Cost:
    """Run a command once, from start to exit. A failure stops the benchmark."""
    # These two would slow every start, or hold a peer to one core.
    unfair = ("PYTHONDONTWRITEBYTECODE", "OMP_NUM_THREADS")
    inherited = {name: value for name, value in os.environ.items() if name not in unfair}
    os.sync()  # Or it would wait for the disk to catch up with the command before it.
    done = subprocess.run(
        [sys.executable, "-ISc", _STOPWATCH, *command],
        env=inherited | dict(environment),
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
    return Cost(*map(float, done.stdout.split()))


def compare(
    commands: Mapping[str, Command],
    repeats: int = 3,
    *,
    before: Callable[[str], object] = lambda name: None,
    environment: Mapping[str, str] = {},
) -> dict[str, Cost]:
    """Each command's median cost. They take turns, so that the machine's drift falls on all.

    `before(name)` runs, untimed, ahead of each run. With repeats, an extra first round warms the
    caches and is not kept.
    """
    warm_up = repeats > 1
    costs: dict[str, list[Cost]] = {name: [] for name in commands}
    for _ in range(warm_up + repeats):
        for name, command in commands.items():
            before(name)
            costs[name].append(measure(command, environment))
    return {
        name: Cost(*map(median, zip(*runs[warm_up:], strict=True))) for name, runs in costs.items()
    }


def remove(path: Path) -> None:
    shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


def cached(name: str, make: Callable[[Path], object]) -> Path:
    """The file or folder that `make(path)` writes, made once. Delete `DATA` to start afresh."""
    path, unfinished = DATA / name, DATA / f"unfinished-{name}"
    if not path.exists():
        print(f"Making {path}", file=sys.stderr)
        DATA.mkdir(exist_ok=True)
        remove(unfinished)
        make(unfinished)
        unfinished.rename(path)
    return path


def simulated(rows: int, layout: str = "tidy", seed: int = SEED, part_rows: int = 250_000) -> Path:
    """A folder holding a simulated biobank."""
    from liverfat import execution, simulate

    def make(path: Path) -> None:
        with execution.runner(Cluster()) as run:
            simulate.write(str(path), rows, seed, layout, run, part_rows)

    return cached(f"{layout}-{rows:_}-seed-{seed}-in-{part_rows:_}", make)


def training_data() -> Path:
    return simulated(500_000, seed=SEED + 1)


def trained_model() -> Path:
    """The default FLI+, from people who are in no benchmark. Not cached: the recipe may change."""
    path = DATA / "model" / "fli-plus.json"
    measure([LIVERFAT, "train", "fli-plus", training_data(), "-o", path])
    return path


def options(description: str | None, rows: Sequence[int]) -> argparse.ArgumentParser:
    """A parser with `--rows` and `--repeats`."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--rows", type=int, nargs="+", default=rows, help="the sizes to run")
    parser.add_argument("--repeats", type=int, default=3, help="the runs behind each median")
    return parser


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    def cell(value: object) -> str:
        if isinstance(value, float):
            return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
        return f"{value:,}" if isinstance(value, int) else str(value)

    lines = [f"| {' | '.join(map(cell, row))} |" for row in (header, ["---"] * len(header), *rows)]
    print(f"\n### {title}\n", *lines, sep="\n", flush=True)
