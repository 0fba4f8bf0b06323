"""The value that each rating has in the sums: weighted first, then centered as the measure asks."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from recsys_spark.matrix.packed import PackedRatings
from recsys_spark.matrix.slices import UserSlice
from recsys_spark.settings.similarity import NeighborSettings
from recsys_spark.similarity.kernels.csr import CsrMatrix
from recsys_spark.similarity.measures.base import Measure

K1, B = 1.2, 0.75  # of BM25
LARGEST_INTEGER = 127  # four products of these fit in 16 bits

# The kernels read 0 as "not rated". A rating of 0 becomes this, which counts as one and adds nothing.
NEARLY_ZERO = 1e-100


@dataclass(frozen=True)
class Weighting:
    """It is sent to the tasks, with the item totals that one slice does not show."""

    settings: NeighborSettings
    measure: Measure
    item_counts: np.ndarray
    unit: float | None  # the rating that 1 stands for, if all values are small integer multiples of it
    item_lengths: np.ndarray | None = None  # for BM25, relative to the mean
    item_centers: np.ndarray | None = None

    @staticmethod
    def of(packed: PackedRatings, settings: NeighborSettings, measure: Measure) -> Weighting:
        unit, counts = _unit(packed, settings, measure), packed.item_counts
        lengths = centers = None
        if unit is None and settings.weighting == "bm25":
            lengths = _sum_by_item(packed, lambda users: abs(users.rating))
            lengths = lengths / (np.mean(lengths) or 1)
        if unit is None and measure.values == "centered on item":
            # A correlation ignores the shift, and without it large ratings would cancel away their digits.
            weigh = Weighting(settings, measure, counts, unit, lengths)._weighted
            centers = _sum_by_item(packed, weigh) / np.maximum(counts, 1)
        return Weighting(settings, measure, counts, unit, lengths, centers)

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(np.uint8 if self.unit else np.float64)

    def matrix(self, users: UserSlice) -> CsrMatrix:
        """The slice as users by items."""
        return CsrMatrix(users.indptr, users.item_idx.view(np.uint32), self.values(users))

    def values(self, users: UserSlice) -> np.ndarray:
        if self.unit and _all_ones(self.settings, self.measure):
            return np.ones(len(users.rating), np.uint8)
        if self.unit:
            return (users.rating * (1.001 / self.unit)).astype(np.uint8)  # the margin makes it round
        if self.measure.values == "walk":
            alpha = self.settings.alpha
            return (
                users.per_rating(users.counts ** (-alpha / 2))
                * (np.maximum(self.item_counts, 1) ** -alpha)[users.item_idx]
            )
        values = self._weighted(users)
        if self.measure.values == "centered on user":
            means = users.per_rating(np.add.reduceat(values, users.indptr[:-1]) / users.counts)
            values = np.where(np.isclose(values, means, rtol=1e-12, atol=0), 0, values - means)
        if self.item_centers is not None:
            values = values - self.item_centers[users.item_idx]
        return np.where(values == 0, NEARLY_ZERO, values)

    def _weighted(self, users: UserSlice) -> np.ndarray:
        """A user is a term and an item is a document. Neither idf is ever negative."""
        rating, n_items, counts = users.rating, len(self.item_counts), users.counts
        if self.settings.weighting == "tfidf":
            return rating * users.per_rating(1 + np.log((1 + n_items) / (1 + counts)))
        if self.item_lengths is not None:
            idf = users.per_rating(np.log1p((n_items - counts + 0.5) / (counts + 0.5)))
            damping = K1 * (1 - B + B * self.item_lengths)
            return idf * rating * (K1 + 1) / (abs(rating) + damping[users.item_idx])
        return np.ones(len(rating)) if self.settings.weighting == "binary" else rating


def _all_ones(settings: NeighborSettings, measure: Measure) -> bool:
    return measure.values == "ones" or settings.weighting == "binary"


def _unit(packed: PackedRatings, settings: NeighborSettings, measure: Measure) -> float | None:
    if measure.values in ("centered on user", "walk"):
        return None
    if _all_ones(settings, measure):
        return 1.0
    hundredths = np.flatnonzero(packed.totals.hundredths)
    if settings.weighting != "none" or hundredths[0] == 0:
        return None
    step = np.gcd.reduce(hundredths)
    return float(step / 100) if hundredths[-1] // step <= LARGEST_INTEGER else None


def _sum_by_item(packed: PackedRatings, values: Callable[[UserSlice], np.ndarray]) -> np.ndarray:
    def of_slice(users: UserSlice) -> np.ndarray:
        return np.bincount(users.item_idx, values(users), len(users.item_ids))

    return packed.add_up("Totalling items", of_slice)
