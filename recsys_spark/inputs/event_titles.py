"""Titles taken from the events: an item's title is its most frequent description."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from recsys_spark.inputs.cells import trimmed

# A column of review headlines has as many spellings as rows. Forgetting an item's rare ones as a task
# goes along keeps the counts the size of the catalog.
SPELLINGS_KEPT = 20
COUNTS_BEFORE_MERGE = 32


def count_titles(counts: list[pa.Table], items: pa.Array, titles: pa.Array) -> list[pa.Table]:
    """`counts`, which are tables of item_id, title and count, with these rows added."""
    rows = pa.table({"item_id": items, "title": trimmed(titles), "count": np.ones(len(items), np.int64)})
    counts = [*counts, _summed([rows.drop_null()])]
    return counts if len(counts) < COUNTS_BEFORE_MERGE else [most_frequent(counts, SPELLINGS_KEPT)]


def most_frequent(counts: Sequence[pa.Table], n: int) -> pa.Table:
    """Each item's `n` most frequent titles. A tie goes to the first in the alphabet."""
    table = _summed(counts).sort_by(
        [("item_id", "ascending"), ("count", "descending"), ("title", "ascending")]
    )
    item_idx = table["item_id"].combine_chunks().dictionary_encode().indices.to_numpy()
    rank = np.arange(len(table)) - np.searchsorted(item_idx, item_idx)
    return table.filter(pa.array(rank < n))


def _summed(counts: Sequence[pa.Table]) -> pa.Table:
    totals = (
        pa.concat_tables(counts)
        .group_by(["item_id", "title"], use_threads=False)
        .aggregate([("count", "sum")])
    )
    return pa.table({"item_id": totals["item_id"], "title": totals["title"], "count": totals["count_sum"]})
