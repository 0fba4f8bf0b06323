"""The Spark applications that benchmarks.cluster submits.

applications.py empty
applications.py warm RATINGS OUT REPEATS    prints the median seconds of each way as JSON
"""

from __future__ import annotations

import json
import sys

from pyspark.sql import SparkSession


def empty(spark: SparkSession) -> None:
    """The least that any Python job costs."""
    spark.range(0, 2, 1, 2).mapInArrow(lambda batches: batches, "id long").collect()


def warm(spark: SparkSession, data: str, out: str, repeats: str) -> None:
    from benchmarks.timing import medians, peer
    from recsys_spark import item_neighbors
    from recsys_spark.pipelines import neighbors
    from recsys_spark.settings.jobs import NeighborsJob

    def job() -> None:
        neighbors.run(spark, NeighborsJob(data=data, items="none", out=f"{out}/model", min_ratings=50))

    def own_frame() -> None:
        table = item_neighbors(spark.read.parquet(data), min_ratings=50)
        table.write.mode("overwrite").parquet(f"{out}/library")

    medians(1, job=job, own_frame=own_frame)
    theirs = lambda: peer("similaripy", data, 50, f"{out}/peer")  # noqa: E731
    print(json.dumps(medians(int(repeats), job=job, own_frame=own_frame, theirs=theirs)))


if __name__ == "__main__":
    session = SparkSession.builder.getOrCreate()
    session.sparkContext.setLogLevel("WARN")
    {"empty": empty, "warm": warm}[sys.argv[1]](session, *sys.argv[2:])
