"""How many of those measured reach each cut-off of CAP, and of liver stiffness."""

from collections.abc import Iterator

import numpy as np

from liverfat.analysis import columns as named
from liverfat.analysis.groups import EVERYONE, Grouping
from liverfat.analysis.methods import stiffness_cuts
from liverfat.analysis.share_tables import Row, share_table
from liverfat.analysis.shares import Shares
from liverfat.reporting.findings import Chart, Table

_WORDS = {
    named.CAP_LEVEL: "CAP of {} dB/m or more",
    named.STIFFNESS_LEVEL: "Stiffness of {} kPa or more",
}


def thresholds(shares: Shares) -> Iterator[Table]:
    if cuts := _cuts(shares, named.CAP_LEVEL):
        yield share_table(
            shares,
            "cap_cut_offs",
            "Steatosis at the usual cut-offs of CAP",
            _rows(shares, named.CAP_LEVEL, cuts),
            note="Among adults with a CAP, with no correction for who was scanned.",
            fixed_rows=True,
        )
    if cuts := _cuts(shares, named.STIFFNESS_LEVEL):
        yield share_table(
            shares,
            "fibrosis",
            "Raised liver stiffness",
            _rows(shares, named.STIFFNESS_LEVEL, cuts),
            note=f"Among adults with a stiffness. {stiffness_cuts(shares.state)}".strip(),
            fixed_rows=True,
        )
        main = _main_cut(shares, named.STIFFNESS_LEVEL)
        for grouping in shares.groupings:
            title = f"{_WORDS[named.STIFFNESS_LEVEL].format(main)}, by {grouping.title}"
            yield share_table(
                shares,
                f"fibrosis_by_{grouping.name}",
                title,
                _rows(shares, named.STIFFNESS_LEVEL, [main], grouping),
                grouping,
                chart=Chart.ranks(title, "percent", "group", "Percentage, and 95% interval"),
            )


def _main_cut(shares: Shares, column: str) -> str:
    return str(shares.state.fact(column))


def _cuts(shares: Shares, column: str) -> list[str]:
    """The run's own cut-off, and each other that is not within a few people of one that is kept."""
    if column not in shares.state.labels:
        return []
    people = shares.state.count(column)
    levels = shares.state.labels[column][1:]
    if not shares.control.enough(sum(people[level,] for level in levels)):
        return []
    everyone = np.repeat(np.arange(len(levels)), [people[level,] for level in levels])
    main = levels.index(_main_cut(shares, column))
    wanted = dict.fromkeys([main, *range(1, len(levels))])
    return [levels[at] for at in shares.control.cuts(wanted, everyone.astype(float))]


def _rows(shares: Shares, column: str, cuts: list[str], grouping: Grouping = EVERYONE) -> list[Row]:
    levels, rows = shares.state.labels[column], []
    for cut in cuts:
        words = _WORDS[column].format(cut)
        found = shares.of_class(column, levels[levels.index(cut) :], grouping)
        rows += [Row(pool, words, words, figures) for pool, figures in found.items()]
    return rows
