import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recsys_spark.matrix.compact import Compact, concatenate

INTEGERS = st.one_of(st.integers(-300, 300), st.integers(0, 70_000), st.integers(-(2**63), 2**63 - 1))
SECONDS = st.integers(-(2**33), 2**33).map(lambda n: n * 1000)
FLOATS = [
    st.floats(allow_nan=False),
    st.floats(allow_nan=False, width=32),
    *(st.integers(-(2**32), 2**32).map(lambda n, by=by: n / by) for by in (2, 10, 100)),
    st.integers(-9, 500).map(lambda n: n / 100),
]


@pytest.mark.parametrize(
    ("values", "dtype"), [(INTEGERS, np.int64), (SECONDS, np.int64), *((kind, np.float64) for kind in FLOATS)]
)
@given(data=st.data())
def test_every_value_comes_back_exactly(values, dtype, data):
    parts = data.draw(st.lists(st.lists(values, max_size=4), min_size=1, max_size=3))
    arrays = [np.array(part, dtype) for part in parts]
    whole = concatenate([Compact.of(array, unit=1000) for array in arrays])
    assert whole.dtype == dtype and whole.tolist() == np.concatenate(arrays).tolist()


def test_usual_columns_take_few_bytes():
    columns = [[0.5, 5.0], [1.1, 4.9], [2**40, 2**40 + 60_000], [10**12, 16 * 10**11]]
    assert [Compact.of(np.array(column), unit=1000).codes.itemsize for column in columns] == [1, 1, 2, 4]
