"""What every recommender implements. `registry.ALGORITHMS` lists them.

Look-ups import these modules and must start quickly, so each imports SciPy, Numba and Spark only inside the
functions that fit.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
import pyarrow as pa

from recsys_spark import registry
from recsys_spark.algorithms.history_weighting import DEFAULT_HALF_LIFE, HistoryWeighting
from recsys_spark.algorithms.scorer import WeightedHistory, accumulators
from recsys_spark.matrix import ragged
from recsys_spark.matrix.histories import Histories, Pairs
from recsys_spark.matrix.item_weights import ItemWeights

if TYPE_CHECKING:
    from recsys_spark.algorithms.neighbor_tables import NeighborTables
    from recsys_spark.algorithms.training import TrainingData
    from recsys_spark.settings.recommend import RecommendSettings

MOST_RATINGS_USED = 1000  # the latest of each user; older items are still never recommended
OTHER_USERS = -1

SearchSpace = Mapping[str, Sequence[Any]]  # the values that `tune` tries, by option
NEIGHBOR_OPTIONS: SearchSpace = {
    "measure": ["cosine", "jaccard", "llr", "rp3beta"],
    "weighting": ["none", "binary", "tfidf", "bm25"],
    "shrinkage": [0, 5, 20, 100],
}
HALF_LIVES: SearchSpace = {"half_life": [0, 1.5, 4, 10, 30]}

StoredColumns = Mapping[str, Any]  # of a stored table: a list column `x` as the arrays `x` and `x_indptr`


class ScoringInput(NamedTuple):
    """A user's scores are the weighted sum of the rows of `item_weights` that `history` names."""

    history: WeightedHistory
    item_weights: ItemWeights
    because: np.ndarray  # for each entry of `history`: the position of the rating behind it, or OTHER_USERS


@dataclass(frozen=True)
class Recommender(ABC):
    weighting: HistoryWeighting

    search_space: ClassVar[SearchSpace] = {}
    tunes_the_neighbor_table: ClassVar[bool] = False  # `tune` first searches NEIGHBOR_OPTIONS by hit rate
    copies_the_neighbor_table: ClassVar[bool] = False  # then rebuilding `neighbors` drops it from a model
    is_slow: ClassVar[bool] = False  # then `evaluate` leaves it out on large inputs, unless it is named

    @classmethod
    @abstractmethod
    def fit(cls, data: TrainingData, tables: NeighborTables, settings: RecommendSettings) -> Self: ...

    @abstractmethod
    def scoring_input(self, histories: Histories, n: int, allowed: np.ndarray) -> ScoringInput:
        """What the scorer needs to list n of the `allowed` items for each of these users."""

    def scores(self, pairs: Pairs, n_items: int) -> np.ndarray:
        """What a list would give each pair. NaN for a user whose list has only popular items."""
        from recsys_spark.algorithms import kernels

        history, item_weights, _ = self.scoring_input(pairs.known, n_items, np.ones(n_items, bool))
        work, _ = accumulators(history, item_weights, n_items)
        return kernels.score_pairs(history, item_weights, pairs.indptr, pairs.item_idx, work)

    @abstractmethod
    def to_table(self) -> tuple[pa.Table, dict[str, Any]]:
        """What a model stores: a table, and the few numbers that go in the manifest."""

    @classmethod
    @abstractmethod
    def from_table(
        cls, weighting: HistoryWeighting, columns: StoredColumns, about: dict[str, Any]
    ) -> Self: ...

    @classmethod
    def defaults(cls, data: TrainingData) -> dict[str, Any]:
        """The values from which `tune` starts, for options whose default is None."""
        return {"half_life": DEFAULT_HALF_LIFE}


@dataclass(frozen=True)
class ItemToItem(Recommender):
    """A recommender that is one sparse matrix from rated items to others. A subclass adds only `fit`."""

    item_weights: ItemWeights
    settings: dict[str, float] = field(default_factory=dict)  # given or chosen, for `diff` to show

    def scoring_input(self, histories: Histories, n: int, allowed: np.ndarray) -> ScoringInput:
        used = ragged.position_in_row(histories.indptr) < MOST_RATINGS_USED
        indptr = ragged.indptr_of(np.minimum(np.diff(histories.indptr), MOST_RATINGS_USED))
        history = WeightedHistory(indptr, histories.item_idx[used], self.weighting.weights(histories)[used])
        return ScoringInput(history, self.item_weights, np.flatnonzero(used))

    def to_table(self) -> tuple[pa.Table, dict[str, Any]]:
        return pa.table(self.item_weights.to_columns("link")), {"settings": self.settings}

    @classmethod
    def from_table(cls, weighting: HistoryWeighting, columns: StoredColumns, about: dict[str, Any]) -> Self:
        return cls(weighting, ItemWeights.from_columns("link", columns))


def algorithm_named(name: str) -> type[Recommender]:
    return registry.load(registry.ALGORITHMS[name])
