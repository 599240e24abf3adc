"""The cohort file: every setting, checked when it is read."""

import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, field

from liverfat import storage
from liverfat.core.errors import InputError
from liverfat.models.fli_plus.options import FliPlusOptions
from liverfat.models.mars.options import MarsOptions
from liverfat.models.ultrasound.options import QusOptions
from liverfat.reporting.disclosure import Disclosure
from liverfat.scoring.model import Record

Positive = Annotated[int, Meta(ge=1)]
Visit = Annotated[int, Meta(ge=0)]
Parsed = TypeVar("Parsed")


class Train(Record, kw_only=True):
    fli_plus: FliPlusOptions | None = None
    mars: MarsOptions | None = None
    qus: QusOptions | None = None
    retrain: Literal["on-request", "when-imaging-changes"] = "on-request"


class Visits(Record, kw_only=True):
    """Which visit each kind of measurement is taken from, in a biobank that has several."""

    blood: Visit = 0
    body: Visit = 0
    scan: Visit = 2
    training_body: Visit | None = None


class Cluster(Record, kw_only=True):
    address: str | None = None
    scheduler_file: str | None = None
    tls_ca_file: str | None = None
    tls_cert: str | None = None
    tls_key: str | None = None
    wait_seconds: Annotated[float, Meta(gt=0)] = 120
    threads: Positive | None = None

    @property
    def has_scheduler(self) -> bool:
        return bool(self.address or self.scheduler_file)


class Summaries(Record, kw_only=True):
    by: list[str] = []
    cuts: dict[str, list[float]] = {}


class Settings(Record, kw_only=True):
    inputs: list[str] = []
    store: str | None = None
    scratch: str | None = None
    profile: str | None = None
    models: list[str] = []
    scores: list[str] | None = None
    withdrawals: list[str] = []
    schedule: str | None = None
    schedule_timezone: str | None = None
    keep_releases: Positive | None = None
    max_loss_percent: Annotated[float, Meta(ge=0, le=100)] = 10
    partition_rows: Positive = 500_000
    ast_upper_limit: Annotated[float, Meta(gt=0)] = 40
    decimal: Literal[".", ","] | None = None
    date_order: Literal["day-first", "month-first"] | None = None
    encoding: str | None = None
    sheet: str | None = None
    columns: dict[str, Any] = {}
    where: dict[str, Any] = {}
    visits: Visits = field(default_factory=Visits)
    train: Train = field(default_factory=Train)
    cluster: Cluster = field(default_factory=Cluster)
    summaries: Summaries = field(default_factory=Summaries)
    disclosure: Disclosure = field(default_factory=Disclosure)


def convert(raw: Any, shape: type[Parsed], origin: str) -> Parsed:
    """Check settings against their shape, naming `origin` and the setting at fault."""
    try:
        return msgspec.convert(raw, shape)
    except msgspec.ValidationError as error:
        cause = str(error).replace("Object contains unknown field", "unknown setting")
        cause = cause.replace(" - at `$.", " at `")
        raise InputError(f"{origin}: {cause}. docs/settings.md lists every setting.") from None


def read_toml(url: str) -> dict[str, Any]:
    try:
        return tomllib.loads(storage.read_bytes(url).decode("utf-8-sig"))
    except FileNotFoundError:
        raise InputError(f"{url} does not exist. Check the path.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{url} is not valid UTF-8 TOML: {error}.") from None


def is_bundled(name: str) -> bool:
    """Whether a model or profile is given by name, like `nhanes-cap`, and not by path."""
    return re.fullmatch(r"[\w-]+", name) is not None


def override(settings: Settings, changes: Mapping[str, Any]) -> Settings:
    """The settings with some changed. A table is merged into the one that is there."""

    def merged(old: Any, new: Any) -> Any:
        if not (isinstance(old, dict) and isinstance(new, Mapping)):
            return new
        return old | {key: merged(old.get(key), each) for key, each in new.items()}

    return convert(merged(msgspec.to_builtins(settings), changes), Settings, "Settings")


def load(cohort: Sequence[str | os.PathLike[str]]) -> Settings:
    """The settings for COHORT: one .toml file, or data files, folders, globs and URIs."""
    names = [os.fspath(name) for name in cohort]
    if not any(name.lower().endswith(".toml") for name in names):
        return Settings(inputs=[storage.absolute(name) for name in names])
    if len(names) > 1:
        raise InputError("Give one cohort file alone, and list the data under `inputs` in it.")
    url = storage.absolute(names[0])
    settings = convert(read_toml(url), Settings, url)

    def beside(path: str) -> str:
        return storage.absolute(path, storage.parent(url))

    settings.inputs = [beside(path) for path in settings.inputs]
    settings.withdrawals = [beside(path) for path in settings.withdrawals]
    settings.models = [name if is_bundled(name) else beside(name) for name in settings.models]
    settings.store = settings.store and beside(settings.store)
    settings.scratch = settings.scratch and beside(settings.scratch)
    if settings.profile and not is_bundled(settings.profile):
        settings.profile = beside(settings.profile)
    for name in ("scheduler_file", "tls_ca_file", "tls_cert", "tls_key"):
        if path := getattr(settings.cluster, name):
            setattr(settings.cluster, name, beside(path))
    return settings
