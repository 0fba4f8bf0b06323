"""The inner loop for sparse items: walk from an item y to its raters, and on to their other items x."""

from __future__ import annotations

import numpy as np

from recsys_spark.engine.compiled import kernel_in_place
from recsys_spark.similarity.kernels.csr import CsrMatrix
from recsys_spark.similarity.kernels.intrinsics import prefetch
from recsys_spark.similarity.kernels.pairs import BATCH, PairScorer, score_gathered, score_range
from recsys_spark.similarity.measures.base import SUPPORT, XX, XY, YY, X, Y

AHEAD = 6
DENSE_SHARE = 0.15  # above this share of the items reached, scoring all of them is quicker than picking


class Scatter:
    """Pairs the left items from `first_x` on with the right items."""

    def __init__(
        self, scorer: PairScorer, left: CsrMatrix, right: CsrMatrix, n_users: int, first_x: int
    ) -> None:
        self.scorer, self.right, self.first_x = scorer, right, first_x
        self.by_user = left.rows(first_x, left.n_rows).transposed(n_users)
        self.n_x = left.n_rows - first_x
        # Laid out in batches of items, so that each batch's sums are contiguous.
        self.sums = np.zeros((-(-self.n_x // BATCH) + 1, scorer.scoring.n_sums, BATCH))
        self.reached = np.empty(self.n_x + 1, np.uint32)

    def score_pairs(self, ys: np.ndarray, right_offset: int, pairs_with_all: np.ndarray) -> None:
        """Pair these right items with the left items before them. tile.py describes `pairs_with_all`."""
        always = np.flatnonzero(pairs_with_all[self.first_x : self.first_x + self.n_x])
        buffers = self.sums[:-1], self.sums[-1], self.reached
        xs = self.first_x, self.n_x
        _walk(self.scorer, self.by_user, self.right, xs, ys, right_offset, pairs_with_all, always, *buffers)


@kernel_in_place
def _walk(
    scorer: PairScorer,
    by_user: CsrMatrix,
    right: CsrMatrix,
    xs: tuple[int, int],
    ys: np.ndarray,
    right_offset: int,
    pairs_with_all: np.ndarray,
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
        if pairs_with_all[y] or n_reached + len(always) > DENSE_SHARE * n_before:
            for start in range((n_before - 1) // BATCH * BATCH, -1, -BATCH):  # the rarest first
                score_range(scorer, sums[start // BATCH], first_x + start, min(BATCH, n_before - start), y)
                sums[start // BATCH] = 0
            continue
        for x in always:
            reached[n_reached] = x
            n_reached += x < n_before and not sums[x // BATCH, SUPPORT, x % BATCH]
        for start in range(0, n_reached, BATCH):
            n_pairs = min(BATCH, n_reached - start)
            for pair in range(n_pairs):
                x = np.int64(reached[start + pair])
                scorer.gathered.owner[pair] = first_x + x
                for row in range(len(picked)):
                    picked[row, pair], sums[x // BATCH, row, x % BATCH] = sums[x // BATCH, row, x % BATCH], 0
            score_gathered(scorer, picked, n_pairs, y)


@kernel_in_place
def _add_raters(
    by_user: CsrMatrix, right: CsrMatrix, item: int, n_before: int, sums: np.ndarray, reached: np.ndarray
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
            at = (x // BATCH) * n_sums * BATCH + x % BATCH
            reached[np.uint64(n_reached)] = x
            n_reached += flat[np.uint64(at + SUPPORT * BATCH)] == 0
            flat[np.uint64(at + SUPPORT * BATCH)] += 1
            flat[np.uint64(at + XY * BATCH)] += value * y
            if n_sums > X:
                flat[at + X * BATCH] += value
                flat[at + Y * BATCH] += y
                flat[at + XX * BATCH] += value * value
                flat[at + YY * BATCH] += y * y
    return n_reached
