"""How many users rated both, for every pair of the most rated items."""

import numpy as np

from recsys_spark.engine.exchange import Blocks
from recsys_spark.matrix.packed import PackedRatings
from recsys_spark.settings.similarity import NeighborSettings
from recsys_spark.similarity.kernels.top_k import neighbor_of
from recsys_spark.similarity.measures.base import SHARED_USERS
from recsys_spark.similarity.neighbors import self_join


def gram_matrix(packed: PackedRatings, n_items: int) -> np.ndarray:
    """XᵀX of the binary ratings of the first `n_items` items, as float32 on the driver."""
    counts = packed.item_counts[:n_items]
    everything = NeighborSettings(top_k=len(counts), shrinkage=0)
    lists = self_join(packed, everything, SHARED_USERS, np.ones(len(counts), bool))
    ranges, keys, size = lists.ranges, lists.keys, len(counts)

    def to_rows(index: int, blocks: Blocks) -> Blocks:
        items = ranges.items(keys[index], size)
        rows = np.zeros((len(items), size), np.float32)
        for _, some in blocks:  # no list is cut, so they need no merging
            rows[some.owners - items.start, neighbor_of(some.lists.sort_key)] = some.lists.support
        yield index, (items.start, rows)

    bands = packed.exchange.run("Counting shared users", lists.candidates.shuffled(keys), to_rows)
    gram = np.zeros((size, size), np.float32)
    for first, rows in bands.collect(gram.nbytes):
        gram[first : first + len(rows)] = rows
    bands.release()
    lists.candidates.release()
    np.fill_diagonal(gram, counts)
    return gram
