"""The neighbor tables that recommenders are fitted from, each made only if something asks for it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsys_spark.matrix import ragged
from recsys_spark.matrix.item_weights import ItemWeights
from recsys_spark.matrix.packed import PackedRatings
from recsys_spark.similarity.hybrid import hybrid_lists
from recsys_spark.similarity.lists import NeighborLists

MOST_NEIGHBORS = 300  # used of each list; more cost time and do not improve the ranking

NeighborSource: TypeAlias = NeighborLists | pa.Table  # just computed, or read from a model


@dataclass
class NeighborTables:
    item_ids: pa.Array
    find_by_ratings: Callable[[], NeighborSource]
    find_by_content: Callable[[], NeighborSource | None]
    find_by_user: Callable[[], NeighborLists]

    @cached_property
    def by_ratings(self) -> ItemWeights:
        return as_item_weights(self.find_by_ratings(), self.item_ids)

    @cached_property
    def by_content(self) -> ItemWeights | None:
        table = self.find_by_content()
        return None if table is None else as_item_weights(table, self.item_ids)

    def hybrid(self, items: pa.Table, packed: PackedRatings) -> NeighborLists:
        """Both tables must have been computed by this job."""
        by_ratings, by_content = self.find_by_ratings(), self.find_by_content()
        assert (
            isinstance(by_ratings, NeighborLists)
            and isinstance(by_content, NeighborLists)
            and self.by_content
        )
        return hybrid_lists(items, packed, by_ratings, by_content, self.by_content)

    @cached_property
    def by_user(self) -> tuple[pa.Array, ItemWeights]:
        lists = self.find_by_user()
        return lists.ids, as_item_weights(lists, lists.ids)


def as_item_weights(table: NeighborSource, ids: pa.Array) -> ItemWeights:
    """With a row for each of `ids`."""
    if isinstance(table, NeighborLists):
        arrays = table.arrays(MOST_NEIGHBORS)
        weights = ItemWeights.of(arrays.indptr, arrays.neighbor_idx, arrays.score).padded(len(ids))
    else:
        source, target = (pc.index_in(table[name], ids).to_numpy() for name in ("item_id", "neighbor_id"))
        indptr = ragged.indptr_of(np.bincount(source, minlength=len(ids)))
        order = np.empty(len(source), np.int64)
        order[indptr[source] + table["rank"].to_numpy() - 1] = np.arange(len(source))
        weights = ItemWeights.of(indptr, target[order], table["score"].to_numpy()[order])
    return weights.strongest(MOST_NEIGHBORS)
