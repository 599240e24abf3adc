"""What a report says of a model: what it estimates, its cut-off, and whom it learned from."""

from liverfat.models import file
from liverfat.models.fli_plus.model import FliPlusModel
from liverfat.models.mars.model import MarsModel
from liverfat.scoring.model import Model

_DEVICES = {"pdff": "MRI liver fat (PDFF)", "cap": "FibroScan's controlled attenuation (CAP)"}


def describe(model: Model, *, trained_here: bool = False, takes_panel: bool = False) -> str:
    """A few sentences that name a model. `takes_panel` is from `scoring.takes_panel`."""
    name = file.bundled_name(model) or f"{file.kind_of(model)}-{file.digest(model)[:10]}"
    description = model.provenance.description.strip()
    sentences = [
        f"The model {name} {_estimates(model)}.",
        f"It was trained on {_population(model, trained_here)}.",
    ]
    if description:
        sentences.append(f"Its file describes it so: “{description}”")
    if takes_panel:
        sentences.append(panel_notice(model))
    return " ".join(sentences)


def panel_notice(model: Model) -> str:
    return (
        f"{model.title} is given the chemistry panel's triglycerides, the assay that it was "
        "trained on. FLI and the other indices keep the cohort's usual triglycerides, so they may "
        "cover other people."
    )


def _estimates(model: Model) -> str:
    if isinstance(model, FliPlusModel):
        device, definition = _DEVICES[model.reference.measure], model.reference.definition
        return f"gives FLI+, which estimates {device}, and takes steatosis to be {definition}"
    if isinstance(model, MarsModel):
        return "is a MARS equation that estimates FLI, not measured fat, with FLI's cut-off of 60"
    return f"estimates {_DEVICES['pdff']} from ultrasound, and takes steatosis to be 5% or more"


def _population(model: Model, trained_here: bool) -> str:
    origin = model.provenance
    who = model.population.text if isinstance(model, MarsModel) else "adults"
    if origin.simulated:
        who = f"simulated {who}"
    if trained_here:  # Their number could show, from one release to the next, who was imaged.
        return f"{who} of this cohort"
    if origin.participants:
        who = f"about {origin.participants:,} {who}"
    return who if origin.description else f"{who} of a cohort that its file does not name"
