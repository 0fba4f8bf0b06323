"""Neighbor lists between an engine and their use: partial, packed, and merged by whoever reads them."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, groupby
from operator import attrgetter
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsys_spark.runtime.rows import Rows
from recsys_spark.runtime.workspace import Shelf, Workspace, Yielded
from recsys_spark.similarity.best import Best, Lists, neighbor_of, offer_all, score_of

ENTRIES_PER_PAGE = 2**17
BYTES_PER_ENTRY = 250  # at the peak of a task that turns entries into rows with text ids


class Candidates(NamedTuple):
    """Some neighbors for the consecutive items of one page that start at `first`."""

    page: int
    first: int
    lists: Lists

    @property
    def owners(self) -> np.ndarray:
        return self.lists.owners + np.int32(self.first)


@dataclass(frozen=True)
class Pages:
    """Lists are shelved in pages of consecutive items. Tables with the same top k have the same pages."""

    top_k: int

    @property
    def size(self) -> int:
        return max(1, ENTRIES_PER_PAGE // self.top_k)

    def split(self, best: Best, items: range, first_list: int) -> Yielded:
        """Shelve the lists of `items`, which start at `first_list` in `best`."""
        for page in range(items.start // self.size, math.ceil(items.stop / self.size)):
            first, end = max(page * self.size, items.start), min((page + 1) * self.size, items.stop)
            lists = best.cut(first - items.start + first_list, end - items.start + first_list)
            if len(lists.standing):
                yield page, Candidates(page, first, lists)

    def gather(self, owners: np.ndarray, standing: np.ndarray, support: np.ndarray) -> Yielded:
        """Shelve loose entries."""
        order = np.argsort(owners, kind="stable")
        for page in np.unique(owners // self.size).tolist():
            indptr = np.searchsorted(owners, page * self.size + np.arange(self.size + 1), sorter=order)
            entries = order[indptr[0] : indptr[-1]]
            lists = Lists(indptr - indptr[0], standing[entries], support[entries].astype(np.int32))
            yield page, Candidates(page, page * self.size, lists)

    def merge(self, parcels: Iterable[Candidates], items: range, k: int) -> Best:
        best = Best.empty(len(items), k)
        for parcel in parcels:
            offer_all(
                best, parcel.owners - np.int32(items.start), parcel.lists.standing, parcel.lists.support
            )
        return best

    def items(self, pages: list[int], n_items: int) -> range:
        return range(pages[0] * self.size, min((pages[-1] + 1) * self.size, n_items))


class NeighborArrays(NamedTuple):
    """Item i's neighbors are `neighbor_idx[indptr[i]:indptr[i + 1]]`, best first."""

    indptr: np.ndarray
    neighbor_idx: np.ndarray
    score: np.ndarray
    support: np.ndarray


@dataclass(frozen=True)
class NeighborLists:
    work: Workspace
    shelf: Shelf  # Candidates, by page
    pages: Pages
    ids: pa.Array  # what an item_idx points into
    n_owners: int  # only the first items can have a list
    id_column: str = "item_id"

    @property
    def k(self) -> int:
        return max(1, min(self.pages.top_k, self.n_owners - 1))

    @property
    def keys(self) -> list[list[int]]:
        """Runs of pages that fit a task's memory, and keep the cores busy."""
        n_pages = max(1, math.ceil(self.n_owners / self.pages.size))
        to_fit = math.ceil(self.n_owners * self.k * BYTES_PER_ENTRY / self.work.task_memory)
        n_tasks = min(n_pages, max(1, math.ceil(to_fit / self.work.cores)) * self.work.cores)
        return [pages.tolist() for pages in np.array_split(np.arange(n_pages), n_tasks)]

    def rows(self) -> Rows:
        """item_id, neighbor_id, rank, score, support. Each file is sorted by item_id and rank."""
        ids, pages, keys, k, n_owners = self.ids, self.pages, self.keys, self.k, self.n_owners
        numbers = [("rank", pa.int32()), ("score", pa.float64()), ("support", pa.int32())]
        schema = pa.schema([(self.id_column, ids.type), ("neighbor_id", ids.type), *numbers])

        def expand(index: int, parcels: Iterator[Candidates]) -> Iterator[pa.Table]:
            items = pages.items(keys[index], n_owners)
            best = pages.merge(parcels, items, k)
            by_id = pc.sort_indices(ids[items.start : items.stop]).to_numpy().astype(np.int64)
            for some in np.array_split(by_id, 1 + len(items) // pages.size):
                lists = best.ranked(some)
                owners = lists.owners
                rank = np.arange(1, len(owners) + 1) - lists.indptr[owners]
                pair = ids.take(some[owners] + items.start), ids.take(neighbor_of(lists.standing))
                yield pa.table([*pair, rank, score_of(lists.standing), lists.support], names=schema.names)

        return Rows(self.work, "Writing neighbors", schema, self.shelf, keys, expand)

    def parcels(self) -> Iterator[Candidates]:
        """Page by page, on the driver."""
        return self.shelf.fetch(list(chain(*self.keys)))

    def arrays(self) -> NeighborArrays:
        """All the lists, on the driver: one for each of `ids`."""
        counts, pieces = np.zeros(len(self.ids), np.int64), []
        for page, parcels in groupby(self.parcels(), attrgetter("page")):
            items = self.pages.items([page], self.n_owners)
            lists = self.pages.merge(parcels, items, self.k).ranked(np.arange(len(items)))
            counts[items.start : items.stop] = np.diff(lists.indptr)
            pieces.append(lists)
        standing = np.concatenate([np.empty(0, np.int64), *(lists.standing for lists in pieces)])
        support = np.concatenate([np.empty(0, np.int32), *(lists.support for lists in pieces)])
        indptr = np.concatenate([[0], np.cumsum(counts)])
        return NeighborArrays(indptr, neighbor_of(standing), score_of(standing), support)
