"""Every format reads from S3 as it does from a folder."""

import gzip

import pyarrow.parquet as pq
from cohorts import people
from s3 import bucket, s3_endpoint  # noqa: F401
from saving import PACKERS, as_parquet, as_transport, zipped

from liverfat import storage
from liverfat.sources.formats import text


def test_files_in_several_formats_from_and_to_a_bucket(bench, bucket, monkeypatch):  # noqa: F811
    monkeypatch.setattr(text, "_SPLIT_BYTES", 200)
    files = [people(20, start=20 * n, ggt=30 + n) for n in range(4)]
    bench.write("in/a.parquet", files[0])
    bench.write("in/b.csv", files[1].to_pandas().to_csv(index=False))
    bench.write("in/c.CSV.gz", gzip.compress(files[2].to_pandas().to_csv(index=False).encode()))
    files[3].to_pandas().to_excel("in/d.xlsx", index=False)
    more = [as_parquet(people(20, start=80)), as_transport(people(20, start=100))]
    bench.write("in/e.zip", zipped({"e.parquet": more[0]}))
    bench.write("in/f.xpt.xz", PACKERS["xz"](more[1]))
    for path in (bench.folder / "in").iterdir():
        storage.write_bytes(f"{bucket}/in/{path.name}", path.read_bytes())
    expected = bench.table("in")
    assert expected["participant_id"].to_pylist() == list(range(120))
    assert bench.table(f"{bucket}/in").equals(expected)
    assert bench.table(f"{bucket}/i?/*.parquet").equals(expected[:20])
    assert bench.run("score", "in", "-o", f"{bucket}/out") == 0
    written = [pq.read_table(storage.open_read(file.url)) for file in storage.find(f"{bucket}/out")]
    assert [row for table in written for row in table.to_pylist()] == expected.to_pylist()
    assert "No data file" in bench.refusal(f"{bucket}/nothing")
