"""Compiled loops. Importing Numba takes half a second, so only batch work imports this module."""

import numpy as np
from numba.extending import register_jitable

from recsys_spark.algorithms import scorer, variety
from recsys_spark.algorithms.scorer import Accumulators, WeightedHistory
from recsys_spark.engine.compiled import kernel
from recsys_spark.matrix.item_weights import ItemWeights

for step in (
    scorer.add_scores,
    scorer.top_n,
    scorer.add_reorders,
    scorer.explain,
    variety.diversify,
    variety.cosine,
):
    register_jitable(step)
rank_users = kernel(scorer.rank_users)
diversify_one = kernel(variety.diversify_one)


@kernel
def score_pairs(
    history: WeightedHistory, weights: ItemWeights, indptr: np.ndarray, items: np.ndarray, work: Accumulators
) -> np.ndarray:
    """The score of each user's `items`. It is NaN if no item at all scores above 0 for that user."""
    scores = np.empty(len(items))
    for user in range(len(indptr) - 1):
        n_touched, best = scorer.add_scores(history, user, weights, work), 0.0
        for pair in range(indptr[user], indptr[user + 1]):
            scores[pair] = work.total[items[pair]] if items[pair] >= 0 else 0
        for item in work.touched[:n_touched]:
            best, work.total[item] = max(best, work.total[item]), 0
        if best == 0:
            scores[indptr[user] : indptr[user + 1]] = np.nan
    return scores


@kernel
def neighbor_sums(
    rated: WeightedHistory, neighbors: ItemWeights, indptr: np.ndarray, items: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Over the neighbors that the user rated of each of `items`: Σ similarity × weight, Σ similarity."""
    pulls, similarities = np.zeros(len(items)), np.zeros(len(items))
    values, is_rated = np.zeros(len(neighbors.indptr)), np.zeros(len(neighbors.indptr))
    for user in range(len(indptr) - 1):
        entries = range(rated.indptr[user], rated.indptr[user + 1])
        for entry in entries:
            values[rated.source[entry]], is_rated[rated.source[entry]] = rated.weight[entry], 1
        for pair in range(indptr[user], indptr[user + 1]):
            for at in range(neighbors.indptr[items[pair]], neighbors.indptr[items[pair] + 1]):
                pulls[pair] += neighbors.weight[at] * values[neighbors.target[at]]
                similarities[pair] += neighbors.weight[at] * is_rated[neighbors.target[at]]
        for entry in entries:
            values[rated.source[entry]], is_rated[rated.source[entry]] = 0, 0
    return pulls, similarities


@kernel
def rank_items(
    history: WeightedHistory,
    weights: ItemWeights,
    seen_indptr: np.ndarray,
    seen: np.ndarray,
    order: np.ndarray,
    row_of_item: np.ndarray,
    work: Accumulators,
    users: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Fill `users` and `scores` [rows, n], which start at -inf, with the best users of the items with a row.

    Of users with one score, those first in `order` win. Those who have seen the item, or score below 0, lose.
    """
    total, skip, short = work.total, work.skip, np.flatnonzero(row_of_item >= 0)
    worst = np.where(row_of_item >= 0, 0, np.inf)
    for user in order:
        skip[seen[seen_indptr[user] : seen_indptr[user + 1]]] = True
        touched = work.touched[: scorer.add_scores(history, user, weights, work)]
        for item in short:
            if total[item] == 0 and not skip[item]:
                _insert(users[row_of_item[item]], scores[row_of_item[item]], user, 0.0)
        short = short[scores[row_of_item[short], -1] < 0]
        for item in touched:
            if total[item] > worst[item] and not skip[item]:
                row = row_of_item[item]
                _insert(users[row], scores[row], user, total[item])
                worst[item] = max(scores[row, -1], 0)
            total[item] = 0
        skip[seen[seen_indptr[user] : seen_indptr[user + 1]]] = False


@kernel
def _insert(users: np.ndarray, scores: np.ndarray, user: int, score: float) -> None:
    """Into a list that is sorted by falling score, in the place of its last entry."""
    at = len(users) - 1
    while at and scores[at - 1] < score:
        users[at], scores[at] = users[at - 1], scores[at - 1]
        at -= 1
    users[at], scores[at] = user, score
