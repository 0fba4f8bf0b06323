"""Counting on the executors. A slice of users becomes a few small histograms, which are added up."""

from collections import Counter
from dataclasses import dataclass
from functools import partial

import numpy as np

from recsys_spark.matrix.packed import PackedRatings
from recsys_spark.matrix.slices import NO_TIME, UserSlice

MOST_BARS = 50
MS_PER_DAY = 86_400_000


@dataclass(frozen=True)
class RatingCounts:
    users_by_count: Counter[int]
    """How many users have each number of ratings. n ratings allow about √(2n) distinct numbers."""
    ratings_by_day: Counter[int]
    """Keyed by days since 1970, in UTC."""
    ratings_by_value: Counter[float] | None
    """None when there are too many distinct values for a bar each."""
    lowest: float
    highest: float

    @classmethod
    def of(cls, users: UserSlice) -> "RatingCounts":
        times = np.empty(0, np.int64) if users.timestamp is None else users.timestamp
        values, counts = np.unique(users.rating, return_counts=True)
        return cls(
            users_by_count=_counter(*np.unique(users.counts, return_counts=True)),
            ratings_by_day=_counter(*np.unique(times[times != NO_TIME] // MS_PER_DAY, return_counts=True)),
            ratings_by_value=_counter(values, counts) if len(values) <= MOST_BARS else None,
            lowest=float(values.min(initial=np.inf)),
            highest=float(values.max(initial=-np.inf)),
        )

    def __add__(self, other: "RatingCounts") -> "RatingCounts":
        by_value = None
        if self.ratings_by_value is not None and other.ratings_by_value is not None:
            by_value = self.ratings_by_value + other.ratings_by_value
        return RatingCounts(
            users_by_count=self.users_by_count + other.users_by_count,
            ratings_by_day=self.ratings_by_day + other.ratings_by_day,
            ratings_by_value=by_value if len(by_value or ()) <= MOST_BARS else None,
            lowest=min(self.lowest, other.lowest),
            highest=max(self.highest, other.highest),
        )


def count_ratings(packed: PackedRatings) -> RatingCounts:
    return packed.add_up("Counting", RatingCounts.of)


def count_ratings_in_bins(packed: PackedRatings, edges: np.ndarray) -> np.ndarray:
    """A second pass, for ratings on a fine scale: the bins' edges depend on the first pass's extremes."""
    return packed.add_up("Binning ratings", partial(_bin_ratings, edges))


def _bin_ratings(edges: np.ndarray, users: UserSlice) -> np.ndarray:
    return np.histogram(users.rating, edges)[0]


def _counter(values: np.ndarray, counts: np.ndarray) -> Counter:
    return Counter(dict(zip(values.tolist(), counts.tolist(), strict=True)))
