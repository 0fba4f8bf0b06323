"""ease: Steck's "Embarrassingly Shallow Autoencoders for Sparse Data" (2019), solved on the driver.

It covers the *head* of the catalog, its most rated items. Pairs with an item beyond it come from `neighbors`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from recsys_spark.algorithms.recommender import HALF_LIVES, ItemToItem, SearchSpace
from recsys_spark.errors import SettingsError
from recsys_spark.matrix import ragged
from recsys_spark.matrix.item_weights import ItemWeights

if TYPE_CHECKING:
    from recsys_spark.algorithms.neighbor_tables import NeighborTables
    from recsys_spark.algorithms.training import TrainingData
    from recsys_spark.settings.recommend import RecommendSettings

SMALLEST_HEAD = 2000
WELL_RATED = 10  # past SMALLEST_HEAD, items with fewer ratings cost cubic time and add little
NEIGHBORS = 50
BEYOND_HEAD_WEIGHT = 0.5  # neighbors' weights are all positive, where EASE's partly cancel
TYPICAL_WEIGHTS = 20


class Ease(ItemToItem):
    search_space: ClassVar[SearchSpace] = {"ease_l2": [20, 80, 250, 800, 3000], **HALF_LIVES}
    tunes_the_neighbor_table = True

    @classmethod
    def fit(cls, data: TrainingData, tables: NeighborTables, settings: RecommendSettings) -> Self:
        from scipy.sparse import csr_array

        from recsys_spark.similarity.gram import gram_matrix

        counts = data.packed.item_counts
        size = min(max(int((counts >= WELL_RATED).sum()), SMALLEST_HEAD), len(counts), settings.ease_items)
        gram = data.shared(("gram", size), lambda: gram_matrix(data.packed.likes(), size))
        l2 = settings.ease_l2 or cls.defaults(data)["ease_l2"]
        head = ItemWeights.pruned(csr_array(ease_weights(gram, l2))).padded(data.n_items)

        neighbors = tables.by_ratings.strongest(NEIGHBORS)
        beyond = neighbors.where(np.maximum(ragged.row_of(neighbors.indptr), neighbors.target) >= size)
        total = head.to_matrix() / _typical_row(head, data.counts)
        total += beyond.to_matrix() * (BEYOND_HEAD_WEIGHT / _typical_row(neighbors, data.counts))
        weighting = data.weighting(settings.half_life)
        item_weights = ItemWeights.sorted(total.indptr, total.indices, total.data)
        return cls(weighting, item_weights, {"ease_l2": l2, "half_life": weighting.half_life})

    @classmethod
    def defaults(cls, data: TrainingData) -> dict[str, Any]:
        return super().defaults(data) | {
            "ease_l2": round(250 * max(data.packed.n_users / 5000, 1) ** (1 / 3))
        }


def ease_weights(gram: np.ndarray, l2: float) -> np.ndarray:
    from scipy.linalg import lapack

    ridged = gram.copy()
    ridged.flat[:: len(gram) + 1] += l2
    factor, failed = lapack.spotrf(ridged.T, overwrite_a=True)
    if failed:
        raise SettingsError(f"EASE cannot be solved with --ease-l2 {l2:g}. Give a larger value.")
    inverse, _ = lapack.spotri(factor, overwrite_c=True)
    weights = inverse.T + inverse  # LAPACK fills one triangle
    weights /= -inverse.diagonal()
    np.fill_diagonal(weights, 0)
    return weights


def _typical_row(weights: ItemWeights, counts: np.ndarray) -> float:
    """The sum of a row's largest weights, averaged over the ratings. It is a divisor, so 1 replaces 0."""
    largest = weights.strongest(TYPICAL_WEIGHTS)
    filled_counts = counts * (np.diff(largest.indptr) > 0)
    total = float(ragged.row_sums(largest.indptr, largest.weight.clip(0)) @ filled_counts)
    return total / float(filled_counts.sum()) if total > 0 else 1.0
