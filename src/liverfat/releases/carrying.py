"""Which summaries a release may show, so that no two exports differ by only a few people.

New summaries are compared with every export that the store remembers. If one differs from them in
few people, be it in who is there or in any one input, an earlier export is carried forward in their
place. If none means the same, as under another model, they are withheld.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from liverfat.releases import exports
from liverfat.releases.exports import Export, ExportMemory
from liverfat.releases.manifest import Standing
from liverfat.releases.publish import Contents
from liverfat.reporting.disclosure import Disclosure
from liverfat.reporting.findings import Findings

_SEXES = ("female", "male", "unknown")


@dataclass(frozen=True)
class ShownSummaries:
    findings: Findings
    standing: Standing
    new: Export | None = None  # What the store must remember, if they are published.
    too_near: bool = False  # Whether no new table may describe these people.


def summaries(
    memory: ExportMemory, contents: Contents, *, selected: bool, on_show: Export | None
) -> ShownSummaries:
    """`selected` is whether this is a sub-cohort. `on_show` is the export that it would replace."""
    release, flow, control = contents.manifest, contents.flow, contents.manifest.control
    if not control.enabled:
        return ShownSummaries(contents.summaries(flow), Standing())
    if control.hides(contents.people):
        return ShownSummaries(Findings(), Standing(status="withheld"), too_near=True)
    census, view = contents.census, exports.view_of(release)
    memory.allow_for_upgrade(contents)
    if near := [each for each in memory.exports if each.differs_by_few(census, control)]:
        same = [each for each in memory.exports if each.is_same(census)]
        # Prefer what is already on show, then the closest export, and then the latest.
        usable = [each for each in reversed([*near, *same]) if each.view == view]
        usable.sort(key=lambda each: (each != on_show, sum(each.census.input_differences(census))))
        if not usable and release.withdrawals_applied and on_show and on_show.view == view:
            usable = [on_show]  # A withdrawal must not leave a release without tables.
        return replace(
            _carried(usable[0], control) if usable else _withheld(control), too_near=True
        )

    steady = _steadied(flow, [each.flow for each in memory.exports], control)
    findings = contents.summaries(steady)
    if any(people for step, people in flow.items() if not step.startswith("read:")):
        findings.notices.append(
            "The numbers read, withdrawn, outside the sub-cohort and under each rule of exclusion "
            "repeat those of an earlier export until they differ from them by more than "
            f"{control.hide_up_to} people."
        )
    new = exports.export_of(contents, steady, findings)
    if selected:
        # A sub-cohort is marked even if unchanged, or a mark would say that a change was in it.
        for each in memory.exports:
            if each.is_same(census) and (each.view, each.findings) == (view, new.findings):
                return _carried(each, control)
    return ShownSummaries(findings, Standing(), new)


def _carried(earlier: Export, control: Disclosure) -> ShownSummaries:
    words = (
        f"These summaries are carried forward from release {earlier.release}, and describe its "
        f"participants as they were at {earlier.time}. New ones might be compared with an earlier "
        f"export to learn about {control.hide_up_to} people or fewer, so they will be worked out "
        "once more people differ. The scores are exact and up to date."
    )
    standing = Standing(status="carried forward", release=earlier.release, folder=earlier.folder)
    mark = Findings(answer=[words], files={"CARRIED_FORWARD.txt": f"{words}\n".encode()})
    return ShownSummaries(mark + earlier.shown(), standing)


def _withheld(control: Disclosure) -> ShownSummaries:
    words = (
        "The summaries are withheld. They might be compared with an earlier export to learn about "
        f"{control.hide_up_to} people or fewer, and that export cannot stand in for them, as it "
        "had other models or settings. They will be worked out once more people differ. For "
        "tables that stay with the participants' data, set enabled = false under [disclosure]. "
        "The scores are exact and up to date."
    )
    mark = Findings(answer=[words], files={"WITHHELD.txt": f"{words}\n".encode()})
    return ShownSummaries(mark, Standing(status="withheld"))


def _steps(flow: Mapping[str, int]) -> list[str]:
    return sorted({key.partition(":")[0] for key in flow})


def _at(flow: Mapping[str, int], step: str) -> list[int]:
    return [flow.get(f"{step}:{sex}", 0) for sex in _SEXES]


def _steadied(
    flow: Mapping[str, int], earlier: list[dict[str, int]], control: Disclosure
) -> dict[str, int]:
    """The flow, with an earlier export's counts at each step where they differ by few.

    The census has only the people whom a release describes. This protects those who are not.
    """
    steady: dict[str, int] = {}
    for step in _steps(flow):
        exact = counts = _at(flow, step)
        # A rule may have had another place in the order, so every rule's count is a candidate.
        others = [
            _at(shown, other)
            for shown in earlier
            for other in _steps(shown)
            if other.split()[0] == step.split()[0]
        ]
        # The last that is close wins.
        for shown in [*others, _at({}, step), *(_at(each, step) for each in earlier)]:
            if control.hides(sum(abs(a - b) for a, b in zip(shown, exact, strict=True))):
                counts = shown
        steady |= {f"{step}:{sex}": people for sex, people in zip(_SEXES, counts, strict=True)}
    # The number read must still cover everyone who is in the release.
    anyone_left_out = any(n for key, n in steady.items() if not key.startswith("read:"))
    for sex in _SEXES:
        read = f"read:{sex}"
        left_out = sum(flow.get(f"{step}:{sex}", 0) for step in ("withdrawn", "outside"))
        inside = flow.get(read, 0) - left_out
        steady[read] = max(steady[read], inside) if anyone_left_out else inside
    return steady


def may_show_changes(memory: ExportMemory, new: Export, from_unexported: bool) -> bool:
    """Whether fresh summaries may come with tables of what changed since the last release.

    That release may differ by few people from an export. Two sets of changes that lead to the same
    people, one from each of those, would differ by those few.
    """
    same = [each for each in memory.exports if each.is_same(new.census)]
    return not any(from_unexported or each.changes_from_unexported for each in same)
