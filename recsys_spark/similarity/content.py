"""Neighbors by content: Spark ML counts each item's terms, and a term then plays the part of a user."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array, hstack

from recsys_spark.engine.exchange import Batches, Blocks, Exchange
from recsys_spark.engine.tables import DriverTable
from recsys_spark.matrix import ragged
from recsys_spark.matrix.pack import count_slices, pack_pieces, to_pieces
from recsys_spark.matrix.packed import PackedRatings
from recsys_spark.settings.similarity import ContentSettings, NeighborSettings
from recsys_spark.similarity.field_weights import FieldModel
from recsys_spark.similarity.kernels.csr import CsrMatrix
from recsys_spark.similarity.kernels.top_k import KeyedLists, neighbor_of, sort_keys_of
from recsys_spark.similarity.lists import ItemRanges, NeighborLists
from recsys_spark.similarity.measures.base import Measure, dot_product
from recsys_spark.similarity.measures.cosine import COSINE
from recsys_spark.similarity.neighbors import self_join
from recsys_spark.similarity.terms import Terms, telling_terms, terms_by_field
from recsys_spark.terminal import printable
from recsys_spark.wording import counted

if TYPE_CHECKING:
    from recsys_spark.inputs.catalog import Catalog

log = logging.getLogger(__name__)

NO_CAP = 2**31 - 1  # CountVectorizer's default drops all but 262,144 terms, silently

FEWEST_CANDIDATES = 100
LEVELS = 40  # candidates are found from values rounded to so many levels, which the self-join is fastest on
PERIOD_YEARS = 8
POPULARITY_BOOST = 2.0  # times FieldModel.popularity, as a factor on a candidate's score


def find_content_neighbors(
    exchange: Exchange,
    catalog: Catalog,
    items: pa.Table,
    settings: ContentSettings,
    listable: np.ndarray,
    ratings: PackedRatings | None = None,
) -> NeighborLists | None:
    """Lists for the rows of `items`, whose order breaks ties. None if the catalog has no terms."""
    fields, ids = terms_by_field(catalog, settings), items["item_id"].combine_chunks()
    if not fields:
        return None
    names = printable(", ".join(fields))
    log.info("Comparing %s by content: %s (--fields)", counted(len(catalog.table), "item"), names)
    item_idx = pc.index_in(catalog.table["item_id"].cast(ids.type), ids).to_numpy()
    if settings.is_plain_cosine or len(fields) == 1:
        (counts,) = _count_terms(exchange, [Terms.joined(list(fields.values()))], item_idx, len(ids))
        weighting = settings.term_weighting or "tfidf"
        cosine = NeighborSettings(top_k=settings.top_k, weighting=weighting, shrinkage=0)
        packed = _pack(exchange, counts)
        lists = self_join(packed, cosine, COSINE, listable)
    else:
        vectors = [
            _tfidf(field) for field in _count_terms(exchange, list(fields.values()), item_idx, len(ids))
        ]
        years = np.full(len(ids), np.nan) if settings.fields else items["year"].cast(pa.float64()).to_numpy()
        title = next((at for at, name in enumerate(fields) if name == "title"), None)
        first_words = np.full(len(ids), -1)
        if title is not None:
            rows, starts = np.unique(fields["title"].row, return_index=True)
            first_words[item_idx[rows]] = fields["title"].term.take(starts).dictionary_encode().indices
        model = FieldModel.usual([CsrMatrix.of(field) for field in vectors], title, first_words, years)
        model = model.fitted(ratings) if ratings else model
        packed = _pack(exchange, _rough_vectors([*vectors, _periods(years)], model.importances()))
        candidates = NeighborSettings(top_k=max(settings.top_k, FEWEST_CANDIDATES), shrinkage=0)
        factors = listable * (1 + POPULARITY_BOOST * model.popularity)
        lists = _rescored(
            self_join(packed, candidates, Measure(dot_product, "ratings"), factors), model, settings.top_k
        )
    lists = lists.compute()
    packed.slices.release()
    return replace(lists, ids=ids, terms=telling_terms(fields, item_idx, len(ids)))


def _count_terms(
    exchange: Exchange, fields: list[Terms], item_idx: np.ndarray, n_items: int
) -> list[csr_array]:
    """For each field, items by terms. A document is one field of one item."""
    from pyspark.ml.feature import CountVectorizer
    from pyspark.sql import functions as F

    def documents_of(position: int, terms: Terms) -> pa.Table:
        rows, starts = np.unique(terms.row, return_index=True)
        lists = pa.ListArray.from_arrays(np.append(starts, len(terms.row)).astype(np.int32), terms.term)
        return pa.table({"document": item_idx[rows].astype(np.int64) + position * n_items, "terms": lists})

    documents = pa.concat_tables([documents_of(*numbered) for numbered in enumerate(fields)])
    frame = DriverTable(exchange, documents).to_frame()
    vectors = (
        CountVectorizer(inputCol="terms", outputCol="counts", vocabSize=NO_CAP).fit(frame).transform(frame)
    )
    sparse = vectors.select("document", F.unwrap_udt("counts").alias("vector"))

    # Through the driver, where the terms came from, so that no later plan refers to the Spark ML model.
    # A Spark Connect client that still holds one hangs when it exits.
    columns = sparse.select("document", "vector.indices", "vector.values")
    scanned = exchange.scan("Counting terms", columns, lambda _, batches: enumerate(_entries(batches)))
    parts = list(scanned.collect(n_bytes=20 * sum(len(terms.row) for terms in fields)))
    scanned.release()
    document, term, count = map(np.concatenate, zip(*parts, strict=True))
    counts = csr_array((count, (document, term)), (len(fields) * n_items, term.max() + 1))
    return [counts[first : first + n_items] for first in range(0, counts.shape[0], n_items)]


def _entries(batches: Batches) -> Iterator[tuple[np.ndarray, ...]]:
    for batch in batches:
        owners = batch["document"].take(pc.list_parent_indices(batch["indices"]))
        yield tuple(
            c.to_numpy()
            for c in (owners, pc.list_flatten(batch["indices"]), pc.list_flatten(batch["values"]))
        )


def _tfidf(counts: csr_array) -> csr_array:
    """With the idf of `--weighting tfidf`, and rows of length 1."""
    idf = 1 + np.log((1 + counts.shape[0]) / (1 + np.bincount(counts.indices)))
    values = counts.data * idf[counts.indices]
    values /= ragged.broadcast(np.sqrt(ragged.row_sums(counts.indptr, values**2)), counts.indptr)
    return csr_array((values, counts.indices, counts.indptr), counts.shape)


def _periods(years: np.ndarray) -> csr_array:
    """Two overlapping periods for each item, so that the dot product falls as the years part."""
    known = np.flatnonzero(~np.isnan(years))
    half_periods = years[known] // (PERIOD_YEARS / 2)
    names, columns = np.unique(np.concatenate([half_periods, half_periods + 1]), return_inverse=True)
    return csr_array(
        (np.full(len(columns), 0.5**0.5), (np.tile(known, 2), columns)), (len(years), len(names))
    )


def _rough_vectors(fields: list[csr_array], importances: np.ndarray) -> csr_array:
    """Vectors whose dot product is about the weighted sum of the fields' cosines."""
    scales = LEVELS * np.sqrt(importances / importances.max())
    vectors = hstack([field * scale for field, scale in zip(fields, scales, strict=True)], format="csr")
    vectors.data = np.maximum(np.rint(vectors.data), 1)
    return vectors


def _pack(exchange: Exchange, vectors: csr_array) -> PackedRatings:
    entries = {"user_id": vectors.indices.astype(np.int64), "item_id": ragged.row_of(vectors.indptr)}
    n_slices = count_slices(exchange, vectors.nnz)
    pieces = exchange.put(to_pieces(0, [pa.table(entries | {"rating": vectors.data})], n_slices))
    # Packing ranks the items by their number of terms. Put them back in the order that breaks ties.
    items = {"item_id": np.arange(vectors.shape[0]), "rating_count": np.diff(vectors.indptr).astype(np.int64)}
    return replace(pack_pieces(exchange, pieces, n_slices), items=pa.table(items))


def _rescored(candidates: NeighborLists, model: FieldModel, top_k: int) -> NeighborLists:
    ranges = ItemRanges(top_k)

    def rescore(items: range, lists: KeyedLists) -> Blocks:
        owners, neighbors = lists.owners + items.start, neighbor_of(lists.sort_key)
        scores, support = model.scores(owners, neighbors)
        return ranges.gather(owners, sort_keys_of(scores, neighbors), support)

    rescored = candidates.map("Weighing the fields", rescore)
    candidates.candidates.release()
    return replace(candidates, candidates=rescored, ranges=ranges)
