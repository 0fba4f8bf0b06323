"""The blend's dense matrices, which cover the head of the catalog: its most rated items."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from recsys_spark.algorithms.kernels import add_follows
from recsys_spark.engine.exchange import Blocks
from recsys_spark.errors import SettingsError
from recsys_spark.matrix.compact import Compact, concatenate
from recsys_spark.matrix.histories import Histories
from recsys_spark.matrix.packed import PackedRatings
from recsys_spark.matrix.slices import UserSlice
from recsys_spark.similarity.gram import gram_matrix

SMALLEST_HEAD = 2000
WELL_RATED = 10  # past SMALLEST_HEAD, items with fewer ratings cost cubic time and add little

FOLLOW_WINDOW = 50
BACKWARD_SHARE = 0.3  # of the reverse transitions is subtracted, since EASE already covers co-occurrence
FOLLOW_DAMPING = 5
KNN_SHRINKAGE = 20
KNN_NEIGHBORS = 50
TYPICAL_WEIGHTS = 20


def head_size(counts: np.ndarray, most: int) -> int:
    return min(max(int((counts >= WELL_RATED).sum()), SMALLEST_HEAD), len(counts), most)


def count_follows(histories: Histories, size: int) -> np.ndarray:
    """[a, b] is larger the more users rated b after a, and the sooner. Integers, so sums are exact."""
    follows = np.zeros((size, size), np.int32)
    add_follows(histories.indptr, histories.item_idx, histories.later, FOLLOW_WINDOW, follows)
    return follows


def _sum_follows(packed: PackedRatings, size: int) -> np.ndarray:
    """Each task sums one band of rows from every slice, so its input does not grow with the slices."""
    n_bands = min(len(packed.first_users), size)

    def count(_: int, users: UserSlice) -> Blocks:
        bands = np.array_split(count_follows(Histories.of(users), size), n_bands)
        return enumerate(Compact.of(band.ravel()) for band in bands)

    def add(index: int, bands: Blocks) -> Blocks:
        yield index, Compact.of(reduce(np.add, (band.expand().astype(np.int64) for _, band in bands)))

    counts = packed.run("Counting what comes next", count)
    sums = packed.exchange.run("Adding up counts", counts.shuffled([[band] for band in range(n_bands)]), add)
    follows = concatenate(list(sums.collect(n_bytes=4 * size**2)))
    counts.release()
    sums.release()
    return follows.reshape(size, size).astype(np.float64)


@dataclass(frozen=True)
class DenseHead:
    """Sums over users, so that a validation split is a subtraction and not another pass over the ratings."""

    gram: np.ndarray  # float32[size, size]: users who rated both; counts on the diagonal
    follows: np.ndarray | None  # None if the ratings have no times
    rating_sums: np.ndarray

    @staticmethod
    def of(packed: PackedRatings, size: int, rating_sums: np.ndarray) -> DenseHead:
        follows = _sum_follows(packed, size) if packed.has_times else None
        return DenseHead(gram_matrix(packed, size), follows, rating_sums[:size])

    @property
    def size(self) -> int:
        return len(self.gram)

    @property
    def counts(self) -> np.ndarray:
        return self.gram.diagonal()

    def users_by_items(self, histories: Histories, values: np.ndarray) -> sparse.csr_array:
        """With one of `values` for each rating of an item in the head."""
        shape = len(histories), max(self.size, histories.item_idx.max(initial=0) + 1)
        whole = sparse.csr_array((values.astype(np.float32), histories.item_idx, histories.indptr), shape)
        return whole[:, : self.size]

    def replacing(self, old: Histories, new: Histories) -> DenseHead:
        """The sums as they would be if some users' histories were `new` and not `old`."""
        gram, rating_sums = self.gram.copy(), self.rating_sums.copy()
        follows = None if self.follows is None else self.follows.copy()
        for sign, histories in ((-1, old), (1, new)):
            rated = self.users_by_items(histories, np.ones(len(histories.rating))).toarray()
            gram += sign * (rated.T @ rated)
            rating_sums += sign * np.bincount(histories.item_idx, histories.rating, self.size)[: self.size]
            if follows is not None:
                follows += sign * count_follows(histories, self.size)
        return DenseHead(gram, follows, rating_sums)

    def ease(self, l2: float) -> np.ndarray:
        """Steck, "Embarrassingly Shallow Autoencoders for Sparse Data" (2019)."""
        ridged = self.gram.copy()
        ridged.flat[:: self.size + 1] += l2
        factor, failed = lapack.spotrf(ridged.T, overwrite_a=True)
        if failed:
            raise SettingsError(f"EASE cannot be solved with --ease-l2 {l2:g}. Give a larger value.")
        inverse, _ = lapack.spotri(factor, overwrite_c=True)
        weights = inverse.T + inverse  # LAPACK fills one triangle
        weights /= -inverse.diagonal()
        np.fill_diagonal(weights, 0)
        return weights

    def next_items(self) -> np.ndarray:
        if self.follows is None:
            return np.zeros_like(self.gram)
        follows = self.follows.astype(np.float32)
        return self._normalized(follows - BACKWARD_SHARE * follows.T, FOLLOW_DAMPING)

    def nearest_items(self) -> np.ndarray:
        cosine = self._normalized(self.gram * (self.gram / (self.gram + KNN_SHRINKAGE)), damping=1e-9)
        np.fill_diagonal(cosine, 0)
        cosine[cosine < kth_largest(cosine, KNN_NEIGHBORS)] = 0
        return cosine

    def rescaled(self, weights: np.ndarray) -> np.ndarray:
        """Scale in place, so that a typical row's largest weights add up to 1 and parts can be mixed."""
        k = min(TYPICAL_WEIGHTS, self.size)
        strongest = np.maximum(np.partition(weights, -k, axis=1)[:, -k:], 0).sum(axis=1)
        weights /= typical(strongest, self.counts)
        return weights

    def _normalized(self, pairs: np.ndarray, damping: float) -> np.ndarray:
        norms = np.sqrt(self.counts + damping)
        pairs /= norms
        pairs /= norms[:, None]
        return pairs


def typical(per_item: np.ndarray, counts: np.ndarray) -> float:
    """The mean of `per_item`, weighted by the items' counts. It is a divisor, so 1 replaces 0."""
    total = float(per_item @ counts)
    return total / float(counts.sum()) if total > 0 else 1.0


def kth_largest(matrix: np.ndarray, k: int) -> np.ndarray:
    """The k-th largest value of each row, as a column."""
    k = min(k, matrix.shape[1])
    return np.partition(matrix, -k, axis=1)[:, [-k]]
