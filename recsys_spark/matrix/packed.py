"""Ratings as every job reads them: slices of users on the executors, and their totals on the driver."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsys_spark.engine.exchange import SUMMARY, Blocks, Exchange, StageOutput
from recsys_spark.engine.tables import LazyTable
from recsys_spark.errors import DataError
from recsys_spark.inputs.scale import RatingScale
from recsys_spark.matrix.slices import StoredSlice, Totals, UserSlice

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

T = TypeVar("T")


@dataclass(frozen=True)
class PackedRatings:
    """One rating for each user and item. A row's position in `items` is that item's item_idx."""

    exchange: Exchange
    slices: StageOutput  # each task wrote one StoredSlice
    totals: Totals
    items: pa.Table  # item_id, rating_count, mean_rating: the most rated first, then by id
    has_ratings: bool = True
    has_times: bool = False
    has_event_types: bool = False
    has_repeats: bool = False  # then slices may have `n_events` and `first_timestamp`
    known_scale: RatingScale | None = None  # None for values that were not read as ratings
    dropped: dict[str, int] = field(default_factory=dict)  # rows of the input, by reason
    rejected: Sequence[dict[str, str]] = ()  # the malformed rows that the user allowed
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
    def first_users(self) -> dict[int, int]:
        """For each slice, the user_idx of its first user, when users are numbered slice by slice."""
        indices, sizes = zip(*sorted(self.totals.users_per_slice.items()), strict=True)
        return dict(zip(indices, np.cumsum([0, *sizes[:-1]]).tolist(), strict=True))

    @property
    def checksum(self) -> int:
        """Of the users, items, ratings and times. It does not depend on their order or on the slices."""
        return sum(self.totals.checksums.values()) % 2**64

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
    def mean_rating(self) -> float:
        marks = _n_marks(self.totals.items, self.known_scale).sum()
        return float(self.totals.items["sum"].to_numpy().sum() / max(marks, 1))

    @property
    def scale(self) -> RatingScale:
        if self.known_scale and self.known_scale.explicit:
            return self.known_scale
        if self.known_scale:  # counts may have been added up since
            return RatingScale(*self.rating_range, explicit=False)
        return RatingScale.infer(*self.rating_range, self.mean_rating)

    def with_scale(self, scale: RatingScale | None) -> PackedRatings:
        return replace(self, known_scale=scale, items=rank_items(self.totals, scale))

    def likes(self) -> PackedRatings:
        """Without the counts and events that add up to a dislike, or to nothing. Marks all stay."""
        has_dislikes = self.known_scale and not self.known_scale.explicit and self.rating_range[0] <= 0
        return self._only("Leaving out dislikes", lambda users: users.rating > 0) if has_dislikes else self

    def marks(self) -> PackedRatings:
        """Without the zeros that mean "not rated"."""
        has_zeros = self.known_scale and self.known_scale.zero_is_unrated
        return self._only("Leaving out zeros", lambda users: users.rating != 0) if has_zeros else self

    def _only(self, label: str, keep: Callable[[UserSlice], np.ndarray]) -> PackedRatings:
        """As `where`, but every item keeps its item_idx."""
        part = self.where(label, keep)
        items = part.items.take(pc.index_in(self.item_ids, part.item_ids))
        counts = items["rating_count"].fill_null(0)
        return replace(
            part, items=pa.table([self.item_ids, counts, items["mean_rating"]], items.column_names)
        )

    def run(self, label: str, task: Callable[[int, UserSlice], Blocks]) -> StageOutput:
        """Run a task on each slice. It is given the slice's index."""
        return self.exchange.run(label, self.slices.by_writer(), self._on_slices(task))

    def add_up(self, label: str, summarize: Callable[[UserSlice], T]) -> T:
        """The sum of `summarize` over the slices. Its result must be no larger than the catalog."""
        output = self.run(label, lambda _, users: [(SUMMARY, summarize(users))])
        total = self.exchange.summaries(output)[SUMMARY]
        output.release()
        return total

    def collect(self, label: str, select: Callable[[UserSlice], T], n_bytes: int = 0) -> list[T]:
        """`select` of every slice, on the driver. `n_bytes` estimates their total size."""
        output = self.run(label, lambda _, users: [(0, select(users))])
        shares = list(output.collect(n_bytes))
        output.release()
        return shares

    def table(
        self, label: str, expand: Callable[[int, UserSlice], Iterable[pa.Table]], schema: pa.Schema
    ) -> LazyTable:
        return LazyTable(self.exchange, label, schema, self.slices.by_writer(), self._on_slices(expand))

    def where(self, label: str, keep: Callable[[UserSlice], np.ndarray]) -> PackedRatings:
        """Some of the ratings. The totals are taken again, so item_idx changes."""
        slices = self.run(label, lambda index, users: store(index, users.where(keep(users)))).keep()
        totals = totals_in(self.exchange.summaries(slices))
        return replace(self, slices=slices, totals=totals, items=rank_items(totals, self.known_scale))

    def to_frame(self) -> DataFrame:
        """user_id, item_id, rating and timestamp, in epoch seconds."""
        ids = [("user_id", self.user_type), ("item_id", self.item_ids.type)]
        schema = pa.schema([*ids, ("rating", pa.float64()), ("timestamp", pa.int64())])
        return self.table("Unpacking", lambda _, users: [users.to_table()], schema).to_frame()

    def _on_slices(
        self, task: Callable[[int, UserSlice], Iterable[T]]
    ) -> Callable[[int, Blocks], Iterator[T]]:
        item_ids, checksums = self.item_ids, self.totals.checksums

        def on_slices(index: int, blocks: Blocks) -> Iterator[T]:
            for _, stored in blocks:
                # Spark recomputes a slice that was lost or could not be cached, from the input as it is then.
                if (stored.checksum if stored else None) != checksums.get(index):
                    raise DataError(
                        "The ratings changed while the job ran, and Spark had to read them again. "
                        "Run it again, or pass --scratch so that they are read only once."
                    )
                if stored:
                    yield from task(index, stored.expand(item_ids))

        return on_slices


def store(index: int, users: UserSlice | None, *, times: bool = True, n_duplicates: int = 0) -> Blocks:
    """What a task yields for its slice: the slice, or None if it is empty, and its totals."""
    if users is None or not len(users.rating):
        yield index, None
        return
    totals = Totals.of(index, users, n_duplicates)
    yield (
        index,
        StoredSlice.of(
            users if times else replace(users, timestamp=None, n_events=None, first_timestamp=None),
            totals.checksums[index],
        ),
    )
    yield SUMMARY, totals


def totals_in(summaries: dict[int, Any]) -> Totals:
    if SUMMARY not in summaries:
        raise DataError("No ratings are left to work with. Check the input and the filters on it.")
    return summaries[SUMMARY]


def rank_items(totals: Totals, scale: RatingScale | None = None) -> pa.Table:
    """This order is also how ties between neighbors are broken: the smaller item_idx wins."""
    items = totals.items.sort_by([("count", "descending"), ("item_id", "ascending")])
    # Rounded, so that a mean of exactly 4 passes --min-mean 4 whatever order its tenths were added in.
    n_marks = _n_marks(items, scale)
    means = pa.array(np.round(items["sum"].to_numpy() / np.maximum(n_marks, 1), 11), mask=n_marks == 0)
    return pa.table({"item_id": items["item_id"], "rating_count": items["count"], "mean_rating": means})


def _n_marks(items: pa.Table, scale: RatingScale | None) -> np.ndarray:
    return items["count"].to_numpy() - (items["zeros"].to_numpy() if scale and scale.zero_is_unrated else 0)
