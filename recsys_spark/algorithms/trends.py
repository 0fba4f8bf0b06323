"""What is popular lately and what is ordered again, for unknown visitors and for --seen."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from recsys_spark.matrix.histories import Histories
    from recsys_spark.matrix.packed import PackedRatings
    from recsys_spark.matrix.slices import UserSlice

DAY = 86_400_000  # milliseconds
HALF_LIFE = 7 * DAY
COMMON_REPEATS = 0.05  # of the pairs
UNIT = 2**20  # weights are whole multiples of 1 / UNIT, so their sums do not depend on the slices

# The odds of a re-order, from a logistic regression on April and May 2011 of Online Retail.
ORDER_HALF_LIFE = 120  # days
RECENT_POWER, COUNT_POWER, RATE_POWER = 1.2, -0.45, 0.55
RATE_DAMPING = 10  # users at the overall rate


@dataclass(frozen=True)
class Trends:
    """By item_idx."""

    counts: np.ndarray  # users
    recent: np.ndarray  # users who liked it, each weighing less the longer ago that was
    repeated: np.ndarray  # users who met it more than once
    are_orders: bool = False  # whether a reason may call a repeat an order
    half_life_days: int | None = None  # of `recent`, rounded up; None without times

    @staticmethod
    def timeless(counts: np.ndarray) -> Trends:
        return Trends(counts, counts.astype(np.float64), np.zeros(len(counts), np.int64))

    @staticmethod
    def of(packed: PackedRatings, n_items: int) -> Trends:
        counts, scale = np.pad(packed.item_counts, (0, n_items - len(packed.items))), packed.scale
        latest = packed.totals.latest
        if not len(latest) and not packed.has_repeats:
            return Trends.timeless(counts)
        # Where few users come in a week, "lately" reaches back to the latest 100 users, or the latest fifth.
        n_users = min(len(latest), 1 + packed.n_users // 5)
        half_life = max(HALF_LIFE, int(latest[-1] - latest[-n_users])) if n_users else 0

        def count(users: UserSlice) -> np.ndarray:
            weights, item_idx = np.full(1, UNIT), users.item_idx
            if half_life and users.timestamp is not None:
                rows = np.flatnonzero(users.timestamp > latest[-1] - np.log2(UNIT) * half_life)
                rows = rows[scale.is_favorable(users.rating[rows])]
                weights = np.rint(UNIT * np.exp2((users.timestamp[rows] - latest[-1]) / half_life))
                item_idx = item_idx[rows]
            recent = np.bincount(item_idx, np.broadcast_to(weights, len(item_idx)), n_items)
            return np.stack([recent, np.bincount(users.item_idx[users.events > 1], minlength=n_items)])

        recent, repeated = packed.add_up("Counting recent ratings", count)
        are_orders = packed.has_repeats and not (scale.explicit or packed.has_event_types)
        return Trends(
            counts, recent / UNIT, repeated.astype(np.int64), are_orders, math.ceil(half_life / DAY) or None
        )

    @property
    def share_repeated(self) -> float:
        return float(self.repeated.sum() / self.counts.sum())

    @cached_property
    def by_recent(self) -> np.ndarray:
        return np.argsort(-self.recent, kind="stable")

    @cached_property
    def _item_odds(self) -> np.ndarray:
        """1 for the item of an average pair."""
        overall = (self.repeated.sum() + 1) / self.counts.sum()
        rate = (self.repeated + RATE_DAMPING * overall) / (self.counts + RATE_DAMPING)
        odds = (self.recent + 1) ** RECENT_POWER * (self.counts + 1.0) ** COUNT_POWER * rate**RATE_POWER
        return odds / np.average(odds, weights=self.counts)

    def reorder_odds(self, histories: Histories, preference: np.ndarray) -> np.ndarray:
        """For each rating; 0 for a dislike."""
        orders = histories.n_events * np.exp2(histories.days / -ORDER_HALF_LIFE)
        return orders * np.sqrt(np.maximum(preference, 0)) * self._item_odds[histories.item_idx]
