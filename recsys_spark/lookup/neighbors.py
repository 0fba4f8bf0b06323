"""One stored neighbor table, read an item at a time or mapped whole."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsys_spark.engine.arrays import to_numpy
from recsys_spark.errors import ModelError
from recsys_spark.lookup.items import ItemIndex
from recsys_spark.matrix import ragged
from recsys_spark.matrix.item_weights import ItemWeights
from recsys_spark.store.mapped import Arrays, mapped
from recsys_spark.store.runs import StoredRun

# In order of preference among tables of one run.
TABLE_BY = {"hybrid": "hybrid_neighbors", "ratings": "neighbors", "content": "content_neighbors"}


class Neighbors(NamedTuple):
    """One item's list, best first."""

    position: np.ndarray
    score: np.ndarray
    support: np.ndarray


class NeighborTable:
    def __init__(self, run: StoredRun, name: str, items: ItemIndex) -> None:
        self.name = name
        self.about = run.manifest.tables[name].about
        self.measure: str | None = self.about.get("measure")
        self._run = run
        self._items = items
        self._arrays: Arrays | None = None

    def of(self, position: int) -> Neighbors:
        if self._arrays is None:
            return self._read_one(position)
        arrays = self._arrays
        rows = slice(arrays["start"][position], arrays["stop"][position])
        return Neighbors(arrays["position"][rows], arrays["score"][rows], arrays["support"][rows])

    def arrays(self) -> Arrays:
        """The whole table, memory-mapped: item i's list is `start[i]:stop[i]` of the other arrays."""
        if self._arrays is None:
            self._arrays = mapped(self._run, "neighbors-1", ["items", self.name], self._read_all)
        return self._arrays

    def as_item_weights(self) -> ItemWeights:
        arrays = self.arrays()
        indptr = ragged.indptr_of(arrays["stop"] - arrays["start"])
        rows = ragged.position_in_row(indptr) + ragged.broadcast(arrays["start"], indptr)
        return ItemWeights.of(indptr, arrays["position"][rows], arrays["score"][rows])

    def distance(self, score: float, support: int) -> float:
        """The Euclidean distance behind a score."""
        if shrinkage := self.about.get("shrinkage"):
            score *= (support + shrinkage) / support
        return max(1 / score - 1, 0.0)

    def _read_one(self, position: int) -> Neighbors:
        rows = self._run.rows_with(self.name, "item_id", self._items.ids[position].as_py()).sort_by("rank")
        return Neighbors(
            self._positions(rows["neighbor_id"]), to_numpy(rows["score"]), to_numpy(rows["support"])
        )

    def _read_all(self) -> Arrays:
        n_rows, n_items = self._run.manifest.tables[self.name].rows, len(self._items)
        start, length = np.zeros((2, n_items), np.int64)
        position, score, support = np.empty(n_rows, np.int32), np.empty(n_rows), np.empty(n_rows, np.int32)
        done = 0
        # Each list is one stretch of rows in order of rank, so nothing needs sorting.
        columns = ["item_id", "neighbor_id", "score", "support"]
        for batch in self._run.batches(self.name, max(2**18, 4 * n_items), columns):
            lists = pc.run_end_encode(batch["item_id"])
            owners, ends = self._positions(lists.values), to_numpy(lists.run_ends)
            sizes = np.diff(ends, prepend=0)
            # A list may have begun in the batch before.
            begins = done + ends.astype(np.int64) - sizes - length[owners]
            if (
                len(np.unique(owners)) < len(owners)
                or ((length[owners] > 0) & (begins != start[owners])).any()
            ):
                raise ModelError(f"The table {self.name} is not sorted by item. Build the model again.")
            start[owners] = begins
            length[owners] += sizes
            rows = slice(done, done + batch.num_rows)
            position[rows] = self._positions(batch["neighbor_id"])
            score[rows], support[rows] = to_numpy(batch["score"]), to_numpy(batch["support"])
            done = rows.stop
        return {
            "start": start,
            "stop": start + length,
            "position": position,
            "score": score,
            "support": support,
        }

    def _positions(self, ids: pa.Array | pa.ChunkedArray) -> np.ndarray:
        positions = pc.index_in(ids, value_set=self._items.ids)
        if positions.null_count:
            raise ModelError(f"The table {self.name} names items that `items` lacks. Build the model again.")
        return to_numpy(positions)


def stored_neighbor_tables(run: StoredRun) -> dict[str, str]:
    """The run's tables, by the values of `by`. The default, the table built last, comes first."""
    stored = [(by, name) for by, name in TABLE_BY.items() if run.has(name)]
    return dict(sorted(stored, key=lambda pair: run.manifest.tables[pair[1]].computed_in, reverse=True))
