"""A small biobank with a store, to edit and refresh."""

import io
import uuid
from dataclasses import dataclass, field
from unittest import mock

import msgspec
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from s3 import client

from liverfat import config, simulate, storage
from liverfat.core.settings import Cluster
from liverfat.pipeline.refresh import refresh, rescore
from liverfat.pipeline.withdraw import withdraw
from liverfat.releases import log, manifest
from liverfat.releases.read import folder_of, read_scores

ID = "participant_id"
FIRST_ID = 918_273_000
FLI_COLUMNS = [
    ID, "sex", "age_years", "bmi_kg_m2", "waist_cm", "ggt_u_l", "triglycerides_mmol_l",
    "liverfat_simulated",
]  # fmt: skip


def people(count, imaged=False):
    """Complete records with IDs from FIRST_ID up. Without imaging, no model is trained."""
    table = simulate.people(count * (20 if imaged else 2), seed=1)
    table = table.select(FLI_COLUMNS + ["pdff_percent", "alt_u_l"] * imaged).drop_null()[:count]
    assert len(table) == count
    return table.set_column(0, ID, pa.array(range(FIRST_ID, FIRST_ID + count)))


@dataclass
class Biobank:
    root: str  # Holds the inputs and the cohort file.
    store: str
    extra: str = ""
    listed: list | None = None
    tables: dict = field(default_factory=dict)

    def fill(self, table, files):
        size = len(table) // files
        for number in range(files):
            self.put(number, table[number * size : (number + 1) * size])
        return self

    def put(self, number, table):
        self.tables[number] = table
        with storage.open_write(f"{self.root}/export/part-{number:03}.parquet") as file:
            pq.write_table(table, file)

    def remove(self, number):
        del self.tables[number]
        storage.remove(f"{self.root}/export/part-{number:03}.parquet")

    def edit(self, number, column="waist_cm", by=5.0):
        table = self.tables[number]
        at = table.column_names.index(column)
        self.put(number, table.set_column(at, column, pc.add(table[column], by)))

    def list_withdrawn(self, ids):
        self.listed = list(ids)
        storage.write_bytes(f"{self.root}/w1.csv", "".join(f"{n}\n" for n in ids).encode())

    @property
    def file(self):
        lists = "" if self.listed is None else 'withdrawals = ["w*.csv"]'
        text = f'inputs = ["export"]\nstore = "{self.store}"\n{lists}\n{self.extra}\n'
        storage.write_bytes(url := f"{self.root}/cohort.toml", text.encode())
        return url

    @property
    def settings(self):
        return config.load([self.file])

    def refresh(self, **options):
        return refresh(self.settings, **options)

    def rescore(self, name, **options):
        return rescore(self.settings, name, **options)

    def withdraw(self, **options):
        return withdraw(self.settings, **options)

    def withdraw_but_stop_before_deleting(self):
        with (
            mock.patch.object(storage, "remove", side_effect=KeyboardInterrupt),
            pytest.raises(KeyboardInterrupt),
        ):
            self.withdraw()

    @property
    def head(self):
        return log.latest(self.store)

    def manifest(self, release=None):
        return manifest.read(folder_of(self.store, release))

    def scores(self, release=None):
        return plain(read_scores(self.store, release))

    def table(self, name, release=None):
        url = f"{folder_of(self.store, release).url}/summaries/{name}.csv"
        return pd.read_csv(io.BytesIO(storage.read_bytes(url)))

    def summaries(self, release=None):
        """The checksums of the tables that do not depend on history."""
        files = self.manifest(release).files.items()
        skipped = ("summaries/change_", "summaries/data_dictionary")
        return {n: s for n, s in files if n.startswith("summaries/") and not n.startswith(skipped)}

    def rebuilt(self):
        """A twin whose store is made from nothing, on this machine's threads."""
        twin = Biobank(self.root, f"{self.root}/rebuilt-{uuid.uuid4().hex}")
        refresh(msgspec.structs.replace(self.settings, store=twin.store, cluster=Cluster()))
        return twin

    def assert_equals_rebuild(self):
        twin = self.rebuilt()
        pd.testing.assert_frame_equal(self.scores(), twin.scores(), check_exact=True)
        assert self.summaries() == twin.summaries()

    def assert_tidy(self):
        """Nothing is left of unfinished runs."""
        folders = {release.folder for release in self.head.releases}
        for area in ("releases", "private", "work"):
            below = f"{self.store}/{area}/"
            found = {
                file.url.removeprefix(below).split("/")[0] for file in storage.find(below[:-1])
            }
            assert found == (set() if area == "work" else folders)


def plain(frame):
    words = frame.select_dtypes("category").columns
    return frame.astype(dict.fromkeys(words, object)).sort_values(ID, ignore_index=True)


def _objects(url):
    if not storage.is_s3(url):
        yield from ((file.url, storage.read_bytes(file.url)) for file in storage.find(url))
        return
    bucket, _, prefix = url.removeprefix("s3://").partition("/")
    s3 = client()
    for page in s3.get_paginator("list_object_versions").paginate(Bucket=bucket, Prefix=prefix):
        for each in page.get("Versions", []):
            found = s3.get_object(Bucket=bucket, Key=each["Key"], VersionId=each["VersionId"])
            yield each["Key"], found["Body"].read()


def _decoded(data):
    if data.startswith(b"PAR1") and data.endswith(b"PAR1"):
        return str(pq.read_table(pa.BufferReader(data)).to_pydict())
    if data.startswith(b"ARROW1"):
        return str(pa.ipc.open_file(data).read_all().to_pydict())
    if data.startswith(b"\xff\xff\xff\xff"):
        return str(pa.ipc.open_stream(data).read_all().to_pydict())
    return ""


def files_holding(url, person):
    """Every file, and every old version of one, with this ID in its name, bytes or rows."""
    forms = str(person).encode(), person.to_bytes(8, "little")
    return [
        name
        for name, data in _objects(url)
        if any(form in data for form in forms) or str(person) in name + _decoded(data)
    ]
