"""Neighbors by content: Spark ML counts each item's terms, and a term then plays the part of a user."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsys_spark.engine.exchange import Batches, Exchange
from recsys_spark.engine.tables import DriverTable
from recsys_spark.matrix.pack import count_slices, pack_pieces, to_pieces
from recsys_spark.matrix.packed import PackedRatings
from recsys_spark.settings.similarity import ContentSettings, NeighborSettings
from recsys_spark.similarity.lists import NeighborLists
from recsys_spark.similarity.neighbors import find_neighbors
from recsys_spark.similarity.terms import terms_of
from recsys_spark.wording import counted

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

    from recsys_spark.inputs.catalog import Catalog

log = logging.getLogger(__name__)

NO_CAP = 2**31 - 1  # CountVectorizer's default drops all but 262,144 terms, silently


def find_content_neighbors(
    exchange: Exchange,
    catalog: Catalog,
    items: pa.Table,
    settings: ContentSettings,
    listable: np.ndarray | None = None,
) -> NeighborLists | None:
    """Lists for the rows of `items`, whose order breaks ties. None if the catalog has no terms."""
    terms, ids = terms_of(catalog, settings), items["item_id"].combine_chunks()
    if not len(terms.row):
        return None
    log.info("Comparing %s by content", counted(len(catalog.table), "item"))
    item_idx = pc.index_in(catalog.table["item_id"].cast(ids.type), ids)
    offsets = np.searchsorted(terms.row, np.arange(len(item_idx) + 1)).astype(np.int32)
    documents = pa.table({"item_id": item_idx, "terms": pa.ListArray.from_arrays(offsets, terms.term)})
    counts = _count_terms(DriverTable(exchange, documents).to_frame())
    packed = _pack_counts(exchange, counts, len(terms.row), len(ids))
    weighting = settings.term_weighting
    cosine = NeighborSettings(top_k=settings.top_k, weighting=weighting, min_ratings=0, shrinkage=0)
    lists = find_neighbors(packed, cosine, listable).compute()
    packed.slices.release()
    return replace(lists, ids=ids)


def _count_terms(documents: DataFrame) -> DataFrame:
    from pyspark.ml.feature import CountVectorizer
    from pyspark.sql import functions as F

    vectorizer = CountVectorizer(inputCol="terms", outputCol="counts", vocabSize=NO_CAP)
    vectors = vectorizer.fit(documents).transform(documents)
    sparse = vectors.select("item_id", F.unwrap_udt("counts").alias("vector"))
    return sparse.select("item_id", "vector.indices", "vector.values")


def _pack_counts(exchange: Exchange, counts: DataFrame, n_entries: int, n_items: int) -> PackedRatings:
    # Through the driver, where the terms came from, so that no later plan refers to the Spark ML model.
    # A Spark Connect client that still holds one hangs when it exits.
    counted = exchange.scan("Counting terms", counts, lambda _, batches: enumerate(_entries(batches)))
    n_slices = count_slices(exchange, n_entries)
    pieces = exchange.put(to_pieces(0, counted.collect(n_bytes=24 * n_entries), n_slices))
    counted.release()
    packed = pack_pieces(exchange, pieces, n_slices)
    # Packing ranks the items by their number of terms. Put them back in the order that breaks ties.
    n_terms = np.zeros(n_items, np.int64)
    n_terms[packed.item_ids.to_numpy()] = packed.item_counts
    return replace(packed, items=pa.table({"item_id": np.arange(n_items), "rating_count": n_terms}))


def _entries(batches: Batches) -> Iterator[pa.Table]:
    for batch in batches:
        owners = batch["item_id"].take(pc.list_parent_indices(batch["indices"]))
        terms, counts = pc.list_flatten(batch["indices"]), pc.list_flatten(batch["values"])
        yield pa.table(
            {"user_id": terms.cast(pa.int64()), "item_id": owners.cast(pa.int64()), "rating": counts}
        )
