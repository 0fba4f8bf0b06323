"""One stored neighbor table, read an item at a time or mapped whole."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsys_spark.errors import ModelError
from recsys_spark.model.items import ItemIndex
from recsys_spark.store.arrays import to_numpy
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
            pa.default_memory_pool().release_unused()
        return self._arrays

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
        def column(name: str) -> pa.ChunkedArray:  # one at a time keeps the peak of memory low
            return self._run.read(self.name, [name])[name]

        # Each list is one stretch of rows in order of rank, so nothing needs sorting.
        owners = pc.run_end_encode(column("item_id").combine_chunks())
        listed, ends = self._positions(owners.values), to_numpy(owners.run_ends)
        if len(np.unique(listed)) < len(listed):
            raise ModelError(f"The table {self.name} is not sorted by item. Build the model again.")
        start, stop = np.zeros((2, len(self._items)), np.int64)
        start[listed[1:]], stop[listed] = ends[:-1], ends
        return {
            "start": start,
            "stop": stop,
            "position": self._positions(column("neighbor_id")),
            "score": to_numpy(column("score")),
            "support": to_numpy(column("support").cast(pa.int32())),
        }

    def _positions(self, ids: pa.Array | pa.ChunkedArray) -> np.ndarray:
        positions = pc.index_in(ids, value_set=self._items.ids)
        if positions.null_count:
            raise ModelError(f"The table {self.name} names items that `items` lacks. Build the model again.")
        return to_numpy(positions)
