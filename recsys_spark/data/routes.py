"""How tasks come by raw rows. Where they can open the files themselves, no row enters the JVM."""

from __future__ import annotations

import pickle
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from math import ceil
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from recsys_spark.data import spark_files
from recsys_spark.data.delimited import BLOCK_BYTES, blocks, row_end
from recsys_spark.data.files import read_chunks
from recsys_spark.data.parts import Part, parquet_errors
from recsys_spark.data.quotes import LONGEST_CELL
from recsys_spark.data.validate import RawRows, Reading
from recsys_spark.engine.exchange import Batches, Exchange, Partitions, task_indices
from recsys_spark.errors import DataError

if TYPE_CHECKING:
    from pyspark.sql import Column, DataFrame, SparkSession


# Each task costs a fixed time here, and a block for every key downstream.
LEAST_TASK_ROWS = 250_000
MOST_TASK_ROWS = 8_000_000
BATCH_ROWS = 500_000
UPLOAD_LIMIT = 2**30


class UnreachableError(DataError):
    """A task lacks a file that the driver has, or the credentials for it."""


@dataclass(frozen=True)
class Route:
    partitions: Partitions
    read: Callable[[Batches], Iterator[RawRows]]  # takes one task's input
    n_tasks: int | None = None


@dataclass(frozen=True)
class Piece:
    """A share of a file, as fractions of its bytes or row groups."""

    part: Part
    index: int = 0
    of: int = 1

    def bounds(self, length: int) -> tuple[int, int]:
        return length * self.index // self.of, length * (self.index + 1) // self.of


def direct(parts: Sequence[Part], cores: int) -> Route:
    plan = share_out(parts, cores)

    def read(batches: Batches) -> Iterator[RawRows]:
        for index in task_indices(batches):
            for piece in plan[index]:
                found = piece.part.file.current()
                if found is None or found.size != piece.part.file.size:
                    raise UnreachableError(
                        f"A task cannot open {piece.part.file.path} as the driver listed it."
                    )
                yield from read_piece(piece)

    return Route(len(plan), read, len(plan))


def share_out(parts: Sequence[Part], cores: int) -> list[list[Piece]]:
    """The pieces for each task: large files are cut and small ones grouped, in whole rounds of `cores`."""
    total = max(sum(part.estimated_rows for part in parts), 1)
    n_tasks = min(ceil(total / LEAST_TASK_ROWS), cores * ceil(total / (cores * MOST_TASK_ROWS)))
    pieces = []
    for part in parts:
        n_pieces = max(1, min(round(part.estimated_rows * n_tasks / total), part.most_pieces))
        pieces += [Piece(part, index, n_pieces) for index in range(n_pieces)]

    plan: list[list[Piece]] = [[] for _ in range(min(n_tasks, len(pieces)))]
    loads = np.zeros(len(plan))
    for piece in sorted(pieces, key=lambda piece: -piece.part.estimated_rows / piece.of):
        lightest = int(loads.argmin())
        plan[lightest].append(piece)
        loads[lightest] += piece.part.estimated_rows / piece.of
    return plan


def read_piece(piece: Piece) -> Iterator[RawRows]:
    part = piece.part
    if part.layout is None:
        return _parquet_rows(piece)
    if piece.of == 1:
        return text_rows(part, read_chunks(part.file, part.encoding, BLOCK_BYTES))
    return text_rows(part, _byte_range(piece), from_start=piece.index == 0)


def text_rows(part: Part, chunks: Iterable[bytes], from_start: bool = True) -> Iterator[RawRows]:
    assert part.layout is not None
    names = part.reading.columns
    for block in blocks(chunks, part.layout, part.reading.name, from_start):
        table = block.parse(list(dict.fromkeys(names.values())))
        yield RawRows(part.reading, _by_role(table, part.reading), block.ragged, block.show)


def _byte_range(piece: Piece) -> Iterator[bytes]:
    """Both ends move back to the start of a row. Neighbors work out their common end alike."""
    layout, size = piece.part.layout, piece.part.file.size
    assert layout is not None
    with piece.part.file.open() as stream:

        def row_start(offset: int) -> int:
            if offset in (0, size):
                return offset
            start = max(offset - LONGEST_CELL, 0)
            return start + row_end(stream.read_at(offset - start, start), layout)

        start, end = map(row_start, piece.bounds(size))
        stream.seek(start)
        for offset in range(start, end, BLOCK_BYTES):
            yield stream.read(min(BLOCK_BYTES, end - offset))


def _parquet_rows(piece: Piece) -> Iterator[RawRows]:
    from pyarrow.parquet import ParquetFile

    reading = piece.part.reading
    with parquet_errors(reading.name), ParquetFile(piece.part.file.open()) as file:
        stored = [name for name in dict.fromkeys(reading.columns.values()) if name in file.schema_arrow.names]
        for group in range(*piece.bounds(file.num_row_groups)):
            for batch in file.iter_batches(BATCH_ROWS, [group], stored, use_threads=False):
                table = pa.Table.from_batches([batch])
                for name in set(reading.columns.values()) - set(stored):
                    table = table.append_column(name, pa.repeat(piece.part.partition[name], len(table)))
                yield RawRows(reading, _by_role(table, reading))


def _by_role(table: pa.Table, reading: Reading) -> pa.Table:
    return table.select(list(reading.columns.values())).rename_columns(list(reading.columns))


def through_lines(spark: SparkSession, parts: Sequence[Part], splittable: bool) -> Route:
    """Spark reads the lines, and tasks join them up again to parse them as they would the file."""
    by_key = {part.file.spark_key: part for part in parts}

    def read(batches: Batches) -> Iterator[RawRows]:
        for (key, split), group in groupby(runs(batches, ["file", "split"]), key=lambda run: run[0]):
            part = by_key[key]
            chunks = (_utf8(_joined(batch["line"]), part) for _, batch in group)
            yield from text_rows(part, chunks, from_start=split == 0)

    return Route(spark_files.lines(spark, [part.file for part in parts], splittable), read)


def runs(batches: Batches, keys: list[str]) -> Iterator[tuple[tuple[Any, ...], pa.RecordBatch]]:
    """The batches, cut wherever one of those integer columns changes."""
    for batch in filter(len, batches):
        values = np.stack([batch[key].to_numpy() for key in keys], axis=1)
        starts = [0, *(np.flatnonzero(np.diff(values, axis=0).any(axis=1)) + 1).tolist()]
        for start, end in zip(starts, [*starts[1:], len(batch)], strict=True):
            yield tuple(values[start].tolist()), batch.slice(start, end - start)


def _joined(lines: pa.Array) -> bytes:
    lines = lines.cast(pa.binary())
    offsets = np.frombuffer(lines.buffers()[1], np.int32, len(lines) + 1, 4 * lines.offset)
    return lines.buffers()[2][int(offsets[0]) : int(offsets[-1])].to_pybytes()


def _utf8(text: bytes, part: Part) -> bytes:
    try:
        return text.decode(part.encoding).encode() if part.encoding else text
    except UnicodeError as error:
        raise DataError(
            f"{part.reading.name} is not {part.encoding} text ({error}). Check --encoding."
        ) from None


def uploaded(exchange: Exchange, parts: Sequence[Part]) -> Route:
    """For files that the driver has and a cluster's tasks do not: such as the sample or a download."""
    if sum(part.file.size for part in parts) > UPLOAD_LIMIT:
        raise DataError(
            f"Only the driver can read {parts[0].file.folder}, and it sends at most 1 GB to the cluster. "
            "Copy the files to storage that the cluster reads, and pass that as --data."
        )
    n_tasks = min(exchange.cores, ceil(sum(part.estimated_rows for part in parts) / LEAST_TASK_ROWS))
    raws = (raw for part in parts for raw in read_piece(Piece(part)))
    sent = exchange.put((position % n_tasks, _compressed(raw)) for position, raw in enumerate(raws))
    source = sent.shuffled([[task] for task in range(n_tasks)])
    read_blocks = source.read

    def read(batches: Batches) -> Iterator[RawRows]:
        return (
            pickle.loads(zlib.decompress(data)) for _, blocks in read_blocks(batches) for _, data in blocks
        )

    return Route(source.partitions, read, n_tasks)


def _compressed(raw: RawRows) -> bytes:
    return zlib.compress(pickle.dumps(RawRows(raw.reading, raw.table, raw.ragged)), level=1)


def from_frame(frame: DataFrame, reading: Reading, passes: Column | None = None) -> Route:
    """A table or a caller's frame. `passes` is the column that --where gives."""
    columns = [frame[quoted(name)].alias(role) for role, name in reading.columns.items()]

    def read(batches: Batches) -> Iterator[RawRows]:
        gathered: list[pa.RecordBatch] = []
        n_gathered = 0
        for batch in batches:
            gathered.append(batch)
            n_gathered += len(batch)
            if n_gathered >= BATCH_ROWS:
                yield RawRows(reading, pa.Table.from_batches(gathered))
                gathered, n_gathered = [], 0
        if gathered:
            yield RawRows(reading, pa.Table.from_batches(gathered))

    return Route(frame.select(*columns, *([] if passes is None else [passes])), read)


def quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"
