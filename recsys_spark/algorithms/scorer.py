"""The top-n scorer, shared by the batch job, the evaluator, the command line and the service.

It is plain Python over arrays. Numba compiles it for a batch; for one user it is interpreted,
which takes less time than importing Numba. Both ways do the same float64 arithmetic in the same
order, so their lists are identical.
"""

import heapq
import math
from typing import NamedTuple

import numpy as np

from recsys_spark.algorithms.variety import Features, diversify
from recsys_spark.matrix import ragged
from recsys_spark.matrix.item_weights import ItemWeights

DISLIKE_NEIGHBORS = 100  # a dislike lowers the scores of only so many of the item's neighbors
# An item that the user has scores REORDER_WEIGHT × its odds × √(REORDER_FLOOR + its share of the best score),
# in units of that best score.
REORDER_WEIGHT, REORDER_FLOOR = 2.0, 0.1


class WeightedHistory(NamedTuple):
    """Each user's rated items and their weights. `source` is a row of the ItemWeights."""

    indptr: np.ndarray
    source: np.ndarray
    weight: np.ndarray


class AllowedItems(NamedTuple):
    allowed: np.ndarray  # bool[n_items], for a user who has not seen the item
    by_popularity: np.ndarray  # the allowed items
    seen_indptr: np.ndarray
    seen: np.ndarray
    reorder_odds: np.ndarray  # for each of `seen`, or empty. Only those above 0 are listed


class Accumulators(NamedTuple):
    """Working arrays, cleared after each user."""

    total: np.ndarray  # float64[n_items]
    skip: np.ndarray  # bool[n_items]: seen by this user, or already considered
    rank_of: np.ndarray  # int32[n_items]: for an item on the list, its rank
    touched: np.ndarray  # uint32, with room for all the weights that one user's history reaches


class Ranking(NamedTuple):
    """n slots for each user. Where the catalog ran out, the score is -inf."""

    item: np.ndarray
    score: np.ndarray
    entry: np.ndarray  # for a positive score, the entry of the history that added most to it
    seen_at: np.ndarray  # for an item that the user has, its place in `AllowedItems.seen`; else -1


def accumulators(
    history: WeightedHistory, item_weights: ItemWeights, n_items: int
) -> tuple[Accumulators, int]:
    """Room to score these users one at a time, and the number of weights that they add up in all."""
    starts, stops = item_weights.indptr[history.source], item_weights.indptr[1:][history.source]
    steps = ragged.row_sums(history.indptr, stops - starts)
    touched = np.empty(int(steps.max(initial=0)), np.uint32)
    work = Accumulators(np.zeros(n_items), np.zeros(n_items, bool), np.zeros(n_items, np.int32), touched)
    return work, int(steps.sum())


def rank_users(
    history: WeightedHistory,
    item_weights: ItemWeights,
    candidates: AllowedItems,
    n: int,
    n_candidates: int,
    diversity: float,
    features: Features,
    work: Accumulators,
    out: Ranking,
) -> None:
    """Fill `out` with each user's top n items, by score and then popularity. An unreached item scores 0."""
    total, skip, rank_of, touched = work
    for user in range(len(history.indptr) - 1):
        first_seen = candidates.seen_indptr[user]
        seen = candidates.seen[first_seen : candidates.seen_indptr[user + 1]]
        for item in seen:
            skip[item] = True
        n_touched = add_scores(history, user, item_weights, work)
        best, first, n_positive = top_n(candidates, n_candidates, work, n_touched), user * n, 0
        if len(candidates.reorder_odds):
            add_reorders(best, candidates, user, work, n_touched)
        for at, (score, negated) in enumerate(diversify(best, n, diversity, features)):
            out.item[first + at], out.score[first + at] = -negated, score
            if score > 0:
                rank_of[-negated] = n_positive = at + 1
        for at, item in enumerate(seen):
            if rank_of[item]:
                out.seen_at[first + rank_of[item] - 1] = first_seen + at
        if n_positive:
            last = first + n_positive
            explain(history, user, item_weights, rank_of, out.entry[first:last], out.seen_at[first:last])

        for item in out.item[first : first + n_positive]:
            rank_of[item] = 0
        for item in seen:
            skip[item] = False
        for scored in touched[:n_touched]:
            total[scored], skip[scored] = 0.0, False


def add_scores(history: WeightedHistory, user: int, item_weights: ItemWeights, work: Accumulators) -> int:
    """Add up the user's scores. Returns how many items were noted in `touched`; one may be there twice."""
    total, touched, n_touched = work.total, work.touched, 0
    indptr, targets, weights = item_weights
    for entry in range(history.indptr[user], history.indptr[user + 1]):
        weight, start, stop = (
            history.weight[entry],
            indptr[history.source[entry]],
            indptr[history.source[entry] + 1],
        )
        if weight < 0:
            stop = min(stop, start + DISLIKE_NEIGHBORS)
            while stop > start and weights[stop - 1] < 0:  # two negatives would add up to a recommendation
                stop -= 1
        for at in range(start, stop):
            item = targets[at]
            before = total[item]
            total[item] = before + weight * weights[at]
            touched[n_touched] = item
            n_touched += before == 0  # a branch here would often be mispredicted
    return n_touched


def top_n(candidates: AllowedItems, n: int, work: Accumulators, n_touched: int) -> list[tuple[float, int]]:
    """A heap of the best (score, -item), worst on top."""
    total, skip = work.total, work.skip
    best, worst = [(-np.inf, 0) for _ in range(n)], -np.inf
    for item in work.touched[:n_touched]:
        if total[item] >= worst and candidates.allowed[item] and not skip[item]:
            heapq.heappushpop(best, (total[item], 0 - item))  # -item would wrap, being unsigned
            skip[item], worst = True, best[0][0]
    for popular in candidates.by_popularity:
        if best[0] > (0.0, -popular):
            break
        if total[popular] == 0 and not skip[popular]:
            heapq.heappushpop(best, (0.0, -popular))
    return best


def add_reorders(
    best: list[tuple[float, int]], candidates: AllowedItems, user: int, work: Accumulators, n_touched: int
) -> None:
    """Let the user's own items compete for a place in the heap."""
    top = 0.0
    for item in work.touched[:n_touched]:
        top = max(top, work.total[item])
    top = top or 1.0
    for at in range(candidates.seen_indptr[user], candidates.seen_indptr[user + 1]):
        item, odds = candidates.seen[at], candidates.reorder_odds[at]
        if odds > 0:
            fit = math.sqrt(REORDER_FLOOR + max(work.total[item], 0.0) / top)
            heapq.heappushpop(best, (top * REORDER_WEIGHT * odds * fit, 0 - item))


def explain(
    history: WeightedHistory,
    user: int,
    item_weights: ItemWeights,
    rank_of: np.ndarray,
    causes: np.ndarray,
    seen_at: np.ndarray,
) -> None:
    """Fill `causes` with the entry of the history that added most to each listed item that is new."""
    indptr, targets, weights = item_weights
    gains = [0.0 if at < 0 else np.inf for at in seen_at]
    weakest = min(gains)
    for entry in range(history.indptr[user], history.indptr[user + 1]):
        weight, source = history.weight[entry], history.source[entry]
        for at in range(indptr[source], indptr[source + 1]):
            gain, rank = weight * weights[at], rank_of[targets[at]]
            if weight < 0 or gain <= weakest:  # the rest of the row is weaker still
                break
            if rank and gain > gains[rank - 1]:
                gains[rank - 1], causes[rank - 1] = gain, entry
                weakest = min(gains)
