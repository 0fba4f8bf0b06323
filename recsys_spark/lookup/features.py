"""What --diversity compares items by: their titles' words and their genres, or else their neighbors."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from recsys_spark.algorithms.variety import Features
from recsys_spark.lookup.titles import fold
from recsys_spark.matrix import ragged
from recsys_spark.matrix.item_weights import ItemWeights
from recsys_spark.store.mapped import mapped

if TYPE_CHECKING:
    from recsys_spark.lookup.items import ItemIndex
    from recsys_spark.lookup.neighbors import NeighborTable
    from recsys_spark.store.runs import StoredRun

NEIGHBORS = 10
COMMONEST = 2 / 3  # a word of more items than this share, such as a shop's own brand, tells no kinds apart


def stored_features(run: StoredRun, items: ItemIndex, by_ratings: NeighborTable | None) -> Features:
    neighbors = by_ratings.as_item_weights if by_ratings else partial(ItemWeights.empty, len(items))
    sources = ["items", *([by_ratings.name] if by_ratings else [])]
    return Features(**mapped(run, "features-1", sources, lambda: item_features(items, neighbors)._asdict()))


def item_features(items: ItemIndex, neighbors: Callable[[], ItemWeights]) -> Features:
    """`neighbors` is called only if most items share no word, as when there are only ids."""
    numbers: dict[str, int] = {}
    rows = [
        [numbers.setdefault(term, len(numbers)) for term in _terms(title, genres)]
        for title, genres in zip(items.titles, items.values("genres"), strict=True)
    ]
    terms = np.fromiter((term for row in rows for term in row), np.int64)
    by_words = _tfidf(ragged.row_of(ragged.indptr_of(list(map(len, rows)))), terms, len(items))
    if 2 * np.count_nonzero(np.diff(by_words.indptr)[items.counts > 0]) >= np.count_nonzero(items.counts):
        return by_words
    nearest, own = neighbors().strongest(NEIGHBORS), np.arange(len(items))
    return _tfidf(np.append(ragged.row_of(nearest.indptr), own), np.append(nearest.target, own), len(items))


def _terms(title: str, genres: list[str] | None) -> list[str]:
    words = [word for word in fold(title).split() if len(word) > 1 and word.isalpha()]
    return words + [f"genre={genre}" for genre in genres or ()]


def _tfidf(rows: np.ndarray, terms: np.ndarray, n_items: int) -> Features:
    """A term of only one item counts in that item's length, and is then left out: it matches nothing."""
    rows, terms = np.divmod(np.unique(rows << 32 | terms), 2**32)
    n_with = np.bincount(terms)[terms]
    weights = (1 + np.log((1 + n_items) / (1 + n_with))) * (n_with <= COMMONEST * n_items)
    kept = (n_with > 1) & (weights > 0)
    weights = weights[kept] / np.sqrt(np.bincount(rows, weights**2)[rows[kept]])
    indptr = ragged.indptr_of(np.bincount(rows[kept], minlength=n_items))
    return Features(indptr, terms[kept].astype(np.int32), weights)
