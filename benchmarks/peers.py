"""The scripts that people would write without this package. Each reads ratings and writes a top-100 table.

python -m benchmarks.peers similaripy|self-join RATINGS MIN_RATINGS OUT
"""

from __future__ import annotations

import os
import sys
from typing import Any

TOP_K = 100
COLUMNS = ["userId", "movieId", "rating"]


def read_matrix(path: str, min_ratings: int) -> tuple[Any, Any]:
    """Items by users, and the items' ids."""
    import numpy as np
    import pandas as pd
    from scipy.sparse import csr_matrix

    ratings = (
        pd.read_csv(path, usecols=COLUMNS)
        if path.endswith(".csv")
        else pd.read_parquet(path, columns=COLUMNS)
    )
    (items, ids), (users, _) = pd.factorize(ratings.movieId), pd.factorize(ratings.userId)
    matrix = csr_matrix((ratings.rating.to_numpy(np.float32), (items, users)))
    counts = np.diff(matrix.indptr)
    kept = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= min_ratings)]
    return matrix[kept], ids[kept]


def similaripy_cosine(matrix: Any) -> Any:
    import similaripy

    return similaripy.cosine(matrix, k=TOP_K + 1, num_threads=os.cpu_count(), verbose=False)


def similaripy_script(path: str, min_ratings: int, out: str) -> None:
    import pandas as pd

    matrix, ids = read_matrix(path, min_ratings)
    found = similaripy_cosine(matrix).tocoo()
    listed = (found.row != found.col) & (found.data > 0)
    table = {
        "item_id": ids[found.row[listed]],
        "neighbor_id": ids[found.col[listed]],
        "score": found.data[listed],
    }
    pd.DataFrame(table).to_parquet(out)


def self_join_script(path: str, min_ratings: int, out: str) -> None:
    """As a practised Spark user writes it: the item totals are broadcast, and each pair is formed once."""
    from pyspark.sql import SparkSession, Window
    from pyspark.sql import functions as F

    properties = {"spark.driver.memory": "8g", "spark.sql.shuffle.partitions": "32"}
    spark = SparkSession.builder.config(map=properties).getOrCreate()
    ratings = spark.read.csv(path, header=True, schema="user int, item int, rating double, time long")
    norms = ratings.groupBy("item").agg(
        F.count("*").alias("n"), F.sqrt(F.sum(F.col("rating") ** 2)).alias("norm")
    )
    kept = F.broadcast(norms.where(F.col("n") >= min_ratings))
    unit = ratings.join(kept, "item").selectExpr("user", "item", "rating / norm")
    pairs = unit.toDF("user", "a", "x").join(unit.toDF("user", "b", "y"), "user").where("a < b")
    once = pairs.groupBy("a", "b").agg(F.expr("sum(x * y) as score"))
    scores = once.selectExpr("stack(2, a, b, b, a) AS (item, neighbor)", "score")
    rank = F.row_number().over(Window.partitionBy("item").orderBy(F.desc("score")))
    scores.withColumn("rank", rank).where(F.col("rank") <= TOP_K).write.mode("overwrite").parquet(out)


if __name__ == "__main__":
    name, ratings_path, least, out_path = sys.argv[1:]
    {"similaripy": similaripy_script, "self-join": self_join_script}[name](ratings_path, int(least), out_path)
