"""The input of a top-k self-join, for either engine."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from recsys_spark.engine.exchange import Blocks, StageOutput
from recsys_spark.matrix.packed import PackedRatings
from recsys_spark.matrix.slices import UserSlice
from recsys_spark.settings.similarity import NeighborSettings
from recsys_spark.similarity.kernels.csr import CsrPart
from recsys_spark.similarity.kernels.pairs import ItemStats
from recsys_spark.similarity.kernels.score import FORMULAS
from recsys_spark.similarity.measures.base import Measure, ScoreSettings
from recsys_spark.similarity.weighting import NEARLY_ZERO, Weighting


@dataclass(frozen=True)
class SimilarityInput:
    packed: PackedRatings
    settings: NeighborSettings
    weighting: Weighting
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
    def scoring(self) -> ScoreSettings:
        measure, settings = self.weighting.measure, self.settings
        numbers = settings.shrinkage, settings.min_support, self.packed.n_users, self.weighting.unit or 1
        return ScoreSettings(FORMULAS.index(measure.formula), measure.n_sums, *map(float, numbers))

    @property
    def item_terms(self) -> ItemTerms:
        measure, counts = self.weighting.measure, self.counts.astype(np.float64)
        neighbor_factor = measure.neighbor_factor(np.maximum(counts, 1), self.settings) * self.listable
        return ItemTerms(measure, self.scoring, self.k, counts, neighbor_factor)

    def cut_into_blocks(self, bounds: list[int]) -> StageOutput:
        """For each range of items, a `CsrPart` of items by users from every slice, in the users' order."""
        weighting, n_items, first_users = self.weighting, self.n_items, self.packed.first_users

        def task(index: int, users: UserSlice) -> Blocks:
            by_item = weighting.matrix(users).transposed(n_items)
            for block, (first, end) in enumerate(pairwise(bounds)):
                yield block, CsrPart.of(by_item.rows(first, end), len(users.user_ids), first_users[index])

        return self.packed.run("Cutting blocks", task)


@dataclass(frozen=True)
class ItemTerms:
    """The terms of a score that belong to one item. A task adds the sums of squares of the items it holds."""

    measure: Measure
    scoring: ScoreSettings
    k: int
    counts: np.ndarray
    neighbor_factor: np.ndarray

    def of(self, item_idx: np.ndarray, squares: np.ndarray) -> ItemStats:
        totals = self.measure.total(self.counts[item_idx], _without_noise(squares))
        return ItemStats(item_idx, totals, self.neighbor_factor[item_idx])

    def pairs_with_all(self, item_idx: np.ndarray, squares: np.ndarray, any_negative: bool) -> np.ndarray:
        """Which of these items can be a neighbor of another of them that they share no user with.

        Only a distance allows that, and it is then √(‖x‖² + ‖y‖²). Shared users can only
        shorten it, so nothing beyond the smallest norms makes a list. With negative ratings, anything can.
        """
        scoring, pairs_with_all = self.scoring, np.zeros(len(item_idx), bool)
        if self.measure.is_distance and not (scoring.min_support or scoring.shrinkage):
            norms = np.where(self.neighbor_factor[item_idx] > 0, _without_noise(squares), np.inf)
            by_norm = np.argsort(norms, kind="stable")
            pairs_with_all[by_norm if any_negative else by_norm[: self.k + 1]] = True
        return pairs_with_all


def _without_noise(squares: np.ndarray) -> np.ndarray:
    return np.where(squares < NEARLY_ZERO, 0, squares)
