"""A top-k self-join, as both engines are given it."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from recsys_spark.packing.packed import PackedRatings
from recsys_spark.packing.slices import UserSlice
from recsys_spark.runtime.workspace import TO_DRIVER, Shelf, Yielded
from recsys_spark.settings.similarity import NeighborSettings
from recsys_spark.similarity.measures import EUCLIDEAN, Scoring
from recsys_spark.similarity.pairs import Items
from recsys_spark.similarity.values import NEARLY_ZERO, Valuer


@dataclass(frozen=True)
class Problem:
    packed: PackedRatings
    settings: NeighborSettings
    valuer: Valuer
    listable: np.ndarray  # of the items that take part, which are the first ones

    @property
    def n_items(self) -> int:
        return len(self.listable)

    @property
    def counts(self) -> np.ndarray:
        return self.packed.item_counts[: self.n_items]

    @property
    def k(self) -> int:
        return max(1, min(self.settings.top_k, self.n_items - 1))

    @property
    def scoring(self) -> Scoring:
        measure, settings = self.valuer.measure, self.settings
        numbers = settings.shrinkage, settings.min_support, self.packed.n_users, self.valuer.unit or 1
        return Scoring(measure.formula, measure.n_sums, *map(float, numbers))

    def cut_into_blocks(self, bounds: list[int]) -> Blocks:
        """Turn each slice's values into items by users, with the users numbered across the slices."""
        valuer, n_items = self.valuer, self.n_items
        users_per_slice = [n for _, n in sorted(self.packed.totals.users_per_slice.items())]
        first_users, n_slices = np.cumsum([0, *users_per_slice]).tolist(), len(users_per_slice)

        def task(index: int, users: UserSlice) -> Yielded:
            by_item = valuer.matrix(users).transposed(n_items, first_users[index])
            yield TO_DRIVER, (by_item.row_squares(), bool(by_item.values.min(initial=1) < 0))
            for block, (first, end) in enumerate(pairwise(bounds)):
                yield block * n_slices + index, by_item.rows(first, end)

        shelf = self.packed.run("Cutting blocks", task)
        squares, any_negative = np.zeros(n_items), False
        for of_slice, negative in shelf.notes():
            squares, any_negative = squares + of_slice, any_negative or negative
        squares[squares < NEARLY_ZERO] = 0
        counts, measure = self.counts.astype(np.float64), valuer.measure
        appeal = measure.appeal(counts, self.settings) * self.listable
        items = Items(np.arange(n_items), measure.total(counts, squares), appeal)
        return Blocks(shelf, n_slices, items, self._meets_all(squares, any_negative))

    def _meets_all(self, squares: np.ndarray, any_negative: bool) -> np.ndarray:
        """The items that can be a neighbor of one that they share no user with.

        Only a distance allows that, and it is then the two norms' hypotenuse. Shared users can only
        shorten it, so nothing beyond the smallest norms makes a list. With negative ratings, anything can.
        """
        meets_all = np.zeros(self.n_items, bool)
        if self.scoring.formula == EUCLIDEAN and not (self.settings.min_support or self.settings.shrinkage):
            by_norm = np.argsort(np.where(self.listable, squares, np.inf), kind="stable")
            meets_all[by_norm if any_negative else by_norm[: self.k + 1]] = True
        return meets_all


@dataclass(frozen=True)
class Blocks:
    """Ranges of items, each as a `Sparse` from every slice."""

    shelf: Shelf
    n_slices: int
    items: Items
    meets_all: np.ndarray

    def keys(self, block: int) -> list[int]:
        return list(range(block * self.n_slices, (block + 1) * self.n_slices))
