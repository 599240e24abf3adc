"""Which models a release uses. One that the store has trained stays until it is asked to go."""

import logging
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec

from liverfat.config import Settings, Train
from liverfat.core.errors import InputError
from liverfat.models import file, training
from liverfat.models.fli_plus.options import FliPlusOptions
from liverfat.releases import models
from liverfat.releases.log import Commit, Release, StoredModel
from liverfat.reporting.findings import Findings
from liverfat.scoring.model import Model
from liverfat.sources.cohort import Cohort

logger = logging.getLogger(__name__)


class Choice(NamedTuple):
    model: Model
    stored: StoredModel
    findings: Findings | None = None  # Only if it was trained in this run.

    @property
    def tabulated(self) -> bool:
        return bool(self.findings and self.findings.tables)


@dataclass(frozen=True)
class Chosen:
    choices: list[Choice]
    notices: list[str] = field(default_factory=list)

    @property
    def models(self) -> list[Model]:
        return [choice.model for choice in self.choices]

    def lacking(self, train: Train) -> list[str]:
        """The kinds that have a [train] section and no model yet."""
        return [kind for kind in _sections(train) if kind not in _kinds(self.choices)]


def _sections(train: Train) -> dict[str, Any]:
    sections = {"fli-plus": train.fli_plus, "mars": train.mars, "qus": train.qus}
    return {kind: options for kind, options in sections.items() if options}


def _kinds(choices: list[Choice]) -> set[str]:
    return {choice.stored.kind for choice in choices}


def given(names: list[str]) -> list[Choice]:
    return [Choice(model := file.load(name), models.describe(model, name)) for name in names]


def _load(store: str, stored: list[StoredModel]) -> list[Choice]:
    return [Choice(models.load(store, each), each) for each in stored]


def _of(head: Commit, release: Release | None) -> list[StoredModel]:
    known = {each.name: each for each in head.models}
    return [known[name] for name in release.models] if release else []


def to_train(settings: Settings, fixed: list[Choice]) -> dict[str, Any]:
    """The options for each kind of model that the store is to train for itself."""
    by_default = not settings.models and (settings.scores is None or "fli_plus" in settings.scores)
    asked = ({"fli-plus": FliPlusOptions()} if by_default else {}) | _sections(settings.train)
    return {kind: options for kind, options in asked.items() if kind not in _kinds(fixed)}


def kept(head: Commit, wanted: dict[str, Any]) -> list[StoredModel]:
    """The current release's models of the wanted kinds, if they were trained here."""
    current = _of(head, head.find(None))
    found = [each for each in current if each.kind in wanted and each.source == models.TRAINED]
    for each in found:
        if each.options != _json(wanted[each.kind]):
            logger.warning(
                "%s was not trained with the present [train] settings. It stays until --retrain.",
                each.name,
            )
    return found


def untrained(store: str, fixed: list[Choice], stored: list[StoredModel]) -> Chosen:
    return Chosen(_in_order(fixed + _load(store, stored)))


def _in_order(choices: list[Choice]) -> list[Choice]:
    return sorted(choices, key=lambda choice: choice.stored.kind)


def _json(options: Any) -> str:
    return msgspec.json.encode(options).decode()


def due(settings: Settings, have: Chosen, wanted: dict[str, Any]) -> dict[str, Any]:
    """The wanted kinds that may have to be trained."""
    settled = _kinds(have.choices) if settings.train.retrain == "on-request" else set()
    return {kind: options for kind, options in wanted.items() if kind not in settled}


def train(cohort: Cohort, have: Chosen, kinds: dict[str, Any], insist: bool) -> Chosen:
    """Train each kind that we do not have, or whose imaged subset has moved on."""
    choices, notices = {each.stored.kind: each for each in have.choices}, []
    for kind, options in kinds.items():
        old = choices.get(kind)
        trainer = training.trainer(kind)
        if (
            old
            and trainer.training_fingerprint(cohort, options) == old.model.provenance.fingerprint
        ):
            continue
        optional = kind == "fli-plus" and not (old or insist or cohort.settings.train.fli_plus)
        if optional and (reason := trainer.why_not(cohort)):
            notices.append(reason)
            continue
        logger.info("Training %s.", kind)
        trained = training.train(kind, cohort, options)
        model = file.decode(file.encode(trained.model), kind)  # As later runs will load it.
        stored = models.describe(model, models.TRAINED, _json(options))
        choices[kind] = Choice(model, stored, trained.findings)
    return Chosen(_in_order(list(choices.values())), notices)


def for_rescoring(store: str, head: Commit, settings: Settings, names: list[str]) -> Chosen:
    """The named models, or else the settings' with the current release's of other kinds."""
    if not names:
        fixed = given(settings.models)
        rest = [each for each in _of(head, head.find(None)) if each.kind not in _kinds(fixed)]
        return untrained(store, fixed, rest)
    choices = []
    for name in names:
        if stored := [each for each in head.models if each.name == name]:
            choices += _load(store, stored)
        elif release := head.find(name):
            if not release.models:
                raise InputError(f"Release {name} has no models. `liverfat releases` lists them.")
            choices += _load(store, _of(head, release))
        else:
            choices += given([name])
    return Chosen(_in_order(choices))
