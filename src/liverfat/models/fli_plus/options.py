"""The `[train.fli_plus]` settings."""

from typing import Annotated, Literal

from msgspec import Meta

from liverfat.core.settings import Record
from liverfat.indices.cutoffs import Cutoff

Recipe = Literal["tuned", "paper"]
Knots = tuple[float, float, float, float]

# fmt: off
_MODEL3 = ("fli", "bmi", "waist_hip", "urate", "testosterone", "ggt", "ast", "alt", "ast_alt",
           "ast_platelets", "liver_disease", "age")
_MODEL2 = (*_MODEL3, "wbc", "glucose", "triglycerides")
_MODEL1 = (*_MODEL2, "diabetes", "hba1c", "hdl")
_EXTENDED = (*_MODEL1, "sex", "waist", "waist_height", "crp", "albumin", "sbp", "dbp", "platelets")
# fmt: on
FEATURE_SETS = {"model1": _MODEL1, "model2": _MODEL2, "model3": _MODEL3, "extended": _EXTENDED}


class FliPlusOptions(Record, kw_only=True):
    features: str | list[str] | None = None
    recipe: Recipe = "tuned"
    trees: Annotated[int, Meta(ge=1, le=2000)] | None = None
    reference: Literal["pdff", "cap"] | None = None
    knots: Knots | None = None
    folds: Annotated[int, Meta(ge=2, le=20)] = 4
    seed: Annotated[int, Meta(ge=0, lt=2**32)] = 0
    description: str = ""

    def __post_init__(self) -> None:
        if self.knots and not self.reference:
            raise ValueError("`knots` need `reference`, which gives their unit, to be set too")

    @property
    def cutoff(self) -> Cutoff | None:
        """The cut-off that `knots` imply."""
        return Cutoff(self.reference, self.knots[1]) if self.reference and self.knots else None

    @property
    def feature_names(self) -> list[str]:
        """The features asked for, with each named set spelled out."""
        asked = [self.features] if isinstance(self.features, str) else self.features or ["model3"]
        return list(
            dict.fromkeys(each for name in asked for each in FEATURE_SETS.get(name, [name]))
        )
