"""liverfat from Python. `liverfat` itself exports these names."""

import logging
import os
from collections.abc import Mapping, Sequence
from typing import Any

from liverfat import config
from liverfat.core.settings import Settings
from liverfat.models import file as model_file
from liverfat.models import registry
from liverfat.models.kinds import Trained
from liverfat.releases import read
from liverfat.reporting.findings import Findings
from liverfat.scoring.model import Model
from liverfat.sources.cohort import opened
from liverfat.sources.layout import Layout, survey, survey_table

log = logging.getLogger(__name__)
ModelLike = Model | str | os.PathLike[str]


def load_models(models: ModelLike | Sequence[ModelLike]) -> dict[str, Model]:
    """Models by name, from bundled names, paths or the objects themselves."""
    loaded: dict[str, Model] = {}
    for each in [models] if isinstance(models, Model | str | os.PathLike) else models:
        model = each if isinstance(each, Model) else model_file.load(os.fspath(each))
        path = model.kind() if isinstance(each, Model) else os.fspath(each)
        name = os.path.basename(path).removesuffix(".json")
        loaded[f"{name} ({len(loaded) + 1})" if name in loaded else name] = model
    return loaded


def save_model(model: Model, path: str | os.PathLike[str]) -> None:
    model_file.save(model, os.fspath(path))


def lay_out(cohort: Any, settings: Mapping[str, Any]) -> Layout:
    """Survey a table, a path or several paths, and say what was made of them."""
    paths = [cohort] if isinstance(cohort, str | os.PathLike) else cohort
    if isinstance(paths, list | tuple):
        layout = survey(config.override(config.load(paths), settings))
    else:
        layout = survey_table(cohort, config.override(Settings(), settings))
    for notice in (f"Reading with the {layout.profile_name} profile.", *layout.notices):
        log.info(notice)
    return layout


def score(
    table: Any,
    models: ModelLike | Sequence[ModelLike] = (),
    scores: str | Sequence[str] | None = None,
    **settings: Any,
) -> Any:
    """Score a pandas, Arrow or Dask table, and give back the same kind of table.

    A pandas index is kept, and a Dask result is lazy. `settings` are those of a cohort file, such
    as `profile`, `columns` and `where`.
    """
    from liverfat.scoring import in_memory

    chosen = config.override(Settings(), settings)
    loaded = list(load_models(models or chosen.models).values())
    return in_memory.score(table, chosen, loaded, [scores] if isinstance(scores, str) else scores)


def train(kind: str, cohort: Any, **settings: Any) -> Trained:
    """Fit `fli-plus`, `mars` or `qus` to a table, or to the files or cohort file at some paths.

    `settings` are the options of that kind, such as `features`, and those of a cohort file. The
    result has the `model`, and its out-of-fold `findings`.
    """
    return train_on(kind, lay_out_training(kind, cohort, settings))


def lay_out_training(kind: str, cohort: Any, settings: Mapping[str, Any]) -> Layout:
    key = registry.named(kind).section
    options = {
        name: each for name, each in settings.items() if name not in Settings.__struct_fields__
    }
    rest = {name: each for name, each in settings.items() if name not in options}
    train = rest.get("train", {})
    rest["train"] = train | {key: train.get(key, {}) | options}
    return lay_out(cohort, rest).at_training_visits()


def train_on(kind: str, layout: Layout) -> Trained:
    with opened(layout) as people:
        return registry.named(kind).train(people)


def evaluate(
    cohort: Any, models: ModelLike | Sequence[ModelLike] = (), **settings: Any
) -> Findings:
    """Judge every score, and each model, against the cohort's reference measure."""
    layout = lay_out(cohort, settings)
    return evaluate_on(layout, load_models(models or layout.settings.models))


def evaluate_on(layout: Layout, models: dict[str, Model]) -> Findings:
    from liverfat.models import evaluation

    with opened(layout) as cohort:
        return evaluation.evaluate(cohort, models)


def read_scores(
    store: str | os.PathLike[str],
    release: str | None = None,
    *,
    columns: Sequence[str] | None = None,
) -> Any:
    """The scores of the current release, or of a named one, with a row for each participant.

    `store` is a folder, an s3:// URI or a cohort file. `participant_id` is always included.
    """
    return read.read_scores(config.store_at(store), release, columns=columns)
