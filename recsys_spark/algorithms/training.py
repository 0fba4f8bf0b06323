"""The ratings that a recommender is fitted to, with the totals that all of them need."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

from recsys_spark.algorithms.history_weighting import DEFAULT_HALF_LIFE, HistoryWeighting
from recsys_spark.matrix.packed import PackedRatings

T = TypeVar("T")


class TrainingData:
    def __init__(self, packed: PackedRatings, n_items: int) -> None:
        """`n_items` includes the catalog's unrated items."""
        self.packed, self.n_items = packed, n_items
        unrated = 0, n_items - len(packed.items)
        self.counts = np.pad(packed.item_counts, unrated)
        means = packed.items["mean_rating"].fill_null(packed.mean_rating)
        self.rating_sums = self.counts * np.pad(means, unrated)
        self.scale = packed.scale
        self._shared: dict[Hashable, Any] = {}

    def weighting(self, half_life: float | None) -> HistoryWeighting:
        return HistoryWeighting(self.scale, DEFAULT_HALF_LIFE if half_life is None else half_life)

    def shared(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Cache the result of a pass over the ratings, since `evaluate` and `tune` fit many times."""
        if key not in self._shared:
            self._shared[key] = compute()
        return self._shared[key]
