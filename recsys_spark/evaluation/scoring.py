"""Scoring recommenders, neighbor tables and predicted ratings against a holdout."""

from __future__ import annotations

import numpy as np

from recsys_spark.evaluation.holdout import UNKNOWN, Holdout
from recsys_spark.evaluation.metrics import ranking_metrics, with_interval
from recsys_spark.recommend import ragged
from recsys_spark.recommend.links import Links
from recsys_spark.recommend.lists import blocks, make_lists
from recsys_spark.recommend.recommender import Recommender

Figures = dict[str, float]


def listed_items(
    recommender: Recommender, holdout: Holdout, n: int, allowed: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """int[users, n], with -1 past the end of a short list."""
    made = (make_lists(recommender, block, n, allowed, counts) for block in blocks(holdout.known, n))
    return np.concatenate([_padded(lists.indptr, lists.item_idx, n) for lists in made])


def score_lists(
    listed: np.ndarray, holdout: Holdout, relevant_from: float, counts: np.ndarray, n_users: int
) -> Figures:
    """`counts` and `n_users` are those of the training part."""
    figures: Figures = {}
    for name, per_user in ranking_metrics(*holdout.hits(listed, relevant_from)).items():
        figures |= with_interval(name, per_user)
    filled = listed >= 0
    surprise = -np.log2(np.maximum(counts, 1) / n_users)
    figures["coverage"] = len(np.unique(listed[filled])) / len(counts)
    return figures | with_interval("novelty", (surprise[listed] * filled).sum(axis=1), filled.sum(axis=1))


def next_item_hits(neighbors: Links, holdout: Holdout, n: int) -> np.ndarray:
    """For each user: the share of held-out items that are among the first n neighbors of the item before."""
    first = neighbors.strongest(n)
    pairs = ragged.owners(first.indptr) << 32 | first.target
    steps = holdout.previous_idx.astype(np.int64) << 32 | holdout.item_idx
    found = np.isin(steps, pairs) & (holdout.previous_idx != UNKNOWN) & (holdout.item_idx != UNKNOWN)
    n_held = np.diff(holdout.indptr)
    return ragged.row_sums(holdout.indptr, found)[n_held > 0] / n_held[n_held > 0]


def score_predictions(predicted: np.ndarray, fell_back: np.ndarray, holdout: Holdout) -> Figures:
    errors, n_held = predicted - holdout.rating, np.diff(holdout.indptr)
    rmse = with_interval("rmse", ragged.row_sums(holdout.indptr, errors**2), n_held, np.sqrt)
    mae = with_interval("mae", ragged.row_sums(holdout.indptr, np.abs(errors)), n_held)
    return rmse | mae | {"fallbacks": int(fell_back.sum())}


def _padded(indptr: np.ndarray, values: np.ndarray, width: int) -> np.ndarray:
    matrix = np.full((len(indptr) - 1, width), -1)
    matrix[ragged.owners(indptr), ragged.places(indptr)] = values
    return matrix
