"""The `[train.mars]` settings."""

from typing import Annotated

from msgspec import Meta, field

from liverfat.core.settings import Record

Degree = Annotated[int, Meta(ge=1, le=4)]
Terms = Annotated[int, Meta(ge=1, le=100)]


class MarsOptions(Record, kw_only=True):
    features: str | list[str] | None = None
    degrees: Annotated[list[Degree], Meta(min_length=1)] = field(default_factory=lambda: [1, 2])
    terms: Annotated[list[Terms], Meta(min_length=1)] = field(
        default_factory=lambda: [4, 8, 12, 16, 20, 25, 30]
    )
    test_share: Annotated[float, Meta(ge=0.05, le=0.5)] = 0.2
    folds: Annotated[int, Meta(ge=2, le=20)] = 5
    seed: Annotated[int, Meta(ge=0, lt=2**32)] = 0
