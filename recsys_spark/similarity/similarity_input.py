"""A top-k self-join, as both engines are given it."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from recsys_spark.engine.exchange import Blocks, StageOutput
from recsys_spark.matrix.packed import PackedRatings
from recsys_spark.matrix.slices import UserSlice
from recsys_spark.settings.similarity import NeighborSettings
from recsys_spark.similarity.measures import EUCLIDEAN, Measure, Scoring
from recsys_spark.similarity.pairs import Items
from recsys_spark.similarity.sparse import SparsePart
from recsys_spark.similarity.values import NEARLY_ZERO, Valuer


@dataclass(frozen=True)
class SimilarityInput:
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

    @property
    def item_terms(self) -> ItemTerms:
        measure, counts = self.valuer.measure, self.counts.astype(np.float64)
        appeal = measure.appeal(counts, self.settings) * self.listable
        return ItemTerms(measure, self.scoring, self.k, counts, appeal)

    def cut_into_blocks(self, bounds: list[int]) -> StageOutput:
        """For each range of items, a `SparsePart` of items by users from every slice, in the users' order."""
        valuer, n_items, first_users = self.valuer, self.n_items, self.packed.first_users

        def task(index: int, users: UserSlice) -> Blocks:
            by_item = valuer.matrix(users).transposed(n_items)
            for block, (first, end) in enumerate(pairwise(bounds)):
                yield block, SparsePart.of(by_item.rows(first, end), len(users.user_ids), first_users[index])

        return self.packed.run("Cutting blocks", task)


@dataclass(frozen=True)
class ItemTerms:
    """The terms of a score that belong to one item. A task adds the sums of squares of the items it holds."""

    measure: Measure
    scoring: Scoring
    k: int
    counts: np.ndarray
    appeal: np.ndarray

    def of(self, item_idx: np.ndarray, squares: np.ndarray) -> Items:
        totals = self.measure.total(self.counts[item_idx], _without_noise(squares))
        return Items(item_idx, totals, self.appeal[item_idx])

    def meets_all(self, item_idx: np.ndarray, squares: np.ndarray, any_negative: bool) -> np.ndarray:
        """Which of these items can be a neighbor of another of them that they share no user with.

        Only a distance allows that, and it is then the two norms' hypotenuse. Shared users can only
        shorten it, so nothing beyond the smallest norms makes a list. With negative ratings, anything can.
        """
        scoring, meets_all = self.scoring, np.zeros(len(item_idx), bool)
        if scoring.formula == EUCLIDEAN and not (scoring.min_support or scoring.shrinkage):
            norms = np.where(self.appeal[item_idx] > 0, _without_noise(squares), np.inf)
            by_norm = np.argsort(norms, kind="stable")
            meets_all[by_norm if any_negative else by_norm[: self.k + 1]] = True
        return meets_all


def _without_noise(squares: np.ndarray) -> np.ndarray:
    return np.where(squares < NEARLY_ZERO, 0, squares)
