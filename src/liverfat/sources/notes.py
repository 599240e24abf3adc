"""Telling the documents, logs and code that lie beside data from anything that could be a table."""

import re
from collections import Counter
from collections.abc import Collection

from liverfat.core.errors import InputError
from liverfat.sources.formats import text
from liverfat.storage import File, compression

_NEVER_A_TABLE = re.compile(
    r"\.(md|rst|pdf|docx?|odt|rtf|pptx?|html?|tex|png|jpe?g|gif|svg|md5|sha\d*|crc|pyc?|ipynb|r|rmd"
    r"|qmd|rproj|rout|sas|do|sps|sql|sh|bat|ps1|wdl|nf|toml|ya?ml|ini|cfg|lock)"
)
_LOG = re.compile(r".*\.(log|out|err)([.-]\d+)?")
_MODEL = re.compile(rb'\{\s*"kind":\s*"[\w-]+",\s*"format_version"')
_USUAL_NOTE = re.compile(r"(read_?me|licen[cs]e|changelog|makefile|dockerfile|(md5|sha\d+)sums)\b")
_NUMBER = re.compile(r"[-+]?[\d.]+")


def is_usual_note(file: File) -> bool:
    """Whether a file is named as a README, a licence or the like."""
    name = compression.unpacked_name(file)
    is_document = name.suffix in ("", ".txt") or _NEVER_A_TABLE.fullmatch(name.suffix)
    return bool(is_document and _USUAL_NOTE.fullmatch(name.stem))


def _is_prose(lines: list[str]) -> bool:
    """Whether some lines are mostly words, and do not line up in columns."""
    words = re.findall(r"[^\s,;|\"]+", "".join(lines))
    if 4 * sum(1 for word in words if _NUMBER.fullmatch(word)) > len(words):
        return False
    for delimiter in text.DELIMITERS:
        widths = Counter(line.count(delimiter) for line in lines)
        if any(width and count > max(len(lines) / 2, 2) for width, count in widths.items()):
            return False
    return True


def is_note(file: File, encoding: str | None, id_names: Collection[str]) -> bool:
    """Whether a file can be passed over. Text whose name leaves it in doubt is looked into."""
    name = compression.unpacked_name(file)
    if _NEVER_A_TABLE.fullmatch(name.suffix):
        return True
    if name.suffix == ".json":
        with compression.open_stream(file) as stream:
            return _MODEL.match(stream.read(100)) is not None
    named_as_note = bool(_LOG.fullmatch(name.name)) or is_usual_note(file)
    if not named_as_note and name.suffix not in ("", ".txt"):
        return False
    try:
        lines = text.first_lines(file, encoding)[0]
    except InputError:
        return named_as_note
    if text.has_id_header(lines, id_names):
        return False
    if named_as_note:
        return True
    filled = [line for line in lines if line.strip()]
    # An empty file may be an export that failed, and a null byte means that it is not text.
    return bool(filled) and "\0" not in "".join(filled) and _is_prose(filled)
