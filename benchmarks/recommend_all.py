"""`recommend-all --algorithm item-knn` in a running session, beside implicit's batch `recommend`.

Both sides have their 100 cosine neighbors already, and list 10 unseen items for every user.
"""

import argparse
import tempfile
from collections.abc import Callable

import numpy as np
import pandas as pd
from implicit.nearest_neighbours import CosineRecommender
from scipy import sparse

from benchmarks.shapes import movielens_folder
from benchmarks.timing import medians
from recsys_spark.algorithms.lists import ListRules
from recsys_spark.cli import run
from recsys_spark.cli.jobs import parse_job
from recsys_spark.engine.session import spark_session
from recsys_spark.lookup.recommenders import open_recommender
from recsys_spark.pipelines.common import stored
from recsys_spark.pipelines.recommend_all import list_table
from recsys_spark.pipelines.remembered import make_request
from recsys_spark.store.folders import open_folder
from recsys_spark.store.runs import current_run


def median_seconds(action: Callable[[], object], repeats: int) -> float:
    return medians(repeats, action=action)["action"]


def time_ours(data: str, repeats: int) -> dict[str, float]:
    """Both figures include each row's reason, and writing Parquet."""
    with spark_session() as spark, tempfile.TemporaryDirectory() as out:
        job = ["recommend-all", "--algorithm", "item-knn", "--out", f"{out}/model"]
        run([*job, "--data", data, "--shrinkage", "0"])
        whole_job = median_seconds(lambda: run(job), repeats)
        request = make_request(spark, job[0], parse_job(job), current_run(f"{out}/model"))
        with stored(spark, request) as inputs:
            assert inputs.model is not None
            rows = list_table(
                inputs,
                open_recommender(inputs.model, "item-knn"),
                10,
                ListRules(inputs.listable, inputs.trends),
            )
            lists_alone = median_seconds(lambda: rows.write(open_folder(out).destination("lists")), repeats)
    return {
        "the whole job, from the stored ratings to a published run": whole_job,
        "from packed ratings": lists_alone,
    }


def time_implicit(data: str, repeats: int) -> float:
    """The call alone, on a matrix in memory."""
    ratings = pd.read_parquet(data)
    users, items = (pd.factorize(ratings.iloc[:, column])[0].astype(np.int32) for column in (0, 1))
    matrix = sparse.csr_matrix((ratings.iloc[:, 2].to_numpy(np.float64), (users, items)))
    model = CosineRecommender(K=101)  # it counts the item itself
    model.fit(matrix, show_progress=False)
    return median_seconds(lambda: model.recommend(np.arange(matrix.shape[0]), matrix, N=10), repeats)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--user-share", type=float, default=1.0)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    data = str(movielens_folder(options.user_share) / "ratings.parquet")
    theirs = time_implicit(data, options.repeats)
    print(f"implicit's recommend: {theirs:.1f} s")
    for label, ours in time_ours(data, options.repeats).items():
        print(f"recommend-all, {label}: {ours:.1f} s, {theirs / ours:.2f}x as fast")


if __name__ == "__main__":
    main()
