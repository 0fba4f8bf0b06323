"""Compiled loops. Importing Numba takes half a second, so only batch work imports this module."""

import numpy as np
from numba.extending import register_jitable

from recsys_spark.algorithms import scorer
from recsys_spark.engine.compiled import kernel

for step in (scorer.add_scores, scorer.top_n, scorer.explain):
    register_jitable(step)
rank_users = kernel(scorer.rank_users)


@kernel
def add_follows(
    indptr: np.ndarray, item_idx: np.ndarray, later: np.ndarray, window: int, follows: np.ndarray
) -> None:
    """Add `window - d` to follows[a, b] wherever b was rated d steps after a. Histories run latest first.

    Steps are differences in `later`, so of ratings with one time none follows another. Items past the matrix
    take up a step, and are not counted.
    """
    n_items, items = len(follows), item_idx.view(np.uint32)  # an unsigned index needs no test for its sign
    half_steps = (2 * later).astype(np.int32)
    for user in range(len(indptr) - 1):
        nearest = tie_start = indptr[user]  # the ratings in nearest:tie_start are later, and in the window
        for earlier in range(indptr[user], indptr[user + 1]):
            if later[earlier] != later[tie_start]:
                tie_start = earlier
            while later[earlier] - later[nearest] >= window:
                nearest += 1
            if items[earlier] < n_items:
                row, reach = follows[items[earlier]], 2 * window - half_steps[earlier]
                for after in range(np.uint64(nearest), np.uint64(tie_start)):
                    if items[after] < n_items:
                        row[items[after]] += (reach + half_steps[after]) >> 1
