"""Reading what biobanks hand out: very wide files, objects on S3, and tables that need joining."""

import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stderr
from functools import partial
from io import StringIO
from statistics import median
from timeit import timeit
from unittest import mock

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import csv

from benchmarks import harness
from benchmarks.peers import work
from benchmarks.peers.bucket import bucket, upload
from liverfat import cli, simulate
from liverfat.core.variables import ID, SIMULATED_COLUMN

COLUMNS = 10_000
# Everything that the scores read, but for the stiffness's spread.
NEEDED = [name for name in work.INPUTS if name != "stiffness_iqr_percent"]
OUT = harness.DATA / "scores"


def wide(rows, suffix):
    """The needed columns, strewn among codes and measurements that are mostly blank."""

    def make(path):
        rng = np.random.default_rng(harness.SEED)
        people = simulate.people(rows, harness.SEED).select([*NEEDED, SIMULATED_COLUMN])
        kinds = [rng.integers(9, size=rows)] * 4 + [rng.normal(50, 10, rows).round(1)]
        fillers = [pa.array(values, mask=rng.random(rows) < 0.8) for values in kinds]
        columns = [(f"other_{at}", fillers[at % 5]) for at in range(COLUMNS - people.num_columns)]
        for name in people.column_names:
            columns.insert(0 if name == ID else rng.integers(1, len(columns)), (name, people[name]))
        (csv.write_csv if suffix == "csv" else pq.write_table)(pa.table(dict(columns)), path)

    return harness.cached(f"wide-{rows:_}.{suffix}", make)


def score(model, data):
    with redirect_stderr(StringIO()) as messages:
        if cli.main(["score", str(data), "--model", str(model), "-o", str(OUT)]):
            raise RuntimeError(messages.getvalue())


def read_with_pandas(data):
    pd.read_csv(data, usecols=NEEDED, low_memory=False)


def read_with_pyarrow(data):
    pq.ParquetFile(data).read(NEEDED)


def _seconds(job, data):
    """After a narrow file of the same format has paid for the imports."""
    import dask.threaded  # noqa: F401

    narrow, people = harness.DATA / f"narrow{data.suffix}", simulate.people(1000)
    (csv.write_csv if data.suffix == ".csv" else pq.write_table)(people, narrow)
    job(narrow)
    harness.remove(OUT)
    return timeit(partial(job, data), number=1)


def wide_files(model, rows, repeats):
    parquet, text = wide(rows, "parquet"), wide(rows, "csv")
    jobs = {
        "pandas reads the CSV": (read_with_pandas, text),
        "liverfat scores the CSV": (partial(score, model), text),
        "pyarrow reads the Parquet": (read_with_pyarrow, parquet),
        "liverfat scores the Parquet": (partial(score, model), parquet),
    }
    # A new process each time, so that no run finds a header or a footer already parsed.
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        rounds = [
            [pool.submit(_seconds, *job).result() for job in jobs.values()] for _ in range(repeats)
        ]
    times = list(map(median, zip(*rounds, strict=True)))
    harness.print_table(
        f"{len(NEEDED)} of {COLUMNS:,} columns, {rows:,} rows, start-up aside",
        ["Job", "Seconds", "Speed over pandas'", "Time over pyarrow's"],
        [(name, t, times[0] / t, t / times[2]) for name, t in zip(jobs, times, strict=True)],
    )


def bytes_from_s3(model, rows):
    from aiobotocore.client import AioBaseClient

    file, fetched, send = wide(rows, "parquet"), [], AioBaseClient._make_api_call

    async def counting(client, operation, parameters):
        reply = await send(client, operation, parameters)
        if operation == "GetObject":
            fetched.append(reply["ContentLength"])
        return reply

    with bucket() as url, mock.patch.object(AioBaseClient, "_make_api_call", counting):
        score(model, upload([file], f"{url}/wide"))
    footer = pq.read_metadata(file)
    groups = map(footer.row_group, range(footer.num_row_groups))
    chunks = (group.column(at) for group in groups for at in range(group.num_columns))
    needed = sum(chunk.total_compressed_size for chunk in chunks if chunk.path_in_schema in NEEDED)
    sizes = (file.stat().st_size, needed, footer.serialized_size, sum(fetched))
    harness.print_table(
        "The wide Parquet file on S3, in MB",
        [
            "File",
            "Needed columns",
            "Footer",
            "Fetched",
            "Fetched over columns + footer",
            "Requests",
        ],
        [(*(size / 1e6 for size in sizes), sizes[3] / (sizes[1] + sizes[2]), len(fetched))],
    )


def join(model, rows, repeats):
    whole = harness.simulated(rows)

    def make(folder):
        folder.mkdir()
        for at in range(3):
            table = pl.read_parquet(
                whole, columns=[ID, SIMULATED_COLUMN, *work.INPUTS[1 + at :: 3]]
            )
            table = table.sample(fraction=1, shuffle=True, seed=at)
            table.write_parquet(folder / f"table-{at}.parquet", compression="snappy")

    inputs = {"One table": whole, "Three tables": harness.cached(f"three-tables-{rows:_}", make)}
    outputs = {name: OUT.with_name(f"scores-{at}") for at, name in enumerate(inputs)}
    # The three tables lack the ultrasound columns from which this would be inferred.
    options = ["--model", model, "--set", "columns.stiffness.method=shear-wave"]
    commands = {
        name: [harness.LIVERFAT, "score", data, *options, "-o", outputs[name]]
        for name, data in inputs.items()
    }
    costs = harness.compare(commands, repeats, before=lambda name: harness.remove(outputs[name]))
    one, three = (pl.read_parquet(folder).sort(ID) for folder in outputs.values())
    if not one.equals(three):
        sys.exit("The joined tables did not score as the whole one did.")
    for folder in outputs.values():
        harness.remove(folder)
    harness.print_table(
        f"Joining tables of {rows:,} rows, each in its own random order",
        ["Input", "Seconds", "Peak MB"],
        [(name, *cost) for name, cost in costs.items()],
    )


def main():
    parser = harness.options(__doc__, [10_000_000])
    parser.add_argument("--wide-rows", type=int, default=50_000, help="at most the least of --rows")
    options = parser.parse_args()
    model, wide_rows = harness.trained_model(), min(options.wide_rows, *options.rows)
    wide_files(model, wide_rows, options.repeats)
    bytes_from_s3(model, wide_rows)
    for rows in options.rows:
        join(model, rows, options.repeats)


if __name__ == "__main__":
    main()
