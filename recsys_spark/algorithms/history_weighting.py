"""The weight of each of a user's ratings: its preference times its recency."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from recsys_spark.matrix import ragged
from recsys_spark.matrix.histories import Histories

USUAL_SCALES = ((0, 1), (0.5, 5), (1, 10), (1, 20), (1, 100))

DEFAULT_HALF_LIFE = 4.0
OLD_RATING_WEIGHT = 0.04  # the least weight of an old rating, so that a long history still counts

# A rating above the user's pivot is a like. The pivot lies this share of the way from the scale's middle
# to the user's mean, and that mean includes PRIOR_RATINGS imaginary ratings at the middle.
USER_MEAN_SHARE = 0.7
PRIOR_RATINGS = 2
INDIFFERENCE = 0.75  # stars below the pivot at which a rating turns into a dislike


@dataclass(frozen=True)
class RatingScale:
    low: float
    high: float
    explicit: bool  # False for play counts, quantities and events, where any positive value is a like

    @staticmethod
    def infer(lowest: float, highest: float, mean: float) -> RatingScale:
        """The scale that ratings were given on, even if nobody used its ends."""
        low, high = next(((low, high) for low, high in USUAL_SCALES if highest <= high), (lowest, highest))
        low, high = (lowest, max(highest, -lowest)) if lowest < 0 else (min(low, lowest), high)
        # Stars lean toward the top of their scale. Counts are mostly small, and have no upper bound.
        counts = lowest == highest == 1 or highest > USUAL_SCALES[-1][1] or mean < low + (high - low) / 4
        return (
            RatingScale(lowest, highest, explicit=False) if counts else RatingScale(low, high, explicit=True)
        )

    @property
    def star(self) -> float:
        """The size of one star, if this scale ran from half a star to five."""
        return (self.high - self.low) / 4.5

    @property
    def good(self) -> float:
        """The lowest rating that counts as relevant: 4 of 5, 8 of 10, or any positive count."""
        return self.low + 0.75 * (self.high - self.low) if self.explicit else float(np.finfo("f4").tiny)


@dataclass(frozen=True)
class HistoryWeighting:
    scale: RatingScale
    half_life: float  # in later ratings; 0 ignores time

    def preference(self, histories: Histories) -> np.ndarray:
        """For each rating: 1 at the user's pivot, more above it, and down to -1 for a dislike."""
        scale, indptr, rating = self.scale, histories.indptr, histories.rating.astype(np.float64)
        if not scale.explicit:
            return np.where(rating < 0, -1, np.log2(1 + np.abs(rating)))
        rating -= (scale.low + scale.high) / 2
        pivot = USER_MEAN_SHARE * ragged.row_sums(indptr, rating) / (np.diff(indptr) + PRIOR_RATINGS)
        return np.maximum(1 + (rating - ragged.broadcast(pivot, indptr)) / (INDIFFERENCE * scale.star), -1)

    def recency(self, histories: Histories) -> np.ndarray:
        """For each rating: 1 for the user's latest, falling toward OLD_RATING_WEIGHT."""
        if not self.half_life:
            return np.ones(len(histories.later))
        later = histories.later - histories.later[ragged.broadcast(histories.indptr[:-1], histories.indptr)]
        return OLD_RATING_WEIGHT + (1 - OLD_RATING_WEIGHT) * np.exp2(
            later.astype(np.float64) / -self.half_life
        )

    def weights(self, histories: Histories) -> np.ndarray:
        return self.preference(histories) * self.recency(histories)
