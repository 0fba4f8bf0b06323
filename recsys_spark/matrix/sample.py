"""Samples of users. Who is in one depends on the ids and the seed: never on order or partitions."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pandas.util import hash_array

from recsys_spark.matrix import ragged
from recsys_spark.matrix.packed import PackedRatings
from recsys_spark.matrix.slices import UserSlice


def hashes(ids: pa.Array) -> np.ndarray:
    return hash_array(ids.to_numpy(zero_copy_only=False), categorize=False)


def uniform(hashed: np.ndarray, seed: int) -> np.ndarray:
    """For each hash, a number from 0 up to 1."""
    return (hash_array(hashed + np.uint64(seed + 1)) >> np.uint64(11)) / 2**53


def sample_users(users: UserSlice, share: float, seed: int = 0) -> UserSlice:
    if share >= 1:
        return users
    return users.where(users.per_rating(uniform(hashes(users.user_ids), seed) < share))


def collect_sample(packed: PackedRatings, share: float, seed: int = 0) -> UserSlice:
    """A share of the users, as one slice on the driver."""
    return _collect(packed, lambda users: sample_users(users, share, seed), share)


def collect_users(packed: PackedRatings, user_ids: pa.Array) -> UserSlice:
    """Those of these users who have ratings, as one slice on the driver. Ids are matched as text."""
    wanted = user_ids.cast(pa.string())

    def select(users: UserSlice) -> UserSlice:
        return users.where(users.per_rating(np.array(pc.is_in(users.user_ids.cast(pa.string()), wanted))))

    return _collect(packed, select, len(wanted) / packed.n_users)


def _collect(packed: PackedRatings, select: Callable[[UserSlice], UserSlice], share: float) -> UserSlice:
    def of_slice(users: UserSlice) -> UserSlice:
        return replace(select(users), item_ids=None)  # the driver has those already

    parts = packed.collect("Sampling users", of_slice, n_bytes=int(20 * min(share, 1) * packed.n_ratings))
    return replace(join_slices(parts), item_ids=packed.item_ids)


def join_slices(slices: Iterable[UserSlice]) -> UserSlice:
    """Slices that number their items alike, as one, without their first times."""
    parts = list(slices)
    user_ids = pa.concat_arrays([part.user_ids for part in parts])
    by_id = pc.sort_indices(user_ids).to_numpy().astype(np.int64)
    indptr, order = ragged.take_rows(ragged.indptr_of(np.concatenate([part.counts for part in parts])), by_id)

    def joined(name: str) -> np.ndarray:
        return np.concatenate([getattr(part, name) for part in parts])[order]

    times = None if parts[0].timestamp is None else joined("timestamp")
    n_events = None if all(part.n_events is None for part in parts) else joined("events")
    columns = joined("item_idx"), joined("rating"), times, n_events
    return UserSlice(user_ids.take(by_id), parts[0].item_ids, indptr, *columns)
