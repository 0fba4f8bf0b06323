"""Item factors from the degree-normalized ratings, as in GF-CF (Shen et al. 2021).

They group items more broadly than shared users do, for example by town, which helps where ratings are sparse.
"""

from __future__ import annotations

import numpy as np
from scipy.linalg import qr
from scipy.sparse import csr_array

from recsys_spark.algorithms.likes import strengths
from recsys_spark.matrix import ragged
from recsys_spark.matrix.packed import PackedRatings
from recsys_spark.matrix.sample import collect_sample

ITEMS_PER_FACTOR = 100
MOST_ITEMS, MOST_RATINGS = 50_000, 1_000_000  # the most rated items, and a sample of the users
ITERATIONS = 6
EXTRA_TARGETS, EXTRA_AMONG = 100, 10_000  # for each item, among the most rated
AT_A_TIME = 1024


def item_factors(packed: PackedRatings) -> np.ndarray:
    """The leading right singular vectors, by subspace iteration: a row for each of the first items."""
    n_items = min(len(packed.items), MOST_ITEMS)
    rank = n_items // ITEMS_PER_FACTOR
    if not rank:
        return np.zeros((0, 0), np.float32)
    users = collect_sample(packed, MOST_RATINGS / packed.n_ratings)
    users = users.where((strengths(users, packed.scale) > 0) & (users.item_idx < n_items))
    degrees = users.per_rating(users.counts) * np.bincount(users.item_idx)[users.item_idx]
    values = (degrees**-0.5).astype(np.float32)
    normalized = csr_array((values, users.item_idx, users.indptr), (len(users.counts), n_items))
    normalized.sort_indices()
    factors = np.random.default_rng(0).standard_normal((n_items, rank), np.float32)
    for step in range(1, ITERATIONS + 1):
        factors = normalized.T @ (normalized @ factors)
        if step % 3 == 0:
            factors = np.ascontiguousarray(qr(factors, mode="economic", overwrite_a=True)[0])
    return factors


def products(factors: np.ndarray, pairs: csr_array, likes: np.ndarray) -> csr_array:
    """Dot products of items' factors, for the entries of `pairs` and for each item's best other targets."""
    if not len(factors):
        return csr_array(pairs.shape, dtype=np.float32)
    wanted = (pairs != 0) + _best_targets(factors, likes)
    sources, targets = ragged.row_of(wanted.indptr), wanted.indices
    covered = np.flatnonzero((np.maximum(sources, targets) < len(factors)) & (sources != targets))
    values = np.zeros(len(targets), np.float32)
    for start in range(0, len(covered), AT_A_TIME):
        some = covered[start : start + AT_A_TIME]
        values[some] = np.einsum("ij,ij->i", factors[sources[some]], factors[targets[some]])
    return csr_array((values, targets, wanted.indptr), pairs.shape)


def _best_targets(factors: np.ndarray, likes: np.ndarray) -> csr_array:
    popular = (factors * np.sqrt(likes[: len(factors), None], dtype=np.float32))[:EXTRA_AMONG]
    best = np.empty((len(factors), EXTRA_TARGETS), np.int32)
    for start in range(0, len(factors), AT_A_TIME):
        scores = factors[start : start + AT_A_TIME] @ popular.T
        best[start : start + AT_A_TIME] = np.argpartition(scores, -EXTRA_TARGETS)[:, -EXTRA_TARGETS:]
    indptr = EXTRA_TARGETS * np.minimum(np.arange(len(likes) + 1, dtype=np.int32), len(factors))
    return csr_array((np.ones(best.size, bool), np.sort(best).ravel(), indptr), (len(likes), len(likes)))
