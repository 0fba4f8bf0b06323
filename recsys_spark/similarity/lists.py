"""Neighbor lists as the engines leave them: partial lists, which the next stage merges."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsys_spark.engine.exchange import Blocks, Exchange, StageInput, StageOutput
from recsys_spark.engine.tables import LazyTable
from recsys_spark.similarity.kernels.top_k import KeyedLists, TopK, neighbor_of, push_all, score_of

ENTRIES_PER_RANGE = 2**17
BYTES_PER_ENTRY = 250  # at the peak of a task that turns entries into rows with text ids

Merger = Callable[[int, Blocks], tuple[range, TopK]]  # from a task's index and blocks to its items' lists


class PartialLists(NamedTuple):
    """Some neighbors for the consecutive items of one range that start at `first`."""

    first: int
    lists: KeyedLists

    @property
    def owners(self) -> np.ndarray:
        return self.lists.owners + np.int32(self.first)

    def push_into(self, top: TopK, first_item: int) -> None:
        push_all(top, self.owners - np.int32(first_item), self.lists.sort_key, self.lists.support)


@dataclass(frozen=True)
class ItemRanges:
    """Lists are shuffled in ranges of consecutive items. Tables with the same top k have the same ranges."""

    top_k: int

    @property
    def size(self) -> int:
        return max(1, ENTRIES_PER_RANGE // self.top_k)

    def split(self, top: TopK, items: range, first_list: int) -> Blocks:
        """The blocks for the lists of `items`, which start at `first_list` in `top`."""
        for range_idx in range(items.start // self.size, math.ceil(items.stop / self.size)):
            first, end = max(range_idx * self.size, items.start), min((range_idx + 1) * self.size, items.stop)
            lists = top.cut(first - items.start + first_list, end - items.start + first_list)
            if len(lists.sort_key):
                yield range_idx, PartialLists(first, lists)

    def gather(self, owners: np.ndarray, sort_key: np.ndarray, support: np.ndarray) -> Blocks:
        """The blocks for entries that come in any order."""
        order = np.argsort(owners, kind="stable")
        for range_idx in np.unique(owners // self.size).tolist():
            indptr = np.searchsorted(owners, range_idx * self.size + np.arange(self.size + 1), sorter=order)
            entries = order[indptr[0] : indptr[-1]]
            lists = KeyedLists(indptr - indptr[0], sort_key[entries], support[entries].astype(np.int32))
            yield range_idx, PartialLists(range_idx * self.size, lists)

    def merge(self, blocks: Blocks, items: range, k: int) -> TopK:
        top = TopK.empty(len(items), k)
        for _, candidates in blocks:
            candidates.push_into(top, items.start)
        return top

    def items(self, ranges: list[int], n_items: int) -> range:
        return range(ranges[0] * self.size, min((ranges[-1] + 1) * self.size, n_items))


class NeighborArrays(NamedTuple):
    """Item i's neighbors are `neighbor_idx[indptr[i]:indptr[i + 1]]`, best first."""

    indptr: np.ndarray
    neighbor_idx: np.ndarray
    score: np.ndarray  # float32


@dataclass(frozen=True)
class NeighborLists:
    exchange: Exchange
    candidates: StageOutput  # PartialLists, keyed by range
    ranges: ItemRanges
    ids: pa.Array  # what an item_idx points into
    n_owners: int  # only the first items can have a list
    id_column: str = "item_id"
    is_merged: bool = False  # then each task wrote the finished lists of one of `keys`
    terms: pa.Array | None = None  # by content: some terms of each of `ids`

    @property
    def k(self) -> int:
        return max(1, min(self.ranges.top_k, self.n_owners - 1))

    @property
    def keys(self) -> list[list[int]]:
        """The ranges of each task: few enough for its memory, and in enough tasks to use all cores."""
        n_ranges = max(1, math.ceil(self.n_owners / self.ranges.size))
        to_fit = math.ceil(self.n_owners * self.k * BYTES_PER_ENTRY / self.exchange.task_memory)
        n_tasks = min(n_ranges, max(1, math.ceil(to_fit / self.exchange.cores)) * self.exchange.cores)
        return [ranges.tolist() for ranges in np.array_split(np.arange(n_ranges), n_tasks)]

    def keep(self) -> NeighborLists:
        """For lists that are read more than once: merged, and stored when they are first computed."""
        if self.is_merged:
            return self
        ranges, merge = self.ranges, self._merger(self.k)

        def task(index: int, blocks: Blocks) -> Blocks:
            items, top = merge(index, blocks)
            return ranges.split(top, items, 0)

        merged = self.exchange.run("Merging lists", self._by_task(), task).keep()
        self.candidates.release()
        return NeighborLists(self.exchange, merged, ranges, self.ids, self.n_owners, self.id_column, True)

    def compute(self) -> NeighborLists:
        """Merge and store the lists now, so that the ratings can be released."""
        kept = self.keep()
        kept.candidates.compute()
        return kept

    def _by_task(self) -> StageInput:
        return self.candidates.by_writer() if self.is_merged else self.candidates.shuffled(self.keys)

    def _merger(self, k: int) -> Merger:
        ranges, keys, n_owners = self.ranges, self.keys, self.n_owners

        def merge(index: int, blocks: Blocks) -> tuple[range, TopK]:
            items = ranges.items(keys[index], n_owners)
            return items, ranges.merge(blocks, items, k)

        return merge

    def table(self) -> LazyTable:
        """item_id, neighbor_id, rank, score, support. Each file is sorted by item_id and rank."""
        ids, ranges, merge = self.ids, self.ranges, self._merger(self.k)
        numbers = [("rank", pa.int32()), ("score", pa.float64()), ("support", pa.int32())]
        schema = pa.schema([(self.id_column, ids.type), ("neighbor_id", ids.type), *numbers])

        def expand(index: int, blocks: Blocks) -> Iterator[pa.Table]:
            items, top = merge(index, blocks)
            by_id = pc.sort_indices(ids[items.start : items.stop]).to_numpy().astype(np.int64)
            for some in np.array_split(by_id, 1 + len(items) // ranges.size):
                lists = top.ranked(some)
                owners = lists.owners
                rank = np.arange(1, len(owners) + 1) - lists.indptr[owners]
                pair = ids.take(some[owners] + items.start), ids.take(neighbor_of(lists.sort_key))
                yield pa.table([*pair, rank, score_of(lists.sort_key), lists.support], names=schema.names)

        return LazyTable(self.exchange, "Writing neighbors", schema, self._by_task(), expand)

    def map(
        self, label: str, task: Callable[[range, KeyedLists], Blocks], k: int | None = None
    ) -> StageOutput:
        """Run a task on each range's finished lists, best first. Writers follow the items' order."""
        merge, size = self._merger(k or self.k), self.ranges.size

        def on_ranges(index: int, blocks: Blocks) -> Blocks:
            items, top = merge(index, blocks)
            for first in range(0, len(items), size):
                some = items[first : first + size]
                yield from task(some, top.ranked(np.arange(first, first + len(some))))

        return self.exchange.run(label, self._by_task(), on_ranges)

    def arrays(self, most: int) -> NeighborArrays:
        """The first `most` of each list, merged by tasks, on the driver: one list for each of `ids`."""
        k = min(self.k, most)

        def task(items: range, lists: KeyedLists) -> Blocks:
            scores = score_of(lists.sort_key).astype(np.float32)
            yield 0, (items.start, NeighborArrays(lists.indptr, neighbor_of(lists.sort_key), scores))

        merged = self.map("Collecting lists", task, k)
        counts, neighbors, scores = np.zeros(len(self.ids), np.int64), [], []
        for first, part in merged.collect(n_bytes=8 * k * self.n_owners):
            counts[first : first + len(part.indptr) - 1] = np.diff(part.indptr)
            neighbors.append(part.neighbor_idx)
            scores.append(part.score)
        merged.release()
        return NeighborArrays(
            np.concatenate([[0], np.cumsum(counts)]),
            np.concatenate([np.empty(0, np.int32), *neighbors]),
            np.concatenate([np.empty(0, np.float32), *scores]),
        )
