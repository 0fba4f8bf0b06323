"""Item factors from Spark ML's ALS."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from recsys_spark.engine.platform import is_local, read_conf, spark_context
from recsys_spark.engine.scratch import temporary_folder
from recsys_spark.matrix.packed import PackedRatings
from recsys_spark.matrix.slices import UserSlice
from recsys_spark.recommend import ragged
from recsys_spark.recommend.histories import Histories
from recsys_spark.settings.recommend import RecommendSettings

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

log = logging.getLogger(__name__)

# Each round lengthens the lineage, and without checkpoints a few dozen overflow the JVM's stack.
SAFE_ITERATIONS = 15
RATINGS_PER_BLOCK = 2_000_000
TRIPLES = pa.schema({"user": pa.int32(), "item": pa.int32(), "rating": pa.float32()})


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
        log.info("Fitting ALS: %s factors, %s rounds", settings.als_rank, iterations)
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
        fitted: Any = model.itemFactors.toPandas()
    factors[fitted["id"]] = np.stack(fitted["features"])
    return factors


def _triples(packed: PackedRatings, targets: Callable[[Histories], np.ndarray], implicit: bool) -> DataFrame:
    first_users = packed.first_users

    def number(index: int, users: UserSlice) -> Iterator[pa.Table]:
        histories = Histories.of(users)
        user_idx, values = first_users[index] + ragged.owners(histories.indptr), targets(histories)
        triples = pa.table([user_idx, histories.item_idx, values.astype("f4")], names=TRIPLES.names)
        # Spark regularizes by the number of likes, so a user or item with none can be singular.
        yield triples.filter(pa.array(values > 0)) if implicit else triples

    return packed.table("Preparing ALS", number, TRIPLES).to_frame()


@contextmanager
def _iterations(spark: SparkSession, wanted: int) -> Iterator[int]:
    """How many rounds can run safely, with a checkpoint folder lent for the while if that is possible."""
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
