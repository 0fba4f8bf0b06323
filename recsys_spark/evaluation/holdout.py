"""A bounded sample of users on the driver, with their training ratings and their held-out ones."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsys_spark.evaluation.splits import Split, oldest_first, sample_users
from recsys_spark.matrix import ragged
from recsys_spark.matrix.histories import Histories
from recsys_spark.matrix.packed import PackedRatings
from recsys_spark.matrix.slices import UserSlice

UNKNOWN = -1  # an item that is neither in the training part nor in the catalog


@dataclass(frozen=True)
class Holdout:
    """The held-out ratings have a row for each user of `known`, oldest first."""

    known: Histories
    indptr: np.ndarray
    item_idx: np.ndarray
    rating: np.ndarray
    previous_idx: np.ndarray  # the item that the user rated just before, held out or not

    @staticmethod
    def of(users: UserSlice, split: Split, item_ids: pa.Array, seed: int) -> Holdout:
        """With items numbered by their position in `item_ids`."""
        held, order = split.held_out(users), oldest_first(users, seed)
        item_idx, times = users.renumbered(item_ids).item_idx, users.timestamp
        known = Histories.arrange(
            users.user_ids,
            ragged.filtered(users.indptr, ~held),
            item_idx[~held],
            users.rating[~held],
            None if times is None else times[~held],
        )
        previous = np.where(ragged.position_in_row(users.indptr) > 0, np.roll(item_idx[order], 1), UNKNOWN)
        later = order[held[order]]
        indptr = ragged.filtered(users.indptr, held)
        return Holdout(known, indptr, item_idx[later], users.rating[later], previous[held[order]])

    def hits(self, listed: np.ndarray, relevant_from: float) -> tuple[np.ndarray, np.ndarray]:
        """For each user with relevant items: which of `listed` [users, k] are, and how many there are."""
        relevant = self.rating >= relevant_from
        n_relevant = ragged.row_sums(self.indptr, relevant).astype(int)
        truth = (ragged.row_of(self.indptr) << 32 | self.item_idx)[relevant & (self.item_idx != UNKNOWN)]
        found = np.isin(np.arange(len(listed))[:, None] << 32 | listed, truth) & (listed >= 0)
        return found[n_relevant > 0], n_relevant[n_relevant > 0]


def collect_sample(packed: PackedRatings, share: float, seed: int) -> UserSlice:
    """A share of the users, as one slice on the driver."""

    def of_slice(users: UserSlice) -> UserSlice:
        return replace(sample_users(users, share, seed), item_ids=None)  # the driver has those already

    parts = packed.collect("Sampling users", of_slice, n_bytes=int(20 * min(share, 1) * packed.n_ratings))
    return replace(join_slices(parts), item_ids=packed.item_ids)


def join_slices(slices: Iterable[UserSlice]) -> UserSlice:
    """Slices that number their items alike, as one, without what they know of repeats."""
    parts = list(slices)
    user_ids = pa.concat_arrays([part.user_ids for part in parts])
    by_id = pc.sort_indices(user_ids).to_numpy().astype(np.int64)
    indptr, order = ragged.take_rows(ragged.indptr_of(np.concatenate([part.counts for part in parts])), by_id)
    names = ["item_idx", "rating"] + ([] if parts[0].timestamp is None else ["timestamp"])
    columns: dict[str, Any] = {
        name: np.concatenate([getattr(part, name) for part in parts])[order] for name in names
    }
    columns |= {"n_events": None, "first_timestamp": None}
    return replace(parts[0], user_ids=user_ids.take(by_id), indptr=indptr, **columns)
