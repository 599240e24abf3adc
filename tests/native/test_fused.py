"""A fused function must give what NumPy gives, to the last bit."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from liverfat.indices.measures import Results
from liverfat.indices.registry import CONSTANTS, FORMULAS, INDICES
from liverfat.native import fused, fusion, loops
from liverfat.partition import Labels
from liverfat.variables import US_UNITS, VARIABLES

DTYPES = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"]
ODD_FLOATS = [np.nan, np.inf, -np.inf, 0.0, -0.0, 5e-324, 1e308, 0.1, 30.0]
UFUNCS = [
    *(np.add, np.subtract, np.multiply, np.divide, np.maximum, np.minimum, np.hypot),
    *(np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.left_shift, np.right_shift),
    *(np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal),
    *(np.isnan, np.negative, np.invert, np.sqrt, np.log, np.exp, np.abs),
]


@pytest.fixture(autouse=True)
def at_once(monkeypatch, tmp_path):
    monkeypatch.setattr(fusion, "NUMPY_ROWS", 0)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with np.errstate(all="ignore"):
        yield


def column(random, dtype, rows):
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        usual, odd = random.normal(0, 40, rows), random.choice(ODD_FLOATS, rows)
    else:
        usual, odd = random.integers(0, 3, rows), random.integers(-(2**63), 2**63 - 1, rows)
    return np.where(random.random(rows) < 0.6, usual, odd).astype(dtype)


def assert_same(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)
        known = theirs == theirs
        assert ours[known].tobytes() == theirs[known].tobytes()  # Even the sign of a zero.


def everything(a, b):
    """Each operation that NumPy allows on these two columns, or on one and a number."""
    steps = [(ufunc, (a, other)[: ufunc.nin]) for ufunc in UFUNCS for other in (b, 3, 70, 0.1)]
    steps += [(np.where, (a, b, 1)), (np.where, (a > 1, np.nan, b)), (np.where, (b, a, b))]
    steps += [(lambda: a.astype(b.dtype), ())]
    if a.dtype.itemsize == b.dtype.itemsize and b.dtype != bool:
        steps += [(lambda: a.view(b.dtype), ())]
    results = []
    for function, operands in steps:
        try:
            results.append(function(*operands))
        except TypeError:
            results.append(a)  # NumPy refuses too, or the two lists would differ.
    return results


@pytest.mark.parametrize("first", DTYPES)
def test_every_operation_on_every_pair_of_types(first):
    random = np.random.default_rng(0)
    for second in dict.fromkeys([first, "?", "i1", "u8", "f8"]):
        a, b = column(random, first, 203), column(random, second, 203)
        assert_same(fused(everything)(a, b), everything(a, b))


@settings(max_examples=25)
@given(st.integers(0, 9999), st.integers(0, 3 * loops.LANES), st.integers(1, 3))
def test_any_chain_of_arithmetic_on_any_number_of_rows(seed, rows, stride):
    def chain(*columns):
        random, values = np.random.default_rng(seed), list(columns)
        for _ in range(30):
            a, b, c = (values[at] for at in random.integers(len(values), size=3))
            options = a + b, a * b - c, a / b, np.log(a), np.where(a >= b, c, 0.5), np.sqrt(b)
            values.append(options[random.integers(len(options))])
        return values[::3]

    random = np.random.default_rng(seed)
    columns = [column(random, "f8", rows * stride)[::stride] for _ in range(3)]
    assert_same(fused(chain)(*columns), chain(*columns))


def test_it_is_traced_once_for_each_setting_and_keeps_its_nest():
    traced = []

    @fused
    def scaled(columns, scale):
        traced.append(scale)
        return {name: Labels(each * scale, (name,)) for name, each in columns.items()}

    values = np.arange(40, dtype=np.int8)
    for scale in (2, 3, 2, 2.0, 3):
        (codes, names), expected = scaled({"a": values}, scale)["a"], values * scale
        assert_same([codes], [expected])
        assert names == ("a",)
    assert list(map(repr, traced)) == ["2", "3", "2.0"]


def test_columns_of_different_lengths_are_refused_not_overrun():
    with pytest.raises(ValueError, match="broadcast"):
        fused(np.add)(np.zeros(64), np.zeros(32))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x if x > 0 else -x,
        lambda x: x - np.sum(x),
        lambda x: x + np.arange(64),
        lambda x: np.add(x, 1, out=x),
        lambda x: x.view(np.int32),
    ],
)
def test_what_is_not_row_by_row_is_refused(function):
    with pytest.raises(TypeError):
        fused(function)(np.zeros(64))


def test_every_formula_can_be_fused():
    def formulas(variables):
        results = Results({**variables, **CONSTANTS, "stiffness_method": "fibroscan"})
        found = [*map(results.result, FORMULAS), *filter(None, map(results.band, INDICES))]
        return [each[0] if isinstance(each, tuple) else each for each in found]

    random, variables = np.random.default_rng(0), {}
    for name, variable in VARIABLES.items():
        low, high = (0, len(variable.levels)) if variable.levels else variable.plausible
        values = random.uniform(*variable.typical or (low, high), 5000)
        variables[name] = np.floor(values) if variable.levels else values.round(1)
        variables[name][random.random(5000) < 0.15] = np.nan
    variables |= {name: random.choice([0, 1, np.nan], 5000) for name in US_UNITS.values()}
    assert_same(fused(formulas)(variables), formulas(variables))
