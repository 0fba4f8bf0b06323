"""Which ratings are held out. That depends on ids, times and the seed: never on order or partitions."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from pandas.util import hash_array

from recsys_spark.errors import SettingsError
from recsys_spark.matrix import ragged
from recsys_spark.matrix.sample import hashes, uniform
from recsys_spark.matrix.slices import UserSlice

if TYPE_CHECKING:
    from recsys_spark.matrix.packed import PackedRatings

TIMES_SAMPLED = 1_000_000


@dataclass(frozen=True)
class UserTimeSplit:
    """Each user's latest share, rounded down. With no times, a random share of each user's ratings."""

    share: float
    seed: int

    def held_out(self, users: UserSlice) -> np.ndarray:
        n_held = np.floor(users.counts * self.share + 1e-9)
        held = np.empty(len(users.rating), bool)
        held[oldest_first(users, self.seed)] = ragged.position_in_row(users.indptr) >= users.per_rating(
            users.counts - n_held
        )
        return held


@dataclass(frozen=True)
class TimeSplit:
    """Everything after one moment."""

    cutoff: int

    def held_out(self, users: UserSlice) -> np.ndarray:
        assert users.timestamp is not None
        return users.timestamp > self.cutoff


@dataclass(frozen=True)
class RandomSplit:
    share: float
    seed: int

    def held_out(self, users: UserSlice) -> np.ndarray:
        return _draw_for_ratings(users, self.seed) < self.share


Split = UserTimeSplit | TimeSplit | RandomSplit


def plan_split(packed: PackedRatings, kind: str, share: float, seed: int) -> Split:
    if kind != "time":
        return (RandomSplit if kind == "random" else UserTimeSplit)(share, seed)
    if not packed.has_times:
        raise SettingsError(
            "--split time needs the ratings' times. Name --time-column, or use --split random."
        )
    sampled = TIMES_SAMPLED / packed.n_ratings

    def some_times(users: UserSlice) -> np.ndarray:
        assert users.timestamp is not None
        return users.timestamp[_draw_for_ratings(users, seed) < sampled]

    times = np.concatenate(packed.collect("Finding the cutoff", some_times))
    return TimeSplit(int(np.quantile(times, 1 - share, method="lower")))


def oldest_first(users: UserSlice, seed: int) -> np.ndarray:
    """The order of the ratings by user, then time. Equal times go by a seeded hash of the user and item."""
    times = [] if users.timestamp is None else [users.timestamp]
    return np.lexsort((_draw_for_ratings(users, seed), *times, ragged.row_of(users.indptr)))


def _draw_for_ratings(users: UserSlice, seed: int) -> np.ndarray:
    # Items are hashed twice, or user 1 with item 2 would draw the same as user 2 with item 1.
    items = hash_array(hashes(users.item_ids))
    return uniform(users.per_rating(hashes(users.user_ids)) + items[users.item_idx], seed)
