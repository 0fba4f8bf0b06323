"""als: item factors from Spark ML's implicit ALS. Every user is folded in, so new ratings need no refit.

After Hu, Koren and Volinsky, "Collaborative Filtering for Implicit Feedback Datasets" (2008). The reasons
follow that paper too: a folded-in score is a sum with one term for each rated item.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pyarrow as pa

from recsys_spark.algorithms.history_weighting import HistoryWeighting
from recsys_spark.algorithms.recommender import (
    HALF_LIVES,
    Recommender,
    ScoringInput,
    SearchSpace,
    StoredColumns,
)
from recsys_spark.algorithms.scorer import DISLIKE_NEIGHBORS, WeightedHistory
from recsys_spark.engine.platform import is_local, read_conf, spark_context
from recsys_spark.engine.scratch import temporary_folder
from recsys_spark.matrix import ragged
from recsys_spark.matrix.histories import UNKNOWN, Histories, Pairs
from recsys_spark.matrix.item_weights import ItemWeights
from recsys_spark.wording import counted

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

    from recsys_spark.algorithms.neighbor_tables import NeighborTables
    from recsys_spark.algorithms.training import TrainingData
    from recsys_spark.matrix.packed import PackedRatings
    from recsys_spark.matrix.slices import UserSlice
    from recsys_spark.settings.recommend import RecommendSettings

log = logging.getLogger(__name__)

# Each round lengthens the lineage, and without checkpoints a few dozen overflow the JVM's stack.
SAFE_ITERATIONS = 15
RATINGS_PER_BLOCK = 2_000_000
TRIPLES = pa.schema({"user": pa.int32(), "item": pa.int32(), "rating": pa.float32()})
CANDIDATES = 20_000  # the most rated; scoring every item for every user would be a cross join


@dataclass(frozen=True)
class Als(Recommender):
    factors: np.ndarray  # float32[n_items, rank]; zeros for an item that nobody liked
    l2: float
    confidence: float

    search_space: ClassVar[SearchSpace] = {
        "als_confidence": [0.5, 2, 10],
        "als_l2": [0.02, 0.1, 0.5],
        "als_rank": [16, 32, 64],
        **HALF_LIVES,
    }
    is_slow = True

    @classmethod
    def fit(cls, data: TrainingData, tables: NeighborTables, settings: RecommendSettings) -> Self:
        weighting = data.weighting(settings.half_life)
        factors = fit_item_factors(data.packed, data.n_items, weighting.preference, settings, implicit=True)
        return cls(weighting, factors, settings.als_l2, settings.als_confidence)

    def to_table(self) -> tuple[pa.Table, dict[str, Any]]:
        n_items, rank = self.factors.shape
        factors = ragged.to_arrow(np.arange(n_items + 1) * rank, self.factors.ravel())
        return pa.table({"factors": factors}), {"l2": self.l2, "confidence": self.confidence}

    @classmethod
    def from_table(cls, weighting: HistoryWeighting, columns: StoredColumns, about: dict[str, Any]) -> Self:
        factors = columns["factors"].reshape(len(columns["factors_indptr"]) - 1, -1)
        return cls(weighting, factors, about["l2"], about["confidence"])

    def scoring_input(self, histories: Histories, n: int, allowed: np.ndarray) -> ScoringInput:
        """Scores are computed here: the history holds the top items, and the matrix is the identity."""
        candidates = np.flatnonzero(allowed)[:CANDIDATES]
        pool, weights = self.factors[candidates], self.weighting.weights(histories)
        items, scores, because = [], [], []
        for start, stop in zip(histories.indptr[:-1], histories.indptr[1:], strict=True):
            rated = histories.item_idx[start:stop]
            terms = self._fold_in(rated, weights[start:stop])
            score = pool @ terms.sum(axis=0).astype(np.float32)
            likes_something = (weights[start:stop] > 0).any()
            chosen = (
                _largest(score, n + len(rated)) if likes_something else _largest(-score, DISLIKE_NEIGHBORS)
            )
            chosen = chosen[~np.isin(candidates[chosen], rated)][: n if likes_something else None]
            gains = np.where(weights[start:stop] > 0, pool[chosen] @ terms.T, -np.inf)
            items.append(candidates[chosen])
            scores.append(score[chosen])
            because.append(start + gains.argmax(axis=1) if len(chosen) else chosen)
        indptr = ragged.indptr_of([len(chosen) for chosen in items])
        history = WeightedHistory(
            indptr, np.concatenate(items, dtype="i4"), np.concatenate(scores, dtype="f8")
        )
        return ScoringInput(history, self._identity, np.concatenate(because))

    def scores(self, pairs: Pairs, n_items: int) -> np.ndarray:
        known, scores = pairs.known, np.full(len(pairs.item_idx), np.nan)
        weights = self.weighting.weights(known)
        for user in np.flatnonzero(ragged.row_sums(known.indptr, weights > 0)):
            past, asked = slice(*known.indptr[user : user + 2]), slice(*pairs.indptr[user : user + 2])
            user_factors = self._fold_in(known.item_idx[past], weights[past]).sum(axis=0)
            items = pairs.item_idx[asked]
            scores[asked] = np.where(items == UNKNOWN, 0, self.factors[items] @ user_factors)
        return scores

    def _fold_in(self, rated: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """A row for each rating; the rows add up to the user's factors."""
        own = self.factors[rated].astype(np.float64)
        ridge = self.l2 * max(len(rated), 1) * np.eye(len(self._gram))  # Spark scales it by the count too
        normal = self._gram + self.confidence * own.T @ own + ridge
        return (1 + self.confidence) * weights[:, None] * (own @ np.linalg.inv(normal))

    @cached_property
    def _gram(self) -> np.ndarray:
        factors = self.factors.astype(np.float64)
        return factors.T @ factors

    @cached_property
    def _identity(self) -> ItemWeights:
        n_items = len(self.factors)
        return ItemWeights.of(np.arange(n_items + 1), np.arange(n_items), np.ones(n_items))


def _largest(scores: np.ndarray, k: int) -> np.ndarray:
    """The positions of up to k positive scores, largest first."""
    positive = np.flatnonzero(scores > 0)
    if len(positive) > k:
        positive = np.sort(positive[np.argpartition(scores[positive], -k)[-k:]])
    return positive[np.argsort(-scores[positive], kind="stable")]


def fit_item_factors(
    packed: PackedRatings,
    n_items: int,
    targets: Callable[[Histories], np.ndarray],
    settings: RecommendSettings,
    *,
    implicit: bool,
) -> np.ndarray:
    """float32[n_items, rank], fitted to one of `targets` for each rating. ALS sees positions, never ids."""
    from pyspark.ml.recommendation import ALS

    factors = np.zeros((n_items, settings.als_rank), np.float32)
    triples = _triples(packed, targets, implicit)
    if triples.isEmpty():
        return factors
    n_blocks = 1 + packed.n_ratings // RATINGS_PER_BLOCK  # not from the cores, since it changes the result
    with _iterations(packed.exchange.spark, settings.als_iterations) as iterations:
        log.info("Fitting ALS: %s, %s", counted(settings.als_rank, "factor"), counted(iterations, "round"))
        model = ALS(
            rank=settings.als_rank,
            maxIter=iterations,
            regParam=settings.als_l2,
            implicitPrefs=implicit,
            alpha=settings.als_confidence,
            seed=settings.seed,
            numUserBlocks=n_blocks,
            numItemBlocks=n_blocks,
        ).fit(triples)
        for item_idx, features in model.itemFactors.toLocalIterator():
            factors[item_idx] = features
    return factors


def _triples(packed: PackedRatings, targets: Callable[[Histories], np.ndarray], implicit: bool) -> DataFrame:
    first_users = packed.first_users

    def number(index: int, users: UserSlice) -> Iterator[pa.Table]:
        histories = Histories.of(users)
        user_idx, values = first_users[index] + ragged.row_of(histories.indptr), targets(histories)
        triples = pa.table([user_idx, histories.item_idx, values.astype("f4")], names=TRIPLES.names)
        # Spark regularizes by the number of likes, so a user or item with none can be singular.
        yield triples.filter(pa.array(values > 0)) if implicit else triples

    return packed.table("Preparing ALS", number, TRIPLES).to_frame()


@contextmanager
def _iterations(spark: SparkSession, wanted: int) -> Iterator[int]:
    """How many rounds can run safely, with a temporary checkpoint folder where that is possible."""
    context = spark_context(spark)
    has_folder = read_conf(spark, "spark.checkpoint.dir") or (context and context.getCheckpointDir())
    if wanted <= SAFE_ITERATIONS or has_folder:
        yield wanted
    elif context and is_local(spark):
        with temporary_folder() as folder:
            context.setCheckpointDir(f"file:{folder}")
            try:
                yield wanted
            finally:
                context.setCheckpointDir(None)  # type: ignore[arg-type]
    else:
        log.warning(
            "ALS stops after %s of %s rounds, as more need a checkpoint folder. Set spark.checkpoint.dir "
            "(Spark 4), or call setCheckpointDir, to a folder that all executors share.",
            SAFE_ITERATIONS,
            wanted,
        )
        yield SAFE_ITERATIONS
