"""The cross-check engine: the self-join in DataFrame operations. It forms Σ (ratings per user)² rows."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from pyspark.sql import Window
from pyspark.sql import functions as F

from recsys_spark.engine.exchange import Batches, Blocks, StageOutput, map_in_arrow
from recsys_spark.matrix.slices import UserSlice
from recsys_spark.similarity.kernels.score import score_pairs
from recsys_spark.similarity.kernels.top_k import sort_keys_of
from recsys_spark.similarity.lists import ItemRanges
from recsys_spark.similarity.similarity_input import SimilarityInput

VALUES = pa.schema([("item", pa.int64()), ("user", pa.int64()), ("value", pa.float64())])
SUMS = ["n", "xy", "x", "y", "xx", "yy"]  # in the order of measures/base.py


def dataframe_join(join_input: SimilarityInput, ranges: ItemRanges) -> StageOutput:
    """Partial lists by range of items, as `blocked_join` gives them."""
    packed, weighting, scoring, n_items = (
        join_input.packed,
        join_input.weighting,
        join_input.scoring,
        join_input.n_items,
    )
    exchange, first_users = packed.exchange, packed.first_users

    def as_rows(index: int, users: UserSlice) -> Iterator[pa.Table]:
        matrix = weighting.matrix(users)
        user_idx = users.per_rating(first_users[index] + np.arange(len(users.user_ids)))
        yield pa.table([matrix.idx, user_idx, matrix.values], names=VALUES.names).filter(matrix.idx < n_items)

    def item_sums(users: UserSlice) -> np.ndarray:
        matrix = weighting.matrix(users)
        terms = np.square(matrix.values, dtype=np.float64), matrix.values < 0
        return np.array([np.bincount(matrix.idx, term, n_items)[:n_items] for term in terms])

    squares, n_negative = packed.add_up("Totalling items", item_sums)
    items = join_input.item_terms.of(np.arange(n_items), squares)
    pairs_with_all = join_input.item_terms.pairs_with_all(items.item_idx, squares, n_negative.any())
    values = packed.table("Unpacking", as_rows, VALUES).to_frame()

    x, y = F.col("x"), F.col("y")
    sums = (
        values.toDF("item", "user", "x")
        .join(values.toDF("neighbor", "user", "y"), "user", "inner")
        .groupBy("item", "neighbor")
        .agg(
            *(
                F.sum(term).alias(name)
                for name, term in zip(SUMS, [F.lit(1.0), x * y, x, y, x * x, y * y], strict=True)
            )
        )
    )
    if pairs_with_all.any():
        near = exchange.spark.createDataFrame(
            [(i,) for i in np.flatnonzero(pairs_with_all).tolist()], "neighbor long"
        )
        unrelated = exchange.spark.range(join_input.n_items).toDF("item").crossJoin(near)
        sums = sums.join(unrelated, ["item", "neighbor"], "full").fillna(0.0)

    def score(batches: Batches) -> Batches:
        for batch in batches:
            batch = batch.take(np.argsort(batch["item"]))
            item, neighbor = np.array(batch["item"]), np.array(batch["neighbor"])
            all_sums, scores = np.array([batch[name] for name in SUMS]), np.empty(len(item))
            for pairs in np.split(np.arange(len(item)), np.flatnonzero(np.diff(item)) + 1):
                of_item = all_sums[:, pairs].copy(), items.total[neighbor[pairs]], items.total[item[pairs[0]]]
                score_pairs(scoring, *of_item, scores[pairs[0] : pairs[-1] + 1])
            sort_key = sort_keys_of(scores * items.neighbor_factor[neighbor], neighbor)
            yield pa.record_batch([item, sort_key, batch["n"]], names=["item", "sort_key", "support"])

    def gather(_: int, batches: Batches) -> Blocks:
        for batch in batches:
            yield from ranges.gather(*map(np.array, batch.columns))

    scored = map_in_arrow(sums.where("item != neighbor"), score, "item long, sort_key long, support double")
    rank = F.row_number().over(Window.partitionBy("item").orderBy(F.desc("sort_key")))
    top = scored.where("sort_key > 0").withColumn("rank", rank).where(F.col("rank") <= join_input.k)
    return exchange.scan("Joining ratings", top.drop("rank"), gather)
