"""Only read the inputs, and write a table of the scores' shape. Arguments: DATA OURS THEIRS OUT."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.peers import work
from liverfat.scoring.scores_file import parquet_writer


def copy(out, file):
    source = pq.ParquetFile(file, read_dictionary=["sex", "ethnicity"])
    writer = None
    for batch in source.iter_batches(2**16, columns=work.INPUTS, use_threads=False):
        # A view stands in for each score, so that nothing at all is computed.
        gaps, values = batch["ggt_u_l"].buffers()
        number = pa.Array.from_buffers(pa.float32(), len(batch), [gaps, values])
        columns = {work.ID: batch[work.ID], **dict.fromkeys(work.SCORES, number)}
        columns |= dict.fromkeys([*work.LABELS, "qc"], batch["sex"])
        scores = pa.record_batch(columns | {"metabolic_syndrome": batch["diabetes"]})
        writer = writer or parquet_writer(f"{out}/{file.name}", scores.schema)
        writer.write_batch(scores)
    writer.close()


def main(data, _ours, _theirs, out):
    Path(out).mkdir()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(partial(copy, out), Path(data).iterdir()))


if __name__ == "__main__":
    main(*sys.argv[1:])
