"""user-knn: a user's scores add up the favorites of the most similar users."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsys_spark.algorithms.history_weighting import HistoryWeighting
from recsys_spark.algorithms.recommender import (
    NEIGHBOR_OPTIONS,
    OTHER_USERS,
    Recommender,
    ScoringInput,
    StoredColumns,
)
from recsys_spark.algorithms.scorer import WeightedHistory
from recsys_spark.errors import SettingsError
from recsys_spark.matrix import ragged
from recsys_spark.matrix.histories import Histories
from recsys_spark.matrix.item_weights import ItemWeights

if TYPE_CHECKING:
    from recsys_spark.algorithms.neighbor_tables import NeighborTables
    from recsys_spark.algorithms.training import TrainingData
    from recsys_spark.matrix.slices import UserSlice
    from recsys_spark.settings.recommend import RecommendSettings

NEIGHBORS = 50
FAVORITES = 100
MOST_USERS = 300_000  # every task holds all users' neighbors and favorites: up to 1.2 KB a user


def _favorites(weighting: HistoryWeighting, users: UserSlice) -> tuple[pa.Array, ItemWeights]:
    """The users, and the items that each liked most. Ties go to the latest."""
    histories = Histories.of(users)
    preference = weighting.preference(histories)
    order = np.lexsort((-preference, ragged.row_of(histories.indptr)))
    ranked = ItemWeights.of(histories.indptr, histories.item_idx[order], preference[order])
    return users.user_ids, ranked.where(ranked.weight > 0).strongest(FAVORITES)


@dataclass(frozen=True)
class UserKnn(Recommender):
    user_ids: pa.Array
    neighbors: ItemWeights  # user -> users
    favorites: ItemWeights  # user -> items

    search_space = NEIGHBOR_OPTIONS
    is_slow = True

    @classmethod
    def fit(cls, data: TrainingData, tables: NeighborTables, settings: RecommendSettings) -> Self:
        packed, weighting = data.packed, data.weighting(settings.half_life)
        if packed.n_users > MOST_USERS:
            raise SettingsError(
                f"user-knn takes up to {MOST_USERS:,} users, and there are {packed.n_users:,}. "
                "item-knn and blend have no such limit."
            )
        user_ids, neighbors = tables.by_user
        n_bytes = 8 * min(packed.n_ratings, FAVORITES * packed.n_users)
        shares = packed.collect("Finding favorites", partial(_favorites, weighting), n_bytes)
        ids, favorites = zip(*shares, strict=True)
        rows = pc.index_in(user_ids, pa.concat_arrays(ids)).to_numpy()
        return cls(
            weighting, user_ids, neighbors.strongest(NEIGHBORS), ItemWeights.stacked(favorites).take(rows)
        )

    def to_table(self) -> tuple[pa.Table, dict[str, Any]]:
        columns = self.neighbors.to_columns("neighbor") | self.favorites.to_columns("favorite")
        return pa.table({"user_id": self.user_ids} | columns), {}

    @classmethod
    def from_table(cls, weighting: HistoryWeighting, columns: StoredColumns, about: dict[str, Any]) -> Self:
        neighbors, favorites = (ItemWeights.from_columns(name, columns) for name in ("neighbor", "favorite"))
        return cls(weighting, columns["user_id"], neighbors, favorites)

    def scoring_input(self, histories: Histories, n: int, allowed: np.ndarray) -> ScoringInput:
        preference = self.weighting.preference(histories)
        rows = pc.index_in(histories.user_ids, self.user_ids).to_pylist()
        neighbors, weights = [], []
        for row, start, stop in zip(rows, histories.indptr[:-1], histories.indptr[1:], strict=True):
            # The table pairs users who rated the same items, even if one of them disliked them all.
            if row is not None and (preference[start:stop] > 0).any():
                span = slice(*self.neighbors.indptr[row : row + 2])
                similar, weight = self.neighbors.target[span], self.neighbors.weight[span]
            else:
                similar, weight = self._nearest(
                    histories.item_idx[start:stop], preference[start:stop], len(allowed)
                )
            neighbors.append(similar)
            weights.append(weight)
        indptr = ragged.indptr_of([len(similar) for similar in neighbors])
        history = WeightedHistory(
            indptr, np.concatenate(neighbors, dtype="i4"), np.concatenate(weights, dtype="f8")
        )
        return ScoringInput(history, self.favorites, np.full(indptr[-1], OTHER_USERS))

    def _nearest(
        self, items: np.ndarray, preference: np.ndarray, n_items: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """A visitor's nearest users. If all of the ratings are dislikes, those who share them least."""
        if not len(items):
            return items, preference
        indptr, favorite, weight = self.favorites
        wanted = np.bincount(items, preference, n_items)
        norms = np.sqrt(ragged.row_sums(indptr, weight**2) * (preference @ preference))
        cosine = ragged.row_sums(indptr, wanted[favorite] * weight) / np.maximum(norms, 1e-12)
        agreement = cosine if (preference > 0).any() else -cosine
        nearest = np.argsort(-agreement, kind="stable")[: min(NEIGHBORS, np.count_nonzero(agreement > 0))]
        return nearest, cosine[nearest]
