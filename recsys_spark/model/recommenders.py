"""Recommenders and histories as tables of a model. Items are given by their row in `items`."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

import numpy as np
import pyarrow as pa

from recsys_spark.model.items import Id, as_stored
from recsys_spark.recommend import ragged
from recsys_spark.recommend.als import Als
from recsys_spark.recommend.histories import Histories
from recsys_spark.recommend.links import Links
from recsys_spark.recommend.recommender import ItemLinks, Recommender
from recsys_spark.recommend.taste import Scale, Taste
from recsys_spark.recommend.user_knn import UserKnn
from recsys_spark.store.arrays import to_numpy, to_scalar
from recsys_spark.store.manifest import HISTORIES
from recsys_spark.store.mapped import Arrays, mapped
from recsys_spark.store.runs import StoredRun

PREFIX = "recommender_"


def table_name(algorithm: str) -> str:
    return PREFIX + algorithm.replace("-", "_")


def stored_algorithms(run: StoredRun) -> dict[str, dict[str, Any]]:
    """What is known about each of the model's recommenders. The one in use comes first."""
    tables = [table for name, table in run.manifest.tables.items() if name.startswith(PREFIX)]
    tables.sort(key=lambda table: table.run_id, reverse=True)
    stored = {table.about["algorithm"]: table.about for table in tables}
    listed = run.manifest.tables.get("recommendations")
    if listed and listed.about["algorithm"] in stored:  # so that batch and online lists agree
        return {listed.about["algorithm"]: stored[listed.about["algorithm"]]} | stored
    return stored


def recommender_table(recommender: Recommender) -> tuple[pa.Table, dict[str, Any]]:
    """A table of list columns, and the few numbers that belong beside it in the manifest."""
    about: dict[str, Any] = {"taste": asdict(recommender.taste)}
    if isinstance(recommender, Als):
        n_items, rank = recommender.factors.shape
        columns = {"factors": _lists(np.arange(n_items + 1) * rank, recommender.factors.ravel())}
        about |= {"l2": recommender.l2, "confidence": recommender.confidence}
    elif isinstance(recommender, UserKnn):
        columns = {"user_id": recommender.user_ids} | _link_columns("neighbor", recommender.neighbors)
        columns |= _link_columns("favorite", recommender.favorites)
    else:
        assert isinstance(recommender, ItemLinks)
        columns = _link_columns("link", recommender.links)
        about["settings"] = recommender.settings
    return pa.table(columns), about


def open_recommender(run: StoredRun, algorithm: str) -> Recommender:
    name = table_name(algorithm)
    about = run.manifest.tables[name].about
    taste = Taste(Scale(**about["taste"]["scale"]), about["taste"]["half_life"])
    arrays = mapped(run, "recommender", [name], lambda: _flatten(run.read(name)))
    if algorithm == "als":
        factors = arrays["factors"].reshape(len(arrays["factors_indptr"]) - 1, -1)
        return Als(taste, factors, about["l2"], about["confidence"])
    if algorithm == "user-knn":
        user_ids = run.read(name, ["user_id"])["user_id"].combine_chunks()
        return UserKnn(taste, user_ids, _links("neighbor", arrays), _links("favorite", arrays))
    return ItemLinks(taste, _links("link", arrays))


def read_history(run: StoredRun, user_id: Id, user_type: pa.DataType) -> Histories | None:
    stored = as_stored(user_id, user_type)
    if stored is None or not len(rows := run.rows_with(HISTORIES, "user_id", stored)):
        return None
    columns = to_numpy(rows["item_idx"]), to_numpy(rows["rating"]).astype("f4"), to_numpy(rows["later"])
    return Histories(pa.repeat(to_scalar(stored, user_type), 1), np.array([0, len(rows)]), *columns)


def _lists(indptr: np.ndarray, values: np.ndarray) -> pa.ListArray:
    return pa.ListArray.from_arrays(pa.array(indptr, pa.int32()), pa.array(values))


def _link_columns(name: str, links: Links) -> dict[str, pa.Array]:
    targets = links.target.view(np.int32)  # Spark has no unsigned types
    return {
        f"{name}_idx": _lists(links.indptr, targets),
        f"{name}_weight": _lists(links.indptr, links.weight),
    }


def _links(name: str, arrays: Arrays) -> Links:
    targets = arrays[f"{name}_idx"].view(np.uint32)
    return Links(arrays[f"{name}_idx_indptr"], targets, arrays[f"{name}_weight"])


def _flatten(table: pa.Table) -> Arrays:
    arrays = {}
    for field in table.schema:
        if pa.types.is_list(field.type):
            lists = table[field.name].combine_chunks()
            arrays[field.name] = to_numpy(lists.flatten())
            arrays[f"{field.name}_indptr"] = ragged.indptr_of(to_numpy(lists.value_lengths()))
    return arrays
