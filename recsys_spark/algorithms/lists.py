"""From histories to finished lists, with a reason for each row."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

from recsys_spark.algorithms import scorer
from recsys_spark.algorithms.recommender import OTHER_USERS, Recommender
from recsys_spark.algorithms.scorer import AllowedItems, Ranking, WeightedHistory, accumulators
from recsys_spark.matrix import ragged
from recsys_spark.matrix.histories import Histories
from recsys_spark.matrix.item_weights import LONGEST_ROW, ItemWeights

# Plain Python adds up this many weights in about the time that it takes to load the compiled scorer.
MOST_INTERPRETED_STEPS = 2_000_000
ROWS_PER_BATCH = 2**18  # ratings read plus rows written at a time

_compiled = threading.Event()  # set once this process has loaded the compiled scorer


class Reason(IntEnum):
    LIKED = 0
    RATED = 1  # neither liked nor disliked
    SIMILAR_USERS = 2
    POPULAR = 3


# The first two are followed by the rated item's title.
REASON_TEXTS = (
    "because you liked ",
    "because you rated ",
    "liked by users with tastes like yours",
    "popular",
)


@dataclass(frozen=True)
class RankedLists:
    """A row for each user, best item first."""

    indptr: np.ndarray
    item_idx: np.ndarray
    score: np.ndarray
    reason: np.ndarray
    because_idx: np.ndarray  # the rated item that added most to the score, or -1


def make_lists(
    recommender: Recommender, histories: Histories, n: int, allowed: np.ndarray, counts: np.ndarray
) -> RankedLists:
    """Each user's top n unseen items among the `allowed`. A short list is filled with the most rated.

    Those score 0, except in a list that has nothing else: there the score is the item's count.
    """
    history, item_weights, because = recommender.scoring_input(histories, n, allowed)
    candidates = AllowedItems(allowed, np.flatnonzero(allowed), histories.indptr, histories.item_idx)
    ranking = _rank(history, item_weights, candidates, n, _compiled.is_set())

    filled, personal = np.isfinite(ranking.score), ranking.score > 0
    reason, because_idx = np.full(len(filled), Reason.POPULAR, np.int8), np.full(len(filled), -1)
    rating = because[ranking.entry[personal]]
    by_item = np.flatnonzero(personal)[rating != OTHER_USERS]
    rating = rating[rating != OTHER_USERS]
    reason[personal] = Reason.SIMILAR_USERS
    reason[by_item] = np.where(recommender.weighting.is_like(histories)[rating], Reason.LIKED, Reason.RATED)
    because_idx[by_item] = histories.item_idx[rating]

    only_popular = np.repeat(~personal[::n], n) & (ranking.score == 0)
    score = np.where(only_popular, counts[ranking.item], ranking.score)
    indptr = ragged.indptr_of(filled.reshape(-1, n).sum(axis=1))
    return RankedLists(indptr, ranking.item[filled], score[filled], reason[filled], because_idx[filled])


def best_users(
    recommender: Recommender, histories: Histories, n: int, items: np.ndarray, n_items: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each of `items`, its top n rows of `histories` and their scores, or -inf past a short list's end.

    Ties go to the users with the most ratings, who so fill the list of an item that nobody scores.
    """
    from recsys_spark.algorithms import kernels

    history, item_weights, _ = recommender.scoring_input(histories, LONGEST_ROW, np.ones(n_items, bool))
    row_of_item = np.full(n_items + 1, -1)  # the extra entry serves UNKNOWN
    row_of_item[items] = np.arange(len(items))
    users, scores = np.zeros((len(items), n), np.int32), np.full((len(items), n), -np.inf)
    order = np.argsort(-np.diff(histories.indptr), kind="stable")
    work, _ = accumulators(history, item_weights, n_items + 1)
    seen = histories.indptr, histories.item_idx
    kernels.rank_items(history, item_weights, *seen, order, row_of_item, work, users, scores)
    return users, scores


def user_batches(histories: Histories, n: int) -> Iterator[Histories]:
    """Cut users into batches whose lists of n take little memory to make."""
    rows = histories.indptr + n * np.arange(len(histories) + 1)
    starts = np.flatnonzero(np.diff(rows[:-1] // ROWS_PER_BATCH, prepend=-1)).tolist()
    for start, stop in zip(starts, [*starts[1:], len(histories)], strict=False):
        yield histories.between(start, stop)


def load_compiled_scorer() -> None:
    """Make later lists faster. Loading takes half a second, or a few the first time on a machine."""
    nobody, no_items = np.zeros(1, np.int64), np.zeros(0, np.int32)
    candidates = AllowedItems(np.zeros(0, bool), np.zeros(0, np.int64), nobody, no_items)
    _rank(WeightedHistory(nobody, no_items, np.zeros(0)), ItemWeights.empty(0), candidates, 1, compiled=True)


def _rank(
    history: WeightedHistory, item_weights: ItemWeights, candidates: AllowedItems, n: int, compiled: bool
) -> Ranking:
    work, n_steps = accumulators(history, item_weights, len(candidates.allowed))
    n_slots = (len(history.indptr) - 1) * n
    ranking = Ranking(np.zeros(n_slots, np.int32), np.zeros(n_slots), np.zeros(n_slots, np.int64))

    if compiled or n_steps + len(candidates.seen) + 10 * n_slots > MOST_INTERPRETED_STEPS:
        from recsys_spark.algorithms import kernels

        kernels.rank_users(
            _read_only(history), _read_only(item_weights), _read_only(candidates), n, work, ranking
        )
        _compiled.set()
    else:
        scorer.rank_users(
            _views(history), _views(item_weights), _views(candidates), n, _views(work), _views(ranking)
        )
    return ranking


def _views(arrays: Any) -> Any:
    """A memoryview hands out Python numbers, several times faster than an array hands out its own."""
    return arrays._make(memoryview(array) for array in arrays)


def _read_only(arrays: Any) -> Any:
    """Numba compiles once more for each mix of writable and read-only arrays."""
    return arrays._make(np.lib.stride_tricks.as_strided(array, writeable=False) for array in arrays)
