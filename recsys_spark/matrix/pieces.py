"""The first shuffle's blocks. A piece holds one task's rows for one slice, with compact columns."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from recsys_spark.engine.exchange import Blocks
from recsys_spark.matrix.compact import Compact, concatenate
from recsys_spark.matrix.kernels import group_rows, hash_partition, hash_texts

Piece = dict[str, Compact | pa.Array]  # columns by name; Arrow holds text
Columns = dict[str, np.ndarray | pa.Array]

UNITS = {"timestamp": 1000, "first_timestamp": 1000}


def cut_by_user(rows: pa.Table, n_slices: int) -> Blocks:
    if not rows.num_rows:
        return
    (batch,) = rows.combine_chunks().to_batches()
    bounds, order = group_rows(hash_partition(as_integers(batch["user_id"]), n_slices), n_slices)
    columns = {
        name: column if column.type == pa.string() else Compact.of(column.to_numpy(), UNITS.get(name, 1))
        for name, column in zip(batch.schema.names, batch.columns, strict=True)
    }
    for index in np.flatnonzero(np.diff(bounds)):
        of_slice = order[bounds[index] : bounds[index + 1]]
        yield int(index), {name: column.take(of_slice) for name, column in columns.items()}


def join_pieces(pieces: Sequence[Piece]) -> Columns:
    return {
        name: (concatenate if isinstance(column, Compact) else pa.concat_arrays)([p[name] for p in pieces])
        for name, column in pieces[0].items()
    }


def as_integers(ids: pa.Array) -> np.ndarray:
    """Integer ids themselves, or a hash of text ids."""
    if pa.types.is_integer(ids.type):
        return ids.to_numpy()
    _, offsets, data = ids.buffers()
    starts = np.frombuffer(offsets, np.int32)[ids.offset : ids.offset + len(ids) + 1]
    return hash_texts(starts, np.frombuffer(data or b"", np.uint8))
