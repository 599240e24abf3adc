"""The models that a store keeps, each with what its training found."""

import hashlib
from contextlib import suppress
from dataclasses import replace

from liverfat import storage
from liverfat.core.errors import InputError
from liverfat.core.fingerprint import fingerprint
from liverfat.models import file
from liverfat.releases.log import StoredModel
from liverfat.reporting import export
from liverfat.reporting.disclosure import RULES, Disclosure
from liverfat.reporting.findings import Findings
from liverfat.scoring.model import Model

TRAINED = "trained"


def describe(model: Model, source: str, options: str = "") -> StoredModel:
    kind, sha256 = model.kind(), model.digest()
    name = f"{kind}-{sha256[:10]}"
    return StoredModel(name=name, kind=kind, sha256=sha256, source=source, options=options)


def _folder(store: str, stored: StoredModel) -> str:
    return f"{store}/models/{stored.name}"


def model_url(store: str, stored: StoredModel) -> str:
    return f"{_folder(store, stored)}/model.json"


def _findings_url(store: str, stored: StoredModel, control: Disclosure) -> str:
    # Tables made under one set of disclosure rules must not be shown under another.
    return f"{_folder(store, stored)}/findings-{fingerprint(control, RULES)[:8]}.json"


def shown(findings: Findings) -> Findings:
    """What a release shows of training: no person's row, which a withdrawal could not find."""
    tables = [table for table in findings.tables if not table.participant_level]
    return replace(findings, tables=tables, answer=findings.answer[:1], files={})


def save(
    store: str, stored: StoredModel, model: Model, findings: Findings | None, control: Disclosure
) -> None:
    storage.write_bytes(model_url(store, stored), model.encode())
    if findings and findings.tables:
        storage.write_bytes(_findings_url(store, stored, control), export.to_json(shown(findings)))
    for name, data in (findings or Findings()).files.items():
        storage.write_bytes(f"{_folder(store, stored)}/{name}", data)
    storage.flush(_folder(store, stored))


def load(store: str, stored: StoredModel) -> Model:
    url = model_url(store, stored)
    data = storage.read_bytes(url) if storage.exists(url) else b""
    if hashlib.sha256(data).hexdigest() != stored.sha256:
        raise InputError(f"{url} is missing or altered. Restore it, or use --retrain --rebuild.")
    return file.decode(data, url)


def loadable(store: str, stored: list[StoredModel]) -> dict[StoredModel, Model]:
    """The models whose files are whole. A lost one must not stop a withdrawal."""
    found = {}
    for each in stored:
        with suppress(InputError):
            found[each] = load(store, each)
    return found


def has_findings(store: str, stored: StoredModel, control: Disclosure) -> bool:
    return storage.exists(_findings_url(store, stored, control))


def findings(store: str, stored: StoredModel, control: Disclosure) -> Findings | None:
    """What training found, if it was done under these disclosure rules."""
    url = _findings_url(store, stored, control)
    return export.from_json(storage.read_bytes(url)) if storage.exists(url) else None
