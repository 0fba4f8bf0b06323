"""The table `histories`, which holds a build's ratings: written from packed ratings, and packed again."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from recsys_spark.algorithms.trends import Trends
from recsys_spark.engine.exchange import Blocks, Exchange
from recsys_spark.engine.tables import DriverTable
from recsys_spark.inputs.scale import RatingScale
from recsys_spark.lookup.recommenders import TRENDS, WEIGHTING, stored_algorithms, trends_table
from recsys_spark.matrix import ragged
from recsys_spark.matrix.histories import ages, latest_first
from recsys_spark.matrix.pack import count_slices, pack_pieces, to_pieces
from recsys_spark.matrix.packed import PackedRatings
from recsys_spark.matrix.slices import NO_TIME, UserSlice
from recsys_spark.store.manifest import HISTORIES
from recsys_spark.store.publish import NewRun
from recsys_spark.store.runs import StoredRun
from recsys_spark.store.scan import scan_table

ROWS_PER_GROUP = 2**14  # a server reads one group of each file for a user's list
COLUMNS = {"item_idx": pa.int32(), "rating": pa.float64(), "later": pa.float32()}
OPTIONAL_TYPES = {"timestamp": pa.int64(), "n_events": pa.int32(), "first_timestamp": pa.int64()}


def write_histories(run: NewRun, packed: PackedRatings, trends: Trends, default_algorithm: str) -> None:
    """And the table `trends`, which is derived from them."""
    present = packed.has_times, packed.has_repeats, packed.has_times and packed.has_repeats
    optional = {name: kind for (name, kind), has in zip(OPTIONAL_TYPES.items(), present, strict=True) if has}
    schema = pa.schema({"user_id": packed.user_type} | COLUMNS | optional)

    def to_rows(_: int, users: UserSlice) -> Iterator[pa.Table]:
        order, later = latest_first(users.indptr, users.item_idx, ages(users.indptr, users.timestamp))
        owners = users.user_ids.take(ragged.row_of(users.indptr))
        columns = [owners, users.item_idx[order], users.rating[order], later]
        values = dict(zip(OPTIONAL_TYPES, users.optional_columns, strict=True))
        for name in optional:
            column = values[name]
            if column is None:  # no pair of this slice is repeated
                column = users.events if name == "n_events" else users.timestamp
            assert column is not None
            columns.append(pa.array(ordered := column[order], mask=ordered == NO_TIME))
        yield pa.table(columns, schema.names)

    about = {"algorithm": default_algorithm, "has_ratings": packed.has_ratings, "has_times": packed.has_times}
    last = {"last_time": int(packed.totals.latest[-1])} if len(packed.totals.latest) else {}
    rows = replace(packed.table("Writing histories", to_rows, schema), rows_per_group=ROWS_PER_GROUP)
    run.write(HISTORIES, rows, about=about | last)
    table, about = trends_table(trends)
    run.write(TRENDS, DriverTable(packed.exchange, table), [HISTORIES], about)


def has_exact_ratings(model: StoredRun) -> bool:
    """False for a model that keeps only the order of each user's ratings, and not their times."""
    return model.has(HISTORIES) and "has_times" in model.manifest.tables[HISTORIES].about


def read_histories(exchange: Exchange, model: StoredRun, items: pa.Table) -> PackedRatings:
    table, item_ids = model.manifest.tables[HISTORIES], items["item_id"].combine_chunks()
    has_times = table.about["has_times"] if has_exact_ratings(model) else _has_an_order(model)
    n_slices = count_slices(exchange, table.rows)

    def clean(batch: pa.RecordBatch) -> pa.Table:
        ratings = batch["rating"].cast(pa.float64())
        columns = {
            "user_id": batch["user_id"],
            "item_id": item_ids.take(batch["item_idx"]),
            "rating": ratings,
        }
        for name in OPTIONAL_TYPES.keys() & batch.schema.names:
            columns[name] = batch[name].fill_null(NO_TIME) if batch[name].null_count else batch[name]
        if (
            has_times and "timestamp" not in columns
        ):  # any times in the same order do: `later` goes in halves, and these in seconds
            columns["timestamp"] = (2 * batch["later"].to_numpy()).astype(np.int64) * -1000
        return pa.table(columns)

    def task(index: int, batches: Blocks) -> Blocks:
        return to_pieces(index, (clean(batch) for _, batch in batches), n_slices)

    pieces = exchange.run("Reading the stored ratings", scan_table(exchange.spark, model, HISTORIES), task)
    return replace(
        pack_pieces(exchange, pieces, n_slices).with_scale(_stored_scale(model)),
        has_repeats="n_events" in model.schema(HISTORIES).names,
        has_ratings=table.about.get("has_ratings", True),
        has_times=has_times,
        dropped=model.manifest.figures["dropped"],
    )


def _stored_scale(model: StoredRun) -> RatingScale | None:
    """From the run's figures, or in a model that has none there, from its recommender."""
    of_recommenders = (about[WEIGHTING]["scale"] for about in stored_algorithms(model).values())
    stored = model.manifest.figures.get("scale") or next(of_recommenders, None)
    return RatingScale(**stored) if stored else None


def _has_an_order(model: StoredRun) -> bool:
    """Without times, all of a user's ratings have the same `later`."""
    for batch in model.batches(HISTORIES, 2**17, ["user_id", "later"]):
        users, later = (column.to_numpy(zero_copy_only=False) for column in batch.columns)
        if ((users[1:] == users[:-1]) & (later[1:] != later[:-1])).any():
            return True
    return False
