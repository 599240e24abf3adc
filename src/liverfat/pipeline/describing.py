"""A partition's scores with their summary rows, as both a refresh and `summarise` need them."""

from collections.abc import Iterator

import pyarrow as pa

from liverfat.analysis import excluded, rows
from liverfat.scoring.plan import Plan
from liverfat.scoring.scored import Scored, score_partition
from liverfat.sources.cohort import PartitionReader
from liverfat.sources.layout import Layout
from liverfat.sources.mapping.tally import Tally


def described(
    reader: PartitionReader, plan: Plan, layout: Layout, tally: Tally
) -> Iterator[tuple[Scored, pa.RecordBatch]]:
    """Each batch in turn. `tally` holds the partition's participant flow once they are spent."""
    for people in reader.read(tally):
        scored = score_partition(people, plan)
        summary_rows = rows.describe(scored, layout)
        tally.add(excluded.flow(summary_rows))
        yield scored, summary_rows
