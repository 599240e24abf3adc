"""What each kind of training gives back."""

from dataclasses import dataclass

import msgspec

from liverfat import __version__
from liverfat.reporting.findings import Findings
from liverfat.scoring.model import Model, Provenance
from liverfat.scoring.plan import has_second_assay
from liverfat.sources.cohort import Cohort


@dataclass(frozen=True)
class Trained:
    model: Model
    findings: Findings


def provenance(cohort: Cohort, participants: int, fingerprint: str, reference: str) -> Provenance:
    control = cohort.settings.disclosure
    on_panel = "panel_triglycerides" in cohort.variables and not has_second_assay(cohort.layout)
    return Provenance(
        liverfat_version=__version__,
        simulated=cohort.simulated,
        participants=None if control.hides(participants) else control.size(participants),
        triglyceride_assay="panel" if on_panel else msgspec.UNSET,
        fingerprint=fingerprint,
        reference_column=cohort.column_of(reference),
        visits=cohort.visits,
    )
