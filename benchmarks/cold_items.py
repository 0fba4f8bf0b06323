"""Neighbors of unrated films: hide the ratings of a fifth of those with 20+, and compare with the truth."""

import numpy as np
import pandas as pd

from benchmarks.real_data import data_folder, tables_of
from recsys_spark.engine.session import spark_session

TRUE_NEIGHBORS = 50


def true_neighbors(ratings: pd.DataFrame, films: np.ndarray, shrinkage: float) -> pd.DataFrame:
    """By the cosine of who rated what."""
    rated = pd.crosstab(ratings.movieId, ratings.userId).astype(float)
    shared = rated @ rated.loc[films].T
    scores = (shared**2 / (shared + shrinkage)).div(np.sqrt(rated.sum(axis=1)), axis=0)
    pairs = [
        (film, other) for film in films for other in scores[film].drop(film).nlargest(TRUE_NEIGHBORS).index
    ]
    return pd.DataFrame(pairs, columns=["item_id", "neighbor_id"])


def main() -> None:
    with spark_session():
        for name in ("ml-latest-small-2018", "ml-latest-small-2016"):
            folder = data_folder() / name
            ratings = pd.read_csv(folder / "ratings.csv")
            counts = ratings.movieId.value_counts().sort_index()
            hidden = counts[counts >= 20].sample(frac=0.2, random_state=0).index.to_numpy()
            tables = tables_of(
                ratings[~ratings.movieId.isin(hidden)], [folder / "movies.csv", folder / "tags.csv"]
            )
            lists = tables["hybrid_neighbors"]
            lists = lists[lists.item_id.isin(hidden) & (lists["rank"] <= 10)]
            most_rated = pd.DataFrame({"item_id": hidden}).merge(
                pd.DataFrame({"neighbor_id": tables["items"].item_id[:10]}), how="cross"
            )
            print(f"{name}: {lists.neighbor_id.nunique()} distinct films in the top 10")
            for shrinkage in (0, 20):
                truth = true_neighbors(ratings, hidden, shrinkage)
                ours, popular = (
                    len(listed.merge(truth)) / (10 * len(hidden)) for listed in (lists, most_rated)
                )
                print(f"  in the true top 50, shrinkage {shrinkage}: {ours:.3f}; most rated: {popular:.3f}")


if __name__ == "__main__":
    main()
