"""Bringing each row of a DataFrame together with its user's ratings, in one pass over the rows.

A join would copy a user's history into every one of that user's rows. Here each history is one more row,
which a sort puts just before them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import functions as F

from recsys_spark.algorithms.lists import user_batches
from recsys_spark.engine.chunks import joined_bytes
from recsys_spark.engine.exchange import Batches, map_in_arrow
from recsys_spark.matrix import ragged
from recsys_spark.matrix.histories import ENTRY, Histories
from recsys_spark.matrix.packed import PackedRatings
from recsys_spark.matrix.slices import UserSlice

if TYPE_CHECKING:
    from pyspark.sql import DataFrame
    from pyspark.sql.types import StructType

USER, HISTORY = "user", "history"
BYTES_AT_A_TIME = 16 * 2**20

# Takes some rows, the histories of their users, and the `indptr` of each user's rows.
RowsTask = Callable[[pa.Table, Histories, np.ndarray], Iterator[pa.Table]]


def map_with_histories(
    rows: DataFrame, packed: PackedRatings, task: RowsTask, schema: StructType
) -> DataFrame:
    """`rows` has the column USER. An unknown or null user has an empty history."""
    stored = packed.table(
        "Reading histories", _to_cells, pa.schema({USER: packed.user_type, HISTORY: pa.binary()})
    )
    n_tasks, user_type = max(packed.exchange.cores, len(packed.first_users)), packed.user_type
    both = rows.unionByName(stored.to_frame(), allowMissingColumns=True)
    in_order = both.repartition(n_tasks, USER).sortWithinPartitions(USER, F.isnull(HISTORY))

    def run(batches: Batches) -> Batches:
        for table in _with_the_last_history(batches, BYTES_AT_A_TIME):
            is_history = table[HISTORY].is_valid()
            asked = table.drop_columns(HISTORY).filter(pc.invert(is_history))
            if len(asked):
                users = asked[USER].combine_chunks().cast(user_type).dictionary_encode(null_encoding="encode")
                histories = _from_cells(table.select([USER, HISTORY]).filter(is_history), users.dictionary)
                for result in task(asked, histories, ragged.indptr_of(np.bincount(users.indices))):
                    yield from result.to_batches()

    return map_in_arrow(in_order, run, schema)


def _with_the_last_history(batches: Batches, least_bytes: int) -> Iterator[pa.Table]:
    """Tables of many batches. Each begins with the last history before it, whose user's rows may go on."""
    gathered, n_bytes = [], 0
    for batch in batches:
        gathered.append(batch)
        if (n_bytes := n_bytes + batch.nbytes) >= least_bytes:
            yield (table := pa.Table.from_batches(gathered))
            last = np.flatnonzero(table[HISTORY].is_valid())[-1:]
            gathered, n_bytes = table.take(last).to_batches(), 0
    if gathered:
        yield pa.Table.from_batches(gathered)


def _to_cells(_: int, users: UserSlice) -> Iterator[pa.Table]:
    for histories in user_batches(Histories.of(users), 1):
        entries = np.rec.fromarrays(histories.columns, ENTRY)
        offsets = (histories.indptr * ENTRY.itemsize).astype(np.int32)
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(entries.tobytes())]
        yield pa.table(
            {USER: histories.user_ids, HISTORY: pa.Array.from_buffers(pa.binary(), len(histories), buffers)}
        )


def _from_cells(stored: pa.Table, user_ids: pa.Array) -> Histories:
    rows = pc.index_in(user_ids, stored[USER].combine_chunks().cast(user_ids.type))
    cells = stored[HISTORY].take(rows).fill_null(b"").combine_chunks()
    entries = np.frombuffer(joined_bytes(cells), ENTRY)
    indptr = ragged.indptr_of(pc.binary_length(cells).to_numpy() // ENTRY.itemsize)
    return Histories(user_ids, indptr, *(entries[name].copy() for name in ENTRY.names or ()))
