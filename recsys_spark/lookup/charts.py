"""The two charts of items: the most rated and the best rated."""

import numpy as np

from recsys_spark.lookup.items import NO_FILTERS, Filters, ItemIndex, Row


def most_rated(items: ItemIndex, n: int, filters: Filters = NO_FILTERS) -> list[Row]:
    return _chart(items, items.counts, items.allowed(filters) & (items.counts > 0), n)


def best_rated(items: ItemIndex, n: int, filters: Filters = NO_FILTERS) -> list[Row]:
    """Among the items with `least_ratings`. Empty when no item has a mean rating."""
    enough = items.counts >= least_ratings(items, filters)
    return _chart(items, items.means, items.allowed(filters) & enough & ~np.isnan(items.means), n)


def least_ratings(items: ItemIndex, filters: Filters = NO_FILTERS) -> int:
    """The fewest ratings for the best-rated chart, which items with one rating would otherwise lead.

    By default, enough to be among the most rated twentieth of the rated items, or the top 50.
    """
    if filters.min_ratings is not None:
        return filters.min_ratings
    counts = np.sort(items.counts[items.counts > 0])[::-1]
    return int(counts[: max(len(counts) // 20, 50)][-1]) if len(counts) else 1


def _chart(items: ItemIndex, score: np.ndarray, shown: np.ndarray, n: int) -> list[Row]:
    candidates = np.flatnonzero(shown & items.listable)
    best = candidates[np.argsort(-score[candidates], kind="stable")[:n]]
    return [
        {**items.describe(position), "rank": rank, "score": score[position].item()}
        for rank, position in enumerate(best.tolist(), 1)
    ]
