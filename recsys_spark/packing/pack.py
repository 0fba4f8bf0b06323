"""Pack clean rows: cut them into pieces by user, then make each user's pieces into part of a slice."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsys_spark.errors import DataError
from recsys_spark.packing.kernels import group_rows, keep_latest
from recsys_spark.packing.packed import PackedRatings, rank_items, shelve, sum_totals
from recsys_spark.packing.pieces import Piece, cut_by_user, join_pieces
from recsys_spark.packing.slices import UserSlice
from recsys_spark.runtime.workspace import Shelf, Workspace, Yielded

if TYPE_CHECKING:
    from recsys_spark.data.ratings import RatingSource

BYTES_PER_ROW = 250  # at a task's peak, with text ids
FEWEST_ROWS_WORTH_A_TASK = 250_000
LARGEST_RATING = 1e15  # far above any count or price; products of squares must not overflow
DUPLICATES = "repeats a user and item"
N_READ = -10  # the key of a note that counts a slice's rows before duplicates are resolved


def pack(work: Workspace, source: RatingSource, *, times: bool = True) -> PackedRatings:
    """Scan the input once. Without `times`, timestamps only settle duplicates."""
    n_slices = count_slices(work, source.estimated_rows)
    scan = source.scan(work, partial(cut_by_user, n_slices=n_slices))
    packed = pack_pieces(work, scan.shelf, n_slices, times=times)
    if abs(extreme := max(packed.rating_range, key=abs)) > LARGEST_RATING:
        raise DataError(
            f"{source.origin['data']} has a rating of {extreme:g}, and the limit is {LARGEST_RATING:g}. "
            "Check that --rating-column names the ratings."
        )
    return replace(
        packed,
        has_ratings=scan.has_ratings,
        has_times=scan.has_times and times,
        dropped=scan.dropped | packed.dropped,
        rejected=scan.rejected,
        titles=scan.titles,
    )


def transposed(packed: PackedRatings) -> PackedRatings:
    """The same ratings with users and items swapped."""
    n_slices = count_slices(packed.work, packed.n_ratings)

    def swap(_: int, users: UserSlice) -> Yielded:
        rows = users.to_table().select(["user_id", "item_id", "rating"])
        return cut_by_user(rows.rename_columns(["item_id", "user_id", "rating"]), n_slices)

    return pack_pieces(packed.work, packed.run("Grouping by item", swap), n_slices)


def count_slices(work: Workspace, n_rows: int) -> int:
    """Enough that each fits a task's memory, in whole rounds of the cores."""
    to_fit = math.ceil(n_rows * BYTES_PER_ROW / work.task_memory)
    in_rounds = math.ceil(to_fit / work.cores) * work.cores
    return max(1, to_fit, min(in_rounds, n_rows // FEWEST_ROWS_WORTH_A_TASK))


def pack_pieces(work: Workspace, pieces: Shelf, n_slices: int, *, times: bool = False) -> PackedRatings:
    """From what `cut_by_user` yielded, which is released."""

    def task(index: int, of_slice: Iterator[Piece]) -> Yielded:
        rows = join_pieces(of_slice)
        yield N_READ, len(rows["user_id"])
        yield from shelve(index, _slice(rows, times))

    shelf = work.run_on_shelf("Packing ratings", pieces, task, [[index] for index in range(n_slices)])
    totals = sum_totals(shelf)
    packed = PackedRatings(work, shelf, totals, rank_items(totals))
    n_duplicates = sum(shelf.notes(N_READ)) - packed.n_ratings
    pieces.release()
    return replace(packed, dropped={DUPLICATES: n_duplicates} if n_duplicates else {})


def _slice(rows: Piece, keep_times: bool) -> UserSlice:
    user_ids, user_idx = _number(rows["user_id"])
    by_id = pc.sort_indices(user_ids).to_numpy()
    user_ids, user_idx = user_ids.take(by_id), np.argsort(by_id).astype(np.int32).take(user_idx)
    item_ids, item_idx = _number(rows["item_id"])
    rating = rows["rating"] if "rating" in rows else np.ones(len(item_idx))
    time = rows.get("timestamp", np.empty(0, np.int64))

    indptr, order = group_rows(user_idx, len(user_ids))
    kept = order[: keep_latest(indptr, order, item_idx, rating, time, len(item_ids))]
    times = time.take(kept) if keep_times and len(time) else None
    return UserSlice(user_ids, item_ids, indptr, item_idx.take(kept), rating.take(kept), times)


def _number(ids: np.ndarray | pa.Array) -> tuple[pa.Array, np.ndarray]:
    """The distinct ids, and each row's position among them."""
    encoded = pc.dictionary_encode(ids)
    return encoded.dictionary, encoded.indices.to_numpy()
