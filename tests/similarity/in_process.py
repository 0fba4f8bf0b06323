"""A workspace that runs its tasks in this process, so that the blocked engine can be tested without Spark."""

from collections import defaultdict

import pyarrow as pa

from recsys_spark.packing.pack import pack_pieces
from recsys_spark.packing.pieces import cut_by_user


class MemoryShelf:
    def __init__(self, yielded):
        self.parcels = defaultdict(list)
        for key, parcel in yielded:
            self.parcels[key].append(parcel)

    def fetch(self, keys):
        return iter([parcel for key in sorted(keys) for parcel in self.parcels[key]])

    def notes(self, key=-1):
        return self.fetch([key])

    def release(self):
        self.parcels = None


class InProcess:
    put = MemoryShelf

    def __init__(self, cores=1, task_memory=2**30):
        self.cores, self.task_memory = cores, task_memory

    def run_on_shelf(self, label, shelf, task, keys):
        wanted = [(index, of_task) for index, of_task in enumerate(keys) if list(shelf.fetch(of_task))]
        return MemoryShelf(pair for index, of_task in wanted for pair in task(index, shelf.fetch(of_task)))


def packed_rows(rows, n_slices=1, **workspace):
    """From (user, item, rating[, time]) tuples, which arrive in two tables."""
    columns = [pa.array(column) for column in zip(*rows, strict=True)]
    columns[2] = columns[2].cast(pa.float64())
    table = pa.table(columns, names=["user_id", "item_id", "rating", "timestamp"][: len(columns)])
    halves = table[: len(rows) // 2], table[len(rows) // 2 :]
    pieces = MemoryShelf(piece for half in halves for piece in cut_by_user(half, n_slices))
    return pack_pieces(InProcess(**workspace), pieces, n_slices, times=True)
