"""Ratings as every job reads them: slices of users on a shelf, and their totals on the driver."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import add
from typing import TYPE_CHECKING, TypeVar

import numpy as np
import pyarrow as pa

from recsys_spark.errors import DataError
from recsys_spark.packing.pieces import narrowed
from recsys_spark.packing.slices import Totals, UserSlice
from recsys_spark.runtime.rows import Rows
from recsys_spark.runtime.workspace import TO_DRIVER, Keys, Shelf, Workspace, Yielded

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

T = TypeVar("T")


@dataclass(frozen=True)
class PackedRatings:
    """One rating for each user and item. A row's position in `items` is that item's item_idx."""

    work: Workspace
    shelf: Shelf  # a UserSlice under each key of totals.users_per_slice
    totals: Totals
    items: pa.Table  # item_id, rating_count, mean_rating: the most rated first, then by id
    has_ratings: bool = True
    has_times: bool = False
    dropped: dict[str, int] = field(default_factory=dict)  # rows of the input, by reason
    rejected: pa.Table | None = None  # the malformed rows that the user allowed
    titles: pa.Table | None = None  # item_id, title, where the events carry them

    @property
    def item_ids(self) -> pa.Array:
        return self.items["item_id"].combine_chunks()

    @property
    def item_counts(self) -> np.ndarray:
        return self.items["rating_count"].to_numpy()

    @property
    def n_ratings(self) -> int:
        return int(self.item_counts.sum())

    @property
    def n_users(self) -> int:
        return sum(self.totals.users_per_slice.values())

    @property
    def user_type(self) -> pa.DataType:
        return self.heaviest["user_id"].type

    @property
    def pair_work(self) -> int:
        """The rows that a self-join on the user would form: Σ (ratings per user)²."""
        return self.totals.pair_work

    @property
    def heaviest(self) -> pa.Table:
        """user_id and count of the users with the most ratings."""
        return self.totals.heaviest

    @property
    def rating_range(self) -> tuple[float, float]:
        return self.totals.rating_range

    @property
    def slice_keys(self) -> Keys:
        return [[key] for key in sorted(self.totals.users_per_slice)]

    def run(self, label: str, task: Callable[[int, UserSlice], Yielded]) -> Shelf:
        """Run a task on each slice. It is given the slice's position in `slice_keys`."""
        return self.work.run_on_shelf(label, self.shelf, self._on_slices(task), self.slice_keys)

    def collect(self, label: str, summarize: Callable[[UserSlice], T]) -> Iterator[T]:
        """Bring something small from each slice to the driver."""
        shelf = self.run(label, lambda _, users: [(TO_DRIVER, summarize(users))])
        yield from shelf.notes()
        shelf.release()

    def rows(self, label: str, expand: Callable[[UserSlice], Iterable[pa.Table]], schema: pa.Schema) -> Rows:
        on_slices = self._on_slices(lambda _, users: expand(users))
        return Rows(self.work, label, schema, self.shelf, self.slice_keys, on_slices)

    def where(self, label: str, keep: Callable[[UserSlice], np.ndarray]) -> PackedRatings:
        """Some of the ratings. The totals are taken again, so item_idx changes."""
        shelf = self.run(label, lambda index, users: shelve(index, users.where(keep(users))))
        totals = sum_totals(shelf)
        return replace(self, shelf=shelf, totals=totals, items=rank_items(totals))

    def to_frame(self) -> DataFrame:
        """user_id, item_id, rating and timestamp, in epoch seconds."""
        ids = [("user_id", self.user_type), ("item_id", self.item_ids.type)]
        schema = pa.schema([*ids, ("rating", pa.float64()), ("timestamp", pa.int64())])
        return self.rows("Unpacking", lambda users: [users.to_table()], schema).to_frame()

    def _on_slices(
        self, task: Callable[[int, UserSlice], Iterable[T]]
    ) -> Callable[[int, Iterator[UserSlice]], Iterator[T]]:
        item_ids = self.item_ids

        def on_slices(index: int, slices: Iterator[UserSlice]) -> Iterator[T]:
            for users in slices:
                yield from task(index, users.renumbered(item_ids))

        return on_slices


def shelve(index: int, users: UserSlice) -> Yielded:
    if len(users.rating):
        yield index, replace(users, rating=narrowed(users.rating))
        yield TO_DRIVER, Totals.of(index, users)


def sum_totals(shelf: Shelf) -> Totals:
    notes = shelf.notes()
    first = next(notes, None)
    if first is None:
        raise DataError("No ratings are left to work with. Check the input and the filters on it.")
    return reduce(add, notes, first)


def rank_items(totals: Totals) -> pa.Table:
    """This order is also how ties between neighbors are broken: the smaller item_idx wins."""
    items = totals.items.sort_by([("count", "descending"), ("item_id", "ascending")])
    # Rounded, so that a mean of exactly 4 passes --min-mean 4 whatever order its tenths were added in.
    means = np.round(items["sum"].to_numpy() / items["count"].to_numpy(), 11)
    return pa.table({"item_id": items["item_id"], "rating_count": items["count"], "mean_rating": means})
