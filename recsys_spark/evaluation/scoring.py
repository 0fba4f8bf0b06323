"""Scoring lists, neighbor tables and predicted ratings against a holdout."""

from __future__ import annotations

import numpy as np

from recsys_spark.evaluation.holdout import Holdout
from recsys_spark.evaluation.metrics import ranking_metrics, with_interval
from recsys_spark.matrix import ragged
from recsys_spark.matrix.histories import UNKNOWN
from recsys_spark.matrix.item_weights import ItemWeights

Metrics = dict[str, float]


def score_lists(
    listed: np.ndarray, holdout: Holdout, relevant_from: float, counts: np.ndarray, n_users: int
) -> Metrics:
    """`counts` and `n_users` are those of the training part."""
    figures: Metrics = {}
    for name, per_user in ranking_metrics(*holdout.hits(listed, relevant_from)).items():
        figures |= with_interval(name, per_user)
    filled = listed >= 0
    novelty = -np.log2(np.maximum(counts, 1) / n_users)
    figures["coverage"] = len(np.unique(listed[filled])) / len(counts)
    return figures | with_interval("novelty", (novelty[listed] * filled).sum(axis=1), filled.sum(axis=1))


def next_item_hits(neighbors: ItemWeights, holdout: Holdout, n: int) -> np.ndarray:
    """For each user: the share of held-out items that are among the first n neighbors of the item before."""
    first = neighbors.strongest(n)
    pairs = ragged.row_of(first.indptr) << 32 | first.target
    steps = holdout.previous_idx.astype(np.int64) << 32 | holdout.item_idx
    found = np.isin(steps, pairs) & (holdout.previous_idx != UNKNOWN) & (holdout.item_idx != UNKNOWN)
    n_held = np.diff(holdout.indptr)
    return ragged.row_sums(holdout.indptr, found)[n_held > 0] / n_held[n_held > 0]


def score_predictions(predicted: np.ndarray, fell_back: np.ndarray, holdout: Holdout) -> Metrics:
    errors, n_held = predicted - holdout.rating, np.diff(holdout.indptr)
    rmse = with_interval("rmse", ragged.row_sums(holdout.indptr, errors**2), n_held, np.sqrt)
    mae = with_interval("mae", ragged.row_sums(holdout.indptr, np.abs(errors)), n_held)
    return rmse | mae | {"fallbacks": int(fell_back.sum())}
