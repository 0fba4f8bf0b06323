"""--diversity: an item's score falls for each item above it in the list that it is much like.

A greedy re-ranking, as in maximal marginal relevance (Carbonell and Goldstein, 1998), but the penalty
grows with their number, so that a second item of a kind may stay and a fifth hardly ever does. It is part
of the scorer, and so plain Python that Numba can compile.
"""

import heapq
from typing import NamedTuple

import numpy as np

ALIKE_FROM = 0.25  # the cosine at which two items count as being of one kind
LEAST_SCORE = 1e-300  # a score of 0 would mean that nothing speaks for the item
FEWEST_CANDIDATES, CANDIDATES_PER_ROW = 100, 3


class Features(NamedTuple):
    """A sparse vector of length 1 for each item, in ascending order of `feature`."""

    indptr: np.ndarray  # int64
    feature: np.ndarray  # int32
    weight: np.ndarray  # float64


NO_FEATURES = Features(np.zeros(1, np.int64), np.zeros(0, np.int32), np.zeros(0))


def n_candidates(n: int, diversity: float) -> int:
    """From how many of the best items a list of n is chosen."""
    return max(FEWEST_CANDIDATES, CANDIDATES_PER_ROW * n) if diversity else n


def diversify_one(
    items: np.ndarray, scores: np.ndarray, n: int, diversity: float, features: Features
) -> list[tuple[float, int]]:
    return diversify([(scores[at], -items[at]) for at in range(len(items))], n, diversity, features)


def diversify(
    candidates: list[tuple[float, int]], n: int, diversity: float, features: Features
) -> list[tuple[float, int]]:
    """The best n of these (score, -item), best first, with their scores as lowered.

    Scores only fall, so a candidate is compared with the chosen items only when it comes to the top.
    """
    waiting = [(-score, -negated, 0, score, 0.0) for score, negated in candidates]
    heapq.heapify(waiting)
    chosen = candidates[:0]
    while waiting and len(chosen) < n:
        cost, item, n_compared, score, n_alike = heapq.heappop(waiting)
        if n_compared == len(chosen) or cost >= 0 or not diversity:
            chosen.append((-cost, -item))
            continue
        for at in range(n_compared, len(chosen)):
            n_alike += min(cosine(features, item, -chosen[at][1]) / ALIKE_FROM, 1.0)
        lowered = score * (1 - 0.99 * diversity) ** (n_alike * max(n_alike - 1, 1.0))
        heapq.heappush(waiting, (-max(lowered, LEAST_SCORE), item, len(chosen), score, n_alike))
    return chosen


def cosine(features: Features, first: int, second: int) -> float:
    indptr, feature, weight = features
    left, right, total = indptr[first], indptr[second], 0.0
    while left < indptr[first + 1] and right < indptr[second + 1]:
        if feature[left] == feature[right]:
            total += weight[left] * weight[right]
        left, right = left + (feature[left] <= feature[right]), right + (feature[right] <= feature[left])
    return total
