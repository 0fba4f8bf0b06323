"""Ragged arrays in CSR form: row i is `values[indptr[i]:indptr[i + 1]]`."""

import numpy as np
import pyarrow as pa


def indptr_of(lengths: np.ndarray | list[int]) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def to_arrow(indptr: np.ndarray, values: np.ndarray) -> pa.ListArray:
    return pa.ListArray.from_arrays(pa.array(indptr, pa.int32()), pa.array(values))


def row_of(indptr: np.ndarray) -> np.ndarray:
    """The row of each value."""
    return np.repeat(np.arange(len(indptr) - 1), np.diff(indptr))


def broadcast(per_row: np.ndarray, indptr: np.ndarray) -> np.ndarray:
    """Repeat `per_row[i]` once for each value of row i."""
    return np.repeat(per_row, np.diff(indptr))


def position_in_row(indptr: np.ndarray) -> np.ndarray:
    """The position of each value within its row."""
    return np.arange(indptr[-1]) - broadcast(indptr[:-1], indptr)


def padded(indptr: np.ndarray, values: np.ndarray, width: int) -> np.ndarray:
    """The first `width` of each row as a matrix, with -1 past the end of a short row."""
    matrix, columns = np.full((len(indptr) - 1, width), -1), position_in_row(indptr)
    matrix[row_of(indptr)[columns < width], columns[columns < width]] = values[columns < width]
    return matrix


def row_sums(indptr: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each row is summed by itself, so the result does not depend on the rows around it."""
    sums = np.zeros(len(indptr) - 1)
    filled = np.diff(indptr) > 0
    sums[filled] = np.add.reduceat(values, indptr[:-1][filled], dtype=np.float64)
    return sums


def filtered(indptr: np.ndarray, keep: np.ndarray) -> np.ndarray:
    """The `indptr` of `values[keep]`."""
    return indptr_of(row_sums(indptr, keep))


def take_rows(indptr: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The `indptr` of the chosen rows, and where their values are."""
    taken = indptr_of(indptr[rows + 1] - indptr[rows])
    return taken, position_in_row(taken) + broadcast(indptr[rows], taken)


def sort_within(groups: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """The order by group, then by a key below 2^32. Sorting one number is five times faster than lexsort."""
    return np.argsort(groups.astype(np.int64, copy=False) << 32 | keys.astype(np.int64, copy=False))
