"""What leaves a store, and edits that touch a chosen number of people."""

import pyarrow as pa
import pyarrow.compute as pc
from pipeline.biobank import ID

from liverfat import storage
from liverfat.releases.read import folder_of


def exported(bank, release=None):
    """The files of a release's summaries folder, by name."""
    folder = f"{folder_of(bank.store, release).url}/summaries"
    return {
        file.url.removeprefix(f"{folder}/"): storage.read_bytes(file.url)
        for file in storage.find(folder)
    }


def tables(bank, release=None):
    """Those that describe the release's people, and not its history."""
    skipped = ("change_", "data_dictionary", "CARRIED", "WITHHELD")
    files = exported(bank, release).items()
    return {name: data for name, data in files if not name.startswith(skipped)}


def standing(bank, release=None):
    found = bank.manifest(release).summaries
    return f"from {found.release}" if found.release else found.status


def changed(table, ids, column, change):
    """A table in which `change` has been applied to some people's values."""
    chosen = pc.is_in(table[ID], pa.array(list(ids), table[ID].type))
    values = pc.if_else(chosen, change(table[column]), table[column])
    return table.set_column(table.column_names.index(column), column, values)


def raised(table, ids, column="waist_cm", by=9.0):
    return changed(table, ids, column, lambda values: pc.add(values, by).cast(values.type))


def blanked(table, ids, column):
    return changed(table, ids, column, lambda values: pa.scalar(None, values.type))


def side(bank, name, ids, **options):
    storage.write_bytes(url := f"{bank.root}/{name}.txt", "\n".join(map(str, ids)).encode())
    return bank.rescore(name, participants=url, **options)
