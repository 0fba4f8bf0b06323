"""Users' ratings, latest first, as every recommender reads them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsys_spark.matrix import ragged

if TYPE_CHECKING:
    from recsys_spark.matrix.slices import UserSlice

OLDEST = 2**32 - 1  # seconds; a rating with no time counts as this old
UNKNOWN = -1  # the item_idx of an item that the model lacks
ENTRY = np.dtype([("item_idx", "i4"), ("rating", "f4"), ("later", "f4"), ("days", "u2"), ("n_events", "i4")])


@dataclass(frozen=True)
class Histories:
    """A row for each user, latest rating first."""

    user_ids: pa.Array  # null for a visitor whom the model does not know
    indptr: np.ndarray
    item_idx: np.ndarray
    rating: np.ndarray
    later: np.ndarray  # how many of the user's ratings came after this one; ties count half
    days: np.ndarray  # before the user's latest rating
    n_events: np.ndarray  # how often the user met the item

    def __len__(self) -> int:
        return len(self.user_ids)

    @property
    def columns(self) -> list[np.ndarray]:
        return [getattr(self, name) for name in ENTRY.names or ()]

    @staticmethod
    def of(users: UserSlice) -> Histories:
        columns = users.item_idx, users.rating, users.timestamp, users.n_events
        return Histories.arrange(users.user_ids, users.indptr, *columns)

    @staticmethod
    def arrange(
        user_ids: pa.Array,
        indptr: np.ndarray,
        item_idx: np.ndarray,
        rating: np.ndarray,
        timestamp: np.ndarray | None,
        n_events: np.ndarray | None = None,
    ) -> Histories:
        age = ages(indptr, timestamp)
        order, later = latest_first(indptr, item_idx, age)
        n_events = np.ones(len(order), np.int32) if n_events is None else n_events[order]
        columns = item_idx[order].astype("i4"), rating[order].astype("f4"), later, in_days(age)[order]
        return Histories(user_ids, indptr, *columns, n_events)

    def between(self, start: int, stop: int) -> Histories:
        indptr = self.indptr[start : stop + 1]
        return self._take(self.user_ids[start:stop], indptr - indptr[0], slice(indptr[0], indptr[-1]))

    def of_users(self, user_ids: pa.Array) -> Histories:
        """A row for each of these ids, which is empty for an unknown one."""
        rows = pc.index_in(user_ids, self.user_ids.cast(user_ids.type)).fill_null(len(self)).to_numpy()
        return self._take(user_ids, *ragged.take_rows(np.append(self.indptr, self.indptr[-1]), rows))

    def where(self, keep: np.ndarray) -> Histories:
        return self._take(self.user_ids, ragged.filtered(self.indptr, keep), keep)

    def followed_by(self, newer: Histories) -> Histories:
        """One user's ratings with newer ones, which replace those of the same items."""
        older = self.where(~np.isin(self.item_idx, newer.item_idx))
        older = replace(older, later=older.later + np.float32(len(newer.later)))
        columns = map(np.concatenate, zip(newer.columns, older.columns, strict=True))
        return Histories(self.user_ids, newer.indptr + older.indptr, *columns)

    def _take(self, user_ids: pa.Array, indptr: np.ndarray, entries: np.ndarray | slice) -> Histories:
        return Histories(user_ids, indptr, *(column[entries] for column in self.columns))


@dataclass(frozen=True)
class Pairs:
    """Items to score: user u of `known` has `item_idx[indptr[u]:indptr[u + 1]]`, which may be UNKNOWN."""

    known: Histories
    indptr: np.ndarray
    item_idx: np.ndarray


def latest_first(indptr: np.ndarray, item_idx: np.ndarray, age: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The order of the ratings, and `later` in that order. Both depend only on the user's own ratings."""
    owner = ragged.row_of(indptr)
    order = ragged.sort_within(owner, age) if age.any() else np.arange(len(age))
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


def ages(indptr: np.ndarray, timestamp: np.ndarray | None) -> np.ndarray:
    """Seconds before the user's latest rating."""
    if timestamp is None or not len(timestamp):
        return np.zeros(indptr[-1], np.int64)
    seconds, lengths = timestamp // 1000, np.diff(indptr)
    latest = np.maximum.reduceat(seconds, indptr[:-1][lengths > 0])
    return np.minimum(np.repeat(latest, lengths[lengths > 0]) - seconds, OLDEST)


def in_days(seconds: np.ndarray) -> np.ndarray:
    return (seconds // 86_400).astype(np.uint16)  # OLDEST fits


def _scramble(values: np.ndarray, salt: np.ndarray) -> np.ndarray:
    """For each salt, a permutation of the 32-bit integers."""
    mixed = (values.astype(np.uint32) + salt.astype(np.uint32) * np.uint32(0x9E3779B9)) * np.uint32(
        0x85EBCA6B
    )
    return (mixed ^ mixed >> np.uint32(15)) * np.uint32(0xC2B2AE35)
