"""`Recommender` beside Spark ML's ALS: speed on a standalone cluster, and quality on real data."""

import json
import tempfile
from itertools import product
from pathlib import Path

import click
import numpy as np
import pandas as pd
from pyspark.ml.evaluation import RegressionEvaluator
from pyspark.ml.recommendation import ALS
from pyspark.sql import SparkSession

from benchmarks import shapes
from benchmarks.cluster import APPLICATIONS, Submitter
from benchmarks.published import recall_and_ndcg
from benchmarks.real_data import data_folder
from benchmarks.timing import compare
from recsys_spark import read_ratings, release
from recsys_spark.ml import Recommender
from tests.cluster import support
from tests.cluster.servers import standalone_cluster

DATA_SETS = {
    "ml-latest-small-2018": {},
    "ml-latest-small-2016": {},
    "online-retail": {"user_column": "CustomerID", "where": "Quantity > 0"},
    "sar/demoUsage.csv": {},
}
COLUMNS = {"userCol": "user_id", "itemCol": "item_id", "ratingCol": "rating"}
GRID = [
    {"rank": rank, "regParam": l2, "alpha": alpha}
    for rank, l2, alpha in product((8, 24, 64), (0.03, 0.3), (0.3, 2, 15))
]


@click.command(help=__doc__)
@click.option("--only", type=click.Choice(["speed", "quality"]))
def main(only: str | None) -> None:
    if only != "quality":
        speed()
    if only != "speed":
        spark = SparkSession.builder.config("spark.sql.shuffle.partitions", 4).getOrCreate()
        spark.sparkContext.setLogLevel("ERROR")
        for name, options in DATA_SETS.items():
            quality(spark, name, options)
        quality(spark, "ml-latest-small-2018", {"time_column": "none"})  # so the split is random


def speed() -> None:
    support.LONGEST_COMMAND = 7200  # seconds; ALS alone may take half an hour
    with tempfile.TemporaryDirectory() as scratch, standalone_cluster(Path(scratch) / "servers") as cluster:
        submit = Submitter(cluster.url, Path(scratch))
        (submit.folder / "events").mkdir()
        output = submit(APPLICATIONS, "als", shapes.movielens_folder() / "ratings.parquet", scratch)
    taken = json.loads(next(line for line in output.splitlines() if line.startswith("{")))
    print("Synthetic data in the shape of ml-25m. Seconds:", taken)
    ours, theirs = (taken[f"{name} fit"] + taken[f"{name} lists"] for name in ("ours", "als"))
    compare("fit and recommendForAllUsers(10)", ours, theirs, "Spark ML's ALS")


def quality(spark: SparkSession, name: str, options: dict[str, str]) -> None:
    """ALS is tuned on a validation part, and its lists leave out what the user has rated, as ours do."""
    ratings = read_ratings(spark, data_folder() / name, **options).toPandas()
    for column in ("user_id", "item_id"):  # ALS takes only small integers
        ratings[column] = ratings[column].factorize(sort=True)[0]
    are_marks = name.startswith("ml-")
    train, test = split(ratings)
    fitting, validation = split(train)

    def ndcg(estimator: ALS | Recommender, train: pd.DataFrame, test: pd.DataFrame) -> float:
        model = estimator.fit(spark.createDataFrame(train.dropna(axis="columns")))
        n = 10 + (int(train.groupby("user_id").size().max()) if isinstance(estimator, ALS) else 0)
        lists = model.recommendForAllUsers(n).selectExpr("user_id", "inline(recommendations)")
        lists = lists.toArrow().to_pandas()
        pairs = [part.user_id.to_numpy("i8") << 32 | part.item_id.to_numpy("i8") for part in (lists, train)]
        lists = lists[~np.isin(*pairs)]
        lists["rank"] = lists.groupby("user_id").cumcount() + 1
        return recall_and_ndcg(lists[lists["rank"] <= 10], test[test.rating >= 4 * are_marks], 10)[1]

    def als(settings: dict[str, float]) -> ALS:
        return ALS(implicitPrefs=True, numUserBlocks=2, numItemBlocks=2, seed=0, **settings, **COLUMNS)

    best = max(GRID, key=lambda settings: ndcg(als(settings), fitting, validation))
    theirs, ours = ndcg(als(best), train, test), ndcg(Recommender(implicitPrefs=not are_marks), train, test)
    print(
        f"{name} {options}: nDCG@10 {ours:.3f}; ALS with {best} {theirs:.3f}; {ours / theirs:.2f}x",
        flush=True,
    )
    if are_marks and not options:
        held = ratings.sample(frac=0.2, random_state=0)
        model = Recommender().fit(spark.createDataFrame(ratings.drop(held.index)))
        rmse = RegressionEvaluator(labelCol="rating").evaluate(model.transform(spark.createDataFrame(held)))
        print(f"{name}: RMSE on a random split {rmse:.4f}", flush=True)
    release()


def split(ratings: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The second part is each user's latest fifth. Equal times go in a random order."""
    ratings = ratings.sample(frac=1, random_state=0).sort_values(["user_id", "timestamp"], kind="stable")
    by_user = ratings.groupby("user_id")
    is_held = by_user.cumcount(ascending=False) < by_user.user_id.transform("size") // 5
    return ratings[~is_held], ratings[is_held]


if __name__ == "__main__":
    main()
