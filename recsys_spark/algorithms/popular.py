"""popular: no item has any weight, so every list is made of the most rated items."""

from __future__ import annotations

from typing import TYPE_CHECKING, Self

from recsys_spark.algorithms.recommender import ItemToItem
from recsys_spark.matrix.item_weights import ItemWeights

if TYPE_CHECKING:
    from recsys_spark.algorithms.neighbor_tables import NeighborTables
    from recsys_spark.algorithms.training import TrainingData
    from recsys_spark.settings.recommend import RecommendSettings


class Popular(ItemToItem):
    @classmethod
    def fit(cls, data: TrainingData, tables: NeighborTables, settings: RecommendSettings) -> Self:
        return cls(data.weighting(settings.half_life), ItemWeights.empty(data.n_items))
