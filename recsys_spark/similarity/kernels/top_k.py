"""The order of neighbors, and the lists that keep the top k.

A neighbor's sort key is one int64: its score, rounded to 32 bits (about ten digits), above its
tie-breaker. Comparing two keys compares (score, tie rank), and 0 means "not listed".

    | 0 | 6 bits of exponent | 32 bits of mantissa | 25 bits: MAX_ITEMS - 1 - item_idx |
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from recsys_spark.engine.compiled import kernel, kernel_in_place, kernel_inline
from recsys_spark.similarity.kernels.intrinsics import prefetch

LEAST_SCORE = 1e-9
GREATEST_SCORE = 2.0**33
TIE_BITS = 25
MAX_ITEMS = 2**TIE_BITS
DROPPED_BITS = 20  # of a float64's 52
LEAST_LEVEL = (1023 - 30) << 32  # the bits of 2^-30, which is just under LEAST_SCORE


@kernel_in_place
def sort_key_of(score: float, item_idx: int) -> int:
    bits = np.float64(min(score, GREATEST_SCORE)).view(np.int64)
    level = ((bits + (1 << DROPPED_BITS - 1)) >> DROPPED_BITS) - LEAST_LEVEL
    return (level << TIE_BITS) | (MAX_ITEMS - 1 - item_idx) if score > LEAST_SCORE else 0


@kernel
def sort_keys_of(scores: np.ndarray, item_idx: np.ndarray) -> np.ndarray:
    sort_keys = np.empty(len(scores), np.int64)
    for pair in range(len(scores)):
        sort_keys[pair] = sort_key_of(scores[pair], item_idx[pair])
    return sort_keys


def score_of(sort_keys: np.ndarray) -> np.ndarray:
    return (((sort_keys >> TIE_BITS) + LEAST_LEVEL) << DROPPED_BITS).view(np.float64)


def neighbor_of(sort_keys: np.ndarray) -> np.ndarray:
    return ~sort_keys.astype(np.int32) & (MAX_ITEMS - 1)


class KeyedLists(NamedTuple):
    """Lists laid end to end: list i is `indptr[i]:indptr[i + 1]`."""

    indptr: np.ndarray
    sort_key: np.ndarray
    support: np.ndarray

    @property
    def owners(self) -> np.ndarray:
        """The list that each entry is in."""
        return np.repeat(np.arange(len(self.indptr) - 1, dtype=np.int32), np.diff(self.indptr))


class TopK(NamedTuple):
    """The best `k` candidates so far for each of some items.

    A list has spare capacity, and is cut back to k when it is full. Appending touches one cache line,
    where a heap would touch one on each level.
    """

    k: int
    min_key: np.ndarray  # the sort key that a candidate must beat
    min_score: np.ndarray  # just under the score of `min_key`, and quicker to test
    size: np.ndarray
    sort_key: np.ndarray
    support: np.ndarray

    @staticmethod
    def empty(n_lists: int, k: int) -> TopK:
        shape = n_lists, TopK.capacity(k)
        counters = np.zeros(n_lists, np.int64), np.full(n_lists, LEAST_SCORE), np.zeros(n_lists, np.int32)
        return TopK(k, *counters, np.empty(shape, np.int64), np.empty(shape, np.int32))

    @staticmethod
    def capacity(k: int) -> int:
        return k + max(k // 2, min(k, 64))

    def cut(self, first: int, end: int) -> KeyedLists:
        """The best k of each list in a range, in no order."""
        return KeyedLists(*_cut(self, first, end))

    def ranked(self, order: np.ndarray) -> KeyedLists:
        """The best k of each list in `order`, best first."""
        _cut_all(self, order)
        width = int(self.size[order].max(initial=0))
        used = np.arange(width) < self.size[order, None]
        sort_key = np.where(used, self.sort_key[order, :width], 0)
        best_first = np.argsort(sort_key, axis=1)[:, ::-1]  # NumPy's sort is vectorized; Numba's is not
        support = np.take_along_axis(self.support[order, :width], best_first, axis=1)[used]
        indptr = np.concatenate([[0], np.cumsum(self.size[order])])
        return KeyedLists(indptr, np.take_along_axis(sort_key, best_first, axis=1)[used], support)


@kernel_inline
def prefetch_list(top: TopK, owner: int) -> None:
    at = owner * top.sort_key.shape[1] + top.size[owner]
    prefetch(top.sort_key, at)
    prefetch(top.support, at)
    prefetch(top.min_key, owner)


@kernel_inline
def push(top: TopK, owner: int, sort_key: int, support: float) -> None:
    if sort_key > top.min_key[owner]:
        at = top.size[owner]
        top.sort_key[owner, at], top.support[owner, at] = sort_key, support
        top.size[owner] = at + 1
        if at + 1 == top.sort_key.shape[1]:
            _cut_back(top, owner)


@kernel_in_place
def push_all(top: TopK, owners: np.ndarray, sort_key: np.ndarray, support: np.ndarray) -> None:
    for entry in range(len(owners)):
        push(top, np.int64(owners[entry]), sort_key[entry], float(support[entry]))


@kernel_in_place
def _cut_back(top: TopK, owner: int) -> None:
    """Move the best k to the front, by quickselect. A list's keys all differ, in their tie-breakers."""
    sort_key, support = top.sort_key[owner], top.support[owner]
    low, high = 0, top.size[owner] - 1
    while True:
        middle = (low + high) // 2
        pivot, pivot_support = sort_key[middle], support[middle]
        sort_key[middle], support[middle] = sort_key[high], support[high]
        at = low
        for entry in range(low, high):  # always swaps: a branch here would be mispredicted half the time
            value = sort_key[entry]
            sort_key[entry], sort_key[at] = sort_key[at], value
            support[entry], support[at] = support[at], support[entry]
            at += value > pivot
        sort_key[high], support[high] = sort_key[at], support[at]
        sort_key[at], support[at] = pivot, pivot_support
        if at == top.k - 1:
            break
        low, high = (at + 1, high) if at < top.k - 1 else (low, at - 1)
    top.size[owner], top.min_key[owner] = top.k, pivot
    top.min_score[owner] = np.int64(((pivot >> TIE_BITS) - 1 + LEAST_LEVEL) << DROPPED_BITS).view(np.float64)


@kernel_in_place
def _cut_all(top: TopK, owners: np.ndarray) -> None:
    for owner in owners:
        if top.size[owner] > top.k:
            _cut_back(top, owner)


@kernel
def _cut(top: TopK, first: int, end: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    _cut_all(top, np.arange(first, end))
    indptr = np.zeros(end - first + 1, np.int64)
    for owner in range(first, end):
        indptr[owner - first + 1] = indptr[owner - first] + top.size[owner]
    sort_key, support = np.empty(indptr[-1], np.int64), np.empty(indptr[-1], np.int32)
    for owner in range(first, end):
        for entry in range(top.size[owner]):
            at = indptr[owner - first] + entry
            sort_key[at], support[at] = top.sort_key[owner, entry], top.support[owner, entry]
    return indptr, sort_key, support
