"""blend, the default: EASE, what users rate next, and neighbors, added up into one sparse matrix."""

from __future__ import annotations

import logging
from collections.abc import Collection
from dataclasses import asdict, dataclass, fields, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from recsys_spark.algorithms.history_weighting import DEFAULT_HALF_LIFE, HistoryWeighting
from recsys_spark.algorithms.recommender import HALF_LIVES, ItemToItem, SearchSpace
from recsys_spark.evaluation.metrics import ndcg
from recsys_spark.evaluation.search import Params, coordinate_search
from recsys_spark.inputs.scale import RatingScale
from recsys_spark.matrix import ragged
from recsys_spark.matrix.histories import Histories
from recsys_spark.matrix.item_weights import ItemWeights

if TYPE_CHECKING:
    from recsys_spark.algorithms.dense_head import DenseHead
    from recsys_spark.algorithms.neighbor_tables import NeighborTables
    from recsys_spark.algorithms.training import TrainingData
    from recsys_spark.evaluation.holdout import Holdout
    from recsys_spark.matrix.slices import UserSlice
    from recsys_spark.settings.recommend import RecommendSettings

log = logging.getLogger(__name__)

HEAD_WEIGHTS = 300  # weights kept for each item, by absolute value; more do not improve the lists
MEAN_DAMPING = 5
BEYOND_HEAD_WEIGHT = 0.5  # neighbors' weights are all positive, where EASE's partly cancel

# Content neighbors count most for an item with few ratings.
CONTENT_WEIGHT = 0.05
CONTENT_FADE = 20  # ratings at which their weight has halved
CONTENT_NEIGHBORS = 20

# Settings that are not given are chosen on the latest ratings of a sample of users.
SAMPLED_USERS, SAMPLED_RATINGS = 3000, 1_000_000  # whichever is reached first
FEWEST_USERS = 50  # with fewer, the defaults stay
VALIDATION_SHARE = 0.2
LIST_LENGTH = 20  # longer than the lists that people see, for a less noisy score
MARGIN = 1.5  # standard errors that a value must gain

EASE_OPTIONS: SearchSpace = {"ease_l2": [20, 80, 250, 800, 3000], **HALF_LIVES}


@dataclass(frozen=True)
class BlendSettings:
    """The blend's settings, under the names of their options. The defaults suit film ratings."""

    ease_l2: float
    half_life: float = DEFAULT_HALF_LIFE
    follow_weight: float = 1.0
    knn_weight: float = 0.1
    popularity_bias: float = -0.15
    quality_bias: float = 0.2

    @staticmethod
    def default(n_users: int) -> BlendSettings:
        return BlendSettings(ease_l2=round(250 * max(n_users / 5000, 1) ** (1 / 3)))

    def combine(self, ease: np.ndarray, follows: np.ndarray, nearest: np.ndarray) -> np.ndarray:
        """The weighted mean of the parts' weights or, since scoring is linear, of their scores."""
        total = ease + self.follow_weight * follows + self.knn_weight * nearest
        return total / (1 + self.follow_weight + self.knn_weight)

    def priors(
        self, counts: np.ndarray, rating_sums: np.ndarray, head_size: int, scale: RatingScale
    ) -> np.ndarray:
        """A factor on each item's score. Items outside the head count as the head's least rated item."""
        floor = max(counts[:head_size].min(), 1)
        priors = (np.maximum(counts, floor) / counts.max()) ** self.popularity_bias
        if scale.explicit:
            above_mean = (rating_sums - counts * rating_sums.sum() / counts.sum()) / (counts + MEAN_DAMPING)
            priors *= np.exp(self.quality_bias * above_mean / scale.star)
        return priors.astype(np.float32)


class Blend(ItemToItem):
    search_space: ClassVar[SearchSpace] = {
        **EASE_OPTIONS,
        "follow_weight": [0, 0.3, 1, 2, 5],
        "knn_weight": [0, 0.1, 0.5, 2, 8],
        "popularity_bias": [-0.5, -0.3, -0.15, 0, 0.2],
        "quality_bias": [0, 0.2, 0.5],
    }
    tunes_the_neighbor_table = True  # `build` publishes it, though it hardly affects the blend
    fixed_at_zero: ClassVar[tuple[str, ...]] = ()
    uses_content: ClassVar[bool] = True

    @classmethod
    def fit(cls, data: TrainingData, tables: NeighborTables, settings: RecommendSettings) -> Self:
        head, sample = _head_and_sample(data, settings)
        given = settings.model_dump(
            include={field.name for field in fields(BlendSettings)}, exclude_none=True
        )
        given |= dict.fromkeys(cls.fixed_at_zero, 0)
        start = replace(BlendSettings.default(data.packed.n_users), **given)
        chosen = _choose_settings(start, given, head, sample, data.scale, settings.seed)
        if shown := [f"{name} {value:g}" for name, value in asdict(chosen).items() if name not in given]:
            log.info(
                "Settings of the %s recommender: %s", cls.__name__.lower(), ", ".join(shown).replace("_", "-")
            )
        by_content = tables.by_content if cls.uses_content else None
        item_weights = _add_up(chosen, head, data, tables.by_ratings, by_content)
        return cls(data.weighting(chosen.half_life), item_weights, asdict(chosen))

    @classmethod
    def defaults(cls, n_users: int) -> dict[str, Any]:
        return asdict(BlendSettings.default(n_users))


def _head_and_sample(data: TrainingData, settings: RecommendSettings) -> tuple[DenseHead, UserSlice]:
    from recsys_spark.algorithms.dense_head import DenseHead, head_size
    from recsys_spark.evaluation.holdout import collect_sample

    packed, seed = data.shared("likes", data.packed.likes), settings.seed
    size = head_size(data.packed.item_counts, settings.ease_items)
    share = min(SAMPLED_USERS / packed.n_users, SAMPLED_RATINGS / packed.n_ratings)
    head = data.shared(("head", size), lambda: DenseHead.of(packed, size, data.rating_sums))
    return head, data.shared(("sample", seed), lambda: collect_sample(packed, share, seed))


def _add_up(
    chosen: BlendSettings,
    head: DenseHead,
    data: TrainingData,
    by_ratings: ItemWeights,
    by_content: ItemWeights | None,
) -> ItemWeights:
    """The dense parts within the head, neighbors wherever either item is beyond it, and content."""
    from scipy.sparse import csr_array

    from recsys_spark.algorithms.dense_head import KNN_NEIGHBORS, TYPICAL_WEIGHTS, kth_largest, typical

    def scaled(rows: ItemWeights, factors: np.ndarray) -> csr_array:
        return csr_array(((rows.weight * factors).astype("f4"), rows.target.astype("i4"), rows.indptr), shape)

    counts, shape = data.counts, (data.n_items, data.n_items)
    priors = chosen.priors(counts, data.rating_sums, head.size, data.scale)
    dense = chosen.combine(
        *map(head.rescaled, (head.ease(chosen.ease_l2), head.next_items(), head.nearest_items()))
    )
    dense *= priors[: head.size]
    dense[np.abs(dense) < kth_largest(np.abs(dense), HEAD_WEIGHTS)] = 0
    total = csr_array(dense)
    total.resize(shape)

    neighbors = by_ratings.strongest(KNN_NEIGHBORS)
    largest = neighbors.strongest(TYPICAL_WEIGHTS)
    unit = typical(ragged.row_sums(largest.indptr, largest.weight), counts)
    beyond = neighbors.where(np.maximum(ragged.row_of(neighbors.indptr), neighbors.target) >= head.size)
    total += scaled(beyond, BEYOND_HEAD_WEIGHT * priors[beyond.target] / unit)
    if by_content is not None:
        alike = by_content.strongest(CONTENT_NEIGHBORS)
        fade = CONTENT_FADE / (CONTENT_FADE + ragged.broadcast(counts, alike.indptr))
        total += scaled(alike, CONTENT_WEIGHT * fade * priors[alike.target])
    return ItemWeights.sorted(total.indptr, total.indices, total.data)


def _choose_settings(
    start: BlendSettings,
    fixed: Collection[str],
    head: DenseHead,
    sample: UserSlice,
    scale: RatingScale,
    seed: int,
) -> BlendSettings:
    """Choose on held-out ratings of `sample`. They are first subtracted from `head`, so nothing leaks."""
    from recsys_spark.evaluation.holdout import Holdout
    from recsys_spark.evaluation.splits import UserTimeSplit

    choices: dict[str, list[float]] = {
        "ease_l2": [max(start.ease_l2 / 5, 1), start.ease_l2 * 4],
        "half_life": [] if head.follows is None else [1.5, 15, 0],
        "follow_weight": [] if head.follows is None else [0, 0.3, 2.5],
        "knn_weight": [0, 1, 4],
        "popularity_bias": [-0.4, 0, 0.2],
        "quality_bias": [0, 0.5] if scale.explicit else [],
    }
    choices = {name: values for name, values in choices.items() if values and name not in fixed}
    holdout = Holdout.of(sample, UserTimeSplit(VALIDATION_SHARE, seed), sample.item_ids, seed)
    if not choices or np.count_nonzero(np.diff(holdout.indptr)) < FEWEST_USERS or head.size <= LIST_LENGTH:
        return start
    trained = head.replacing(Histories.of(sample), holdout.known)
    return BlendSettings(
        **coordinate_search(asdict(start), choices, _Validation(trained, holdout, scale).score, MARGIN)
    )


class _Validation:
    """nDCG within the head. Each part's scores are computed once, and settings only change their sum."""

    def __init__(self, head: DenseHead, holdout: Holdout, scale: RatingScale) -> None:
        self._head, self._holdout, self._scale = head, holdout, scale
        self._seen = head.users_by_items(holdout.known, np.ones(len(holdout.known.rating))).nonzero()
        self._follows, self._nearest = head.rescaled(head.next_items()), head.rescaled(head.nearest_items())
        self._ease: dict[float, np.ndarray] = {}
        self._parts: dict[tuple[float, float], list[np.ndarray]] = {}

    def score(self, params: Params) -> np.ndarray:
        tried, head = BlendSettings(**params), self._head
        scores = tried.combine(*self._part_scores(tried.ease_l2, tried.half_life))
        scores *= tried.priors(head.counts, head.rating_sums, head.size, self._scale)
        scores[self._seen] = -np.inf
        best = np.argpartition(scores, -LIST_LENGTH, axis=1)[:, -LIST_LENGTH:]
        order = np.argsort(-np.take_along_axis(scores, best, axis=1), axis=1)
        return ndcg(*self._holdout.hits(np.take_along_axis(best, order, axis=1), self._scale.good))

    def _part_scores(self, l2: float, half_life: float) -> list[np.ndarray]:
        if l2 not in self._ease:
            self._ease[l2] = self._head.rescaled(self._head.ease(l2))
        if (l2, half_life) not in self._parts:
            known = self._holdout.known
            weights = np.maximum(HistoryWeighting(self._scale, half_life).weights(known), 0)
            history = self._head.users_by_items(known, weights)
            self._parts = {
                (l2, half_life): [history @ part for part in (self._ease[l2], self._follows, self._nearest)]
            }
        return self._parts[l2, half_life]
