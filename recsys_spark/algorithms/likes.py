"""What the blend learns from: how much each user liked each item, and in which order."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from recsys_spark.algorithms.history_weighting import preference
from recsys_spark.inputs.scale import RatingScale
from recsys_spark.matrix import ragged
from recsys_spark.matrix.compact import Compact
from recsys_spark.matrix.histories import Histories
from recsys_spark.matrix.packed import PackedRatings
from recsys_spark.matrix.slices import UserSlice
from recsys_spark.settings.similarity import NeighborSettings
from recsys_spark.similarity.lists import NeighborLists
from recsys_spark.similarity.measures.cosine import COSINE
from recsys_spark.similarity.neighbors import self_join
from recsys_spark.similarity.weighting import Weighting

STRONGEST_LIKE = 3
LEVELS = 16  # the integer that stands for a value of 1, since the self-join is fastest on small integers
LONGEST_GAP = 255


def strengths(users: UserSlice, scale: RatingScale) -> np.ndarray:
    """For each rating: 0 for a dislike, up to STRONGEST_LIKE. In quarters, so that sums are exact."""
    return np.ceil(4 * preference(scale, users.indptr, users.rating).clip(0, STRONGEST_LIKE)) / 4


def total_likes(packed: PackedRatings) -> np.ndarray:
    """The sum of each item's strengths."""
    scale = packed.scale
    return packed.add_up(
        "Counting likes",
        lambda users: np.bincount(users.item_idx, strengths(users, scale), len(users.item_ids)),
    )


@dataclass(frozen=True, kw_only=True)
class LikeWeighting(Weighting):
    """A dislike gets the value 0. That leaves the products right, but not the support."""

    scale: RatingScale
    user_power: float  # a user with n ratings weighs 1 / n to this power: a pair among many items says less

    def values(self, users: UserSlice) -> np.ndarray:
        weighted = strengths(users, self.scale) * users.per_rating(users.counts**-self.user_power)
        return np.rint(LEVELS * np.sqrt(weighted)).astype(np.uint8)


def liked_together(packed: PackedRatings, k: int, user_power: float) -> NeighborLists:
    """Each item's top k by the cosine of its likes."""
    settings = NeighborSettings(top_k=k, shrinkage=0, min_support=0)
    weighting = LikeWeighting(
        settings, COSINE, packed.item_counts, unit=1, scale=packed.scale, user_power=user_power
    )
    return self_join(packed, settings, COSINE, np.ones(len(packed.items), bool), weighting)


class Sequences(NamedTuple):
    """Users' liked items end to end, each user's latest first."""

    item_idx: Compact
    gap: np.ndarray  # half steps of `Histories.later` since the entry before; LONGEST_GAP for a new user

    @staticmethod
    def of(users: UserSlice, scale: RatingScale) -> Sequences:
        histories = Histories.of(users)
        liked = preference(scale, histories.indptr, histories.rating) > 0
        gap = np.diff(2 * histories.later[liked], prepend=np.float32(0)).clip(0, LONGEST_GAP).astype(np.uint8)
        starts = ragged.filtered(histories.indptr, liked)
        gap[starts[starts < len(gap)]] = LONGEST_GAP
        return Sequences(Compact.of(histories.item_idx[liked]), gap)
