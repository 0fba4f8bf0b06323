"""Hybrid neighbors: ratings where there is evidence, and content where there is little."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from recsys_spark.runtime.workspace import Yielded
from recsys_spark.similarity.best import Best, neighbor_of, offer_all, score_of, standings_of
from recsys_spark.similarity.lists import Candidates, NeighborLists

ENOUGH_RATINGS = 5  # with this many, an item's ratings and its content count about the same
LEAST_CONTENT = 0.3
SAME_PERIOD_DISCOUNT = 0.0
PERIOD_YEARS = 3


class Entries(NamedTuple):
    owner: np.ndarray
    neighbor: np.ndarray
    score: np.ndarray
    support: np.ndarray


@dataclass(frozen=True)
class Blender:
    counts: np.ndarray
    years: np.ndarray  # NaN where unknown

    def blend(self, rated: Entries, alike: Entries) -> Entries:
        """The union of both lists. A pair that one of them lacks has a score of 0 there."""
        n_items = len(self.counts)
        keys = np.concatenate(
            [side.owner.astype(np.int64) * n_items + side.neighbor for side in (rated, alike)]
        )
        pairs, at = np.unique(keys, return_inverse=True)
        owner, neighbor = np.divmod(pairs, n_items)
        by_ratings, by_content, support = np.zeros((3, len(pairs)))
        at_rated, at_alike = np.split(at, [len(rated.owner)])
        by_ratings[at_rated], support[at_rated], by_content[at_alike] = (
            rated.score,
            rated.support,
            alike.score,
        )
        return Entries(owner, neighbor, self.score(owner, neighbor, by_ratings, by_content), support)

    def score(
        self, x: np.ndarray, y: np.ndarray, by_ratings: np.ndarray, by_content: np.ndarray
    ) -> np.ndarray:
        return by_ratings + LEAST_CONTENT * by_content


def blend(items: pa.Table, by_ratings: NeighborLists, by_content: NeighborLists) -> NeighborLists:
    """Both tables must have the same top k, and list positions in `items`."""
    pages, runs, n_items, k = by_content.pages, by_content.keys, len(items), by_content.k
    blender = Blender(items["rating_count"].to_numpy(), items["year"].cast(pa.float64()).to_numpy())
    offset = runs[-1][-1] + 1

    def task(index: int, parcels: Iterator[Candidates]) -> Yielded:
        span = pages.items(runs[index], n_items)
        rated = pages.merge(takewhile(bool, parcels), span, k)
        alike = pages.merge(parcels, span, k)
        best = Best.empty(len(span), k)
        for first in range(0, len(span), pages.size):
            some = range(first, min(first + pages.size, len(span)))
            mixed = blender.blend(_entries(rated, some, span.start), _entries(alike, some, span.start))
            offer_all(
                best, mixed.owner - span.start, standings_of(mixed.score, mixed.neighbor), mixed.support
            )
        return pages.split(best, span, 0)

    # Each task gets its pages by ratings, then an empty parcel to mark their end, then those by content.
    work = by_content.work
    shelf = by_ratings.shelf.beside(work.put([(0, None)]), offset).beside(by_content.shelf, offset + 1)
    keys = [[*run, offset, *(page + offset + 1 for page in run)] for run in runs]
    return replace(by_content, shelf=work.run_on_shelf("Blending neighbors", shelf, task, keys))


def _entries(best: Best, some: range, first_item: int) -> Entries:
    lists = best.cut(some.start, some.stop)
    owners = lists.owners + some.start + first_item
    return Entries(owners, neighbor_of(lists.standing), score_of(lists.standing), lists.support)
