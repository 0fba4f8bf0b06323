"""The one order of neighbors, and the lists that keep the best k by it.

A neighbor's *standing* is one int64: its score, rounded to 32 bits (about ten digits), above its
tie-breaker. Comparing two standings compares (score, tie rank), and 0 means "not listed".

    | 0 | 6 bits of exponent | 32 bits of mantissa | 25 bits: MAX_ITEMS - 1 - item_idx |
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from recsys_spark.engine.compiled import kernel, kernel_in_place, kernel_inline
from recsys_spark.similarity.lanes import prefetch

LEAST_SCORE = 1e-9
GREATEST_SCORE = 2.0**33
TIE_BITS = 25
MAX_ITEMS = 2**TIE_BITS
DROPPED_BITS = 20  # of a float64's 52
LEAST_LEVEL = (1023 - 30) << 32  # the bits of 2^-30, which is just under LEAST_SCORE


@kernel_in_place
def standing_of(score: float, item_idx: int) -> int:
    bits = np.float64(min(score, GREATEST_SCORE)).view(np.int64)
    level = ((bits + (1 << DROPPED_BITS - 1)) >> DROPPED_BITS) - LEAST_LEVEL
    return (level << TIE_BITS) | (MAX_ITEMS - 1 - item_idx) if score > LEAST_SCORE else 0


@kernel
def standings_of(scores: np.ndarray, item_idx: np.ndarray) -> np.ndarray:
    standings = np.empty(len(scores), np.int64)
    for pair in range(len(scores)):
        standings[pair] = standing_of(scores[pair], item_idx[pair])
    return standings


def score_of(standings: np.ndarray) -> np.ndarray:
    return (((standings >> TIE_BITS) + LEAST_LEVEL) << DROPPED_BITS).view(np.float64)


def neighbor_of(standings: np.ndarray) -> np.ndarray:
    return ~standings.astype(np.int32) & (MAX_ITEMS - 1)


class Lists(NamedTuple):
    """Lists laid end to end: list i is `indptr[i]:indptr[i + 1]`."""

    indptr: np.ndarray
    standing: np.ndarray
    support: np.ndarray

    @property
    def owners(self) -> np.ndarray:
        """The list that each entry is in."""
        return np.repeat(np.arange(len(self.indptr) - 1, dtype=np.int32), np.diff(self.indptr))


class Best(NamedTuple):
    """The best `k` candidates so far for each of some items.

    A list has spare room, and is cut back to k when that runs out. Appending touches one cache line,
    where a heap would touch one on each level.
    """

    k: int
    bar: np.ndarray  # the standing that a candidate must beat
    floor: np.ndarray  # a score just under the bar's, which is quicker to test
    size: np.ndarray
    standing: np.ndarray
    support: np.ndarray

    @staticmethod
    def empty(n_lists: int, k: int) -> Best:
        shape = n_lists, Best.room(k)
        counters = np.zeros(n_lists, np.int64), np.full(n_lists, LEAST_SCORE), np.zeros(n_lists, np.int32)
        return Best(k, *counters, np.empty(shape, np.int64), np.empty(shape, np.int32))

    @staticmethod
    def room(k: int) -> int:
        return k + max(k // 2, min(k, 64))

    def cut(self, first: int, end: int) -> Lists:
        """The best k of each list in a range, in no order."""
        return Lists(*_cut(self, first, end))

    def ranked(self, order: np.ndarray) -> Lists:
        """The best k of each list in `order`, best first."""
        _cut_all(self, order)
        width = int(self.size[order].max(initial=0))
        used = np.arange(width) < self.size[order, None]
        standing = np.where(used, self.standing[order, :width], 0)
        best_first = np.argsort(standing, axis=1)[:, ::-1]  # NumPy's sort is vectorized; Numba's is not
        support = np.take_along_axis(self.support[order, :width], best_first, axis=1)[used]
        indptr = np.concatenate([[0], np.cumsum(self.size[order])])
        return Lists(indptr, np.take_along_axis(standing, best_first, axis=1)[used], support)


@kernel_inline
def expect_offer(best: Best, owner: int) -> None:
    at = owner * best.standing.shape[1] + best.size[owner]
    prefetch(best.standing, at)
    prefetch(best.support, at)
    prefetch(best.bar, owner)


@kernel_inline
def offer(best: Best, owner: int, standing: int, support: float) -> None:
    if standing > best.bar[owner]:
        at = best.size[owner]
        best.standing[owner, at], best.support[owner, at] = standing, support
        best.size[owner] = at + 1
        if at + 1 == best.standing.shape[1]:
            _cut_back(best, owner)


@kernel_in_place
def offer_all(best: Best, owners: np.ndarray, standing: np.ndarray, support: np.ndarray) -> None:
    for entry in range(len(owners)):
        offer(best, np.int64(owners[entry]), standing[entry], float(support[entry]))


@kernel_in_place
def _cut_back(best: Best, owner: int) -> None:
    """Move the best k to the front, by quickselect. A list's standings all differ, in their tie-breakers."""
    standing, support = best.standing[owner], best.support[owner]
    low, high = 0, best.size[owner] - 1
    while True:
        middle = (low + high) // 2
        pivot, pivot_support = standing[middle], support[middle]
        standing[middle], support[middle] = standing[high], support[high]
        at = low
        for entry in range(low, high):  # always swaps: a branch here would be mispredicted half the time
            value = standing[entry]
            standing[entry], standing[at] = standing[at], value
            support[entry], support[at] = support[at], support[entry]
            at += value > pivot
        standing[high], support[high] = standing[at], support[at]
        standing[at], support[at] = pivot, pivot_support
        if at == best.k - 1:
            break
        low, high = (at + 1, high) if at < best.k - 1 else (low, at - 1)
    best.size[owner], best.bar[owner] = best.k, pivot
    best.floor[owner] = np.int64(((pivot >> TIE_BITS) - 1 + LEAST_LEVEL) << DROPPED_BITS).view(np.float64)


@kernel_in_place
def _cut_all(best: Best, owners: np.ndarray) -> None:
    for owner in owners:
        if best.size[owner] > best.k:
            _cut_back(best, owner)


@kernel
def _cut(best: Best, first: int, end: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    _cut_all(best, np.arange(first, end))
    indptr = np.zeros(end - first + 1, np.int64)
    for owner in range(first, end):
        indptr[owner - first + 1] = indptr[owner - first] + best.size[owner]
    standing, support = np.empty(indptr[-1], np.int64), np.empty(indptr[-1], np.int32)
    for owner in range(first, end):
        for entry in range(best.size[owner]):
            at = indptr[owner - first] + entry
            standing[at], support[at] = best.standing[owner, entry], best.support[owner, entry]
    return indptr, standing, support
