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
from recsys_spark.similarity.kernels.top_k import TopK, neighbor_of, push_all, score_of, sort_keys_of
from recsys_spark.similarity.lists import Merger, NeighborLists

CONTENT_WEIGHT = 0.2
PERIOD_BOOST = 3.5
PERIOD_YEARS = 4  # the gap at which `apart` is 0.5
ENOUGH_RATINGS = 5  # a neighbor with this many gets half of the estimated score by ratings


class Entries(NamedTuple):
    owner: np.ndarray
    neighbor: np.ndarray
    score: np.ndarray
    support: np.ndarray


@dataclass(frozen=True)
class HybridScorer:
    counts: np.ndarray
    years: np.ndarray  # NaN where unknown
    top_k: int

    def hybrid_lists(self, rated: Entries, alike: Entries) -> Entries:
        """The union of both lists. Support is the shared raters, where the list by ratings has the pair."""
        n_items = len(self.counts)
        keys = [side.owner.astype(np.int64) * n_items + side.neighbor for side in (rated, alike)]
        pairs, at = np.unique(np.concatenate(keys), return_inverse=True)
        owner, neighbor = np.divmod(pairs, n_items)
        at_rated, at_alike = np.split(at, [len(rated.owner)])
        content, support = np.zeros((2, len(pairs)))
        content[at_alike] = alike.score

        # A pair that missed the list by ratings scores at most what its last entry does. It gets that score,
        # scaled down if the neighbor has few ratings and its content is not nearly the same.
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
    """Holds the ranges of both tables, those by content from the key `offset` on. Merging combines them."""

    scorer: HybridScorer
    offset: int

    def _by_task(self) -> StageInput:
        return self.candidates.shuffled(
            [[*run, *(range_idx + self.offset for range_idx in run)] for run in self.keys]
        )

    def _merger(self, k: int) -> Merger:
        ranges, runs, n_items, scorer, offset = (
            self.ranges,
            self.keys,
            self.n_owners,
            self.scorer,
            self.offset,
        )
        whole = self.k

        def merge(index: int, blocks: Blocks) -> tuple[range, TopK]:
            span = ranges.items(runs[index], n_items)
            by_table = groupby(blocks, lambda block: block[0] >= offset)
            merged = {is_content: ranges.merge(of_table, span, whole) for is_content, of_table in by_table}
            rated, alike = (merged.get(side) or TopK.empty(len(span), whole) for side in (False, True))
            top = TopK.empty(len(span), k)
            for first in range(0, len(span), ranges.size):
                some = range(first, min(first + ranges.size, len(span)))
                mixed = scorer.hybrid_lists(
                    _entries(rated, some, span.start), _entries(alike, some, span.start)
                )
                sort_keys = sort_keys_of(mixed.score, mixed.neighbor)
                push_all(top, mixed.owner - span.start, sort_keys, mixed.support)
            return span, top

        return merge


def hybrid_lists(items: pa.Table, by_ratings: NeighborLists, by_content: NeighborLists) -> NeighborLists:
    """Both tables must have the same top k, and list positions in `items`."""
    ranges, offset = by_content.ranges, len(items) // by_content.ranges.size + 1
    years = items["year"].cast(pa.float64()).to_numpy()
    scorer = HybridScorer(items["rating_count"].to_numpy(), years, ranges.top_k)
    both = by_ratings.candidates.union(by_content.candidates, offset)
    return HybridLists(
        by_content.exchange, both, ranges, by_content.ids, len(items), scorer=scorer, offset=offset
    )


def _entries(top: TopK, some: range, first_item: int) -> Entries:
    lists = top.cut(some.start, some.stop)
    owners = lists.owners + some.start + first_item
    return Entries(owners, neighbor_of(lists.sort_key), score_of(lists.sort_key), lists.support)
