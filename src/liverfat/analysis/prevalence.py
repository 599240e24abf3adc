"""How common steatosis is, by each definition that the run can apply."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from liverfat.analysis import columns as named
from liverfat.analysis.estimated import FEWEST_SCANS, Estimator
from liverfat.analysis.groups import EVERYONE, Grouping
from liverfat.analysis.share_tables import Row, share_table
from liverfat.analysis.shares import Figures, Shares
from liverfat.models.kinds import Definition
from liverfat.models.registry import KINDS
from liverfat.reporting.findings import Chart, Table

ESTIMATED = Definition(
    "Estimated",
    named.ESTIMATED,
    cut_off="{measured}",
    caption="estimated to have steatosis ({measured})",
    sentence="Of {scored} adults, an estimated {cases} have steatosis, defined as {measured}.",
)
PROBABILITY = Definition(
    "Calibrated probability",
    named.RISK,
    cut_off="{modelled}",
    caption="predicted to have {modelled}, not checked in this cohort",
    sentence="Of the {scored} with FLI+, the model predicts that {cases} have {modelled}. That "
    "adds up each person's calibrated probability.",
)
_OBSERVED = (
    Definition(
        "FLI ≥ 60",
        "fli_band",
        ("severe",),
        caption="have an FLI of 60 or more",
        sentence="The Fatty Liver Index (FLI) is at or above its usual cut-off of 60 in {cases}.",
    ),
    Definition(
        "Measured directly",
        "imaging",
        ("yes",),
        cut_off="{measured}",
        caption="of those measured have steatosis ({measured})",
        sentence="Of the {scored} with a reference measurement, {cases} have steatosis "
        "({measured}).",
    ),
    Definition("FLI ≥ 30", "fli_band", ("elevated", "severe")),
)
_AXIS = "With steatosis (%), and 95% interval"


def is_prediction(definition: Definition) -> bool:
    """A model's figure has no interval, as its error in this cohort is not known."""
    return definition not in (ESTIMATED, *_OBSERVED)


@dataclass(frozen=True)
class Prevalence:
    """`meanings` words what steatosis is where it is `modelled`, and where it is `measured`."""

    shares: Shares
    meanings: Mapping[str, str]

    @cached_property
    def estimator(self) -> Estimator | None:
        return Estimator.fit(self.shares)

    @cached_property
    def definitions(self) -> list[Definition]:
        """Those that the run can apply, the best first. Only one with a sentence can lead."""
        state, control = self.shares.state, self.shares.control
        found = [ESTIMATED] if self.estimator else []
        if control.enough(state.risk()[0]):
            found.append(PROBABILITY)
        banded = [*(each for kind in KINDS for each in kind.definitions), *_OBSERVED]
        found += [each for each in banded if each.column in state.labels]
        return sorted(found, key=lambda each: not each.sentence)

    def tables(self) -> Iterator[Table]:
        """Everyone's table comes first."""
        if not self.definitions:
            return
        yield share_table(
            self.shares,
            "prevalence",
            "Steatosis, by each definition",
            self._rows(EVERYONE),
            note=self._explained(),
            headline=True,
            fixed_rows=True,
        )
        for grouping in self.shares.groupings:
            title = f"Steatosis by {grouping.title}"
            yield share_table(
                self.shares,
                f"prevalence_by_{grouping.name}",
                title,
                self._rows(grouping),
                grouping,
                note=self._group_note(),
                chart=self._chart(title, grouping),
            )

    def _chart(self, title: str, grouping: Grouping) -> Chart:
        """The leading definition, and those that are no prediction, to compare it with."""
        lead, *others = self.definitions
        beside = [each.title for each in others if each.sentence and not is_prediction(each)]
        chart = Chart.ranks(title, "percent", "group", _AXIS, series="definition")
        if grouping.years:
            chart = replace(
                chart, kind="points", x="year", y="percent", x_label="Year", y_label=_AXIS
            )
        return replace(chart, drawn=(lead.title, *beside))

    def _rows(self, grouping: Grouping) -> list[Row]:
        found = {each: self._figures(each, grouping) for each in self.definitions}
        return [
            Row(pool, each.title, each.cut_off.format(**self.meanings) or each.title, figures[pool])
            for pool in grouping.pools
            for each, figures in found.items()
        ]

    def _figures(self, definition: Definition, grouping: Grouping) -> dict[str, Figures]:
        if definition is ESTIMATED and self.estimator:
            return self.estimator.figures(grouping)
        if definition is PROBABILITY:
            found = self.shares.of_risk(grouping)
        else:
            found = self.shares.of_class(definition.column, definition.positive, grouping)
        if is_prediction(definition):
            return {pool: figures.without_interval() for pool, figures in found.items()}
        return found

    def _explained(self) -> str:
        sentences = ["Each row answers a different question, so they need not agree."]
        if self.estimator:
            sentences.append(
                "Estimated is the figure to report. Measured directly is among the scanned alone, "
                "who may differ from the rest."
            )
        if any(map(is_prediction, self.definitions)):
            sentences.append(
                "A model's figures are predictions, and have no interval. Its levels crowd towards "
                "the middle, so a cut-off on them finds too few at either end."
            )
        return " ".join(sentences)

    def _group_note(self) -> str:
        sentences = []
        if measured := self.meanings["measured"]:
            sentences.append(f"Steatosis on a scan is {measured}.")
        if self.definitions[0] is PROBABILITY:
            sentences.append(f"The probability is of {self.meanings['modelled']}.")
        if self.estimator:
            sentences.append(f"A group with fewer than {FEWEST_SCANS} scans has no estimate.")
        if self.shares.control.enabled:
            sentences.append("A marker is left out where cases or non-cases are few.")
        return " ".join(sentences)
