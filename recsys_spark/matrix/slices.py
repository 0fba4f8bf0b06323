"""A slice: all the ratings of some of the users, as a sparse matrix with a row for each user."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsys_spark.inputs.validate import NO_TIME
from recsys_spark.matrix.compact import Compact
from recsys_spark.matrix.kernels import hundredths_used, item_totals, sum_of_hashes
from recsys_spark.matrix.pieces import UNITS, as_integers

N_HEAVIEST, N_LATEST = 10, 100


@dataclass(frozen=True)
class UserSlice:
    """User u rated `item_idx[indptr[u]:indptr[u + 1]]`, in no particular order."""

    user_ids: pa.Array  # ascending
    item_ids: pa.Array  # what item_idx points into
    indptr: np.ndarray
    item_idx: np.ndarray
    rating: np.ndarray
    timestamp: np.ndarray | None  # epoch milliseconds, or NO_TIME. The latest, if the input repeats the pair
    # These two are None if no pair of the slice is repeated.
    n_events: np.ndarray | None = None  # the pair's rows in the input; those with one time count once
    first_timestamp: np.ndarray | None = None

    @property
    def counts(self) -> np.ndarray:
        """The number of ratings of each user."""
        return np.diff(self.indptr)

    @property
    def events(self) -> np.ndarray:
        return np.ones(len(self.rating), np.int32) if self.n_events is None else self.n_events

    @property
    def optional_columns(self) -> tuple[np.ndarray | None, ...]:
        return self.timestamp, self.n_events, self.first_timestamp

    def per_rating(self, per_user: np.ndarray) -> np.ndarray:
        return np.repeat(per_user, self.counts)

    def renumbered(self, item_ids: pa.Array) -> UserSlice:
        """With item_idx pointing into `item_ids`."""
        new_idx = pc.index_in(self.item_ids, item_ids).fill_null(-1).to_numpy()
        return replace(self, item_ids=item_ids, item_idx=new_idx.take(self.item_idx))

    def checksum(self) -> int:
        keys = as_integers(self.user_ids), as_integers(self.item_ids)
        time = np.empty(0, np.int64) if self.timestamp is None else self.timestamp
        hashed = sum_of_hashes(*keys, self.indptr, self.item_idx, self.rating.view(np.int64), time)
        return int(hashed) + (0 if self.n_events is None else int((self.n_events - 1).sum()))

    def where(self, keep: np.ndarray) -> UserSlice:
        """Only the ratings marked in `keep`, and only the users who still have one."""
        indptr = np.concatenate([[0], np.cumsum(keep)])[self.indptr]
        return UserSlice(
            self.user_ids.filter(pa.array(np.diff(indptr) > 0)),
            self.item_ids,
            np.unique(indptr),
            self.item_idx[keep],
            self.rating[keep],
            *(None if column is None else column[keep] for column in self.optional_columns),
        )

    def to_table(self) -> pa.Table:
        """A row for each rating, with the time in epoch seconds."""
        times = np.full(len(self.rating), NO_TIME) if self.timestamp is None else self.timestamp
        return pa.table(
            {
                "user_id": self.user_ids.take(self.per_rating(np.arange(len(self.user_ids)))),
                "item_id": self.item_ids.take(self.item_idx),
                "rating": self.rating,
                "timestamp": pa.array(times // 1000, mask=times == NO_TIME),
            }
        )


@dataclass(frozen=True)
class StoredSlice:
    """A slice between stages. Its items are numbered within it."""

    user_ids: pa.Array
    item_ids: pa.Array
    indptr: np.ndarray
    item_idx: Compact
    rating: Compact
    optional_columns: list[Compact | None]
    checksum: int

    @staticmethod
    def of(users: UserSlice, checksum: int) -> StoredSlice:
        optional = [None if c is None else Compact.of(c, UNITS["timestamp"]) for c in users.optional_columns]
        columns = Compact.of(users.item_idx), Compact.of(users.rating), optional
        return StoredSlice(users.user_ids, users.item_ids, users.indptr, *columns, checksum)

    def expand(self, item_ids: pa.Array) -> UserSlice:
        """With item_idx pointing into `item_ids`."""
        time, n_events, first = (column and column.expand() for column in self.optional_columns)
        columns = self.item_idx.expand(), self.rating.expand(), time, n_events, first
        return UserSlice(self.user_ids, self.item_ids, self.indptr, *columns).renumbered(item_ids)


@dataclass(frozen=True)
class Totals:
    """Statistics of one slice or of several, for the driver. Their size depends only on the items."""

    items: pa.Table  # item_id, count, sum, zeros
    heaviest: pa.Table  # user_id, count
    users_per_slice: dict[int, int]
    checksums: dict[int, int]  # by slice
    n_duplicates: int  # rows that repeated a user and item
    pair_work: int
    hundredths: np.ndarray
    rating_range: tuple[float, float]
    latest: np.ndarray  # the last times of the N_LATEST users who were active last, ascending

    @staticmethod
    def of(index: int, users: UserSlice, n_duplicates: int) -> Totals:
        counts, sums, zeros = item_totals(users.item_idx, users.rating, len(users.item_ids))
        items = pa.table({"item_id": users.item_ids, "count": counts, "sum": sums, "zeros": zeros})
        times = users.timestamp
        last = np.empty(0, np.int64) if times is None else np.maximum.reduceat(times, users.indptr[:-1])
        return Totals(
            items.filter(pa.array(counts > 0)),
            _heaviest(pa.table({"user_id": users.user_ids, "count": users.counts})),
            {index: len(users.user_ids)},
            {index: users.checksum()},
            n_duplicates,
            int(users.counts @ users.counts),
            hundredths_used(users.rating),
            (float(users.rating.min()), float(users.rating.max())),
            np.sort(last[last != NO_TIME])[-N_LATEST:],
        )

    def __add__(self, other: Totals) -> Totals:
        both = pa.concat_tables([self.items, other.items])
        ids = both["item_id"].combine_chunks().dictionary_encode()
        counts, sums, zeros = (np.bincount(ids.indices, column.to_numpy()) for column in both.columns[1:])
        return Totals(
            pa.table(
                {
                    "item_id": ids.dictionary,
                    "count": counts.astype(np.int64),
                    "sum": sums,
                    "zeros": zeros.astype(np.int64),
                }
            ),
            _heaviest(pa.concat_tables([self.heaviest, other.heaviest])),
            self.users_per_slice | other.users_per_slice,
            self.checksums | other.checksums,
            self.n_duplicates + other.n_duplicates,
            self.pair_work + other.pair_work,
            self.hundredths | other.hundredths,
            (min(self.rating_range + other.rating_range), max(self.rating_range + other.rating_range)),
            np.sort(np.concatenate([self.latest, other.latest]))[-N_LATEST:],
        )


def _heaviest(users: pa.Table) -> pa.Table:
    order = [("count", "descending"), ("user_id", "ascending")]
    return users.take(pc.select_k_unstable(users, N_HEAVIEST, order)) if users.num_rows else users
