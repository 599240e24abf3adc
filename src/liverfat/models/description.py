"""What a report says of a model: what it estimates, its cut-off, and whom it learned from."""

from liverfat.models import file
from liverfat.scoring.model import Model
from liverfat.scoring.plan import panel_notice


def describe(model: Model, *, trained_here: bool = False, takes_panel: bool = False) -> str:
    """A few sentences that name a model. `takes_panel` is from `scoring.takes_panel`."""
    name = file.bundled_name(model) or f"{model.kind()}-{model.digest()[:10]}"
    description = model.provenance.description.strip()
    sentences = [
        f"The model {name} {model.estimates}.",
        f"It was trained on {_population(model, trained_here)}.",
    ]
    if description:
        sentences.append(f"Its file describes it so: “{description}”")
    if takes_panel:
        sentences.append(panel_notice(model))
    return " ".join(sentences)


def _population(model: Model, trained_here: bool) -> str:
    origin = model.provenance
    who = model.meant_for
    if origin.simulated:
        who = f"simulated {who}"
    if trained_here:  # No count is given, as its change between releases could show who was imaged.
        return f"{who} of this cohort"
    if origin.participants:
        who = f"about {origin.participants:,} {who}"
    return who if origin.description else f"{who} of a cohort that its file does not name"
