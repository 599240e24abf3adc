"""From a table or from files to summary rows, by the path that a refresh takes."""

import pyarrow as pa

from liverfat.config import Settings, convert
from liverfat.disclosure import Disclosure
from liverfat.scoring import make_plan, score_partition
from liverfat.sources.cohort import table_cohort
from liverfat.sources.tally import Tally
from liverfat.summaries import rows
from liverfat.summaries.state import State
from liverfat.summaries.tables import summarise

EXACT = Disclosure(enabled=False)


def cohort_of(table, **settings):
    return table_cohort(table, convert(settings, Settings, "the test"))


def described(cohort, models=()):
    """The summary rows, the scores and the flow."""
    plan, tally = make_plan(cohort.layout, list(models)), Tally()
    rows.wanted(cohort.layout)
    scored = [score_partition(part, plan) for piece in cohort.pieces for part in piece.read(tally)]
    found = pa.Table.from_batches([rows.describe(each, cohort.layout) for each in scored])
    return found, pa.Table.from_batches([each.batch() for each in scored]).to_pandas(), tally.flow


def summary(cohort, control=EXACT, models=()):
    found, _, flow = described(cohort, models)
    return summarise(State.of(found), flow, control, models)


def frames(findings):
    return {table.name: table.frame for table in findings.tables}
