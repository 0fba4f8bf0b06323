"""Rows on their way to the slice that owns their user. They are most of the bytes that a job moves."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from recsys_spark.packing.kernels import group_rows, hash_texts, spread
from recsys_spark.runtime.workspace import Yielded

Piece = dict[str, np.ndarray | pa.Array]  # columns by name: Arrow for text, and NumPy for numbers

UNITS = {"timestamp": 1000}  # a narrow column counts in these


def cut_by_user(rows: pa.Table, n_slices: int) -> Yielded:
    if not rows.num_rows:
        return
    (batch,) = rows.combine_chunks().to_batches()
    bounds, order = group_rows(spread(_as_integers(batch["user_id"]), n_slices), n_slices)
    columns = {
        name: column if column.type == pa.string() else narrowed(column.to_numpy(), UNITS.get(name, 1))
        for name, column in zip(batch.schema.names, batch.columns, strict=True)
    }
    for index in np.flatnonzero(np.diff(bounds)):
        of_slice = order[bounds[index] : bounds[index + 1]]
        yield int(index), {name: column.take(of_slice) for name, column in columns.items()}


def join_pieces(pieces: Iterable[Piece]) -> Piece:
    """One piece, with numbers at full width again."""
    pieces = list(pieces)
    return {name: _joined([piece[name] for piece in pieces], UNITS.get(name, 1)) for name in pieces[0]}


def narrowed(numbers: np.ndarray, unit: int = 1) -> np.ndarray:
    """In 32 bits, if that loses nothing."""
    with np.errstate(over="ignore"):
        narrow = (numbers if unit == 1 else numbers // unit).astype(f"{numbers.dtype.kind}4")
    restored = narrow if unit == 1 else np.multiply(narrow, unit, dtype=numbers.dtype)
    return narrow if np.array_equal(restored, numbers) else numbers


def _joined(parts: list[np.ndarray | pa.Array], unit: int) -> np.ndarray | pa.Array:
    if isinstance(parts[0], pa.Array):
        return pa.concat_arrays(parts)
    whole = np.empty(sum(map(len, parts)), f"{parts[0].dtype.kind}8")
    for part, place in zip(
        parts, np.split(whole, np.cumsum([len(part) for part in parts[:-1]], dtype=int)), strict=True
    ):
        np.multiply(part, unit if part.itemsize == 4 else 1, out=place, dtype=whole.dtype)
    return whole


def _as_integers(ids: pa.Array) -> np.ndarray:
    if pa.types.is_integer(ids.type):
        return ids.to_numpy()
    _, offsets, data = ids.buffers()
    starts = np.frombuffer(offsets, np.int32)[ids.offset : ids.offset + len(ids) + 1]
    return hash_texts(starts, np.frombuffer(data or b"", np.uint8))
