"""Users' ratings, latest first, as every recommender reads them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsys_spark.matrix import ragged

if TYPE_CHECKING:
    from recsys_spark.matrix.slices import UserSlice

OLDEST = 2**32 - 1  # seconds; a rating with no time counts as this old
UNKNOWN = -1  # the item_idx of an item that the model lacks


@dataclass(frozen=True)
class Histories:
    """A row for each user, latest rating first."""

    user_ids: pa.Array  # null for a visitor whom the model does not know
    indptr: np.ndarray
    item_idx: np.ndarray
    rating: np.ndarray
    later: np.ndarray  # how many of the user's ratings came after this one; ties count half

    def __len__(self) -> int:
        return len(self.user_ids)

    @staticmethod
    def of(users: UserSlice) -> Histories:
        return Histories.arrange(users.user_ids, users.indptr, users.item_idx, users.rating, users.timestamp)

    @staticmethod
    def arrange(
        user_ids: pa.Array,
        indptr: np.ndarray,
        item_idx: np.ndarray,
        rating: np.ndarray,
        timestamp: np.ndarray | None,
    ) -> Histories:
        order, later = latest_first(indptr, item_idx, timestamp)
        return Histories(
            user_ids, indptr, item_idx[order].astype(np.int32), rating[order].astype("f4"), later
        )

    def between(self, start: int, stop: int) -> Histories:
        indptr = self.indptr[start : stop + 1]
        span = slice(indptr[0], indptr[-1])
        ids = self.user_ids[start:stop]
        return Histories(ids, indptr - indptr[0], self.item_idx[span], self.rating[span], self.later[span])

    def of_users(self, user_ids: pa.Array) -> Histories:
        """A row for each of these ids, which is empty for an unknown one."""
        rows = pc.index_in(user_ids, self.user_ids.cast(user_ids.type)).fill_null(len(self)).to_numpy()
        indptr, entries = ragged.take_rows(np.append(self.indptr, self.indptr[-1]), rows)
        return Histories(user_ids, indptr, self.item_idx[entries], self.rating[entries], self.later[entries])

    def where(self, keep: np.ndarray) -> Histories:
        indptr = ragged.filtered(self.indptr, keep)
        return Histories(self.user_ids, indptr, self.item_idx[keep], self.rating[keep], self.later[keep])


@dataclass(frozen=True)
class Pairs:
    """Items to score: user u of `known` has `item_idx[indptr[u]:indptr[u + 1]]`, which may be UNKNOWN."""

    known: Histories
    indptr: np.ndarray
    item_idx: np.ndarray


def latest_first(
    indptr: np.ndarray, item_idx: np.ndarray, timestamp: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """The order of the ratings, and `later` in that order. Both depend only on the user's own ratings."""
    owner, age = ragged.row_of(indptr), _ages(indptr, timestamp)
    order = np.arange(len(age)) if timestamp is None else ragged.sort_within(owner, age)
    age = age[order]

    starts_moment = np.ones(len(age), bool)
    starts_moment[1:] = (age[1:] != age[:-1]) | (owner[1:] != owner[:-1])
    moments = np.append(np.flatnonzero(starts_moment), len(age))
    tied = np.flatnonzero(ragged.broadcast(np.diff(moments) > 1, moments))
    # Ordering a basket by item would invent a sequence that all users share, so each user shuffles it.
    shuffled = _scramble(item_idx[order[tied]], salt=np.diff(indptr)[owner[tied]] + age[tied])
    order[tied] = order[tied][ragged.sort_within(np.cumsum(starts_moment[tied]), shuffled)]

    middle = ragged.broadcast((moments[:-1] + moments[1:] - 1) / 2, moments)
    return order, (middle - ragged.broadcast(indptr[:-1], indptr)).astype(np.float32)


def _ages(indptr: np.ndarray, timestamp: np.ndarray | None) -> np.ndarray:
    """Seconds before the user's latest rating."""
    if timestamp is None or not len(timestamp):
        return np.zeros(indptr[-1], np.int64)
    seconds, lengths = timestamp // 1000, np.diff(indptr)
    latest = np.maximum.reduceat(seconds, indptr[:-1][lengths > 0])
    return np.minimum(np.repeat(latest, lengths[lengths > 0]) - seconds, OLDEST)


def _scramble(values: np.ndarray, salt: np.ndarray) -> np.ndarray:
    """For each salt, a permutation of the 32-bit integers."""
    mixed = (values.astype(np.uint32) + salt.astype(np.uint32) * np.uint32(0x9E3779B9)) * np.uint32(
        0x85EBCA6B
    )
    return (mixed ^ mixed >> np.uint32(15)) * np.uint32(0xC2B2AE35)
