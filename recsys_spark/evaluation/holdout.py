"""A bounded sample of users on the driver, with their training ratings and their held-out ones."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from recsys_spark.evaluation.splits import Split, oldest_first
from recsys_spark.matrix import ragged
from recsys_spark.matrix.histories import UNKNOWN, Histories, Pairs
from recsys_spark.matrix.slices import UserSlice


@dataclass(frozen=True)
class Holdout(Pairs):
    """The held-out ratings have a row for each user of `known`, oldest first."""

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

    @staticmethod
    def of_test(training: Histories, test: UserSlice, item_ids: pa.Array, seed: int) -> Holdout:
        """From ratings that were split beforehand. Ids are matched as text, since their types may differ."""
        known, order = training.of_users(test.user_ids.cast(pa.string())), oldest_first(test, seed)
        as_text = replace(test, item_ids=test.item_ids.cast(pa.string()))
        item_idx = as_text.renumbered(item_ids.cast(pa.string())).item_idx[order]
        previous, latest = np.roll(item_idx, 1), np.append(known.item_idx, UNKNOWN)[known.indptr[:-1]]
        previous[test.indptr[:-1]] = np.where(np.diff(known.indptr) > 0, latest, UNKNOWN)
        return Holdout(known, test.indptr, item_idx, test.rating[order], previous)

    @property
    def n_repeats(self) -> int:
        """How many held-out ratings are of an item that the user has also rated in the training part."""
        seen = ragged.row_of(self.known.indptr) << 32 | self.known.item_idx
        return int(np.isin(ragged.row_of(self.indptr) << 32 | self.item_idx, seen).sum())

    def hits(self, listed: np.ndarray, relevant_from: float) -> tuple[np.ndarray, np.ndarray]:
        """For each user with relevant items: which of `listed` [users, k] are, and how many there are."""
        relevant = self.rating >= relevant_from
        n_relevant = ragged.row_sums(self.indptr, relevant).astype(int)
        truth = (ragged.row_of(self.indptr) << 32 | self.item_idx)[relevant & (self.item_idx != UNKNOWN)]
        found = np.isin(np.arange(len(listed))[:, None] << 32 | listed, truth) & (listed >= 0)
        return found[n_relevant > 0], n_relevant[n_relevant > 0]
