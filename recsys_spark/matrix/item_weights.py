"""A sparse matrix of weights whose rows are sorted, which is what every recommender scores with."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from recsys_spark.matrix import ragged

if TYPE_CHECKING:
    from scipy.sparse import csr_array

LONGEST_ROW = 300  # more weights make a look-up slower, and its list no better


class ItemWeights(NamedTuple):
    """Row i has `weight[indptr[i]:indptr[i + 1]]`, largest first, for the items in that range of `target`."""

    indptr: np.ndarray  # int64
    target: np.ndarray  # uint32, which spares compiled code the test for a negative index
    weight: np.ndarray  # float32

    @staticmethod
    def of(indptr: np.ndarray, target: np.ndarray, weight: np.ndarray) -> ItemWeights:
        """From rows that are in order already."""
        return ItemWeights(np.asarray(indptr, "i8"), np.asarray(target, "u4"), np.asarray(weight, "f4"))

    @staticmethod
    def sorted(indptr: np.ndarray, target: np.ndarray, weight: np.ndarray) -> ItemWeights:
        bits = weight.astype(np.float32).view(np.uint32)
        descending = np.where(weight < 0, bits, ~bits & np.uint32(2**31 - 1))  # floats sort as their bits do
        order = ragged.sort_within(ragged.row_of(indptr), descending)
        return ItemWeights.of(indptr, target[order], weight[order])

    @staticmethod
    def pruned(matrix: csr_array) -> ItemWeights:
        """Each row's LONGEST_ROW weights that are furthest from 0. It changes `matrix`."""
        for row in np.flatnonzero(np.diff(matrix.indptr) > LONGEST_ROW):
            weights = matrix.data[matrix.indptr[row] : matrix.indptr[row + 1]]
            weights[np.argpartition(np.abs(weights), -LONGEST_ROW)[:-LONGEST_ROW]] = 0
        matrix.eliminate_zeros()
        return ItemWeights.sorted(matrix.indptr, matrix.indices, matrix.data)

    @staticmethod
    def empty(n_rows: int) -> ItemWeights:
        return ItemWeights.of(np.zeros(n_rows + 1), np.zeros(0), np.zeros(0))

    @staticmethod
    def stacked(parts: Sequence[ItemWeights]) -> ItemWeights:
        lengths = np.concatenate([np.diff(part.indptr) for part in parts])
        targets, weights = [part.target for part in parts], [part.weight for part in parts]
        return ItemWeights(ragged.indptr_of(lengths), np.concatenate(targets), np.concatenate(weights))

    @staticmethod
    def from_columns(name: str, columns: Mapping[str, Any]) -> ItemWeights:
        targets = columns[f"{name}_idx"].view(np.uint32)
        return ItemWeights(columns[f"{name}_idx_indptr"], targets, columns[f"{name}_weight"])

    def to_columns(self, name: str) -> dict[str, pa.Array]:
        targets = self.target.view(np.int32)  # Spark has no unsigned types
        return {
            f"{name}_idx": ragged.to_arrow(self.indptr, targets),
            f"{name}_weight": ragged.to_arrow(self.indptr, self.weight),
        }

    def to_matrix(self) -> csr_array:
        from scipy.sparse import csr_array

        n_items = len(self.indptr) - 1
        return csr_array(
            (self.weight, self.target.astype("i4"), self.indptr.astype("i4")), (n_items, n_items)
        )

    def take(self, rows: np.ndarray) -> ItemWeights:
        indptr, entries = ragged.take_rows(self.indptr, rows)
        return ItemWeights(indptr, self.target[entries], self.weight[entries])

    def where(self, keep: np.ndarray) -> ItemWeights:
        return ItemWeights(ragged.filtered(self.indptr, keep), self.target[keep], self.weight[keep])

    def strongest(self, k: int) -> ItemWeights:
        lengths = np.diff(self.indptr)
        if lengths.max(initial=0) <= k:
            return self
        kept = np.minimum(lengths, k)
        keep = np.repeat(np.tile([True, False], len(kept)), np.column_stack([kept, lengths - kept]).ravel())
        return ItemWeights(ragged.indptr_of(kept), self.target[keep], self.weight[keep])

    def padded(self, n_rows: int) -> ItemWeights:
        """Add empty rows at the end."""
        return self._replace(indptr=np.pad(self.indptr, (0, n_rows + 1 - len(self.indptr)), mode="edge"))
