"""Between Arrow and NumPy without pandas.

pyarrow's own `to_numpy`, `array` and `scalar` import pandas, which doubles the time that a look-up command
takes. These functions share the buffers directly.
"""

import numpy as np
import pyarrow as pa


def to_numpy(column: pa.Array | pa.ChunkedArray, missing: float = 0) -> np.ndarray:
    """A read-only array of a column of numbers or booleans, with `missing` in place of nulls."""
    array = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    if pa.types.is_boolean(array.type):
        return to_numpy(array.cast(pa.int8()), missing).view(bool)
    dtype = np.dtype(np.float32 if array.type == pa.float32() else str(array.type))
    if len(array) == 0:
        return np.empty(0, dtype)
    values = np.frombuffer(array.buffers()[1], dtype, len(array), array.offset * dtype.itemsize)
    return np.where(to_numpy(array.is_null()), dtype.type(missing), values) if array.null_count else values


def to_scalar(value: int | str, kind: pa.DataType) -> pa.Scalar:
    """An id as an Arrow scalar of a column's type."""
    text = str(value).encode()
    offsets = pa.py_buffer(np.array([0, len(text)], np.int32))
    return pa.Array.from_buffers(pa.string(), 1, [None, offsets, pa.py_buffer(text)]).cast(kind)[0]
