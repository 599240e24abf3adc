"""A run's one definition of steatosis, from `[cutoffs]` and the run's models."""

from collections.abc import Iterable

from liverfat.core.settings import Settings
from liverfat.indices.cutoffs import USUAL_CUTOFFS, Cutoff, Measure
from liverfat.scoring.model import Model


def cutoff_for(measure: Measure, settings: Settings, *implied: Cutoff | None) -> Cutoff:
    """As `[cutoffs]` states it, or else the first `implied` one for this measure, or the usual."""
    if (stated := getattr(settings.cutoffs, measure)) is not None:
        return Cutoff(measure, stated)
    usual = Cutoff(measure, float(USUAL_CUTOFFS[measure]))
    return next((each for each in implied if each and each.measure == measure), usual)


def run_cutoffs(settings: Settings, models: Iterable[Model]) -> dict[Measure, Cutoff]:
    """A cut-off that is not stated follows the models, so that no default mixes two of them."""
    trained_at = [model.cutoff for model in models]
    return {measure: cutoff_for(measure, settings, *trained_at) for measure in USUAL_CUTOFFS}


def probability_column(cutoff: Cutoff) -> str:
    """The name for a probability whose cut-off is not the run's."""
    return f"steatosis_probability_{cutoff.measure}_{cutoff.value:g}".replace(".", "_")


def cutoff_notices(settings: Settings, models: Iterable[Model]) -> list[str]:
    """What to tell of each model that has changed the run's cut-off, or that differs from it."""
    notices = []
    for model in models:
        if not (own := model.cutoff) or own == (asked := cutoff_for(own.measure, settings)):
            continue
        if own == cutoff_for(own.measure, settings, own):
            notices.append(
                f"Steatosis is {own.words} throughout, as {model.title} was trained for that."
            )
        else:
            notices.append(
                f"Steatosis is {asked.words}, but {model.title} was trained for {own.words}. Its "
                f"bands and its probability, which is named {probability_column(own)}, are for "
                "its own cut-off. Train a model on this cohort to have them for yours."
            )
    return notices
