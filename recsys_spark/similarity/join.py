"""The cross-check engine: the self-join in DataFrame operations. It forms Σ (ratings per user)² rows."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from pyspark.sql import Window
from pyspark.sql import functions as F

from recsys_spark.runtime.rows import Rows
from recsys_spark.runtime.workspace import Batches, Shelf, Yielded
from recsys_spark.similarity.best import standings_of
from recsys_spark.similarity.lists import Pages
from recsys_spark.similarity.measures import score_pairs
from recsys_spark.similarity.problem import Problem
from recsys_spark.similarity.sparse import Sparse

VALUES = pa.schema([("item", pa.int64()), ("user", pa.int64()), ("value", pa.float64())])
SUMS = ["n", "xy", "x", "y", "xx", "yy"]  # in the order of measures.py


def dataframe_join(problem: Problem, pages: Pages) -> Shelf:
    """Lists by page, as `blocked_join` gives them."""
    work, scoring = problem.packed.work, problem.scoring
    blocks = problem.cut_into_blocks([0, problem.n_items])
    items = blocks.items
    values = Rows(work, "", VALUES, blocks.shelf, [[key] for key in blocks.keys(0)], _as_rows).to_frame()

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
    if blocks.meets_all.any():
        near = work.spark.createDataFrame(
            [(i,) for i in np.flatnonzero(blocks.meets_all).tolist()], "neighbor long"
        )
        strangers = work.spark.range(problem.n_items).toDF("item").crossJoin(near)
        sums = sums.join(strangers, ["item", "neighbor"], "full").fillna(0.0)

    def score(batches: Batches) -> Batches:
        for batch in batches:
            batch = batch.take(np.argsort(batch["item"]))
            item, neighbor = np.array(batch["item"]), np.array(batch["neighbor"])
            all_sums, scores = np.array([batch[name] for name in SUMS]), np.empty(len(item))
            for pairs in np.split(np.arange(len(item)), np.flatnonzero(np.diff(item)) + 1):
                of_item = all_sums[:, pairs].copy(), items.total[neighbor[pairs]], items.total[item[pairs[0]]]
                score_pairs(scoring, *of_item, scores[pairs[0] : pairs[-1] + 1])
            standing = standings_of(scores * items.appeal[neighbor], neighbor)
            yield pa.record_batch([item, standing, batch["n"]], names=["item", "standing", "support"])

    def gather(batches: Batches) -> Yielded:
        for batch in batches:
            yield from pages.gather(*map(np.array, batch.columns))

    scored = sums.where("item != neighbor").mapInArrow(score, "item long, standing long, support double")
    rank = F.row_number().over(Window.partitionBy("item").orderBy(F.desc("standing")))
    best = scored.where("standing > 0").withColumn("rank", rank).where(F.col("rank") <= problem.k)
    lists = work.run("Joining ratings", best.drop("rank"), gather)
    blocks.shelf.release()
    return lists


def _as_rows(_: int, parcels: Iterator[Sparse]) -> Iterator[pa.Table]:
    for by_item in parcels:
        item = np.repeat(np.arange(by_item.n_rows), np.diff(by_item.indptr))
        yield pa.table([item, by_item.idx, by_item.values], names=VALUES.names)
