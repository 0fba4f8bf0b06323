"""Lists in ALS's shape: an id, and `recommendations`, an array of structs of an id and a `rating`."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Window
from pyspark.sql import functions as F

from recsys_spark.algorithms.best_users import UserRanker
from recsys_spark.algorithms.lists import make_lists, pair_batches, user_batches
from recsys_spark.engine.tables import DriverTable, spark_schema
from recsys_spark.lookup.options import ListOptions
from recsys_spark.matrix import ragged
from recsys_spark.matrix.histories import UNKNOWN, Histories
from recsys_spark.matrix.slices import UserSlice
from recsys_spark.ml.histories import USER, map_with_histories
from recsys_spark.ml.ids import ids_as
from recsys_spark.pipelines.fitted import FittedModel

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

LISTS = "recommendations"
BYTES_PER_ENTRY = 200  # of an item's list at a task's peak, with a margin for the slice


def for_all_users(fitted: FittedModel, n: int, options: ListOptions, user: str, item: str) -> DataFrame:
    packed, (lists_of, kind) = fitted.inputs.packed, _item_lists(fitted, n, options, item)

    def for_slice(_: int, users: UserSlice) -> Iterator[pa.Table]:
        for histories in user_batches(Histories.of(users), n):
            yield pa.table({user: histories.user_ids, LISTS: lists_of(histories)})

    return packed.table(
        "Recommending", for_slice, pa.schema({user: packed.user_type, LISTS: kind})
    ).to_frame()


def for_users(fitted: FittedModel, users: DataFrame, n: int, options: ListOptions, item: str) -> DataFrame:
    """`users` has one column."""
    packed, (lists_of, kind) = fitted.inputs.packed, _item_lists(fitted, n, options, item)
    (user,) = users.columns
    keyed = users.distinct().select("*", ids_as(users, user, packed.user_type)).toDF("given", USER)

    def for_rows(table: pa.Table, histories: Histories, indptr: np.ndarray) -> Iterator[pa.Table]:
        for some, rows in pair_batches(histories, indptr, n):
            lists = lists_of(some).take(ragged.row_of(rows))
            yield pa.table({"given": table["given"][rows[0] : rows[-1]], LISTS: lists})

    schema = keyed.select("given").schema
    schema = type(schema)([*schema, *spark_schema(pa.schema({LISTS: kind}))])
    return map_with_histories(keyed, packed, for_rows, schema).toDF(user, LISTS)


def _item_lists(
    fitted: FittedModel, n: int, options: ListOptions, item: str
) -> tuple[Callable[[Histories], pa.Array], pa.DataType]:
    """A function from users to their lists, and the lists' type."""
    recommender, rules = fitted.recommender, fitted.rules(options)
    ids = fitted.inputs.items["item_id"].combine_chunks()

    def lists_of(histories: Histories) -> pa.Array:
        lists = make_lists(recommender, histories, n, rules)
        entries = pa.StructArray.from_arrays(
            [ids.take(lists.item_idx), lists.score.astype("f4")], [item, "rating"]
        )
        return pa.ListArray.from_arrays(lists.indptr.astype(np.int32), entries)

    return lists_of, pa.list_(pa.struct({item: ids.type, "rating": pa.float32()}))


def for_items(fitted: FittedModel, items: DataFrame | None, n: int, user: str, item: str) -> DataFrame:
    """`items` has one column, and is collected. None stands for all of the model's."""
    inputs = fitted.inputs
    known = inputs.items["item_id"].combine_chunks()
    asked = known
    if items is not None:
        ids = items.select(ids_as(items, item, known.type)).distinct().collect()
        asked = pa.array([row[0] for row in ids], known.type)
    item_idx = pc.index_in(asked, known).fill_null(UNKNOWN)
    entries = _best_users_by_slice(fitted, np.unique(item_idx), min(n, inputs.packed.n_users))
    by_score = Window.partitionBy("item_idx").orderBy(F.desc("score"), F.desc("count"), "user")
    ranked = entries.withColumn("rank", F.row_number().over(by_score)).where(F.col("rank") <= n)
    in_order = F.array_sort(F.collect_list(F.struct("rank", "user", "score")))
    listed = F.transform(
        in_order, lambda row: F.struct(row.user.alias(user), row.score.cast("float").alias("rating"))
    )
    lists = ranked.groupBy("item_idx").agg(listed.alias(LISTS))
    owners = DriverTable(inputs.exchange, pa.table({"id": asked, "item_idx": item_idx})).to_frame()
    return owners.join(lists, "item_idx", "left").select(
        F.col("id").alias(item), F.coalesce(LISTS, F.array()).alias(LISTS)
    )


def _best_users_by_slice(fitted: FittedModel, items: np.ndarray, n: int) -> DataFrame:
    packed, recommender, n_items = fitted.inputs.packed, fitted.recommender, len(fitted.inputs.items)
    n_rounds = math.ceil(len(items) * n * BYTES_PER_ENTRY / packed.exchange.task_memory)
    schema = pa.schema(
        {"item_idx": pa.int32(), "user": packed.user_type, "score": pa.float64(), "count": pa.int64()}
    )

    def for_slice(_: int, users: UserSlice) -> Iterator[pa.Table]:
        ranker = UserRanker(recommender, Histories.of(users), n_items)
        for some in np.array_split(items, max(min(n_rounds, len(items)), 1)):
            rows, scores = ranker.best_users(some, n)
            filled = np.isfinite(scores)
            owners, rows = some[np.nonzero(filled)[0]], rows[filled]
            yield pa.table(
                [owners, users.user_ids.take(rows), scores[filled], users.counts[rows]], schema.names
            )

    return packed.table("Ranking users", for_slice, schema).to_frame()
