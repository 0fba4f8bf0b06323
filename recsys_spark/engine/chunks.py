"""Blocks as DataFrame rows: each is pickled, and cut into chunks of a few kilobytes.

Spark 3.5 limits an Arrow batch only by its rows (10,000), and every version does so for Parquet (4,096).
Small rows therefore bound the memory of the JVM and of the Python worker, with no setting to change.
"""

from __future__ import annotations

import pickle
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa

from recsys_spark.engine.exchange import PROGRESS, Batches, Blocks

CHUNK_BYTES = 4096
CHUNKS_PER_BATCH = 512
# `position` counts a writer's chunks, and `last` marks the end of a block.
SCHEMA = pa.schema(
    {
        "key": pa.int32(),
        "writer": pa.int32(),
        "position": pa.int32(),
        "last": pa.bool_(),
        "chunk": pa.binary(),
    }
)


def to_chunks(writer: int, blocks: Blocks) -> Batches:
    position = 0
    for key, block in blocks:
        if key == PROGRESS:  # on a cluster, Spark's own interface shows it
            continue
        data = pa.py_buffer(pickle.dumps(block, protocol=5))
        for start in range(0, data.size, CHUNK_BYTES * CHUNKS_PER_BATCH):
            part = data[start : start + CHUNK_BYTES * CHUNKS_PER_BATCH]
            offsets = np.append(np.arange(0, part.size, CHUNK_BYTES), part.size).astype(np.int32)
            n_chunks = len(offsets) - 1
            columns = [
                np.full(n_chunks, key, np.int32),
                np.full(n_chunks, writer, np.int32),
                np.arange(position, position + n_chunks, dtype=np.int32),
                offsets[1:] == min(data.size - start, part.size + 1),
                pa.Array.from_buffers(pa.binary(), n_chunks, [None, pa.py_buffer(offsets), part]),
            ]
            yield pa.record_batch(columns, schema=SCHEMA)
            position += n_chunks


def from_chunks(batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[int, Blocks]]:
    """Each task's blocks, from ordered rows with the columns task, key, last and chunk."""
    for task, blocks in groupby(_blocks(batches), itemgetter(0)):
        yield task, ((key, block) for _, key, block in blocks)


def joined_bytes(values: pa.Array) -> pa.Buffer:
    """The values of a binary array end to end, with no copy."""
    values = values.cast(pa.binary())  # a session may be set to send large_binary
    _, offset_buffer, data = values.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32, len(values) + 1, 4 * values.offset)
    return data[int(offsets[0]) : int(offsets[-1])]


def _blocks(batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[int, int, Any]]:
    parts: list[pa.Buffer] = []
    for batch in filter(len, batches):
        chunks, start = batch["chunk"], 0
        for row in np.flatnonzero(batch["last"].to_numpy(zero_copy_only=False)).tolist():
            parts.append(joined_bytes(chunks[start : (start := row + 1)]))
            yield batch["task"][row].as_py(), batch["key"][row].as_py(), _unpickle(parts)
        if start < len(chunks):
            parts.append(joined_bytes(chunks[start:]))


def _unpickle(parts: list[pa.Buffer]) -> Any:
    """Empties `parts`, so that their memory is free while the block is used."""
    data = parts[0] if len(parts) == 1 else b"".join(parts)
    parts.clear()
    return pickle.loads(data)
