"""Hybrid neighbors: ratings where there is evidence, and content where there is little.

    score = ratings × (1 + PERIOD_BOOST × apart × content) + CONTENT_WEIGHT × content

People rate what came out in their own years, so ratings undercount alike items from different periods.
`apart` goes from 0 for the same year to 1 for distant ones, and lets content make up for that. Scores by
ratings shrink with little evidence, which leaves the last term to order the lists of new and rare items.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from recsys_spark.engine.exchange import Blocks, StageInput
from recsys_spark.similarity.best import Best, neighbor_of, offer_all, score_of, standings_of
from recsys_spark.similarity.lists import Merger, NeighborLists

CONTENT_WEIGHT = 0.2
PERIOD_BOOST = 3.5
PERIOD_YEARS = 4  # this far apart counts as half
ENOUGH_RATINGS = 5  # with this many, a neighbor is half trusted


class Entries(NamedTuple):
    owner: np.ndarray
    neighbor: np.ndarray
    score: np.ndarray
    support: np.ndarray


@dataclass(frozen=True)
class Blender:
    counts: np.ndarray
    years: np.ndarray  # NaN where unknown
    top_k: int

    def blend(self, rated: Entries, alike: Entries) -> Entries:
        """The union of both lists. Support is the shared raters, where the list by ratings has the pair."""
        n_items = len(self.counts)
        keys = [side.owner.astype(np.int64) * n_items + side.neighbor for side in (rated, alike)]
        pairs, at = np.unique(np.concatenate(keys), return_inverse=True)
        owner, neighbor = np.divmod(pairs, n_items)
        at_rated, at_alike = np.split(at, [len(rated.owner)])
        content, support = np.zeros((2, len(pairs)))
        content[at_alike] = alike.score

        # A pair that missed the list by ratings scores at most what its last entry does. It is given that,
        # as far as the neighbor's own ratings, or else a very close match, vouch for it.
        counts = self.counts[neighbor]
        trust = (counts + ENOUGH_RATINGS * content**2) / (counts + ENOUGH_RATINGS)
        ratings = self._cut_offs(rated)[owner] * trust
        ratings[at_rated], support[at_rated] = rated.score, rated.support

        gap = np.nan_to_num(self.years[owner] - self.years[neighbor]) ** 2
        apart = gap / (gap + PERIOD_YEARS**2)
        score = ratings * (1 + PERIOD_BOOST * apart * content) + CONTENT_WEIGHT * content
        return Entries(owner, neighbor, score, support)

    def _cut_offs(self, rated: Entries) -> np.ndarray:
        """Each item's lowest listed score, or 0 if its list had room for more."""
        cut_offs = np.zeros(len(self.counts))
        owners, starts, sizes = np.unique(rated.owner, return_index=True, return_counts=True)
        if len(owners):
            cut_offs[owners] = np.minimum.reduceat(rated.score, starts) * (sizes == self.top_k)
        return cut_offs


@dataclass(frozen=True, kw_only=True)
class HybridLists(NeighborLists):
    """Holds both tables' pages, those by content from the key `offset` on. Merging blends them."""

    blender: Blender
    offset: int

    def _by_task(self) -> StageInput:
        return self.candidates.shuffled([[*run, *(page + self.offset for page in run)] for run in self.keys])

    def _merger(self, k: int) -> Merger:
        pages, runs, n_items, blender, offset = (
            self.pages,
            self.keys,
            self.n_owners,
            self.blender,
            self.offset,
        )
        whole = self.k

        def merge(index: int, blocks: Blocks) -> tuple[range, Best]:
            span = pages.items(runs[index], n_items)
            by_table = groupby(blocks, lambda block: block[0] >= offset)
            merged = {is_content: pages.merge(of_table, span, whole) for is_content, of_table in by_table}
            rated, alike = (merged.get(side) or Best.empty(len(span), whole) for side in (False, True))
            best = Best.empty(len(span), k)
            for first in range(0, len(span), pages.size):
                some = range(first, min(first + pages.size, len(span)))
                mixed = blender.blend(_entries(rated, some, span.start), _entries(alike, some, span.start))
                standings = standings_of(mixed.score, mixed.neighbor)
                offer_all(best, mixed.owner - span.start, standings, mixed.support)
            return span, best

        return merge


def blend(items: pa.Table, by_ratings: NeighborLists, by_content: NeighborLists) -> NeighborLists:
    """Both tables must have the same top k, and list positions in `items`."""
    pages, offset = by_content.pages, len(items) // by_content.pages.size + 1
    years = items["year"].cast(pa.float64()).to_numpy()
    blender = Blender(items["rating_count"].to_numpy(), years, pages.top_k)
    both = by_ratings.candidates.union(by_content.candidates, offset)
    return HybridLists(
        by_content.exchange, both, pages, by_content.ids, len(items), blender=blender, offset=offset
    )


def _entries(best: Best, some: range, first_item: int) -> Entries:
    lists = best.cut(some.start, some.stop)
    owners = lists.owners + some.start + first_item
    return Entries(owners, neighbor_of(lists.standing), score_of(lists.standing), lists.support)
