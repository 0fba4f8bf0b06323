"""A bounded sample of users on the driver, with their training ratings and their held-out ones."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from recsys_spark.evaluation.splits import Split, oldest_first
from recsys_spark.matrix import ragged
from recsys_spark.matrix.histories import Histories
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
