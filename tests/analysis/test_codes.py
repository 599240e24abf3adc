import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from liverfat.analysis import codes

numbers = st.floats(-4e6, 4e6)


def coded(values):
    return codes.decode(codes.encode(np.array(values, float), np.zeros(len(values), np.int16)))


def digest(**variables):
    return codes.digest({name: np.array([value], float) for name, value in variables.items()})[0]


@given(numbers, st.integers(1, 512))
@example(np.nextafter(30, 0), 30)
@example(np.nextafter(511, 0), 511)
@example(60.0, 60)
def test_a_code_stays_on_its_side_of_a_whole_number(value, edge):
    assert np.sign(coded([value])[0] - edge) == np.sign(value - edge)


def test_whole_numbers_are_exact_and_nan_stays_nan():
    values = [*range(-512, 513), np.nan, -np.nan]
    np.testing.assert_array_equal(coded(values), values)


def test_a_digest_sees_a_change_but_not_a_file_format_or_an_empty_column():
    person = digest(waist=92.3, ggt=30)
    assert person == digest(ggt=30, waist=np.float32(92.3), hip=np.nan)
    changed = [digest(waist=92.4, ggt=30), digest(waist=30, ggt=92.3), digest(waist=92.3)]
    assert len({person, digest(waist=92.3, ggt=30, alcohol=0), *changed}) == 5
