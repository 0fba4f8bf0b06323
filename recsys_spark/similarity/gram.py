"""How many users rated both, for every pair of the most rated items."""

import numpy as np

from recsys_spark.packing.packed import PackedRatings
from recsys_spark.settings.similarity import NeighborSettings
from recsys_spark.similarity.best import neighbor_of
from recsys_spark.similarity.measures import SHARED_USERS
from recsys_spark.similarity.neighbors import self_join


def gram_matrix(packed: PackedRatings, n_items: int) -> np.ndarray:
    """XᵀX of the binary ratings of the first `n_items` items, on the driver."""
    counts = packed.item_counts[:n_items]
    everything = NeighborSettings(top_k=len(counts), shrinkage=0)
    lists = self_join(packed, everything, SHARED_USERS, np.ones(len(counts), bool))
    gram = np.diag(counts.astype(np.float64))
    for parcel in lists.parcels():  # no list is cut, so they need no merging
        gram[parcel.owners, neighbor_of(parcel.lists.standing)] = parcel.lists.support
    lists.shelf.release()
    return gram
