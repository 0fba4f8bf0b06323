"""Turn validated rows into slices: shuffle them by user, resolve duplicates, and count."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsys_spark.engine.exchange import Blocks, Exchange, StageOutput
from recsys_spark.errors import DataError
from recsys_spark.inputs.mapping import check_order_of_ids
from recsys_spark.inputs.validate import NO_TIME
from recsys_spark.matrix.kernels import add_up_repeats, group_rows, keep_latest
from recsys_spark.matrix.packed import PackedRatings, rank_items, store, totals_in
from recsys_spark.matrix.pieces import Columns, cut_by_user, join_pieces
from recsys_spark.matrix.slices import UserSlice
from recsys_spark.terminal import printable
from recsys_spark.wording import counted

if TYPE_CHECKING:
    from recsys_spark.inputs.ratings import RatingSource
    from recsys_spark.inputs.scan import Scan

log = logging.getLogger(__name__)

BYTES_PER_ROW = 250  # at a task's peak, with text ids
FEWEST_ROWS_WORTH_A_TASK = 250_000
LARGEST_RATING = 1e15  # far above any count or price; products of squares must not overflow
DUPLICATES = "repeats a user and item"
WHAT_IS_KEPT = {"sum": "they are added up", "max": "the highest counts"}
OPTIONAL_COLUMNS = ("timestamp", "n_events", "first_timestamp")


def pack(
    exchange: Exchange, source: RatingSource, *, times: bool = True, needs_scale: bool = False
) -> PackedRatings:
    """Scan the input. Without `times`, timestamps only settle duplicates."""
    scan = _scan(exchange, source, times, lambda rows: rows)
    for line in () if source.origin["simulated"] else scan.notes:
        log.info("%s", printable(line))
    packed = _packed(exchange, scan.output, scan.summaries)
    if abs(extreme := max(packed.rating_range, key=abs)) > LARGEST_RATING:
        raise DataError(
            f"{source.origin['data']} has a rating of {extreme:g}, and the limit is {LARGEST_RATING:g}. "
            "Check that --rating-column names the ratings."
        )
    check_order_of_ids(source.mappings[0], packed.n_users, len(packed.items), packed.n_ratings)
    scale, rule, n_repeats = scan.scale.scale, scan.scale.rules.duplicates, packed.totals.n_duplicates
    if needs_scale and scan.scale.in_doubt:
        raise DataError(
            f"The ratings of {source.origin['data']} are named like marks, but most are far below the "
            "highest, as counts are. Pass --rating-scale counts, "
            f"or --rating-scale {scale.low:g}:{scale.high:g}."
        )
    if n_repeats:
        kept = WHAT_IS_KEPT.get(rule, "the latest counts" if scan.has_ratings else "the pair counts once")
        log.info(
            "%s a user and item: %s (--duplicates)", counted(n_repeats, "row repeats", "rows repeat"), kept
        )
    return replace(
        packed.with_scale(None if source.value_kind == "as given" else scale),
        has_repeats=n_repeats > 0 and times,
        has_ratings=scan.has_ratings or rule == "sum",
        has_times=scan.has_times and times,
        has_event_types=scan.has_event_types,
        dropped=scan.dropped | ({} if rule == "sum" else packed.dropped),
        rejected=scan.rejected,
        titles=scan.titles,
    )


def pack_part(
    whole: PackedRatings, source: RatingSource, keep: Callable[[pa.Table], pa.Array]
) -> PackedRatings:
    """Scan the source of `whole` again for some of its rows, chosen before repeats are added up."""
    scan = _scan(whole.exchange, source, True, lambda rows: rows.filter(keep(rows)))
    totals = totals_in(scan.summaries)
    return replace(whole, slices=scan.output, totals=totals, items=rank_items(totals, whole.known_scale))


def _scan(
    exchange: Exchange, source: RatingSource, times: bool, select: Callable[[pa.Table], pa.Table]
) -> Scan:
    n_slices = count_slices(exchange, source.estimated_rows)
    return source.scan(
        exchange,
        lambda index, tables: to_pieces(index, map(select, tables), n_slices),
        lambda pieces, duplicates: _to_slices(exchange, pieces, n_slices, times, duplicates),
    )


def transposed(packed: PackedRatings) -> PackedRatings:
    """The same ratings with users and items swapped."""
    n_slices, first = count_slices(packed.exchange, packed.n_ratings), min(packed.first_users)

    def swap(index: int, users: UserSlice) -> Blocks:
        rows = users.to_table().select(["user_id", "item_id", "rating"])
        return to_pieces(index - first, [rows.rename_columns(["item_id", "user_id", "rating"])], n_slices)

    by_item = pack_pieces(packed.exchange, packed.run("Grouping by item", swap), n_slices)
    return by_item.with_scale(packed.known_scale)


def count_slices(exchange: Exchange, n_rows: int) -> int:
    """Enough slices that each fits a task's memory, rounded up to a multiple of the cores."""
    to_fit = math.ceil(n_rows * BYTES_PER_ROW / exchange.task_memory)
    in_rounds = math.ceil(to_fit / exchange.cores) * exchange.cores
    return max(1, to_fit, min(in_rounds, n_rows // FEWEST_ROWS_WORTH_A_TASK))


def to_pieces(task_index: int, tables: Iterable[pa.Table], n_slices: int) -> Blocks:
    """What a task yields for its tables of clean rows."""
    # One task gives every slice a block, so that a slice that loses all its rows is still stored and checked.
    if task_index == 0:
        yield from ((index, None) for index in range(n_slices))
    for table in tables:
        yield from cut_by_user(table, n_slices)


def pack_pieces(exchange: Exchange, pieces: StageOutput, n_slices: int) -> PackedRatings:
    """From what `to_pieces` yielded, which is released."""
    slices = _to_slices(exchange, pieces, n_slices, times=True, duplicates="latest")
    return _packed(exchange, slices, exchange.summaries(slices))


def _to_slices(
    exchange: Exchange, pieces: StageOutput, n_slices: int, times: bool, duplicates: str
) -> StageOutput:
    def task(index: int, blocks: Blocks) -> Blocks:
        if not (of_slice := [piece for _, piece in blocks if piece]):
            return store(index, None)
        rows = join_pieces(of_slice)
        users = _slice(rows, duplicates)
        return store(index, users, times=times, n_duplicates=len(rows["user_id"]) - len(users.rating))

    slices = exchange.run("Packing ratings", pieces.shuffled([[i] for i in range(n_slices)]), task).keep()
    pieces.release()
    return slices


def _packed(exchange: Exchange, slices: StageOutput, summaries: dict[int, Any]) -> PackedRatings:
    totals = totals_in(summaries)
    dropped = {DUPLICATES: totals.n_duplicates} if totals.n_duplicates else {}
    return PackedRatings(exchange, slices, totals, rank_items(totals), dropped=dropped)


def _slice(rows: Columns, duplicates: str) -> UserSlice:
    user_ids, user_idx = _number(rows["user_id"])
    by_id = pc.sort_indices(user_ids).to_numpy()
    user_ids, user_idx = user_ids.take(by_id), np.argsort(by_id).astype(np.int32).take(user_idx)
    item_ids, item_idx = _number(rows["item_id"])
    rating = rows["rating"] if "rating" in rows else np.ones(len(item_idx))
    time = rows.get("timestamp", np.empty(0, np.int64))

    indptr, order = group_rows(user_idx, len(user_ids))
    recency = time[:0] if duplicates == "max" else time
    if duplicates == "latest mark" and len(time):
        recency = np.where(rating == 0, NO_TIME, time)
    kept = order[: keep_latest(indptr, order, item_idx, rating, recency, len(item_ids))]
    # Stored histories come with the last two.
    optional = (rows[name].take(kept) if name in rows else None for name in OPTIONAL_COLUMNS)
    users = UserSlice(user_ids, item_ids, indptr, item_idx.take(kept), rating.take(kept), *optional)
    if len(kept) == len(rating):
        return users
    by_user = group_rows(user_idx, len(user_ids))
    n_events, sums, first, last = add_up_repeats(*by_user, item_idx, rating, time, len(item_ids), len(kept))
    if duplicates == "sum":  # rounded, so that the order of the rows leaves no trace
        users = replace(users, rating=np.round(sums, 9))
    users = replace(users, n_events=n_events)
    return replace(users, timestamp=last, first_timestamp=first) if len(time) else users


def _number(ids: np.ndarray | pa.Array) -> tuple[pa.Array, np.ndarray]:
    """The distinct ids, and each row's position among them."""
    encoded = pc.dictionary_encode(ids)
    return encoded.dictionary, encoded.indices.to_numpy()
