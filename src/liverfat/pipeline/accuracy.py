"""Which of its models' accuracy tables a release shows."""

from liverfat.execution.tasks import Runner
from liverfat.pipeline.choose import Chosen
from liverfat.releases import exports, models
from liverfat.releases.exports import ExportMemory, Training
from liverfat.releases.publish import Contents
from liverfat.reporting.disclosure import Disclosure
from liverfat.reporting.findings import Findings


def cleared(
    chosen: Chosen, memory: ExportMemory, contents: Contents, run: Runner, *, too_near: bool
) -> Chosen:
    """The models, less any new tables that differ by few people from an earlier export.

    The tables that pass are added to `memory`.
    """
    choices = []
    for choice in chosen.choices:
        if choice.findings and contents.manifest.control.enabled:
            new = exports.training_of(choice.model, choice.stored, contents, run)
            if too_near or any(_too_alike(old, new) for old in memory.trainings):
                choice = choice._replace(findings=Findings(files=choice.findings.files))
            else:
                memory.trainings.append(new)
        choices.append(choice)
    return Chosen(choices, chosen.notices)


def _too_alike(old: Training, new: Training) -> bool:
    if old.model.kind != new.model.kind:
        return False
    # Training may read other visits than the release does, whose changes the census cannot count.
    same_way = (old.model.options, old.version) == (new.model.options, new.version)
    uncounted = same_way and old.is_same(new.census) and old.rows != new.rows
    return uncounted or old.differs_by_few(new.census, new.control)


def findings(store: str, chosen: Chosen, control: Disclosure) -> Findings:
    shown = Findings()
    for choice in chosen.choices:
        if choice.findings and choice.tabulated:
            shown += models.shown(choice.findings)
        elif kept := models.findings(store, choice.stored, control):
            shown += kept
        elif choice.stored.source == models.TRAINED:
            shown.notices.append(
                f"The accuracy of {choice.stored.name} is left out. It was tabulated under other "
                "disclosure rules, or for nearly the same people as an earlier export. `refresh "
                "--retrain` brings it back, in the second case once more people differ."
            )
    return shown
