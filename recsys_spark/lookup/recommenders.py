"""Recommenders, histories and trends as tables of a model. Items are given by their row in `items`."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

import numpy as np
import pyarrow as pa

from recsys_spark.algorithms.history_weighting import HistoryWeighting
from recsys_spark.algorithms.recommender import Recommender, algorithm_named
from recsys_spark.algorithms.trends import Trends
from recsys_spark.engine.arrays import to_numpy, to_scalar
from recsys_spark.inputs.scale import RatingScale
from recsys_spark.lookup.items import as_stored
from recsys_spark.lookup.options import Id
from recsys_spark.matrix import ragged
from recsys_spark.matrix.histories import Histories, ages, in_days
from recsys_spark.store.manifest import HISTORIES
from recsys_spark.store.mapped import Arrays, mapped
from recsys_spark.store.runs import StoredRun

PREFIX = "recommender_"
TRENDS = "trends"
WEIGHTING = "taste"  # its key in a manifest


def table_name(algorithm: str) -> str:
    return PREFIX + algorithm.replace("-", "_")


def stored_algorithms(run: StoredRun) -> dict[str, dict[str, Any]]:
    """What is known about each of the model's recommenders. The one in use comes first."""
    tables = [table for name, table in run.manifest.tables.items() if name.startswith(PREFIX)]
    tables.sort(key=lambda table: table.computed_in, reverse=True)
    stored = {table.about["algorithm"]: table.about for table in tables}
    listed = run.manifest.tables.get("recommendations")
    if listed and listed.about["algorithm"] in stored:  # so that batch and online lists agree
        return {listed.about["algorithm"]: stored[listed.about["algorithm"]]} | stored
    return stored


def recommender_table(recommender: Recommender) -> tuple[pa.Table, dict[str, Any]]:
    """The table, and the few numbers that go beside it in the manifest."""
    table, about = recommender.to_table()
    return table, about | {WEIGHTING: asdict(recommender.weighting)}


def open_recommender(run: StoredRun, algorithm: str) -> Recommender:
    name = table_name(algorithm)
    about = run.manifest.tables[name].about
    weighting = HistoryWeighting(**about[WEIGHTING] | {"scale": RatingScale(**about[WEIGHTING]["scale"])})
    columns: dict[str, Any] = mapped(run, "recommender", [name], lambda: _flatten(run.read(name)))
    for field in run.schema(name):
        if not pa.types.is_list(field.type):
            columns[field.name] = run.read(name, [field.name])[0].combine_chunks()
    return algorithm_named(algorithm).from_table(weighting, columns, about)


def read_history(run: StoredRun, user_id: Id, user_type: pa.DataType) -> Histories | None:
    stored = as_stored(user_id, user_type)
    if stored is None or not len(rows := run.rows_with(HISTORIES, "user_id", stored)):
        return None
    indptr, has = np.array([0, len(rows)]), rows.column_names
    times = to_numpy(rows["timestamp"], missing=-(2**63)) if "timestamp" in has else None
    n_events = to_numpy(rows["n_events"]) if "n_events" in has else np.ones(len(rows), np.int32)
    columns = to_numpy(rows["item_idx"]), to_numpy(rows["rating"]).astype("f4"), to_numpy(rows["later"])
    user_ids = pa.repeat(to_scalar(stored, user_type), 1)
    return Histories(user_ids, indptr, *columns, in_days(ages(indptr, times)), n_events)


def trends_table(trends: Trends) -> tuple[pa.Table, dict[str, Any]]:
    about = {"are_orders": trends.are_orders, "half_life_days": trends.half_life_days}
    return pa.table({"recent": trends.recent, "repeated": trends.repeated}), about


def open_trends(run: StoredRun, counts: np.ndarray) -> Trends:
    if not run.has(TRENDS):
        return Trends.timeless(counts)
    recent, repeated = map(to_numpy, run.read(TRENDS).columns)
    return Trends(counts, recent, repeated, **run.manifest.tables[TRENDS].about)


def _flatten(table: pa.Table) -> Arrays:
    arrays = {}
    for field in table.schema:
        if pa.types.is_list(field.type):
            lists = table[field.name].combine_chunks()
            arrays[field.name] = to_numpy(lists.flatten())
            arrays[f"{field.name}_indptr"] = ragged.indptr_of(to_numpy(lists.value_lengths()))
    return arrays
