"""From histories to finished lists, with a reason for each row."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

from recsys_spark.recommend import ragged, scorer
from recsys_spark.recommend.histories import Histories
from recsys_spark.recommend.links import Links
from recsys_spark.recommend.recommender import OTHER_USERS, Recommender
from recsys_spark.recommend.scorer import Candidates, Ranking, Tally, Votes

# Plain Python follows this many links in about the time that it takes to load the compiled scorer.
MOST_INTERPRETED_STEPS = 2_000_000
ROWS_PER_BLOCK = 2**18  # ratings read plus rows written at a time

_compiled = threading.Event()  # set once this process has paid for the compiled scorer


class Reason(IntEnum):
    LIKED = 0
    RATED = 1  # mildly: neither praise nor dislike
    SIMILAR_USERS = 2
    POPULAR = 3


# The title of the item behind a row follows the first two.
REASON_TEXTS = (
    "because you liked ",
    "because you rated ",
    "liked by users with tastes like yours",
    "popular",
)


@dataclass(frozen=True)
class Lists:
    """A row for each user, best item first."""

    indptr: np.ndarray
    item_idx: np.ndarray
    score: np.ndarray
    reason: np.ndarray
    because_idx: np.ndarray  # the rated item that added most to the score, or -1


def make_lists(
    recommender: Recommender, histories: Histories, n: int, allowed: np.ndarray, counts: np.ndarray
) -> Lists:
    """Each user's best n unseen items among the `allowed`, topped up with the most rated.

    A top-up scores 0, except in a list that has nothing else: there the score is the item's count.
    """
    ballot = recommender.ballot(histories, n, allowed)
    candidates = Candidates(allowed, np.flatnonzero(allowed), histories.indptr, histories.item_idx)
    ranking = _rank(ballot.votes, ballot.links, candidates, n, _compiled.is_set())

    filled, personal = np.isfinite(ranking.score), ranking.score > 0
    reason, because_idx = np.full(len(filled), Reason.POPULAR, np.int8), np.full(len(filled), -1)
    rating = ballot.because[ranking.vote[personal]]
    by_item = np.flatnonzero(personal)[rating != OTHER_USERS]
    rating = rating[rating != OTHER_USERS]
    reason[personal] = Reason.SIMILAR_USERS
    reason[by_item] = np.where(recommender.taste.liking(histories)[rating] >= 1, Reason.LIKED, Reason.RATED)
    because_idx[by_item] = histories.item_idx[rating]

    only_popular = np.repeat(~personal[::n], n) & (ranking.score == 0)
    score = np.where(only_popular, counts[ranking.item], ranking.score)
    indptr = ragged.indptr_of(filled.reshape(-1, n).sum(axis=1))
    return Lists(indptr, ranking.item[filled], score[filled], reason[filled], because_idx[filled])


def blocks(histories: Histories, n: int) -> Iterator[Histories]:
    """Cut users into blocks whose lists of n take little memory to make."""
    rows = histories.indptr + n * np.arange(len(histories) + 1)
    starts = np.flatnonzero(np.diff(rows[:-1] // ROWS_PER_BLOCK, prepend=-1)).tolist()
    for start, stop in zip(starts, [*starts[1:], len(histories)], strict=False):
        yield histories.between(start, stop)


def load_compiled_scorer() -> None:
    """Make later lists quicker. This takes half a second, or a few the first time on a machine."""
    nobody, no_items = np.zeros(1, np.int64), np.zeros(0, np.int32)
    candidates = Candidates(np.zeros(0, bool), np.zeros(0, np.int64), nobody, no_items)
    _rank(Votes(nobody, no_items, np.zeros(0)), Links.none(0), candidates, 1, compiled=True)


def _rank(votes: Votes, links: Links, candidates: Candidates, n: int, compiled: bool) -> Ranking:
    steps = ragged.row_sums(votes.indptr, links.indptr[1:][votes.source] - links.indptr[votes.source])
    n_items, n_slots = len(candidates.allowed), len(steps) * n
    touched = np.empty(int(steps.max(initial=0)), np.uint32)
    tally = Tally(np.zeros(n_items), np.zeros(n_items, bool), np.zeros(n_items, np.int32), touched)
    ranking = Ranking(np.zeros(n_slots, np.int32), np.zeros(n_slots), np.zeros(n_slots, np.int64))

    if compiled or steps.sum() + len(candidates.seen) + 10 * n_slots > MOST_INTERPRETED_STEPS:
        from recsys_spark.recommend import kernels

        kernels.rank_users(_read_only(votes), _read_only(links), _read_only(candidates), n, tally, ranking)
        _compiled.set()
    else:
        scorer.rank_users(_views(votes), _views(links), _views(candidates), n, _views(tally), _views(ranking))
    return ranking


def _views(arrays: Any) -> Any:
    """A memoryview hands out Python numbers, several times faster than an array hands out its own."""
    return arrays._make(memoryview(array) for array in arrays)


def _read_only(arrays: Any) -> Any:
    """Numba compiles once more for each mix of writable and read-only arrays."""
    return arrays._make(np.lib.stride_tricks.as_strided(array, writeable=False) for array in arrays)
