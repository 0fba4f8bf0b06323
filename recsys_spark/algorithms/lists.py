"""From histories to finished lists, with a reason for each row."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from recsys_spark.algorithms import scorer
from recsys_spark.algorithms.history_weighting import HistoryWeighting
from recsys_spark.algorithms.reasons import Reason
from recsys_spark.algorithms.recommender import OTHER_USERS, Recommender
from recsys_spark.algorithms.scorer import AllowedItems, Ranking, WeightedHistory, accumulators
from recsys_spark.algorithms.trends import Trends
from recsys_spark.algorithms.variety import NO_FEATURES, Features, diversify_one, n_candidates
from recsys_spark.matrix import ragged
from recsys_spark.matrix.histories import Histories
from recsys_spark.matrix.item_weights import ItemWeights
from recsys_spark.settings.lists import Seen

# Plain Python adds up this many weights in about the time that it takes to load the compiled scorer.
MOST_INTERPRETED_STEPS = 2_000_000
ROWS_PER_BATCH = 2**18  # ratings read plus rows written at a time

_compiled = threading.Event()  # set once this process has loaded the compiled scorer


@dataclass(frozen=True)
class ListRules:
    """A request's options, in terms of item_idx."""

    allowed: np.ndarray
    trends: Trends
    seen: Seen = "exclude"
    diversity: float = 0
    features: Features = NO_FEATURES


@dataclass(frozen=True)
class RankedLists:
    """A row for each user, best item first."""

    indptr: np.ndarray
    item_idx: np.ndarray
    score: np.ndarray
    reason: np.ndarray
    because_idx: np.ndarray  # the rated item that added most to the score, or -1
    amount: np.ndarray  # for Reason.SEEN: what `seen_text` takes


def make_lists(recommender: Recommender, histories: Histories, n: int, rules: ListRules) -> RankedLists:
    """Each user's top n. A short list is filled with the most rated items.

    Those score 0, except in a list that has nothing else: there the score is the item's count. Someone with
    no ratings gets what is popular lately.
    """
    n, weighting = min(n, len(rules.allowed)), recommender.weighting
    history, item_weights, because = recommender.scoring_input(
        histories, n_candidates(n, rules.diversity), rules.allowed
    )
    candidates = _candidates(weighting, histories, rules)
    ranking = _rank(history, item_weights, candidates, n, rules.diversity, rules.features, _compiled.is_set())

    is_seen, is_scored = ranking.seen_at >= 0, ranking.score > 0
    is_new = is_scored & ~is_seen
    reason = np.select([is_seen, is_new], [Reason.SEEN, Reason.SIMILAR_USERS], Reason.POPULAR).astype(np.int8)
    because_idx, amount = np.full(len(reason), -1), np.zeros(len(reason), np.float32)
    rating = because[ranking.entry[is_new]]
    by_item, rating = np.flatnonzero(is_new)[rating != OTHER_USERS], rating[rating != OTHER_USERS]
    reason[by_item] = np.where(weighting.is_like(histories)[rating], Reason.LIKED, Reason.RATED)
    because_idx[by_item] = histories.item_idx[rating]
    amount[is_seen] = (histories.rating if weighting.scale.explicit else histories.n_events)[
        ranking.seen_at[is_seen]
    ]

    only_popular = np.repeat(~is_scored[::n], n) & (ranking.score == 0)
    item_idx, score = ranking.item, np.where(only_popular, rules.trends.counts[ranking.item], ranking.score)
    if len(unknown := np.flatnonzero(np.diff(histories.indptr) == 0)) and len(candidates.by_popularity):
        items, scores = _popular_lately(n, rules)
        slots = n * unknown[:, None] + np.arange(len(scores))
        score[slots], item_idx[slots] = scores, items
    filled = np.isfinite(score)
    indptr = ragged.indptr_of(filled.reshape(-1, n).sum(axis=1))
    return RankedLists(indptr, *(column[filled] for column in (item_idx, score, reason, because_idx, amount)))


def _candidates(weighting: HistoryWeighting, histories: Histories, rules: ListRules) -> AllowedItems:
    odds, new = np.zeros(0), np.zeros_like(rules.allowed) if rules.seen == "only" else rules.allowed
    if rules.seen != "exclude":
        odds = rules.trends.reorder_odds(histories, weighting.preference(histories))
        odds *= rules.allowed[histories.item_idx]
    return AllowedItems(new, np.flatnonzero(new), histories.indptr, histories.item_idx, odds)


def _popular_lately(n: int, rules: ListRules) -> tuple[list[int], list[float]]:
    order = rules.trends.by_recent
    best = order[rules.allowed[order]][: n_candidates(n, rules.diversity)]
    return varied(best, rules.trends.recent[best], n, rules.diversity, rules.features)


def varied(
    items: np.ndarray, scores: np.ndarray, n: int, diversity: float, features: Features
) -> tuple[list[int], list[float]]:
    """--diversity for a single list: the chosen items, and their lowered scores."""
    if _compiled.is_set():
        from recsys_spark.algorithms import kernels

        arrays = items.astype(np.int64), scores.astype(np.float64)
        chosen = kernels.diversify_one(*arrays, n, float(diversity), _read_only(features))
    else:
        chosen = diversify_one(items.tolist(), scores.tolist(), n, diversity, _views(features))
    return [-negated for _, negated in chosen], [score for score, _ in chosen]


def user_batches(histories: Histories, n: int) -> Iterator[Histories]:
    """Cut users into batches whose lists of n take little memory to make."""
    rows = histories.indptr + n * np.arange(len(histories) + 1)
    starts = np.flatnonzero(np.diff(rows[:-1] // ROWS_PER_BATCH, prepend=-1)).tolist()
    for start, stop in zip(starts, [*starts[1:], len(histories)], strict=False):
        yield histories.between(start, stop)


def pair_batches(histories: Histories, indptr: np.ndarray, n: int) -> Iterator[tuple[Histories, np.ndarray]]:
    """`user_batches`, each with its users' part of `indptr`."""
    first = 0
    for users in user_batches(histories, n):
        yield users, indptr[first : (first := first + len(users)) + 1]


def load_compiled_scorer() -> None:
    """Make later lists faster. Loading takes half a second, or a few the first time on a machine."""
    nobody, no_items = np.zeros(1, np.int64), np.zeros(0, np.int32)
    candidates = AllowedItems(np.zeros(0, bool), np.zeros(0, np.int64), nobody, no_items, np.zeros(0))
    history = WeightedHistory(nobody, no_items, np.zeros(0))
    _rank(history, ItemWeights.empty(0), candidates, 1, 0, NO_FEATURES, compiled=True)
    varied(no_items, no_items, 1, 0, NO_FEATURES)


def _rank(
    history: WeightedHistory,
    item_weights: ItemWeights,
    candidates: AllowedItems,
    n: int,
    diversity: float,
    features: Features,
    compiled: bool,
) -> Ranking:
    work, n_steps = accumulators(history, item_weights, len(candidates.allowed))
    n_slots = (len(history.indptr) - 1) * n
    ranking = Ranking(
        np.zeros(n_slots, np.int32), np.zeros(n_slots), np.zeros(n_slots, np.int64), np.full(n_slots, -1)
    )
    n_steps += len(candidates.seen) + n_slots * (10 + (30 * n if diversity else 0))
    sizes = n, n_candidates(n, diversity), float(diversity)

    if compiled or n_steps > MOST_INTERPRETED_STEPS:
        from recsys_spark.algorithms import kernels

        inputs = map(_read_only, (history, item_weights, candidates))
        kernels.rank_users(*inputs, *sizes, _read_only(features), work, ranking)
        _compiled.set()
    else:
        history, item_weights, candidates = map(_views, (history, item_weights, candidates))
        scorer.rank_users(history, item_weights, candidates, *sizes, *map(_views, (features, work, ranking)))
    return ranking


def _views(arrays: Any) -> Any:
    """A memoryview hands out Python numbers, several times faster than an array hands out its own."""
    return arrays._make(memoryview(array) for array in arrays)


def _read_only(arrays: Any) -> Any:
    """Numba compiles once more for each mix of writable and read-only arrays."""
    return arrays._make(_read_only_view(array) for array in arrays)


def _read_only_view(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.setflags(write=False)
    return view
