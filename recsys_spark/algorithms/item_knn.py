"""item-knn: each rated item adds its similarity to the scores of its neighbors."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar, Self

from recsys_spark.algorithms.recommender import HALF_LIVES, NEIGHBOR_OPTIONS, ItemToItem, SearchSpace

if TYPE_CHECKING:
    from recsys_spark.algorithms.neighbor_tables import NeighborTables
    from recsys_spark.algorithms.training import TrainingData
    from recsys_spark.settings.recommend import RecommendSettings


class ItemKnn(ItemToItem):
    search_space: ClassVar[SearchSpace] = {**NEIGHBOR_OPTIONS, **HALF_LIVES}
    copies_the_neighbor_table = True

    @classmethod
    def fit(cls, data: TrainingData, tables: NeighborTables, settings: RecommendSettings) -> Self:
        return cls(data.weighting(settings.half_life), tables.by_ratings)
