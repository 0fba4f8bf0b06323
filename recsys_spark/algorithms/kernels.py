"""Compiled loops. Importing Numba takes half a second, so only batch work imports this module."""

import numpy as np
from numba.extending import register_jitable

from recsys_spark.algorithms import scorer
from recsys_spark.engine.compiled import kernel

for step in (scorer.add_scores, scorer.top_n, scorer.explain):
    register_jitable(step)
rank_users = kernel(scorer.rank_users)


@kernel
def add_follows(indptr: np.ndarray, item_idx: np.ndarray, window: int, follows: np.ndarray) -> None:
    """Add `window - d` to follows[a, b] wherever b was rated d steps after a. Histories run latest first.

    Items past the matrix take up a step, and are not counted.
    """
    n_items = len(follows)
    for user in range(len(indptr) - 1):
        for earlier in range(indptr[user], indptr[user + 1]):
            if item_idx[earlier] < n_items:
                row = follows[item_idx[earlier]]
                for later in range(max(indptr[user], earlier - window + 1), earlier):
                    if item_idx[later] < n_items:
                        row[item_idx[later]] += window - (earlier - later)
