"""The share in each class of steatotic liver disease."""

from collections.abc import Iterator

import pandas as pd

from liverfat.analysis.columns import UNKNOWN
from liverfat.analysis.denominators import SLD_CRITERIA, UNCLASSIFIED
from liverfat.analysis.share_tables import percentages
from liverfat.analysis.shares import Shares
from liverfat.reporting.findings import Table


def sld_classes(shares: Shares, measured: str) -> Iterator[Table]:
    state, control = shares.state, shares.control
    if not {"sld_class", "sld_source"} <= state.labels.keys():
        return
    sizes = state.count("sld_source")
    sources = [each for each in state.labels["sld_source"][1:] if control.enough(sizes[each,])]
    if not sources:
        return
    classes = {name: name for name in state.labels["sld_class"][1:]} | {UNKNOWN: UNCLASSIFIED}
    among, held = state.among("sld_class"), state.problems()
    notes = [
        f"{among} are counted. Steatosis is from imaging ({measured}) where a participant has it, "
        "and otherwise from FLI of 60 or more, which is only a proxy."
    ]
    # A class that nobody could have been given has no row, since 0% would pass for a finding.
    unreachable = set()
    if absent := [name for name in SLD_CRITERIA if name not in held]:
        unreachable |= {"cryptogenic", "other cause"}
        notes.append(
            f"The cohort lacks {', '.join(absent)}, so nobody is known to meet no criterion, and "
            "some of the unclassified belong in the other classes."
        )
    if "viral_hepatitis" not in held:
        unreachable |= {"MASLD with other cause", "other cause"}
        notes.append("Other causes, such as viral hepatitis, were not looked for.")
    rows = [
        (source, name, shares.of_class("sld_class", [key], among=("sld_source", source))[""], among)
        for source in sources
        for key, name in classes.items()
        if name not in unreachable or control.enough(state.count("sld_class")[key,])
    ]
    frame = pd.DataFrame(rows, columns=["source", "class", "figures", "among"])
    frame["participants"] = [each.numerator for each in frame["figures"]]
    yield control.table(
        "sld_class",
        "Steatotic liver disease class",
        "prevalence",
        frame,
        {
            "source": "Where steatosis was taken from: imaging, or else FLI of 60 or more",
            "class": "The class; `unclassified` has steatosis but lacks an input that would decide",
            "participants": "Participants in it",
            **shares.columns,
            "among": "Who is counted",
        },
        counts=["participants"],
        wholes=["source"],
        fixed_rows=True,
        derive=lambda safe: shares.shown(safe["figures"], safe["participants"], safe["whole"]),
        view=lambda safe: pd.DataFrame(
            {name.capitalize(): safe[name] for name in ("source", "class", "participants")}
            | percentages(safe)
        ),
        note=" ".join(notes),
    )
