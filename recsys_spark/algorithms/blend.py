"""blend, the default: what is liked together, what is liked next, and content, in one sparse matrix."""

from __future__ import annotations

from dataclasses import asdict, dataclass, fields
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from recsys_spark.algorithms.history_weighting import HistoryWeighting
from recsys_spark.algorithms.recommender import ItemToItem, SearchSpace
from recsys_spark.matrix import ragged
from recsys_spark.matrix.item_weights import ItemWeights

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from recsys_spark.algorithms.neighbor_tables import NeighborTables
    from recsys_spark.algorithms.training import TrainingData
    from recsys_spark.settings.recommend import RecommendSettings

# Where users have few ratings, the latest say most. Each pair is for short histories and for long ones.
HISTORY_LENGTHS, HALF_LIVES, OLD_RATING_WEIGHTS = (7, 100), (1.5, 3), (0.02, 0.1)
LOW_RANK_WEIGHT = 0.5
MEAN_DAMPING = 5

# Content neighbors count most for an item with few ratings.
CONTENT_WEIGHT = 0.02
CONTENT_FADE = 10  # ratings at which their weight has halved
CONTENT_NEIGHBORS = 20


class Scaling(NamedTuple):
    """A weight is multiplied by its target's likes and divided by its source's, each to a power."""

    user_power: float  # see LikeWeighting
    l2: float
    target_power: float
    source_power: float


WITH_ORDER, WITHOUT_ORDER = Scaling(0.25, 100, 0.45, 0.4), Scaling(0.5, 50, 0.5, 0.5)


@dataclass(frozen=True)
class BlendSettings:
    """The blend's options, with their defaults."""

    half_life: float
    follow_weight: float = 2.0
    popularity_bias: float = 0.0
    quality_bias: float = 0.0

    def priors(self, data: TrainingData) -> np.ndarray:
        """A factor on each item's score."""
        counts, sums = data.counts, data.rating_sums
        priors = (np.maximum(counts, 1) / counts.max()) ** self.popularity_bias
        if data.scale.explicit:
            above_mean = (sums - counts * sums.sum() / counts.sum()) / (counts + MEAN_DAMPING)
            priors *= np.exp(self.quality_bias * above_mean / data.scale.star)
        return priors.astype(np.float32)


class Blend(ItemToItem):
    search_space: ClassVar[SearchSpace] = {
        "half_life": [0, 1, 2, 4, 10],
        "follow_weight": [0, 0.7, 2, 5],
        "popularity_bias": [-0.3, -0.15, 0, 0.15],
        "quality_bias": [0, 0.2, 0.5],
    }
    tunes_the_neighbor_table = True  # `build` publishes it, though the blend does not use it

    @classmethod
    def fit(cls, data: TrainingData, tables: NeighborTables, settings: RecommendSettings) -> Self:
        names = {field.name for field in fields(BlendSettings)}
        chosen = BlendSettings(**cls.defaults(data) | settings.model_dump(include=names, exclude_none=True))
        weights = _by_ratings(data, chosen.follow_weight)
        if tables.by_content is not None:
            weights += _by_content(tables.by_content, data.counts)
        weights.data *= chosen.priors(data)[weights.indices]
        weighting = HistoryWeighting(
            data.scale, chosen.half_life, _by_history_length(data, OLD_RATING_WEIGHTS)
        )
        return cls(weighting, ItemWeights.pruned(weights), asdict(chosen))

    @classmethod
    def defaults(cls, data: TrainingData) -> dict[str, Any]:
        return asdict(BlendSettings(_by_history_length(data, HALF_LIVES)))


def _by_history_length(data: TrainingData, values: tuple[float, float]) -> float:
    """It changes smoothly with the mean length, so a day's new ratings cannot flip it."""
    length = data.packed.n_ratings / data.packed.n_users
    return round(float(np.interp(np.log(length), np.log(HISTORY_LENGTHS), values)), 3)


def _by_ratings(data: TrainingData, follow_weight: float) -> csr_array:
    from recsys_spark.algorithms import low_rank
    from recsys_spark.algorithms.likes import total_likes
    from recsys_spark.algorithms.regression import regress

    packed = data.packed
    likes = data.shared("likes", lambda: total_likes(packed))
    follow_weight *= packed.has_times
    scaling = WITH_ORDER if follow_weight else WITHOUT_ORDER
    weights = regress(packed, likes, scaling.user_power, scaling.l2, follow_weight)
    if not follow_weight:
        factors = data.shared("factors", lambda: low_rank.item_factors(packed))
        weights += LOW_RANK_WEIGHT * low_rank.products(factors, weights, likes)
    likes = np.maximum(likes, 1).astype(np.float32)
    weights.data *= (likes**scaling.target_power)[weights.indices]
    weights.data /= ragged.broadcast(likes**scaling.source_power, weights.indptr)
    weights.resize(data.n_items, data.n_items)
    return weights


def _by_content(neighbors: ItemWeights, counts: np.ndarray) -> csr_array:
    nearest = neighbors.strongest(CONTENT_NEIGHBORS).to_matrix()
    nearest.data = nearest.data * ragged.broadcast(
        (CONTENT_WEIGHT * CONTENT_FADE / (CONTENT_FADE + counts)).astype(np.float32), nearest.indptr
    )
    return nearest
