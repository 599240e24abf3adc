"""How other layers ask for parallel work, without knowing where it runs."""

from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class Runner(Protocol):
    def __call__(
        self, work: Callable[[Item], Result], items: Sequence[Item], label: str
    ) -> list[Result]:
        """Apply `work` to each item, and give the results in order.

        `work` and the items may be pickled, and may run twice. `label` names the progress bar.
        """


def in_turn(work: Callable[[Item], Result], items: Sequence[Item], label: str) -> list[Result]:
    """The runner that uses the calling thread alone."""
    return [work(item) for item in items]
