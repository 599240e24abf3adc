"""Every kind of model. Adding one is a package like these, and an entry here."""

from typing import Any

from liverfat.core.errors import InputError
from liverfat.models.fli_plus.kind import FLI_PLUS
from liverfat.models.kinds import Kind
from liverfat.models.mars.kind import MARS
from liverfat.models.ultrasound.kind import ULTRASOUND

# Kinds differ in the types of their models and options.
AnyKind = Kind[Any, Any]

# Stored summaries count the bands of these kinds in this order, so a new kind goes last.
KINDS: list[AnyKind] = [FLI_PLUS, ULTRASOUND, MARS]
# A refresh trains this kind unasked, if the cohort allows it.
DEFAULT = FLI_PLUS


def named(name: str) -> AnyKind:
    """The kind that a command, or a table under [train], names."""
    for kind in KINDS:
        if name in (kind.name, kind.section):
            return kind
    names = ", ".join(sorted(kind.name for kind in KINDS))
    raise InputError(f"There is no kind of model {name}. Use one of {names}.")
