"""Weighted links from sources to items, which is what every recommender comes down to."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from recsys_spark.recommend import ragged


class Links(NamedTuple):
    """A row for each source, strongest link first."""

    indptr: np.ndarray  # int64
    target: np.ndarray  # uint32, which spares compiled code the test for a negative index
    weight: np.ndarray  # float32

    @staticmethod
    def of(indptr: np.ndarray, target: np.ndarray, weight: np.ndarray) -> Links:
        """From rows that are in order already."""
        return Links(np.asarray(indptr, "i8"), np.asarray(target, "u4"), np.asarray(weight, "f4"))

    @staticmethod
    def sorted(indptr: np.ndarray, target: np.ndarray, weight: np.ndarray) -> Links:
        bits = weight.astype(np.float32).view(np.uint32)
        descending = np.where(weight < 0, bits, ~bits & np.uint32(2**31 - 1))  # floats sort as their bits do
        order = ragged.sort_within(ragged.owners(indptr), descending)
        return Links.of(indptr, target[order], weight[order])

    @staticmethod
    def none(n_rows: int) -> Links:
        return Links.of(np.zeros(n_rows + 1), np.zeros(0), np.zeros(0))

    @staticmethod
    def stacked(parts: Sequence[Links]) -> Links:
        lengths = np.concatenate([np.diff(part.indptr) for part in parts])
        targets, weights = [part.target for part in parts], [part.weight for part in parts]
        return Links(ragged.indptr_of(lengths), np.concatenate(targets), np.concatenate(weights))

    def take(self, rows: np.ndarray) -> Links:
        indptr, links = ragged.take_rows(self.indptr, rows)
        return Links(indptr, self.target[links], self.weight[links])

    def where(self, keep: np.ndarray) -> Links:
        return Links(ragged.filtered(self.indptr, keep), self.target[keep], self.weight[keep])

    def strongest(self, k: int) -> Links:
        lengths = np.diff(self.indptr)
        if lengths.max(initial=0) <= k:
            return self
        kept = np.minimum(lengths, k)
        keep = np.repeat(np.tile([True, False], len(kept)), np.column_stack([kept, lengths - kept]).ravel())
        return Links(ragged.indptr_of(kept), self.target[keep], self.weight[keep])

    def padded(self, n_rows: int) -> Links:
        """Add empty rows at the end."""
        return self._replace(indptr=np.pad(self.indptr, (0, n_rows + 1 - len(self.indptr)), mode="edge"))
