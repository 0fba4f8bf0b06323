"""Hybrid neighbors: ratings where there is evidence, and content where there is little.

    score = 1 − (1 − ratings) × (1 − CONTENT_WEIGHT × content)

Scores by ratings shrink with little evidence, which leaves content to order the lists of new and rare items.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from recsys_spark.engine.exchange import Blocks, StageInput, StageOutput
from recsys_spark.matrix import ragged
from recsys_spark.matrix.compact import Compact
from recsys_spark.matrix.item_weights import ItemWeights
from recsys_spark.matrix.packed import PackedRatings
from recsys_spark.matrix.slices import UserSlice
from recsys_spark.similarity.kernels.csr import CsrMatrix
from recsys_spark.similarity.kernels.listed_pairs import pair_sums
from recsys_spark.similarity.kernels.top_k import (
    KeyedLists,
    TopK,
    neighbor_of,
    push_all,
    score_of,
    sort_keys_of,
)
from recsys_spark.similarity.lists import ItemRanges, Merger, NeighborLists
from recsys_spark.similarity.sequels import direct_sequels

CONTENT_WEIGHT = 0.5
# A pair not in the list by content gets up to this share of its middle score: none for one shared user.
UNLISTED_CONTENT = 0.8
SHRINKAGE = 20
SEQUEL_RANK = 5  # a sequel is often too new for its ratings to tell, so it scores at least as this rank does


class Entries(NamedTuple):
    """Lists laid end to end, each best first."""

    owner: np.ndarray
    neighbor: np.ndarray
    score: np.ndarray
    support: np.ndarray


@dataclass(frozen=True)
class HybridScorer:
    counts: np.ndarray
    sequels: np.ndarray
    top_k: int

    def hybrid_lists(self, rated: Entries, alike: Entries) -> Entries:
        """The union of both lists. The support of both must be the number of shared users."""
        n_items = len(self.counts)
        keys = [side.owner.astype(np.int64) * n_items + side.neighbor for side in (rated, alike)]
        pairs, at = np.unique(np.concatenate(keys), return_inverse=True)
        owner, neighbor = np.divmod(pairs, n_items)
        at_rated, at_alike = np.split(at, [len(rated.owner)])
        support = np.zeros(len(pairs))
        support[at_alike], support[at_rated] = alike.support, rated.support
        share = UNLISTED_CONTENT * (1 - 1 / np.maximum(support, 1))
        content = share * self._at_rank(alike, (self.top_k + 1) // 2)[owner]
        content[at_alike] = alike.score

        # Scores such as lift have no upper limit, so a list whose best is above 1 is divided by that.
        best = np.ones(n_items)
        np.maximum.at(best, rated.owner, rated.score)
        rated = rated._replace(score=rated.score / best[rated.owner])
        # A pair that missed the list by ratings gets its shrunk binary cosine, up to that list's last score.
        cosine = support / np.sqrt(np.maximum(self.counts[owner] * self.counts[neighbor], 1))
        ratings = np.minimum(
            cosine * support / (support + SHRINKAGE), self._at_rank(rated, self.top_k)[owner]
        )
        ratings[at_rated] = rated.score
        at = np.flatnonzero(self.sequels[owner] == neighbor)
        for scores, lists in ((ratings, rated), (content, alike)):
            scores[at] = np.maximum(scores[at], self._at_rank(lists, SEQUEL_RANK)[owner[at]])
        return Entries(owner, neighbor, 1 - (1 - ratings) * (1 - CONTENT_WEIGHT * content), support)

    def _at_rank(self, lists: Entries, rank: int) -> np.ndarray:
        """Each item's score at that rank, or 0 if its list is shorter."""
        sizes, scores = np.bincount(lists.owner, minlength=len(self.counts)), np.zeros(len(self.counts))
        scores[sizes >= rank] = lists.score[(np.cumsum(sizes) - sizes)[sizes >= rank] + rank - 1]
        return scores


@dataclass(frozen=True, kw_only=True)
class HybridLists(NeighborLists):
    """Three runs of `n_ranges` keys: lists by ratings, lists by content, and the latter's shared users."""

    scorer: HybridScorer
    n_ranges: int
    n_alike: int  # the neighbors by content that are used of each list

    def _by_task(self) -> StageInput:
        offsets = range(0, 3 * self.n_ranges, self.n_ranges)
        return self.candidates.shuffled(
            [[key + offset for offset in offsets for key in run] for run in self.keys]
        )

    def _merger(self, k: int) -> Merger:
        ranges, runs, n_items, scorer = self.ranges, self.keys, self.n_owners, self.scorer
        whole, n_ranges, n_alike = self.k, self.n_ranges, self.n_alike

        def merge(index: int, blocks: Blocks) -> tuple[range, TopK]:
            span = ranges.items(runs[index], n_items)
            rated, alike = TopK.empty(len(span), whole), TopK.empty(len(span), n_alike)
            shared_users: dict[int, np.ndarray] = defaultdict(lambda: np.zeros(1, np.int32))
            for key, block in blocks:
                table, range_idx = divmod(key, n_ranges)
                if table == 2:
                    shared_users[range_idx] = shared_users[range_idx] + block.expand()
                else:
                    block.push_into(alike if table else rated, span.start)
            top = TopK.empty(len(span), k)
            for range_idx in runs[index]:
                some = np.array(ranges.items([range_idx], n_items))
                mixed = scorer.hybrid_lists(
                    _entries(rated.ranked(some - span.start), some),
                    _entries(alike.ranked(some - span.start), some)._replace(support=shared_users[range_idx]),
                )
                push_all(
                    top, mixed.owner - span.start, sort_keys_of(mixed.score, mixed.neighbor), mixed.support
                )
            return span, top

        return merge


def hybrid_lists(
    items: pa.Table,
    packed: PackedRatings,
    by_ratings: NeighborLists,
    by_content: NeighborLists,
    alike: ItemWeights,
) -> NeighborLists:
    """Both tables have one top k, and list positions in `items`. `alike` has `by_content`'s first entries."""
    ranges, n_ranges = by_content.ranges, len(items) // by_content.ranges.size + 1
    blocks = by_ratings.candidates.union(by_content.candidates, n_ranges)
    blocks = blocks.union(_shared_users(packed, alike, ranges), 2 * n_ranges)
    return HybridLists(
        packed.exchange, blocks, ranges, by_content.ids, len(items),
        scorer=HybridScorer(items["rating_count"].to_numpy(), direct_sequels(items, alike), ranges.top_k),
        n_ranges=n_ranges,
        n_alike=int(np.diff(alike.indptr).max(initial=1)),
    )  # fmt: skip


def _shared_users(packed: PackedRatings, pairs: ItemWeights, ranges: ItemRanges) -> StageOutput:
    """From every slice, for each range of items, a count for each of their entries in `pairs`."""
    indptr, targets, n_rated = pairs.indptr, Compact.of(pairs.target), len(packed.items)

    def count(_: int, users: UserSlice) -> Blocks:
        raters = CsrMatrix(
            users.indptr, users.item_idx.view(np.uint32), np.ones(len(users.item_idx), np.uint8)
        )
        by_item = raters.transposed(n_rated)
        is_rated = np.pad(np.diff(by_item.indptr) > 0, (0, len(indptr) - 1 - n_rated))
        xs, ys = ragged.row_of(indptr).astype(np.uint32), targets.expand()
        entries = np.flatnonzero(is_rated[xs] & is_rated[ys])
        # Grouped by the more rated item, so that only the raters of the other are walked.
        more, fewer = np.minimum(xs, ys), np.maximum(xs, ys)
        entries = CsrMatrix(np.array([0, len(entries)]), more[entries], entries).transposed(n_rated).values
        counts = np.zeros(len(ys), np.int32)
        counts[entries] = pair_sums(by_item, more[entries], fewer[entries])[0]
        return enumerate(map(Compact.of, np.split(counts, indptr[ranges.size : -1 : ranges.size])))

    return packed.run("Counting shared users", count)


def _entries(lists: KeyedLists, items: np.ndarray) -> Entries:
    return Entries(items[lists.owners], neighbor_of(lists.sort_key), score_of(lists.sort_key), lists.support)
