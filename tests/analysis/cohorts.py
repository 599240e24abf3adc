"""From a table or from files to summary rows, by the path that a refresh takes."""

import pyarrow as pa

from liverfat.analysis import rows
from liverfat.analysis.state import State
from liverfat.analysis.summary import summarise
from liverfat.core.settings import Settings, convert
from liverfat.reporting.disclosure import Disclosure
from liverfat.scoring.plan import make_plan
from liverfat.scoring.scored import score_partition
from liverfat.sources.cohort import table_cohort
from liverfat.sources.mapping.tally import Tally

EXACT = Disclosure(enabled=False)


def cohort_of(table, **settings):
    return table_cohort(table, convert(settings, Settings, "the test"))


def described(cohort, models=(), tally=None):
    """The summary rows, the scores and the flow."""
    plan, tally = make_plan(cohort.layout, list(models)), tally or Tally()
    rows.wanted(cohort.layout)
    scored = [
        score_partition(batch, plan)
        for partition in cohort.partitions
        for batch in partition.read(tally)
    ]
    found = pa.Table.from_batches([rows.describe(each, cohort.layout) for each in scored])
    return found, pa.Table.from_batches([each.batch() for each in scored]).to_pandas(), tally.flow


def summary(cohort, control=EXACT, models=()):
    tally = Tally()
    found, _, flow = described(cohort, models, tally)
    return summarise(State.of(found) + State.of_outside(tally), flow, control, models)


def frames(findings):
    return {table.name: table.frame for table in findings.tables}
