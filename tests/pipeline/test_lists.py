"""Listed people are erased or the run stops, and nobody else is touched."""

import uuid

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pipeline.biobank import ID, people
from saving import ID_FORMS, sent_lists

from liverfat import storage
from liverfat.core.errors import InputError


def publish(bank, ids, **options):
    bank.fill(people(len(ids)).set_column(0, ID, pa.array(ids)), 4)
    bank.refresh(**options)


def send(bank, name, content):
    """Replace the lists with this one."""
    storage.remove(f"{bank.root}/lists")
    data = content if isinstance(content, bytes) else content.encode()
    storage.write_bytes(f"{bank.root}/lists/{name}", data)
    bank.extra = 'withdrawals = ["lists"]'


def in_store(bank):
    return {str(each) for release in bank.head.releases for each in bank.scores(release.name)[ID]}


@pytest.mark.slow
def test_lists_in_every_shape(anywhere):
    bank, place = anywhere, anywhere.store

    @settings(max_examples=5 if storage.is_s3(place) else 20)
    @given(st.sampled_from(sorted(ID_FORMS)), st.data())
    def check(form, data):
        ids = list(map(ID_FORMS[form], range(60)))
        meant, name, content, is_clean = data.draw(sent_lists(ids))
        bank.store, bank.extra = f"{place}/{uuid.uuid4().hex}", ""
        storage.remove(f"{bank.root}/lists")
        publish(bank, list(map(int, ids)) if form == "numbers" else ids)
        send(bank, name, content)
        try:
            bank.withdraw()
        except InputError as error:
            assert not is_clean and name in str(error)
            assert in_store(bank) == set(ids)
        else:
            assert in_store(bank) == set(ids) - meant

    check()


def test_joined_lists_are_erased_whole_and_a_note_stops_the_run(anywhere):
    ids = list(map(ID_FORMS["numbers"], range(60)))
    publish(anywhere, list(map(int, ids)))
    send(anywhere, "all.csv", f"{ids[0]}\n{ids[1]} (by phone)\n")
    with pytest.raises(InputError, match=r"all\.csv, line 2"):
        anywhere.withdraw()
    assert in_store(anywhere) == set(ids)
    send(anywhere, "all.csv", "".join(f"\ufeff{each}\r\n" for each in ids[:3]))
    assert anywhere.withdraw().receipt.erased == 3
    assert in_store(anywhere) == set(ids[3:])


def test_a_second_withdrawal_does_not_erase_a_namesake(bank):
    ids = ["007", "7", *map(str, range(100, 158))]
    publish(bank, ids)
    send(bank, "w.csv", "007\n")
    bank.withdraw()
    with pytest.raises(InputError, match=r"line 1.*\(exact\)"):
        bank.withdraw()
    assert in_store(bank) == set(ids[1:])


def test_the_erased_stay_out_when_the_ids_change_their_form(bank):
    publish(bank, list(range(100, 160)))
    send(bank, "w.csv", "123.0\n")
    bank.withdraw()
    publish(bank, [*map(str, range(100, 159)), "P0001"], allow_loss=True)
    assert "P0001" in in_store(bank) and "123" not in in_store(bank)
    with pytest.raises(InputError, match=r"w\.csv, line 1"):
        publish(bank, [f"{number:06}" for number in range(100, 160)], allow_loss=True)
    assert not {"123", "000123"} & in_store(bank)
