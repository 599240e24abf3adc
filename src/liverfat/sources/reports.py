"""The files of a report that liverfat wrote. They are no input, even inside an input folder."""

import csv
import io
import re
from collections.abc import Collection
from contextlib import suppress

from liverfat import storage

PAGE, FINDINGS, DICTIONARY = "report.html", "findings.json", "data_dictionary.csv"


def tables_in(folder: str) -> set[str]:
    """The names of the tables that an earlier export wrote to a folder, and of their dictionary."""
    with suppress(FileNotFoundError, UnicodeDecodeError, csv.Error):
        text = storage.read_bytes(f"{folder}/{DICTIONARY}").decode()
        rows = csv.DictReader(io.StringIO(text, newline=""))
        names = {row.get("file") or "" for row in rows if "rows_are" in row}
        tables = {name for name in names if re.fullmatch(r"[\w-]+\.csv", name)}
        return tables | {DICTIONARY} if tables else set()
    return set()


def among(urls: Collection[str]) -> set[str]:
    """The files of each report that lies among some URLs. Other files beside it are the user's."""
    folders = [storage.parent(url) for url in urls if url.endswith(f"/{FINDINGS}")]
    return {
        f"{folder}/{name}"
        for folder in folders
        if f"{folder}/{PAGE}" in urls
        for name in (PAGE, FINDINGS, *tables_in(folder))
    }
