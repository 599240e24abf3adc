import tempfile

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from liverfat.sources.joining import shuffle


@given(st.lists(st.integers(-50, 50)), st.lists(st.integers(-50, 50)), st.integers(1, 9))
def test_each_row_comes_back_once_beside_every_other_of_its_id(numbers, texts, buckets):
    ids = {"numbers": pa.array(numbers, pa.int64()), "texts": pa.array(map(str, texts), "string")}
    found, buckets_by_id = [], {}
    with tempfile.TemporaryDirectory() as folder:
        scattered = []
        for label, column in ids.items():
            batch = pa.record_batch({"id": column, "row": pa.array(range(len(column)), "int64")})
            parked = shuffle.write(f"{folder}/{label}", shuffle.scatter(batch, buckets))
            scattered.append((label, parked))
        for number, batches in shuffle.by_bucket(scattered):
            for label, batch in batches:
                for each in batch.read().to_pylist():
                    found.append((label, each["row"], int(each["id"])))
                    buckets_by_id.setdefault(int(each["id"]), set()).add(number)
    given_rows = [("numbers", *each) for each in enumerate(numbers)]
    assert sorted(found) == given_rows + [("texts", *each) for each in enumerate(texts)]
    assert all(len(each) == 1 for each in buckets_by_id.values())
