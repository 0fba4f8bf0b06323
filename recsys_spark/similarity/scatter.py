"""The inner loop for sparse items: walk from an item y to its raters, and on to their other items x."""

from __future__ import annotations

import numpy as np

from recsys_spark.engine.compiled import kernel_in_place
from recsys_spark.similarity.lanes import prefetch
from recsys_spark.similarity.measures import SUPPORT, XX, XY, YY, X, Y
from recsys_spark.similarity.pairs import STRIP, Judge, judge_gathered, judge_range
from recsys_spark.similarity.sparse import Sparse

AHEAD = 6
DENSE_SHARE = 0.15  # above this share of the items reached, scoring all of them is quicker than picking


class Scatter:
    """Pairs the left items from `first_x` on with the right items."""

    def __init__(self, judge: Judge, left: Sparse, right: Sparse, n_users: int, first_x: int) -> None:
        self.judge, self.right, self.first_x = judge, right, first_x
        self.by_user = left.rows(first_x, left.n_rows).transposed(n_users)
        self.n_x = left.n_rows - first_x
        # Laid out strip by strip, so that each strip's sums are an array of their own.
        self.sums = np.zeros((-(-self.n_x // STRIP) + 1, judge.scoring.n_sums, STRIP))
        self.reached = np.empty(self.n_x + 1, np.uint32)

    def pair_up(self, ys: np.ndarray, right_offset: int, meets_all: np.ndarray) -> None:
        """Pair these right items with the left items before them. `meets_all` is described in tile.py."""
        always = np.flatnonzero(meets_all[self.first_x : self.first_x + self.n_x])
        room = self.sums[:-1], self.sums[-1], self.reached
        xs = self.first_x, self.n_x
        _walk(self.judge, self.by_user, self.right, xs, ys, right_offset, meets_all, always, *room)


@kernel_in_place
def _walk(
    judge: Judge,
    by_user: Sparse,
    right: Sparse,
    xs: tuple[int, int],
    ys: np.ndarray,
    right_offset: int,
    meets_all: np.ndarray,
    always: np.ndarray,
    sums: np.ndarray,
    picked: np.ndarray,
    reached: np.ndarray,
) -> None:
    first_x, n_x = xs
    for item in ys:
        y = right_offset + item
        n_before = min(n_x, y - first_x)
        n_reached = _add_raters(by_user, right, item, n_before, sums, reached)
        if meets_all[y] or n_reached + len(always) > DENSE_SHARE * n_before:
            for start in range((n_before - 1) // STRIP * STRIP, -1, -STRIP):  # the rarest first
                judge_range(judge, sums[start // STRIP], first_x + start, min(STRIP, n_before - start), y)
                sums[start // STRIP] = 0
            continue
        for x in always:
            reached[n_reached] = x
            n_reached += x < n_before and not sums[x // STRIP, SUPPORT, x % STRIP]
        for start in range(0, n_reached, STRIP):
            n_pairs = min(STRIP, n_reached - start)
            for pair in range(n_pairs):
                x = np.int64(reached[start + pair])
                judge.gathered.owner[pair] = first_x + x
                for row in range(len(picked)):
                    picked[row, pair], sums[x // STRIP, row, x % STRIP] = sums[x // STRIP, row, x % STRIP], 0
            judge_gathered(judge, picked, n_pairs, y)


@kernel_in_place
def _add_raters(
    by_user: Sparse, right: Sparse, item: int, n_before: int, sums: np.ndarray, reached: np.ndarray
) -> int:
    """Add to the sums of each x that shares a rater with the item, and list those x in `reached`."""
    n_sums, flat, n_reached = sums.shape[1], sums.flat, 0
    for entry in range(right.indptr[item], right.indptr[item + 1]):
        if entry + 2 * AHEAD < len(right.idx):  # in a large catalog, each of these reads misses the cache
            prefetch(by_user.indptr, right.idx[entry + 2 * AHEAD])
            prefetch(by_user.idx, by_user.indptr[right.idx[entry + AHEAD]])
            prefetch(by_user.values, by_user.indptr[right.idx[entry + AHEAD]])
        user, y = right.idx[entry], np.float64(right.values[entry])
        start, end = by_user.indptr[user], by_user.indptr[user + 1]
        others, values = by_user.idx[start:end], by_user.values[start:end]
        for other in range(len(others)):
            x, value = np.int64(others[other]), np.float64(values[other])
            if x >= n_before:
                break
            at = (x // STRIP) * n_sums * STRIP + x % STRIP
            reached[np.uint64(n_reached)] = x
            n_reached += flat[np.uint64(at + SUPPORT * STRIP)] == 0
            flat[np.uint64(at + SUPPORT * STRIP)] += 1
            flat[np.uint64(at + XY * STRIP)] += value * y
            if n_sums > X:
                flat[at + X * STRIP] += value
                flat[at + Y * STRIP] += y
                flat[at + XX * STRIP] += value * value
                flat[at + YY * STRIP] += y * y
    return n_reached
