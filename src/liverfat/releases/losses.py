"""The loss guard: a refresh may not lose too many of the people who have any score or input."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from liverfat.core.errors import InputError
from liverfat.releases.compare import Changes
from liverfat.releases.manifest import Losses, Manifest

# Losing up to this many is allowed: among the few with a rare input, chance exceeds any share.
_CHANCE = 10


def _positive(counts: dict[str, int]) -> dict[str, int]:
    return {name: count for name, count in counts.items() if count > 0}


@dataclass(frozen=True)
class Guard:
    last: Manifest
    step: Changes  # From the last release to the new one.
    have: Counter[str]  # People with each score and input in the new release.
    percent: float

    def check(self, names: Iterable[str], since: Callable[[str], Changes | None]) -> Losses:
        """Refuse every loss that passes the limit, or else give what the next refresh must know.

        `since` compares the new release with an older one, if that is still there.
        """
        before, step = self.last.losses, self.step
        accepted = before.accepted or self.last.release
        # A level is the most people who have had the name since a loss was last accepted.
        levels = {
            name: self.have[name] - step.gained[name] + step.lost[name] + before.below.get(name, 0)
            for name in names
        }
        below = {name: max(level - self.have[name], 0) for name, level in levels.items()}
        lost = {name: max(below[name], step.lost[name]) for name in levels}
        at_most = {name: before.at_most.get(name, 0) + step.lost[name] for name in levels}
        # Newcomers hide losses from `lost`, while `at_most` counts people who have since come back.
        # Where that leaves doubt, a comparison with the accepted release gives the true loss.
        doubted = [name for name in levels if self._too_many(name, at_most[name], levels[name])]
        if doubted and accepted != self.last.release and (whole := since(accepted)):
            for name in doubted:
                at_most[name] = whole.lost[name]
                if whole.lost[name] > lost[name]:
                    lost[name] = whole.lost[name]
                    levels[name] = self.have[name] - whole.gained[name] + whole.lost[name]
        if over := [name for name in levels if self._too_many(name, lost[name], levels[name])]:
            lines = [f"{name}: {lost[name]:,} of {levels[name]:,}" for name in over]
            raise InputError(
                f"This refresh would lose over {self.percent:g}% of the people who have had these "
                f"scores and inputs since release {accepted}: {'; '.join(lines)}. Release "
                f"{self.last.release} stays current. Check that the inputs are complete, and that "
                "no column was renamed. If the loss is meant, run again with --allow-loss."
            )
        return Losses(accepted=accepted, below=_positive(below), at_most=_positive(at_most))

    def _too_many(self, name: str, lost: int, level: int) -> bool:
        by_chance = self.percent > 0 and name != self.last.method.main_score and lost <= _CHANCE
        return 100 * lost > self.percent * level and not by_chance
