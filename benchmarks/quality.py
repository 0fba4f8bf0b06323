"""Recommendation quality on the real data sets under RECSYS_TEST_DATA, with no options but the input's."""

import contextlib
import io
import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from surprise import Dataset, KNNBaseline, Reader

from benchmarks.real_data import data_folder
from recsys_spark.cli import run
from recsys_spark.engine.session import spark_session

DATA_SETS = {
    "ml-latest-small-2018": [],
    "ml-latest-small-2016": [],
    "online-retail": ["--user-column", "CustomerID", "--where", "Quantity > 0"],
    "online-retail/": ["--user-column", "InvoiceNo", "--where", "Quantity > 0"],
    "sar/demoUsage.csv": [],
}
SURPRISE_OPTIONS = {
    "its defaults": {},
    "items, pearson_baseline": {"name": "pearson_baseline", "user_based": False},
}


def evaluate(data: Path, options: list[str]) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()) as printed:
        run(["evaluate", "--json", "--data", str(data), "--out", folder, *options])
    return pd.DataFrame(json.loads(printed.getvalue())["results"]).set_index(["task", "algorithm"])


def surprise_rmse(ratings_file: Path, sim_options: dict[str, object]) -> float:
    """On the user-time split, made again here with pandas."""
    ratings, hashed = pd.read_csv(ratings_file), pd.util.hash_array
    tie = hashed(
        hashed(ratings.userId.to_numpy()) + hashed(hashed(ratings.movieId.to_numpy())) + np.uint64(1)
    )
    ratings = ratings.assign(tie=tie).sort_values(["userId", "timestamp", "tie"])
    by_user = ratings.groupby("userId")
    held = by_user.cumcount(ascending=False) < by_user.userId.transform("size") // 5
    training = Dataset.load_from_df(ratings[~held].iloc[:, :3], Reader(rating_scale=(0.5, 5)))
    model = KNNBaseline(sim_options=sim_options, verbose=False).fit(training.build_full_trainset())
    errors = [model.predict(row.userId, row.movieId).est - row.rating for row in ratings[held].itertuples()]
    return float(np.sqrt(np.mean(np.square(errors))))


def main() -> None:
    folder = data_folder()
    with spark_session():
        for name, options in DATA_SETS.items():
            results = evaluate(folder / name, options)
            print(f"\n{name}", *options)
            print(results.loc["ranking", ["ndcg", "ndcg_low", "ndcg_high", "recall", "coverage"]].round(4))
            print(results.loc["neighbors", ["hit_rate"]].round(4))
            if "rmse" in results:
                print(results.loc["rating", ["rmse", "mae"]].round(4))
                for label, sim_options in SURPRISE_OPTIONS.items():
                    rmse = surprise_rmse(folder / name / "ratings.csv", dict(sim_options))
                    print(f"Surprise KNNBaseline ({label}): RMSE {rmse:.4f}")


if __name__ == "__main__":
    main()
