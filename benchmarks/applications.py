"""The Spark applications that benchmarks.cluster submits.

applications.py empty
applications.py warm RATINGS OUT REPEATS    prints the median seconds of each way as JSON
applications.py als RATINGS OUT             prints the seconds of each step as JSON
"""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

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


def als(spark: SparkSession, data: str, out: str) -> None:
    """Ours goes first, so it is the one that pays for the cold JVMs."""
    from pyspark.ml.recommendation import ALS

    from recsys_spark import release
    from recsys_spark.ml import Recommender

    ratings, taken = spark.read.parquet(data), {}
    columns = {"userCol": "userId", "itemCol": "movieId", "ratingCol": "rating"}

    @contextmanager
    def timed(step: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        taken[step] = round(time.perf_counter() - started, 1)

    theirs = ALS(rank=64, maxIter=10, implicitPrefs=True, seed=0, **columns)
    for name, estimator in (("ours", Recommender(**columns)), ("als", theirs)):
        with timed(f"{name} fit"):
            model = estimator.fit(ratings)
        with timed(f"{name} lists"):
            model.recommendForAllUsers(10).write.parquet(f"{out}/{name}")
        with timed(f"{name} transform of a fifth"):
            pairs = ratings.where("pmod(hash(userId, movieId), 5) = 0")
            model.transform(pairs).write.format("noop").mode("overwrite").save()
        with timed(f"{name} lists of three users"):
            model.recommendForUserSubset(spark.range(1, 4).toDF("userId"), 10).collect()
        release()
    print(json.dumps(taken))


if __name__ == "__main__":
    session = SparkSession.builder.getOrCreate()
    session.sparkContext.setLogLevel("WARN")
    {"empty": empty, "warm": warm, "als": als}[sys.argv[1]](session, *sys.argv[2:])
