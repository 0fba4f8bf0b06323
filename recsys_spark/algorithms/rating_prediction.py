"""Predicting ratings: a baseline of biases, corrected by item neighbors or by ALS."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from recsys_spark.algorithms import kernels
from recsys_spark.algorithms.scorer import WeightedHistory
from recsys_spark.inputs.scale import RatingScale
from recsys_spark.matrix import ragged
from recsys_spark.matrix.histories import UNKNOWN, Histories, Pairs
from recsys_spark.matrix.item_weights import ItemWeights
from recsys_spark.matrix.slices import UserSlice

if TYPE_CHECKING:
    from recsys_spark.matrix.packed import PackedRatings

BIAS_ROUNDS = 2
# Added to the denominators, so that the biases and the neighbors' correction shrink toward 0.
ITEM_DAMPING, USER_DAMPING, NEIGHBOR_DAMPING = 5, 3, 1
# A user's standards drift, so recent ratings say more about the next.
DRIFT_HALF_LIFE, OLD_WEIGHT = 10, 0.1


class Predictions(NamedTuple):
    """One for each pair."""

    rating: np.ndarray
    fell_back: np.ndarray  # True where the method had no evidence, and the baseline was used


@dataclass(frozen=True)
class Baseline:
    """The overall mean, plus a bias for the item and one for the user."""

    scale: RatingScale
    item_level: np.ndarray  # mean plus bias; the extra last entry, the plain mean, serves UNKNOWN

    @staticmethod
    def fit(packed: PackedRatings, n_items: int, scale: RatingScale) -> Baseline:
        counts = np.pad(packed.item_counts, (0, n_items + 1 - len(packed.items)))
        mean = packed.mean_rating
        level = np.full(n_items + 1, mean)
        for _ in range(BIAS_ROUNDS):
            sums = packed.add_up("Fitting biases", partial(_sums_without_user_bias, level))
            level = (sums + ITEM_DAMPING * mean) / (counts + ITEM_DAMPING)
        return Baseline(scale, level)

    def residuals(self, histories: Histories) -> np.ndarray:
        biases = ragged.broadcast(self._user_biases(histories), histories.indptr)
        return histories.rating - self.item_level[histories.item_idx] - biases

    def predict(self, pairs: Pairs, correction: np.ndarray | float = 0) -> np.ndarray:
        biases = ragged.broadcast(self._user_biases(pairs.known), pairs.indptr)
        return np.clip(self.item_level[pairs.item_idx] + biases + correction, self.scale.low, self.scale.high)

    def _user_biases(self, histories: Histories) -> np.ndarray:
        weights = OLD_WEIGHT + np.exp2(-histories.later / DRIFT_HALF_LIFE)
        above = weights * (histories.rating - self.item_level[histories.item_idx])
        return ragged.row_sums(histories.indptr, above) / (
            ragged.row_sums(histories.indptr, weights) + USER_DAMPING
        )


def _sums_without_user_bias(item_level: np.ndarray, users: UserSlice) -> np.ndarray:
    biases = ragged.row_sums(users.indptr, users.rating - item_level[users.item_idx]) / (
        users.counts + USER_DAMPING
    )
    return np.bincount(users.item_idx, users.rating - users.per_rating(biases), len(item_level))


def by_baseline(baseline: Baseline, pairs: Pairs, counts: np.ndarray) -> Predictions:
    return Predictions(baseline.predict(pairs), _cold(pairs, counts > 0))


def by_neighbors(baseline: Baseline, pairs: Pairs, neighbors: ItemWeights) -> Predictions:
    """Add the weighted mean of the user's residuals on the item's neighbors."""
    residuals = baseline.residuals(pairs.known)
    rated = WeightedHistory(pairs.known.indptr, pairs.known.item_idx, residuals)
    neighbors = neighbors.padded(len(baseline.item_level))  # the extra, empty row serves UNKNOWN
    rows = np.where(pairs.item_idx == UNKNOWN, len(baseline.item_level) - 1, pairs.item_idx)
    pull, weight = kernels.neighbor_sums(rated, neighbors, pairs.indptr, rows)
    return Predictions(baseline.predict(pairs, pull / (weight + NEIGHBOR_DAMPING)), weight == 0)


def by_factors(baseline: Baseline, pairs: Pairs, factors: np.ndarray, l2: float) -> Predictions:
    """`factors` were fitted to the baseline's residuals. Each user is folded in."""
    known, residuals = pairs.known, baseline.residuals(pairs.known)
    correction = np.zeros(len(pairs.item_idx))
    for user in np.flatnonzero((np.diff(known.indptr) > 0) & (np.diff(pairs.indptr) > 0)):
        past, future = slice(*known.indptr[user : user + 2]), slice(*pairs.indptr[user : user + 2])
        own = factors[known.item_idx[past]].astype(np.float64)
        user_factors = np.linalg.solve(
            own.T @ own + l2 * len(own) * np.eye(own.shape[1]), own.T @ residuals[past]
        )
        correction[future] = factors[pairs.item_idx[future]] @ user_factors
    cold = _cold(pairs, np.count_nonzero(factors, axis=1) > 0)
    return Predictions(baseline.predict(pairs, np.where(cold, 0, correction)), cold)


def _cold(pairs: Pairs, trained: np.ndarray) -> np.ndarray:
    new_user = ragged.broadcast(np.diff(pairs.known.indptr) == 0, pairs.indptr)
    return new_user | (pairs.item_idx == UNKNOWN) | ~trained[pairs.item_idx]
