"""MARS in the registry of kinds."""

from liverfat.indices.logic import FLI_BANDS
from liverfat.models.kinds import Definition, Kind, Trainer
from liverfat.models.mars.model import MarsModel
from liverfat.models.mars.options import MarsOptions
from liverfat.reporting.findings import Findings
from liverfat.sources.cohort import Cohort


def _trainer() -> Trainer[MarsOptions]:
    from liverfat.models.mars import training

    return training


def _judge(cohort: Cohort, model: MarsModel) -> Findings:
    from liverfat.models.mars.evaluation import judge

    return judge(cohort, model)


MARS = Kind(
    model=MarsModel,
    options=MarsOptions,
    trainer=_trainer,
    judge=_judge,
    score_title="MARS estimate of FLI",
    unit="points, 0 to 100",
    band="fli_mars_band",
    band_title="MARS estimate of FLI band",
    bands=FLI_BANDS,
    definitions=(
        Definition(
            "MARS FLI ≥ 60",
            "fli_mars_band",
            ("severe",),
            caption="of those with a MARS estimate reach 60",
            sentence="Of the {scored} with a MARS estimate of FLI, it is 60 or more in {cases}.",
        ),
    ),
    method="FLI was also estimated by multivariate adaptive regression splines.",
    citation="Friedman JH. Multivariate adaptive regression splines. Annals of Statistics, 1991.",
)
