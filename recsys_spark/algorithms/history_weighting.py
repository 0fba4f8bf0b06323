"""The weight of each of a user's ratings: its preference times its recency."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from recsys_spark.inputs.scale import RatingScale
from recsys_spark.matrix import ragged
from recsys_spark.matrix.histories import Histories

DEFAULT_HALF_LIFE = 4.0

# A rating above the user's pivot is a like. The pivot lies this share of the way from the scale's middle
# to the user's mean, and that mean includes PRIOR_RATINGS imaginary ratings at the middle.
USER_MEAN_SHARE = 0.7
PRIOR_RATINGS = 2
INDIFFERENCE = 0.75  # stars below the pivot at which a rating turns into a dislike
UNRATED_PREFERENCE = 0.75  # for an item that was seen and given no mark: a little less than a like


def preference(scale: RatingScale, indptr: np.ndarray, rating: np.ndarray) -> np.ndarray:
    """For each rating: 1 at the user's pivot, more above it, and down to -1 for a dislike."""
    rating = rating.astype(np.float64)
    if not scale.explicit:
        return np.where(rating < 0, -1, np.log2(1 + np.abs(rating)))
    is_mark = (rating != 0) | (not scale.zero_is_unrated)
    rating -= (scale.low + scale.high) / 2
    n_marks = ragged.row_sums(indptr, is_mark) if scale.zero_is_unrated else np.diff(indptr)
    pivot = USER_MEAN_SHARE * ragged.row_sums(indptr, rating * is_mark) / (n_marks + PRIOR_RATINGS)
    liking = np.maximum(1 + (rating - ragged.broadcast(pivot, indptr)) / (INDIFFERENCE * scale.star), -1)
    return np.where(is_mark, liking, UNRATED_PREFERENCE)


@dataclass(frozen=True)
class HistoryWeighting:
    scale: RatingScale
    half_life: float  # in later ratings; 0 ignores time
    old_rating_weight: float = 0.04  # the least weight of an old rating, so that a long history still counts

    def preference(self, histories: Histories) -> np.ndarray:
        return preference(self.scale, histories.indptr, histories.rating)

    def is_like(self, histories: Histories) -> np.ndarray:
        """Whether a rating may be called a like. A low mark is none, even from someone who gives no other."""
        return (self.preference(histories) >= 1) & self.scale.is_favorable(histories.rating)

    def recency(self, histories: Histories) -> np.ndarray:
        """For each rating: 1 for the user's latest, falling toward `old_rating_weight`."""
        if not self.half_life:
            return np.ones(len(histories.later))
        later = histories.later - histories.later[ragged.broadcast(histories.indptr[:-1], histories.indptr)]
        return self.old_rating_weight + (1 - self.old_rating_weight) * np.exp2(
            later.astype(np.float64) / -self.half_life
        )

    def weights(self, histories: Histories) -> np.ndarray:
        return self.preference(histories) * self.recency(histories)
