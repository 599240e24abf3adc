"""Files that list participants. Every line is an ID, a header or blank, or else it is refused."""

import csv
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from liverfat import storage
from liverfat.core.errors import InputError
from liverfat.core.settings import Settings
from liverfat.core.variables import ID, squash
from liverfat.sources import files, notes
from liverfat.sources.formats import format_of, open_source, sheets, text
from liverfat.sources.formats.base import LETTER, TITLE_ROWS, header_row
from liverfat.sources.identity import ids
from liverfat.sources.inputs import id_column_names
from liverfat.sources.mapping.cells import token
from liverfat.storage import File, compression

MAX_LIST_BYTES = 200 * 2**20
MAX_LIST_LINES = 10_000_000
MAX_ID_LENGTH = 1000
_TOO_LARGE = "That is too much for a list of IDs. Check that it is the right file, or split it."
# These head the ID column of a list whatever the cohort calls its own.
_USUAL_HEADERS = {"participantid", "id", "eid", "participanteid", "feid", "neid", "individualid"}
_USUAL_HEADERS |= {"seqn"}
# A column with such a name may be the real ID, beside an `ID` that only numbers the rows.
_RIVAL_HEADER = re.compile(
    r"(patient|participant|subject|person|study|record|sample|donor)(id|number|no|nr|code)?"
    r"|pid|mrn|iid|usubjid"
)
_BARE_ID = re.compile(r"[A-Za-z0-9]{0,99}[0-9]")
_DATE = re.compile(r"\b(19|20)\d\d-[01]\d-[0-3]\d\b")
_DIGIT = re.compile(r"\d")

Row = tuple[int, list[str]]


class Entry(NamedTuple):
    """An ID as a list has it. The first line may instead be a heading that liverfat cannot know."""

    line: int
    text: str
    may_be_heading: bool


def refusal(file: File, line: int, problem: str) -> InputError:
    """An error that gives the place of an entry, and never the entry."""
    unit = "line" if format_of(file) == "text" else "row"
    return InputError(f"{file.url}, {unit} {line}: {problem}")


def list_files(patterns: Sequence[str]) -> list[File]:
    """Any file but a README could name someone, so even a document is kept, to be refused."""
    found: dict[str, File] = {}
    for pattern in map(storage.absolute, patterns):
        there = files.unzipped(files.find(pattern))
        lists = [file for file in there if file.url == pattern or not notes.is_usual_note(file)]
        if not lists:
            raise files.nothing_at(pattern)
        found |= {file.url: file for file in lists}
    return list(found.values())


@dataclass(frozen=True)
class ListReader:
    settings: Settings
    headers: Collection[str]  # Every name of an ID column, squashed.
    mapped: Collection[str]  # Those that the user gave under [columns].

    @classmethod
    def of(cls, settings: Settings) -> "ListReader":
        names = id_column_names(settings)
        is_mapped = squash(ID) in map(squash, settings.columns)
        return cls(settings, names | _USUAL_HEADERS, names if is_mapped else ())

    def _text_rows(self, file: File) -> Iterator[Row]:
        data = compression.read_whole(file, MAX_LIST_BYTES, _TOO_LARGE)
        _check_length(file, max(data.count(b"\n"), data.count(b"\r")))
        lines = self._decode(data, file).splitlines()
        first = [line.strip(ids.PADDING)[:MAX_ID_LENGTH] for line in lines[:TITLE_ROWS]]
        headed = (
            each
            for each in text.DELIMITERS
            if header_row(csv.reader(first, delimiter=each), self.headers) is not None
        )
        delimiter = next(headed, max(",;\t", key="".join(first).count))
        edges = ids.PADDING.replace(delimiter, "")
        for number, line in enumerate(lines, start=1):
            line = line.strip(edges)
            if '"' not in line:
                yield number, line.split(delimiter)
                continue
            # Each line is parsed alone, or a stray quotation mark would swallow those below it.
            try:
                yield number, next(csv.reader([line], delimiter=delimiter, strict=True))
            except csv.Error:
                raise refusal(file, number, _OPEN_QUOTE) from None

    def _decode(self, data: bytes, file: File) -> str:
        """A list is not exported with the inputs, so their encoding is tried last."""
        try:
            return text.decode(data, file.url)[0]
        except InputError:
            return text.decode(data, file.url, self.settings.encoding)[0]

    def _sheet_rows(self, file: File) -> Iterator[Row]:
        filled = {
            name: [list(map(_cell_text, row)) for row in sheets.rows_of(sheet)]
            for name, sheet in sheets.filled_sheets(file)
        }
        lists = {name: rows for name, rows in filled.items() if not _is_cover(rows)} or filled
        if len(lists) > 1:
            raise InputError(
                f"{file.url} has several sheets: {list(lists)}. Keep only the one with the IDs."
            )
        for rows in lists.values():
            yield from enumerate(rows, start=1)

    def _typed_rows(self, file: File) -> Iterator[Row]:
        """The ID column of a Parquet or SAS file, whose header is not one of its rows."""
        source = open_source(file, self.settings, self.headers)
        splits = source.splits(MAX_LIST_LINES)
        _check_length(file, sum(split.rows for split in splits))
        names = list(source.names)
        position = self._id_position(names, lambda problem: InputError(f"{file.url}: {problem}"))
        if position is None and len(names) > 1:
            raise InputError(f"{file.url}: {_SEVERAL_COLUMNS}")
        number, position = 0, position or 0
        for split in splits:
            for batch in source.read(split, [position], position):
                for cell in ids.typed(batch[position], file.url).to_pylist():
                    number += 1
                    if cell is None and len(names) > 1:
                        raise refusal(file, number, _NO_ID)
                    yield number, ["" if cell is None else str(cell)]

    def _id_position(self, cells: list[str], refuse: Callable[[str], InputError]) -> int | None:
        """Where the IDs are, if this row is a header."""
        names = [squash(cell) if LETTER.search(cell) else "" for cell in cells]
        known = {name for name in names if name in self.headers}
        # Beside a number, `ID` is more likely to be someone's initials or state.
        if not known or (known == {"id"} and any(map(_DIGIT.search, cells))):
            return None
        found = [at for at, name in enumerate(names) if name in self.mapped]
        if not found:
            rivals = {name for name in names if _RIVAL_HEADER.fullmatch(name)}
            found = [at for at, name in enumerate(names) if name in known or name in rivals]
        if len(found) > 1:
            columns = " and ".join(str(at + 1) for at in found)
            raise refuse(
                f"columns {columns} could each hold the IDs. Keep only one, or name it as "
                "participant_id under [columns]."
            )
        return found[0]

    def _is_bare_id(self, cell: str) -> bool:
        return _BARE_ID.fullmatch(cell) is not None and cell.lower() not in self.headers

    def entries(self, file: File) -> Iterator[Entry]:
        kind = format_of(file)
        read = {"text": self._text_rows, "workbook": self._sheet_rows}.get(kind, self._typed_rows)
        is_first = kind in ("text", "workbook")
        header: list[str] = []
        position = 0
        for line, row in read(file):
            # Most lines are a bare ID, which needs none of the slower checks.
            if len(row) == 1 and not position and self._is_bare_id(row[0]):
                yield Entry(line, row[0], False)
                is_first = False
                continue
            cells = list(map(ids.unwrapped, row))
            if not any(cells):
                continue
            refuse = partial(refusal, file, line)
            # Lists that were pasted end to end have a header each.
            if (found := self._id_position(cells, refuse)) is not None:
                header, position = cells, found
            else:
                entry = _entry_of(cells, header, position, refuse)
                yield Entry(line, entry, is_first and _is_heading(entry))
            is_first = False


_SEVERAL_COLUMNS = (
    "there is more than one column, and none is known to hold the IDs. Keep only the IDs, one a "
    "line, or head their column participant_id."
)
_OPEN_QUOTE = (
    "a quotation mark is out of place, or is not closed on this line. Remove it, or the line break "
    "inside its cell."
)
_NO_ID = "the ID is blank, but the row is not. Fill in the ID, or remove the row."


def _entry_of(
    cells: list[str], header: list[str], position: int, refuse: Callable[[str], InputError]
) -> str:
    if sum(1 for name in header if name) < 2:
        filled = [cell for cell in cells if cell]
        if len(filled) > 1:
            raise refuse(_SEVERAL_COLUMNS)
        entry = filled[0]
    elif any(cells[len(header) :]) or (position and len(cells) < len(header)):
        raise refuse("the row has more or fewer cells than its header. Check its separators.")
    elif not (entry := cells[position]):
        raise refuse(_NO_ID)
    if len(entry) > MAX_ID_LENGTH or not entry.isprintable():
        raise refuse("this is too long, or has a hidden character inside it. Type the ID again.")
    if not entry.isalnum() and ids.is_unclear(entry):
        raise refuse(f"this is {ids.UNCLEAR}")
    return entry


def _is_heading(entry: str) -> bool:
    """Whether an entry is words, and not what a program writes for an ID that it has lost."""
    return not entry.endswith(("!", "?")) and not _DIGIT.search(entry) and bool(token(entry))


def _is_cover(rows: list[list[str]]) -> bool:
    """Whether a sheet holds sentences, and nothing that could be an ID."""
    cells = [_DATE.sub("", cell) for row in rows for cell in row]
    return any(" " in cell for cell in cells) and not any(map(_DIGIT.search, cells))


def _cell_text(cell: object) -> str:
    """A number that Excel has rounded is shown with an exponent, so that it is refused."""
    return f"{cell:E}" if sheets.is_rounded(cell) else sheets.cell_text(cell)


def _check_length(file: File, lines: int) -> None:
    if lines > MAX_LIST_LINES:
        raise InputError(f"{file.url} has over {MAX_LIST_LINES:,} lines. {_TOO_LARGE}")
