"""What the jobs share: named, timed stages, and the outcome that they report."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

from msgspec import Struct

from liverfat.releases.log import Receipt

Result = TypeVar("Result")


class Around(Protocol):
    def __call__(self, name: str, work: Callable[[], Result], /) -> Result:
        """Do the work of the stage with this name, and give its result."""


def directly(name: str, work: Callable[[], Result]) -> Result:
    return work()


@dataclass
class Stages:
    around: Around
    seconds: dict[str, float] = field(default_factory=dict)

    def __call__(self, name: str, work: Callable[[], Result]) -> Result:
        start = time.perf_counter()
        result = self.around(name, work)
        self.seconds[name] = round(time.perf_counter() - start, 3)
        return result


class JobOutcome(Struct, kw_only=True):
    """What a job did. `summary` is Markdown, and its counts of scores are disclosure-controlled."""

    summary: str
    published: bool = False
    release: str | None = None
    path: str | None = None
    counts: dict[str, int] = {}
    receipt: Receipt | None = None
