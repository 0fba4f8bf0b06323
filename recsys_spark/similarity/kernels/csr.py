"""The sparse matrices that the kernels read."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from recsys_spark.engine.compiled import kernel_in_place
from recsys_spark.matrix.compact import Compact

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class CsrMatrix(NamedTuple):
    """Compressed rows: row r has `values[indptr[r]:indptr[r + 1]]`, in the columns `idx` of that range."""

    indptr: np.ndarray
    idx: np.ndarray  # uint32: indexing by an unsigned number needs no test for a negative one
    values: np.ndarray  # uint8 or float64, and never 0

    @staticmethod
    def of(matrix: csr_array) -> CsrMatrix:
        return CsrMatrix(matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32), matrix.data)

    @staticmethod
    def empty(counts: np.ndarray, dtype: np.dtype) -> CsrMatrix:
        indptr = np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])
        return CsrMatrix(indptr, np.empty(indptr[-1], np.uint32), np.empty(indptr[-1], dtype))

    @staticmethod
    def side_by_side(parts: Iterable[CsrPart], counts: np.ndarray, dtype: np.dtype) -> CsrMatrix:
        """Join each row's parts, which add up to `counts` entries. Only one part is held at a time."""
        whole = CsrMatrix.empty(counts, dtype)
        cursor, ends = whole.indptr[:-1].copy(), whole.indptr[1:]
        for part in (part.expand(len(counts)) for part in parts):
            if (cursor + np.diff(part.indptr) > ends).any():  # kernels check no bounds
                raise ValueError("A block has more ratings than were counted")
            _append(part, whole, cursor)
        if (cursor != ends).any():
            raise ValueError("A block has fewer ratings than were counted")
        return whole

    @property
    def n_rows(self) -> int:
        return len(self.indptr) - 1

    def rows(self, first: int, end: int) -> CsrMatrix:
        start, stop = self.indptr[first], self.indptr[end]
        return CsrMatrix(self.indptr[first : end + 1] - start, self.idx[start:stop], self.values[start:stop])

    def transposed(self, n_columns: int) -> CsrMatrix:
        """Columns from `n_columns` on are left out. Each new row is in ascending order."""
        counts = np.zeros(n_columns, np.int64)
        _count_columns(self.idx, counts)
        result = CsrMatrix.empty(counts, self.values.dtype)
        _transpose(self, result, result.indptr[:-1].copy())
        return result

    def row_squares(self) -> np.ndarray:
        squares = np.zeros(self.n_rows)
        _add_squares(self, squares)
        return squares


class CsrPart(NamedTuple):
    """Consecutive columns of a `CsrMatrix`, for the shuffle: numbered from 0, and without the empty rows."""

    rows: Compact
    lengths: Compact
    idx: np.ndarray
    values: np.ndarray
    first_column: int

    @staticmethod
    def of(matrix: CsrMatrix, n_columns: int, first_column: int) -> CsrPart:
        lengths = np.diff(matrix.indptr)
        rows, idx = np.flatnonzero(lengths), matrix.idx.astype(np.min_scalar_type(n_columns), copy=False)
        return CsrPart(Compact.of(rows), Compact.of(lengths[rows]), idx, matrix.values, first_column)

    def expand(self, n_rows: int) -> CsrMatrix:
        lengths = np.zeros(n_rows + 1, np.int64)
        lengths[self.rows.expand() + 1] = self.lengths.expand()
        idx = np.add(self.idx, np.uint32(self.first_column), dtype=np.uint32)
        return CsrMatrix(np.cumsum(lengths), idx, self.values)


@kernel_in_place
def _count_columns(idx: np.ndarray, counts: np.ndarray) -> None:
    for column in idx:
        if column < len(counts):
            counts[column] += 1


@kernel_in_place
def _transpose(matrix: CsrMatrix, result: CsrMatrix, cursor: np.ndarray) -> None:
    for row in range(len(matrix.indptr) - 1):
        for entry in range(matrix.indptr[row], matrix.indptr[row + 1]):
            column = matrix.idx[entry]
            if column < len(cursor):
                at = cursor[column]
                result.idx[at], result.values[at] = row, matrix.values[entry]
                cursor[column] = at + 1


@kernel_in_place
def _append(part: CsrMatrix, whole: CsrMatrix, cursor: np.ndarray) -> None:
    for row in range(len(part.indptr) - 1):
        start, end = part.indptr[row], part.indptr[row + 1]
        idx, values = part.idx[start:end], part.values[start:end]
        to_idx, to_values = whole.idx[cursor[row] :], whole.values[cursor[row] :]
        for entry in range(end - start):
            to_idx[entry], to_values[entry] = idx[entry], values[entry]
        cursor[row] += end - start


@kernel_in_place
def _add_squares(matrix: CsrMatrix, squares: np.ndarray) -> None:
    for row in range(len(squares)):
        values = matrix.values[matrix.indptr[row] : matrix.indptr[row + 1]]
        total = 0 * values.dtype.type(0)  # integers stay integers, whose sum vectorizes
        for entry in range(len(values)):
            total += 1 * values[entry] * values[entry]
        squares[row] = total
